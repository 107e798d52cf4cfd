//! Why a source is unavailable, in words that are safe to publish.

use std::net::IpAddr;
use std::time::Duration;

use indicatif::BinaryBytes;

use super::address::mask_url;

/// A failed fetch. Its text holds no credential.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{subject}: {problem}")]
pub struct Error {
    subject: String,
    problem: Problem,
}

impl Error {
    pub(super) fn new(url: &str, problem: Problem) -> Self {
        Self {
            subject: mask_url(url),
            problem,
        }
    }

    /// Whether a login or a certificate authority might help. Git's refusals come only as text, and
    /// forges answer 404 for a private repository.
    pub fn may_need_secret(&self) -> bool {
        matches!(
            self.problem,
            Problem::CredentialsNeeded(_)
                | Problem::CredentialsRefused(_)
                | Problem::Unreachable(_)
                | Problem::Status(_)
                | Problem::Git(_)
        )
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Problem {
    /// The source, or its Secret, is written wrongly.
    #[error("{0}")]
    Invalid(String),
    #[error("{host} is not in --allowed-source-hosts")]
    HostNotAllowed { host: String },
    #[error("{host} is the link-local or metadata address {address}, which no source may reach")]
    LinkLocal { host: String, address: IpAddr },
    #[error(
        "{host} is the loopback or private address {address}, and is not in --private-http-hosts"
    )]
    Private { host: String, address: IpAddr },
    #[error("remote bases are turned off by --no-remote-bases")]
    RemoteBasesOff,
    #[error("cannot reach the server: {0}")]
    Unreachable(String),
    #[error("the server asks for credentials ({0}), and none were given")]
    CredentialsNeeded(String),
    #[error("the server refused the credentials ({0})")]
    CredentialsRefused(String),
    #[error("the server answered {0}")]
    Status(String),
    /// A ref, tag, path or artifact that is not there.
    #[error("{0}")]
    Missing(String),
    #[error("timed out after {}", humantime::format_duration(*.0))]
    Timeout(Duration),
    #[error("the download was cut short: {0}")]
    Truncated(String),
    #[error("digest mismatch: {0}")]
    DigestMismatch(String),
    #[error("larger than the limit of {}", BinaryBytes(*.0))]
    TooLarge(u64),
    /// The server's answer is not what its protocol prescribes.
    #[error("{0}")]
    Malformed(String),
    #[error("git: {0}")]
    Git(String),
    #[error("{0}")]
    Local(String),
    #[error("{step}: {problem}")]
    In { step: String, problem: Box<Problem> },
}

impl Problem {
    /// Says that the problem lies further on, as behind a redirect or in a submodule.
    pub fn within(self, step: String) -> Self {
        Self::In {
            step,
            problem: Box::new(self),
        }
    }

    pub fn local(action: &str, error: impl std::fmt::Display) -> Self {
        Self::Local(format!("cannot {action}: {error}"))
    }
}

/// A server's own words on one short line.
pub(super) fn quote_server(text: &str) -> String {
    const MAX_CHARS: usize = 400;
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    line.chars().take(MAX_CHARS).collect()
}
