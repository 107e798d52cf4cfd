//! Gathers what is wrong in the renders of a repository.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use lamina_engine::doc::{ObjectId, Report, Severity, SourceId, counted};

use super::checkout::Checkouts;
use super::claims::Claims;
use super::dependencies::{self, Dependant};
use super::held::is_set;
use super::host::Rendered;
use super::since::Earlier;
use super::survey::{Subject, survey};
use crate::cli::input::Renderer;

#[derive(Default)]
pub struct Findings {
    /// Each once, errors first.
    pub reports: Vec<Report>,
    /// For each tree or Overlay that could not be rendered, why.
    pub failures: Vec<String>,
    /// For each Overlay that needs the cluster, what was left out.
    pub gaps: Vec<String>,
    pub notes: Vec<String>,
    roots: usize,
    failed_roots: HashSet<PathBuf>,
}

/// What is kept of one render.
struct Found {
    reports: Vec<Report>,
    /// What the API server would say of the objects.
    refusals: Vec<Report>,
    gap: Option<String>,
    note: Option<String>,
    /// The real paths of the files that a tree used as patches.
    patches: Vec<PathBuf>,
    /// Of an Overlay or set: the objects that it renders, and the kubeconfig of their cluster.
    objects: Vec<ObjectId>,
    cluster: String,
    dependant: Option<Dependant>,
}

impl Found {
    fn new(subject: &Subject, rendered: Rendered, earlier: &Earlier) -> Self {
        let mut outcome = rendered.outcome;
        let upstream = earlier.judge(subject, &outcome);
        let note = upstream.map(|it| outcome.reports.extend(it)).err();
        let overlay = rendered.overlay.as_ref();
        let cluster = overlay.and_then(|it| it.at(&["spec", "kubeConfig"]));
        let objects = overlay.iter().flat_map(|_| &outcome.objects);
        let dependant = overlay.filter(|it| !is_set(it));
        let patch = |source: &SourceId| {
            let file = outcome.sources.file(source.at(0))?;
            Path::new(&file)
                .canonicalize()
                .ok()
                .filter(|_| subject.overlay.is_none())
        };
        Self {
            objects: objects.map(ObjectId::of).collect(),
            cluster: cluster.map(ToString::to_string).unwrap_or_default(),
            dependant: dependant.map(|it| Dependant::new(&subject.root, it, &outcome)),
            patches: outcome.patch_sources.iter().filter_map(patch).collect(),
            refusals: outcome.report(outcome.refusals.iter().cloned()),
            reports: outcome.reports,
            gap: rendered.gap,
            note,
        }
    }
}

impl Findings {
    pub fn of(
        roots: &BTreeSet<PathBuf>,
        renderer: &Renderer,
        checkouts: &Checkouts,
        earlier: &Earlier,
    ) -> Self {
        let mut findings = Self::default();
        let mut patches = HashSet::new();
        let (mut claims, mut dependants) = (Claims::default(), Vec::new());
        for visit in survey(roots, renderer, checkouts, |it, rendered| {
            Found::new(it, rendered, earlier)
        }) {
            let subject = visit.subject;
            let found = match visit.result {
                Ok(found) => found,
                Err(failure) => {
                    let failure = format!("could not check {subject}: {failure}");
                    findings.failures.push(failure);
                    findings.failed_roots.insert(subject.root);
                    continue;
                }
            };
            findings.reports.extend(found.reports);
            findings.notes.extend(found.note);
            // What builds on a base may complete it, and is judged with all that it takes.
            if !visit.is_base {
                findings.reports.extend(found.refusals);
            }
            patches.extend(found.patches);
            let gap = found.gap.map(|gap| format!("{subject} {gap}"));
            findings.gaps.extend(gap);
            if let Some(id) = subject.overlay {
                claims.add(&subject.root, found.cluster, id, found.objects);
            }
            dependants.extend(found.dependant);
        }
        // A patch for an Overlay looks like one.
        let is_patch = |root: &PathBuf| root.canonicalize().is_ok_and(|it| patches.contains(&it));
        findings.roots = roots.iter().filter(|it| !is_patch(it)).count();
        let (reports, note) = dependencies::check(&dependants);
        findings.reports.extend(reports);
        findings.notes.extend(claims.notes().chain(note));
        findings.tidy();
        findings
    }

    /// Makes errors of the warnings. Renders that did so themselves would give no objects to go on with.
    pub fn be_strict(&mut self) {
        for report in &mut self.reports {
            report.severity = Severity::Error;
        }
    }

    fn tidy(&mut self) {
        // First, since one Overlay may be strict about what is a warning in another.
        self.reports.sort_by_key(|report| report.severity);
        // A fault in a base shows in every overlay of it, under whatever name the object has there.
        let mut seen = HashSet::new();
        self.reports
            .retain(|it| seen.insert([&it.patch, &it.base, &it.message].map(String::clone)));
    }

    /// How many of the reports are errors.
    pub fn errors(&self) -> usize {
        self.reports
            .partition_point(|report| report.severity == Severity::Error)
    }

    pub fn tally(&self, gaps_are_errors: bool) -> String {
        let all = counted(self.roots, "tree");
        let trees = match self.failed_roots.len() {
            0 => all,
            failed => format!("{} of {all}", self.roots.saturating_sub(failed)),
        };
        let partly = match self.gaps.len() {
            0 => String::new(),
            gaps => format!(", {gaps} only in part"),
        };
        let failed = self.failures.len() + if gaps_are_errors { self.gaps.len() } else { 0 };
        let warnings = self.reports.len() - self.errors();
        let advice = if warnings > 0 {
            " (--strict fails on warnings)"
        } else {
            ""
        };
        format!(
            "checked {trees}{partly}: {}, {}{advice}",
            counted(self.errors() + failed, "error"),
            counted(warnings, "warning")
        )
    }
}
