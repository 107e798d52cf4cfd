//! Commit statuses, as GitHub, GitLab and Gitea take them.

use lamina_plan::clip;
use serde_json::{Value, json};
use url::Url;

use super::{Error, Notice};
use crate::api::{FluxKind, FluxSource, Overlay, OverlayStatus, Reason, ReceiverKind, Source};
use crate::inputs::name_of;
use crate::net::address::unescape;
use crate::source::{mask_url, scp_as_url};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Success,
    Failure,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Repository {
    Url(String),
    /// A GitRepository, which has the URL.
    Flux(Box<FluxSource>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommitStatus {
    pub repository: Repository,
    pub(super) commit: String,
    /// Its branch or tag, if that is known.
    reference: Option<String>,
    pub(super) state: State,
    pub(super) description: String,
    /// `NAMESPACE/NAME`
    overlay: String,
    /// The token may be for another host than this repository's.
    has_several_hosts: bool,
}

impl Repository {
    fn of(source: &Source) -> Option<Self> {
        let flux = source.flux.as_ref();
        let flux = flux.filter(|it| it.kind == FluxKind::GitRepository);
        let git = source.git.as_ref().map(|it| Self::Url(mask_url(&it.url)));
        git.or(flux.map(|it| Self::Flux(it.clone())))
    }

    /// As `status.sources` names it.
    fn shown(&self) -> String {
        match self {
            Self::Url(url) => url.clone(),
            Self::Flux(flux) => flux.shown(),
        }
    }

    /// That of a GitRepository is not known here, so each counts as one of its own.
    fn host(&self) -> String {
        let url = Url::parse(&scp_as_url(&self.shown())).ok();
        let host = url.as_ref().and_then(Url::host_str);
        host.map_or_else(|| self.shown(), str::to_owned)
    }
}

impl CommitStatus {
    /// `None` until the source has been read.
    pub(super) fn notice(
        overlay: &Overlay,
        status: &OverlayStatus,
        reason: Reason,
        message: &str,
    ) -> Option<Notice> {
        let slots = overlay.spec.slots();
        let all =
            Vec::from_iter(slots.filter_map(|(slot, it)| Some((slot, it, Repository::of(it)?))));
        // One that needs a login is more likely the team's own than an upstream's.
        let own = all.iter().find(|it| it.1.secret_ref().is_some());
        let Some((slot, _, repository)) = own.or(all.first()) else {
            return Some(Notice::NoCommit);
        };
        let (name, shown) = (name_of(*slot), repository.shown());
        let mut sources = status.sources.iter();
        let read = sources.find(|it| it.name == name && it.source == shown)?;
        let commit = read.revision.rsplit([':', '/']).next()?;
        let state = match reason {
            // A pinned Overlay has not applied the commit.
            Reason::Succeeded if status.rollback.is_some() => State::Pending,
            Reason::Succeeded => State::Success,
            Reason::Progressing | Reason::DependencyNotReady | Reason::Previewed => State::Pending,
            Reason::AwaitingApproval | Reason::PruneBlocked => State::Pending,
            _ => State::Failure,
        };
        let conflict = status
            .conflicts
            .first()
            .filter(|it| it.reason == reason.name());
        let description = match conflict.and_then(|it| Some((it.patch.as_ref()?, it))) {
            Some((place, it)) => format!("{}: {reason}: {}", end_of(place), it.message),
            None if state == State::Success => message.to_owned(),
            None if reason == Reason::Succeeded => format!("Pinned: {message}"),
            None => format!("{reason}: {message}"),
        };
        let owner = overlay.owner();
        Some(Notice::Commit(Self {
            repository: repository.clone(),
            commit: commit.to_owned(),
            reference: branch_or_tag(&read.revision).map(str::to_owned),
            state,
            description,
            overlay: format!("{}/{}", owner.namespace, owner.name),
            has_several_hosts: all.iter().any(|it| it.2.host() != repository.host()),
        }))
    }

    /// Where to post it. `api` is the Secret's address.
    pub(super) fn url(&self, kind: ReceiverKind, api: Option<Url>) -> Result<Url, Error> {
        let repository = Url::parse(&scp_as_url(&self.repository.shown()));
        let repository = repository.map_err(|_| Error::NoRepository)?;
        let path = unescape(repository.path());
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let parts = Vec::from_iter(path.split('/'));
        // Gitea may be served below a path, and so may GitLab, whose projects nest.
        let (above, name) = parts.split_at(parts.len().saturating_sub(2));
        let mut url = match api {
            Some(api) => api,
            None if self.has_several_hosts => return Err(Error::SeveralHosts),
            None => default_api(kind, &repository, above).ok_or(Error::Lacks("address"))?,
        };
        let root = url.path().split_once("/api/").unwrap_or_default().0;
        let root = format!("{}/", root.trim_start_matches('/'));
        let mut segments = url.path_segments_mut().map_err(|()| Error::Address)?;
        segments.pop_if_empty();
        match kind {
            ReceiverKind::GitLab => {
                segments.extend(["projects", path.strip_prefix(&root).unwrap_or(path)])
            }
            _ => segments.push("repos").extend(name),
        };
        segments.extend(["statuses", self.commit.as_str()]);
        drop(segments);
        Ok(url)
    }

    pub(super) fn body(&self, kind: ReceiverKind, cluster: Option<&str>) -> Value {
        let state = match (self.state, kind) {
            (State::Pending, _) => "pending",
            (State::Success, _) => "success",
            (State::Failure, ReceiverKind::GitLab) => "failed",
            (State::Failure, _) => "failure",
        };
        let cluster = cluster.map(|it| format!("{it}/")).unwrap_or_default();
        let context = clip(&format!("lamina/{cluster}{}", self.overlay), 255);
        // GitHub refuses characters of four bytes.
        let line = Vec::from_iter(self.description.split_whitespace()).join(" ");
        let line = line.replace(|it: char| it.len_utf8() == 4 || it.is_control(), "?");
        let limit = if kind == ReceiverKind::GitHub {
            140
        } else {
            255
        };
        let mut body =
            json!({"state": state, "context": context, "description": clip(&line, limit)});
        // Otherwise GitLab picks any branch that has the commit, and refuses one that is on none.
        if let (ReceiverKind::GitLab, Some(reference)) = (kind, &self.reference) {
            body["ref"] = reference.as_str().into();
        }
        body
    }
}

/// From `main@sha1:HEX` or `refs/tags/v1@sha1:HEX`.
fn branch_or_tag(revision: &str) -> Option<&str> {
    let name = revision.rsplit_once('@')?.0;
    let short = name.strip_prefix("refs/heads/");
    let short = short.or(name.strip_prefix("refs/tags/"));
    short.or(Some(name).filter(|it| *it != "HEAD" && !it.starts_with("refs/")))
}

fn default_api(kind: ReceiverKind, repository: &Url, above: &[&str]) -> Option<Url> {
    let host = match repository.host_str()? {
        "ssh.github.com" => "github.com",
        "altssh.gitlab.com" => "gitlab.com",
        host => host,
    };
    let server = match repository.scheme() {
        "http" | "https" => repository.origin().ascii_serialization(),
        _ => format!("https://{host}"),
    };
    let api = match kind {
        ReceiverKind::GitHub if host == "github.com" || host.ends_with(".ghe.com") => {
            format!("https://api.{host}")
        }
        ReceiverKind::GitHub => format!("{server}/api/v3"),
        ReceiverKind::GitLab => format!("{server}/api/v4"),
        _ => [&[server.as_str()][..], above, &["api/v1"]]
            .concat()
            .join("/"),
    };
    Url::parse(&api).ok()
}

/// A long path gives way, so that the file and the line are never cut off.
fn end_of(place: &str) -> String {
    const MAX: usize = 80;
    match place.len().checked_sub(MAX) {
        None | Some(0) => place.to_owned(),
        Some(over) => format!("...{}", &place[place.ceil_char_boundary(over)..]),
    }
}
