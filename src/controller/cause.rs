//! Why an Overlay is woken. The causes decide how soon it gets a worker and how much it redoes.

use super::workers::Priority;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Its spec or a steering annotation changed, or it is being deleted.
    Edit,
    /// A ConfigMap, Secret, account or Flux source that it reads changed.
    Input,
    /// A webhook or another Overlay announced a push to one of its repositories.
    Push,
    /// One of its objects was edited or deleted.
    Drift,
    /// Something that it may be waiting for changed: a CRD, a dependency, an object's owner.
    Unblocked,
    /// The backoff after a failure, or a timed suspension, is over.
    Retry,
    /// Its sources may have changed: `interval` has passed, or a watch missed events.
    Poll,
    /// The status of one of its objects changed, or `timeout` has passed.
    Health,
    /// The controller started, or an hour has passed: every object is compared again.
    Recheck,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Causes(u16);

impl Cause {
    const ALL: [Self; 9] = {
        use Cause::*;
        [
            Edit, Input, Push, Drift, Unblocked, Retry, Poll, Health, Recheck,
        ]
    };

    fn priority(self) -> Priority {
        match self {
            Self::Edit | Self::Input | Self::Push | Self::Drift | Self::Unblocked => {
                Priority::Change
            }
            Self::Retry | Self::Poll | Self::Health => Priority::Routine,
            Self::Recheck => Priority::Recheck,
        }
    }
}

impl Causes {
    pub fn add(&mut self, cause: Cause) {
        self.0 |= 1 << cause as u16;
    }

    pub fn has(self, cause: Cause) -> bool {
        self.0 & (1 << cause as u16) != 0
    }

    pub fn only(self, causes: &[Cause]) -> bool {
        self.iter().all(|cause| causes.contains(&cause))
    }

    /// That of the most urgent cause, if there is any.
    pub fn priority(self) -> Option<Priority> {
        self.iter().map(Cause::priority).min()
    }

    /// Whether the Overlay or its inputs are known to have changed, or have never been read.
    pub fn bring_news(self) -> bool {
        [Cause::Edit, Cause::Input, Cause::Push, Cause::Recheck]
            .into_iter()
            .any(|cause| self.has(cause))
    }

    pub fn iter(self) -> impl Iterator<Item = Cause> {
        Cause::ALL.into_iter().filter(move |cause| self.has(*cause))
    }
}

impl std::fmt::Debug for Causes {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}
