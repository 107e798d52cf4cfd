//! `lamina diff`

mod account;
pub(super) mod checkouts;
pub(super) mod cluster;
pub(super) mod difference;
mod groups;
mod kustomize;
mod markdown;
mod outline;
mod owners;
pub(super) mod page;
mod preview;
mod review;
mod revision;
mod since;
mod snapshot;
mod subject;
pub(super) mod trees;
mod unread;
mod upstream;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lamina_engine::doc::Report;
use lamina_engine::render::Outcome;

use super::check::checkout::{self, Checkouts};
use super::check::roots;
use super::input::Renderer;
use super::terminal::Page;
use super::{Failure, Status, input, report, terminal};
use difference::Differences;
use review::Review;

/// Show what would change in the cluster, what a branch changes, or how two renders differ
///
/// Changes come in the order delete, recreate, release (it left the render but stays), adopt,
/// create, update. "Restarts pods" means a changed template of a Deployment, StatefulSet,
/// DaemonSet, Argo Rollout or DeploymentConfig that is not paused or OnDelete.
///
/// For an Overlay in a file, ConfigMaps and Secrets that the file lacks are read from the cluster.
/// A base that moved under a patch is reported if you may read the last applied render, and that
/// has no secret values. With --since, a tree that does not render is named and not compared.
///
/// A revision as `lamina status` prints it, such as main@sha1:0123abcd4567, works as REF. It also
/// works as the `?ref=` of a Git URL, if an Overlay in the namespace has had it.
///
/// The JSON has `changes`, `rejections` (as in status.conflicts) and `notes`. A change has
/// `action`, `apiVersion`, `object`, `restartsPods`, `paths`, and may have `note`, `before` and
/// `after`. With --since it also has `where`, a list of `tree` and `object`, and `since` and
/// `failures` take the place of `rejections`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lamina diff overlay/shop
  lamina diff --since origin/main -o markdown
  lamina diff deploy/prod --overlay shop
  lamina diff main/deploy/prod branch/deploy/prod
  lamina diff deploy/prod --kustomize")]
#[command(mut_arg("exclude", |it| it.requires("since")))]
pub struct Args {
    /// A directory, a file, a Git URL, or overlay/NAME or overlayset/NAME in the cluster
    #[arg(required_unless_present = "since")]
    path: Option<PathBuf>,
    /// Show what changes from PATH to this, in place of from the cluster to PATH
    other: Option<PathBuf>,
    #[arg(hide = true, requires = "since", value_name = "PATH")]
    more: Vec<PathBuf>,
    /// Show what changes in every kustomization and Overlay below the paths, by default `.`, since
    /// this branch left REF
    #[arg(long, value_name = "REF", conflicts_with_all = ["kustomize", "overlay"])]
    since: Option<String>,
    /// Show what changes from kustomize's render of PATH to Lamina's
    #[arg(long, conflicts_with = "other")]
    kustomize: bool,
    /// Render PATH as the first base of this live Overlay, with its patches and deletions
    #[arg(long, value_name = "NAME", conflicts_with_all = ["other", "kustomize"], value_parser = super::live::parse_name)]
    overlay: Option<String>,
    /// The format of the output
    #[arg(short = 'o', long, alias = "output", value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    search: roots::Args,
    #[command(flatten)]
    checkout: checkout::Args,
    #[command(flatten)]
    report: report::Args,
    #[command(flatten)]
    input: input::Args,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// A comment for a pull request, folded to fit GitHub's size limit
    Markdown,
}

/// The conflicts of the renders and, unless one of those is an error, how they differ.
type Comparison = (Vec<Report>, Option<Differences>);

pub fn run(args: Args) -> Result<Status, Failure> {
    let (mut renderer, checkouts) = (args.input.renderer()?, Checkouts::new(args.checkout));
    let (format, report) = (args.format, &args.report);
    let path = args.path.unwrap_or_else(|| ".".into());
    if let Some(reference) = &args.since {
        let reference = revision::for_git(reference);
        let paths = Vec::from_iter([path].into_iter().chain(args.other).chain(args.more));
        let compared = since::compare(reference, &paths, &args.search, &checkouts, renderer)?;
        let review = &compared.review;
        report.print(&compared.reports)?;
        format.print(review, Review::describe, markdown::comment)?;
        remark(report, &review.notes, &review.tally());
        return match compared.outages.is_empty() {
            true => Ok(status(
                review.changes.is_empty() && review.failures.is_empty(),
            )),
            false => Err(compared.outages.join("\nerror: ").into()),
        };
    }
    let path = revision::in_url(path, &renderer)?;
    let other = args
        .other
        .map(|it| revision::in_url(it, &renderer))
        .transpose()?;
    renderer.options.record = other.is_none() && !args.kustomize;
    let (reports, differences) = match &other {
        Some(other) => between([&path, other], &renderer, &checkouts)?,
        None if args.kustomize => kustomize::compare(&path, &renderer)?,
        None => cluster::compare(&path, args.overlay.as_deref(), &renderer)?,
    };
    report.print(&reports)?;
    let Some(mut differences) = differences else {
        return Ok(Status::Findings);
    };
    differences.changes.sort_by_key(|change| change.action);
    format.print(&differences, page::describe, |it| {
        markdown::comment(&it.into())
    })?;
    remark(report, &differences.notes, &page::tally(&differences));
    Ok(status(differences.is_empty()))
}

impl Format {
    fn print<T: serde::Serialize>(
        self,
        data: &T,
        describe: impl FnOnce(&T, &mut Page),
        comment: impl FnOnce(&T) -> String,
    ) -> io::Result<()> {
        let format = match self {
            Self::Json => terminal::Format::Json,
            _ => terminal::Format::Text,
        };
        let printed = match self {
            Self::Markdown => io::stdout().write_all(comment(data).as_bytes()),
            _ => terminal::Args { format }.print(data, describe),
        };
        match printed {
            // A pipeline that reads only the start must still learn that there are differences.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            printed => printed,
        }
    }
}

fn remark(report: &report::Args, notes: &[String], tally: &str) {
    if report.is_for_people() {
        notes
            .iter()
            .for_each(|it| terminal::note(format!("note: {it}")));
        terminal::note(tally);
    }
}

fn status(is_same: bool) -> Status {
    if is_same {
        Status::Fine
    } else {
        Status::Findings
    }
}

fn between(
    paths: [&Path; 2],
    renderer: &Renderer,
    checkouts: &Checkouts,
) -> Result<Comparison, Failure> {
    let [before, after] = checkouts::render_both(paths, renderer, checkouts)?;
    let secrets = [&before.secrets, &after.secrets];
    let differences = (before.succeeded() && after.succeeded()).then(|| Differences {
        notes: checkouts.notes(),
        ..trees::compare(&before.objects, &after.objects, &secrets)
    });
    Ok((distinct_reports([&before, &after]), differences))
}

/// Two overlays of one base would each repeat its warnings.
fn distinct_reports<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Vec<Report> {
    let mut reports = Vec::new();
    for report in outcomes.into_iter().flat_map(|it| &it.reports) {
        if !reports.contains(report) {
            reports.push(report.clone());
        }
    }
    reports
}
