//! `lamina check`.

pub(super) mod checkout;
mod claims;
mod dependencies;
mod findings;
pub mod held;
pub(super) mod host;
mod limits;
pub(super) mod roots;
mod since;
pub(super) mod survey;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use super::since::Since;
use super::terminal::{PLAIN, Page};
use super::{Failure, Status, input, report};
use checkout::Checkouts;
use findings::Findings;
use since::Earlier;

const EXAMPLES: &str = "Examples:
  lamina check .
  lamina check --since origin/main
  lamina check --strict --diagnostics github apps clusters
  lamina check --diagnostics sarif . 2> lamina.sarif";

/// Render every kustomization and Overlay below the paths, and report their conflicts
///
/// Notes on what was read or left out go to stdout, unless --diagnostics is text.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Directories to search, or files
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Exit with 2 if an Overlay needs a ConfigMap, Secret, age key or Flux source that is not at
    /// hand
    #[arg(long)]
    complete: bool,
    /// Also report where a base has moved under a patch since this branch left REF
    ///
    /// It needs the merge base of REF and HEAD, which a shallow clone may lack.
    #[arg(long, value_name = "REF")]
    since: Option<String>,
    #[command(flatten)]
    search: roots::Args,
    #[command(flatten)]
    checkout: checkout::Args,
    #[command(flatten)]
    report: report::Args,
    #[command(flatten)]
    input: input::Args,
}

pub fn run(args: Args) -> Result<Status, Failure> {
    let mut found = roots::Found::default();
    for path in &args.paths {
        found.search(path, &args.search)?;
    }
    if found.roots.is_empty() {
        return Err("found no kustomization and no Overlay to check".into());
    }
    let (mut renderer, checkouts) = (args.input.renderer()?, Checkouts::new(args.checkout));
    let since = args.since.map(|it| Since::open(&it, &args.paths));
    let since = since
        .transpose()?
        .map(|it| (found.at(&it, &args.paths, &args.search).roots, it));
    let crds = Arc::new(found.crds);
    renderer.options.warn_of_empty_files = true;
    renderer.options.pool = Some(crds.clone());
    let strict = std::mem::take(&mut renderer.options.strict);
    renderer.options.record = since.is_some();
    let earlier = since.map_or_else(Earlier::default, |(then, since)| {
        Earlier::at(&since, [&then, &found.roots], &renderer, &checkouts)
    });
    renderer.options.validate = true;
    let mut findings = Findings::of(&found.roots, &renderer, &checkouts, &earlier);
    if strict {
        findings.be_strict();
    }
    args.report.print(&findings.reports)?;

    let mut page = Page::default();
    let disputes = crds.disputes().into_iter().map(|(kind, [one, other])| {
        format!("{one} and {other} differ on the schema of {kind}, so neither was used; choose with --crds")
    });
    let gaps = findings.gaps.iter().filter(|_| !args.complete).cloned();
    let notes = checkouts.notes().into_iter().chain(disputes);
    for note in notes.chain(findings.notes.iter().cloned()).chain(gaps) {
        page.line(PLAIN, format!("note: {note}"));
    }
    if args.report.is_for_people() {
        page.line(PLAIN, findings.tally(args.complete));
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
    match (findings.failures.is_empty(), findings.errors()) {
        (false, _) => Err(findings.failures.join("\nerror: ").into()),
        (true, 0) => Ok(Status::Fine),
        (true, _) => Ok(Status::Findings),
    }
}
