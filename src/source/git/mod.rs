//! Git repositories, fetched by the `git` program: one commit, with no work tree and no history.

mod advertisement;
mod app;
mod command;
mod commit;
mod download;
mod environment;
mod reference;
mod remote;
mod session;
mod submodule;
mod turns;
mod verify;
mod view;

use std::sync::Arc;

use lamina_engine::files::Location;

pub(super) use download::Latest;
pub(super) use reference::Reference;
pub use remote::scp_as_url;
pub(super) use turns::Turns;

use super::cache::Age;
use super::credentials::{Credentials, SecretData};
use super::error::Problem;
use super::fetcher::{Fetched, Shared};
use super::path::follow_path;
use super::range::Range;
use super::repository::Repository;
use super::screen::screen_repository;
use super::snapshot::off_thread;
use crate::api::{GitSource, VerifyMode};
use crate::net;
use advertisement::Endpoint;
use reference::{BRANCHES, Refs, TAGS};
use remote::Remote;
use session::Session;
use view::{Mount, View};

pub(super) struct Checkout<'a> {
    pub url: &'a str,
    pub reference: Reference<'a>,
    pub submodules: bool,
    pub path: Option<&'a str>,
    /// What must be signed, and the keys that may have signed it.
    pub verify: Option<(VerifyMode, &'a SecretData)>,
    /// What reports show before each path.
    pub prefix: String,
}

/// What a reference stood for when the server was last asked.
#[derive(Clone, Default)]
pub(super) struct Head {
    /// The full name of the ref.
    name: String,
    /// The full name that is followed, or the range.
    followed: Option<String>,
    /// A commit, or an annotated tag.
    object: String,
    /// The object before that.
    replaced: Option<String>,
    endpoint: Option<Endpoint>,
}

pub(super) async fn fetch_source(
    shared: &Arc<Shared>,
    source: &GitSource,
    secret: Option<&SecretData>,
    keys: Option<&SecretData>,
    age: Age,
) -> Result<Fetched, Problem> {
    let checkout = Checkout {
        url: &source.url,
        reference: source
            .reference
            .as_ref()
            .map_or(Reference::Default, Reference::from),
        submodules: source.submodules,
        path: source.path.as_deref(),
        verify: source.verify.as_ref().map(|it| it.mode).zip(keys),
        prefix: String::new(),
    };
    fetch(shared, checkout, Credentials::new(secret)?, age).await
}

pub(super) async fn fetch(
    shared: &Arc<Shared>,
    checkout: Checkout<'_>,
    mut credentials: Credentials,
    age: Age,
) -> Result<Fetched, Problem> {
    Box::pin(app::log_in(shared, &mut credentials)).await?;
    let mut remote = Remote::parse(checkout.url, credentials, shared.for_user)?;
    let head = resolve(shared, &remote, checkout.reference, age).await?;
    remote.endpoint = head.endpoint.map(|endpoint| endpoint.url);
    let commit = download::commit(shared, &remote, &head.object, head.replaced.as_deref()).await?;
    if let Some((mode, keys)) = checkout.verify {
        let check = verify::check(shared, &commit, head.name.strip_prefix(TAGS), mode, keys);
        let subject = [&*head.object, &head.name, &format!("{mode:?}")];
        Box::pin(shared.verify(&subject, keys, Box::pin(check))).await?;
    }
    let short = [BRANCHES, TAGS]
        .iter()
        .find_map(|it| head.name.strip_prefix(it));
    let id = format!("{}:{}", reference::object_format(&commit.id), commit.id);
    let revision = match short.unwrap_or(&head.name) {
        "" => id,
        name => format!("{name}@{id}"),
    };
    let reference = Repository::of(&remote.address).zip(head.followed);
    let reference = reference.map(|(repository, name)| format!("{repository}#{name}"));
    let subject = commit.subject();
    let directory = checkout.path.unwrap_or_default().trim_start_matches("./");
    let is_at_hand = commit.directories.contains_key(directory.trim_matches('/'));
    let root = screen_repository(Location::root(Arc::new(View {
        shared: shared.clone(),
        top: Arc::new(Mount { remote, commit }),
        has_submodules: checkout.submodules,
        is_pinned: matches!(checkout.reference, Reference::Commit(_)),
        prefix: checkout.prefix,
        runtime: tokio::runtime::Handle::current(),
        state: Default::default(),
    })));
    let path = checkout.path.map(String::from);
    let follow = move || {
        let found = follow_path(&root, path.as_deref(), &revision);
        let location = found.map_err(|why| Problem::NoPath {
            revision: revision.clone(),
            why: root.files().outage().unwrap_or(why),
        })?;
        Ok(Fetched {
            revision,
            reference,
            subject,
            location,
        })
    };
    // Any other path may lead into a submodule, which is then fetched. A thread for each Overlay on
    // a repository would take more memory than they do.
    match is_at_hand {
        true => follow(),
        false => off_thread(follow).await,
    }
}

async fn resolve(
    shared: &Shared,
    remote: &Remote,
    reference: Reference<'_>,
    age: Age,
) -> Result<Head, Problem> {
    if let Reference::Commit(id) = reference {
        let object = reference::object_id(id)?;
        return Ok(Head {
            object,
            ..Head::default()
        });
    }
    let key = remote
        .credentials
        .key(&[&remote.address, &reference.to_string()]);
    let load = |stale: Option<Head>| async move {
        let stale = stale.unwrap_or_default();
        let mut head = find_head(shared, remote, reference, stale.endpoint).await?;
        head.replaced = Some(stale.object).filter(|it| *it != head.object);
        Ok(head)
    };
    shared.git_heads.get(key, age, load).await
}

async fn find_head(
    shared: &Shared,
    remote: &Remote,
    reference: Reference<'_>,
    known: Option<Endpoint>,
) -> Result<Head, Problem> {
    let (refs, endpoint) = list(shared, remote, &reference.prefixes()?, known).await?;
    let (name, object) = match reference.pick(&refs) {
        Err(Problem::Missing(what)) if !matches!(reference, Reference::Semver(_)) => {
            drop(refs);
            // The server was asked for that one name only.
            let all = list(
                shared,
                remote,
                &[BRANCHES, TAGS].map(String::from),
                endpoint,
            )
            .await;
            return Err(Problem::Missing(match all {
                Ok((refs, _)) => format!("{what}; {}", reference.advice(&refs)),
                Err(_) => what,
            }));
        }
        picked => picked?,
    };
    let followed = match (reference, refs.default_branch) {
        (Reference::Semver(range), _) => Range::parse(range)?.name(),
        (_, Some(branch)) if name == "HEAD" => branch,
        _ => name.clone(),
    };
    Ok(Head {
        name,
        replaced: None,
        followed: Some(followed),
        object,
        endpoint,
    })
}

async fn list(
    shared: &Shared,
    remote: &Remote,
    prefixes: &[String],
    known: Option<Endpoint>,
) -> Result<(Refs, Option<Endpoint>), Problem> {
    if remote.speaks_http() && !shared.for_user {
        let (refs, endpoint) = advertisement::list(shared, remote, prefixes, known).await?;
        return Ok((refs, Some(endpoint)));
    }
    let (backoff, login) = (
        &shared.web.backoff,
        hex::encode(remote.credentials.key(&[])),
    );
    backoff.admit(&remote.url, Some(&login), true)?;
    match Session::open(shared, remote).await?.list(prefixes).await {
        Err(Problem::Git(cause)) if cause.contains("Permission denied (") && !shared.for_user => {
            let refusal = net::Error::CredentialsRefused(cause);
            backoff.pause(&remote.url, Some(&login), refusal.clone(), None);
            Err(refusal.into())
        }
        listed => {
            let refs = listed?;
            backoff.resume(&remote.url, Some(&login));
            Ok((refs, None))
        }
    }
}
