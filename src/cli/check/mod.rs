//! `lamina check`.

#[cfg_attr(not(feature = "cluster"), path = "../offline/checkout.rs")]
mod checkout;
mod host;
mod roots;

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::input::Renderer;
use super::terminal::{PLAIN, Page};
use super::{Failure, Status, input, report};
use crate::doc::{Report, Session, Severity, counted};
use crate::render::{Options, Outcome, is_overlay};
use checkout::Checkouts;

const EXAMPLES: &str = "Examples:
  lamina check .
  lamina check --strict --diagnostics github apps clusters
  lamina check --diagnostics sarif . 2> lamina.sarif";

/// Render every kustomization and Overlay below the paths, and report their conflicts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Directories to search, or files
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fail if an Overlay needs a ConfigMap, Secret, age key or Flux source that is not at hand
    #[arg(long)]
    complete: bool,
    #[command(flatten)]
    checkout: checkout::Args,
    #[command(flatten)]
    report: report::Args,
    #[command(flatten)]
    input: input::Args,
}

#[derive(Default)]
struct Findings {
    checked: usize,
    reports: Vec<Report>,
    /// The files that kustomizations have used as patches.
    patches: HashSet<PathBuf>,
    /// For each root that could not be rendered, why.
    failures: Vec<String>,
    /// For each root that needs the cluster, what was left out.
    gaps: Vec<String>,
}

pub fn run(args: Args) -> Result<Status, Failure> {
    let mut roots = BTreeSet::new();
    for path in &args.paths {
        roots::find(path, &mut roots)?;
    }
    if roots.is_empty() {
        return Err("found no kustomization and no Overlay to check".into());
    }
    let (renderer, checkouts) = (args.input.renderer()?, Checkouts::new(args.checkout));
    let mut findings = Findings::default();
    let (files, trees): (Vec<_>, Vec<_>) = roots.iter().partition(|root| root.is_file());
    for tree in trees {
        findings.add_tree(tree, &renderer);
    }
    for file in files {
        // A patch for an Overlay looks like one, and has been checked with its kustomization.
        if !file
            .canonicalize()
            .is_ok_and(|it| findings.patches.contains(&it))
        {
            findings.add(file, host::render_overlays(file, &renderer, &checkouts));
        }
    }
    let errors = findings.tidy();
    args.report.print(&findings.reports)?;

    let mut page = Page::default();
    let gaps = findings.gaps.iter().filter(|_| !args.complete).cloned();
    for note in checkouts.notes().into_iter().chain(gaps) {
        page.line(PLAIN, format!("note: {note}"));
    }
    if args.report.is_for_people() {
        page.line(PLAIN, findings.tally(errors));
        page.write(&mut anstream::stderr())?;
    } else {
        // A program reads stderr. Nobody need read this, and the exit status must stand.
        let _ = page
            .write(&mut io::stdout())
            .and_then(|()| io::stdout().flush());
    }
    if args.complete {
        findings.failures.append(&mut findings.gaps);
    }
    match (findings.failures.is_empty(), errors) {
        (false, _) => Err(findings.failures.join("\nerror: ").into()),
        (true, 0) => Ok(Status::Fine),
        (true, _) => Ok(Status::Findings),
    }
}

/// What the API server would refuse in the Overlays among a tree's objects.
fn refusals(outcome: Outcome, options: &Options) -> Vec<Report> {
    let overlays = outcome.objects.iter().filter(|it| is_overlay(it));
    let objections = overlays.filter_map(|it| Some(options.admission?(it, &outcome.sources)));
    let session = Session {
        conflicts: objections.flatten().collect(),
        sources: outcome.sources,
        secrets: outcome.secrets,
        ..Session::default()
    };
    session.reports(options.strict)
}

impl Findings {
    fn add_tree(&mut self, root: &Path, renderer: &Renderer) {
        let checked = renderer.render(root).map(|mut outcome| {
            let places = outcome
                .patch_sources
                .iter()
                .filter_map(|it| outcome.sources.position(it.at(0)));
            self.patches
                .extend(places.filter_map(|it| Path::new(&it.file).canonicalize().ok()));
            let mut reports = std::mem::take(&mut outcome.reports);
            reports.extend(refusals(outcome, &renderer.options));
            (reports, None)
        });
        self.add(root, checked);
    }

    fn add(&mut self, root: &Path, checked: Result<(Vec<Report>, Option<String>), Failure>) {
        let root = root.display();
        match checked {
            Ok((reports, gap)) => {
                self.checked += 1;
                self.reports.extend(reports);
                self.gaps.extend(gap.map(|gap| format!("{root} {gap}")));
            }
            Err(failure) => self
                .failures
                .push(format!("could not check {root}: {failure}")),
        }
    }

    /// Puts the errors first, and counts them.
    fn tidy(&mut self) -> usize {
        // A fault in a base shows in every overlay of it, under whatever name the object has there.
        let mut seen = HashSet::new();
        self.reports
            .retain(|it| seen.insert([&it.patch, &it.base, &it.message].map(String::clone)));
        self.reports.sort_by_key(|report| report.severity);
        self.reports
            .partition_point(|report| report.severity == Severity::Error)
    }

    fn tally(&self, errors: usize) -> String {
        let partly = match self.gaps.len() {
            0 => String::new(),
            gaps => format!(", {gaps} only in part"),
        };
        format!(
            "checked {}{partly}: {}, {}",
            counted(self.checked, "tree"),
            counted(errors, "error"),
            counted(self.reports.len() - errors, "warning")
        )
    }
}
