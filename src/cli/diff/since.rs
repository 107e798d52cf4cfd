//! `diff --since`: every tree and Overlay of a repository, now and at an earlier commit.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use lamina_engine::doc::compare::counterparts;
use lamina_engine::doc::{Report, Severity};

use super::groups::Groups;
use super::review::Review;
use super::snapshot::Snapshot;
use super::unread::Read;
use crate::cli::check::checkout::Checkouts;
use crate::cli::check::host::Rendered;
use crate::cli::check::roots::{self, Found};
use crate::cli::check::survey::{Subject, Visit, survey};
use crate::cli::input::Renderer;
use crate::cli::since::Since;
use crate::cli::{Failure, cores};

pub struct Compared {
    pub review: Review,
    /// The conflicts of the working tree, each once.
    pub reports: Vec<Report>,
    /// Those of the review's failures that are no conflict, such as a source out of reach.
    pub outages: Vec<String>,
}

/// One tree or Overlay then and now.
type Pair<'a> = [Option<&'a Visit<Snapshot>>; 2];

pub fn compare(
    reference: &str,
    paths: &[PathBuf],
    search: &roots::Args,
    checkouts: &Checkouts,
    mut renderer: Renderer,
) -> Result<Compared, Failure> {
    let since = Since::open(reference, paths)?;
    let mut found = Found::default();
    for path in paths {
        if path.exists() || since.side.open(path).is_err() {
            found.search(path, search)?;
        }
    }
    let earlier = found.at(&since, paths, search);
    let roots = [&earlier.roots, &found.roots];
    if roots.iter().all(|it| it.is_empty()) {
        return Err("found no kustomization and no Overlay to compare".into());
    }
    renderer.options.pool = Some(Arc::new(std::mem::take(&mut found.crds)));
    let read = Read::default();
    let look = |_: &Subject, rendered: Rendered| {
        read.add(&rendered.outcome);
        Snapshot::from(rendered)
    };
    let now = survey(roots[1], &renderer, checkouts, look);
    renderer.options.strict = false;
    let past = checkouts.on(since.side.clone());
    let then = survey(roots[0], &renderer, &past, look);

    let mut compared = Compared {
        review: Review::default(),
        reports: Vec::new(),
        outages: Vec::new(),
    };
    compared.review.notes = checkouts.notes();
    (compared.review.notes).extend(read.note(&since, [&earlier, &found]));
    now.iter().for_each(|visit| compared.note_faults(visit));
    let mut seen = HashSet::new();
    compared.reports.sort_by_key(|it| it.severity);
    (compared.reports)
        .retain(|it| seen.insert([&it.patch, &it.base, &it.message].map(String::clone)));

    let failed = [&then, &now].map(|side| {
        let failed = side.iter().filter(|it| objects(it).is_none());
        HashSet::<_>::from_iter(failed.map(|it| &it.subject.root))
    });
    let mut work = Vec::new();
    for pair in pair_up(&then, &now) {
        let (visit, other_side) = match pair {
            [None, Some(new)] => (new, Some(0)),
            [Some(old), None] => (old, Some(1)),
            [_, Some(new)] => (new, None),
            [None, None] => continue,
        };
        let Subject { root, overlay, .. } = &visit.subject;
        // An Overlay may be missing only because what renders it failed. A base that comes or goes
        // shows in what builds on it, and so does a tree that an Overlay has taken up or let go.
        let is_unknown = |side: usize| failed[side].contains(root);
        let shows_elsewhere =
            |side: usize| overlay.is_none() && (visit.is_base || roots[side].contains(root));
        if pair[0].is_some_and(|it| objects(it).is_none()) || other_side == Some(0) && is_unknown(0)
        {
            let (subject, commit) = (&visit.subject, since.short());
            (compared.review.notes).push(format!(
                "{subject} is not compared, as it does not render at {commit}"
            ));
        } else if pair[1].is_none_or(|it| objects(it).is_some())
            && !other_side.is_some_and(|side| is_unknown(side) || shows_elsewhere(side))
        {
            work.push((visit.subject.to_string(), pair.map(|it| objects(it?))));
        }
    }
    let groups = Groups::new(then.iter().chain(&now));
    cores::map(&work, |(tree, sides)| groups.add(tree, *sides));
    compared.review.changes = groups.into_changes();
    compared.review.since = since.commit;
    compared.review.sort();
    Ok(compared)
}

impl Compared {
    fn note_faults(
        &mut self,
        Visit {
            subject, result, ..
        }: &Visit<Snapshot>,
    ) {
        let snapshot = match result {
            Ok(snapshot) => snapshot,
            Err(failure) => {
                let failure = format!("could not render {subject}: {failure}");
                self.outages.push(failure.clone());
                return self.review.failures.push(failure);
            }
        };
        let error = snapshot
            .reports
            .iter()
            .find(|it| it.severity == Severity::Error);
        self.review.failures.extend(error.map(|it| {
            format!(
                "{subject} does not render: {} at {}: {}",
                it.reason, it.patch, it.message
            )
        }));
        let gap = snapshot.gap.as_ref().map(|gap| format!("{subject} {gap}"));
        self.review.notes.extend(gap);
        self.reports.extend(snapshot.reports.iter().cloned());
    }
}

/// The render, if it gave its objects.
fn objects(visit: &Visit<Snapshot>) -> Option<&Snapshot> {
    visit.result.as_ref().ok().filter(|it| it.succeeded)
}

/// By root and Overlay, and then by Overlay alone, as its file may have moved.
fn pair_up<'a>(then: &'a [Visit<Snapshot>], now: &'a [Visit<Snapshot>]) -> Vec<Pair<'a>> {
    let keys = |Visit { subject, .. }: &'a Visit<Snapshot>| {
        let (root, overlay) = (Some(&subject.root), &subject.overlay);
        [
            (root, overlay),
            (root.filter(|_| overlay.is_none()), overlay),
        ]
    };
    let keys = [now, then].map(|side| Vec::from_iter(side.iter().map(keys)));
    let mut left = Vec::from_iter(then.iter().map(Some));
    let found = counterparts(&keys[0], &keys[1]).into_iter().zip(now);
    let found = found.map(|(old, new)| [old.and_then(|it| left[it].take()), Some(new)]);
    let mut pairs = Vec::from_iter(found);
    pairs.extend(left.into_iter().flatten().map(|it| [Some(it), None]));
    pairs
}
