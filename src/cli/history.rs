//! `lamina history`

use std::collections::{BTreeMap, BTreeSet};

use lamina_engine::doc::few;
use serde::Serialize;
use serde_json::Value;

use super::diff::difference::{Action, Difference};
use super::diff::{page, trees};
use super::live::{Name, Session, Summary};
use super::terminal::{self, BOLD, PLAIN, Page, YELLOW};
use super::{Failure, Status};
use crate::api::limits::MAX_HISTORY;
use crate::api::{HistoryEntry, shorten};
use crate::cluster::KubeOptions;
use crate::inputs::stored::{self, Stored};

/// Without `--diff`, so many changes of a revision are listed.
const MAX_LISTED: usize = 20;

/// List an Overlay's revisions, with what each one changed
///
/// It shows the last ten, and their changes only if you may read the stored renders. The JSON has
/// the entries of status.history, each with `current`, `stored` and `changes`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lamina history shop
  lamina history shop --diff")]
pub struct Args {
    /// The Overlay or set, as NAME, overlay/NAME or overlayset/NAME
    #[arg(value_parser = Name::parse)]
    name: Name,
    /// Show the values that changed, with secret ones masked
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    output: terminal::Args,
    #[command(flatten, next_help_heading = "Cluster")]
    kube: KubeOptions,
}

#[derive(Serialize)]
struct Revision {
    #[serde(flatten)]
    entry: HistoryEntry,
    current: bool,
    /// Whether a rollback can go to it.
    stored: bool,
    /// Since the revision that was applied before it. `None` unless both renders are at hand.
    changes: Option<Vec<Difference>>,
    #[serde(skip)]
    is_pinned: bool,
}

pub fn run(args: Args) -> Result<Status, Failure> {
    let session = Session::open(&args.kube)?;
    let overlay = session.named(&session.namespace, &args.name)?;
    let (owner, status) = (overlay.owner(), overlay.status.clone().unwrap_or_default());
    let (history, (reader, _)) = (&status.history, session.cluster.own());
    let mut renders = BTreeMap::new();
    for entry in &status.stored_renders {
        match session.block_on(stored::load(&owner, entry, &reader)) {
            Ok(render) => drop(renders.insert(&entry.revision, render)),
            Err(cause) if cause.may_pass() => {
                terminal::note(format!("note: cannot read what changed: {cause}"));
                break;
            }
            Err(error) => {
                let revision = shorten(&entry.revision);
                terminal::note(format!("note: cannot read the render {revision}: {error}"));
            }
        }
    }
    let last = status.last_applied_revision.as_ref();
    let current = history
        .iter()
        .position(|it| it.was_applied() && Some(&it.revision) == last);
    let nothing = Stored::default();
    let revisions = history.iter().enumerate().map(|(at, entry)| {
        let earlier = history.iter().skip(at + 1).find(|it| it.was_applied());
        let before = match earlier {
            Some(earlier) => renders.get(&earlier.revision),
            None => (history.len() < MAX_HISTORY).then_some(&nothing),
        };
        let both = before.zip(renders.get(&entry.revision));
        Revision {
            entry: HistoryEntry {
                applied: entry.was_applied(),
                ..entry.clone()
            },
            current: current == Some(at),
            stored: status.stored(&entry.revision).is_some(),
            changes: both.map(|(before, after)| changes(before, after, args.diff)),
            is_pinned: at == 0 && entry.rollback && overlay.pin().is_some(),
        }
    });
    args.output.print(&Vec::from_iter(revisions), |all, page| {
        if all.is_empty() {
            terminal::note(Summary::of(&overlay).title() + " has no revision yet");
        }
        all.iter().for_each(|it| describe(it, args.diff, page));
    })?;
    Ok(Status::Fine)
}

/// Both renders have their secret values masked already.
pub fn changes(before: &Stored, after: &Stored, with_values: bool) -> Vec<Difference> {
    let (before, after) = (before.without(after), after.without(before));
    let earlier = BTreeMap::from_iter(before.iter().map(|(id, it)| (id, it)));
    let look_alike = after.iter().filter(|(id, it)| earlier.get(id) == Some(&it));
    let look_alike = BTreeSet::from_iter(look_alike.map(|(id, _)| id.clone()));
    let (mut changes, superseded) = trees::changes(before, after, &[]);
    changes.extend(look_alike.iter().map(|id| Difference {
        note: Some("a secret value changed".into()),
        ..Difference::bare(Action::Update, id)
    }));
    let deleted = |id| Difference::bare(Action::Delete, id);
    changes.extend(superseded.iter().map(deleted));
    changes.sort_by_key(|it| it.action);
    for change in changes.iter_mut().filter(|_| !with_values) {
        (change.before, change.after) = (Value::Null, Value::Null);
    }
    changes
}

fn describe(revision: &Revision, with_values: bool, page: &mut Page) {
    let entry = &revision.entry;
    let marks = [
        (revision.current, "current"),
        (entry.rollback, "rollback"),
        (revision.is_pinned, "pinned"),
        (entry.applied && !revision.stored, "not stored"),
    ];
    let marks = marks.into_iter().filter(|it| it.0);
    let marks = String::from_iter(marks.map(|it| format!(", {}", it.1)));
    let (name, time) = (shorten(&entry.revision), entry.time.0);
    let when = if entry.applied { "applied" } else { "seen" };
    page.line(
        if entry.applied { BOLD } else { YELLOW },
        format!("{name}  {when} {time:.0}  {}{marks}", entry.outcome),
    );
    let sources = entry.sources.iter().map(|it| shorten(it));
    let origin = Vec::from_iter(sources.chain(entry.subject.clone()));
    if !origin.is_empty() {
        page.line(PLAIN, format!("  {}", origin.join("  ")));
    }
    let Some(changes) = &revision.changes else {
        return;
    };
    if changes.is_empty() {
        page.line(PLAIN, "  no object changed");
    }
    let shown = if with_values { usize::MAX } else { MAX_LISTED };
    for change in changes.iter().take(shown) {
        let title = page::title(change);
        if with_values || change.paths.is_empty() {
            page.line(PLAIN, format!("  {title}"));
        } else {
            let paths = few(change.paths.iter().cloned(), ", ");
            page.line(PLAIN, format!("  {title}: {paths}"));
        }
        for (style, line) in page::hunks(change).into_iter().filter(|_| with_values) {
            page.line(style, format!("    {line}"));
        }
    }
    if let more @ 1.. = changes.len().saturating_sub(shown) {
        page.line(PLAIN, format!("  and {more} more, which --diff shows"));
    }
}
