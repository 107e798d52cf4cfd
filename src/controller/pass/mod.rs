//! One reconcile of one Overlay, from its causes to its status.

mod approval;
mod claims;
mod conditions;
mod conflicts;
mod contested;
mod dependencies;
mod deploy;
mod digests;
mod events;
mod finalize;
mod health;
mod inputs;
mod inventory;
mod moves;
mod polling;
mod pruning;
mod reading;
mod rendering;
mod report;
mod setback;
mod settling;
mod state;
mod store;
mod suspension;
mod suspicion;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::FutureExt;
use k8s_openapi::jiff::Timestamp;

pub use inventory::mark_shared;
pub use pruning::survey;
pub use reading::get_data;
pub use setback::rejection;
pub use state::State;
pub use writer::{add_ignored_paths, policy_of};

use self::setback::{Next, Setback};
use super::Context;
use super::cause::{Cause, Causes};
use super::fleet::Topic;
use super::tracked::Tracked;
use super::workers::{Priority, Worker};
use crate::api::{ConflictEntry, Overlay, OverlayStatus, Plan};
use crate::cluster::{Account, Identity};

pub struct Pass<'p, 's> {
    context: &'s Arc<Context>,
    tracked: &'s Tracked,
    state: &'p mut State<'s>,
    worker: Option<Worker>,
    causes: Causes,
    /// When the first of them came.
    woken_at: Timestamp,
    /// The latest request to poll that came before the pass began.
    polls_for: Option<Timestamp>,
    /// As it was when the pass began.
    overlay: Arc<Overlay>,
    /// What the status will be.
    status: OverlayStatus,
    /// The render's digest, or that of inputs that did not merge.
    revision: Option<String>,
    /// The render's conflicts.
    conflicts: Vec<ConflictEntry>,
    /// The changes that are held back.
    plan: Option<Plan>,
    /// What left the render, and is kept for other Overlays.
    holds: moves::Holds,
    /// What this pass read or waits for. The Overlay stops following anything else.
    topics: BTreeSet<Topic>,
    /// How many objects were written, drift aside.
    tally: events::Tally,
}

/// How far a pass that met no setback had to go.
enum Reach {
    /// The inputs are as they were, so the last verdict stands.
    Unchanged,
    Applied,
}

impl<'p, 's> Pass<'p, 's> {
    pub fn begin(
        context: &'s Arc<Context>,
        tracked: &'s Tracked,
        state: &'p mut State<'s>,
        worker: Worker,
    ) -> Self {
        let (overlay, causes, woken_at) = tracked.begin();
        Self {
            status: overlay.status.clone().unwrap_or_default(),
            polls_for: tracked.request_received(),
            worker: Some(worker),
            revision: None,
            conflicts: Vec::new(),
            plan: None,
            holds: moves::Holds::default(),
            topics: BTreeSet::new(),
            tally: std::mem::take(&mut state.tally),
            context,
            tracked,
            state,
            causes,
            woken_at,
            overlay,
        }
    }

    pub async fn run(mut self) {
        tracing::debug!(causes = ?self.causes, "reconciling");
        let overlay = self.overlay.clone();
        if overlay.metadata.deletion_timestamp.is_some() {
            return self.finalize().await;
        }
        if let Some(suspension) = overlay.suspension(Timestamp::now()) {
            self.report_suspension(suspension).await;
            return self.claim_while_suspended().await;
        }
        let timer = self.context.metrics.time("total");
        let outcome = self.converge().await;
        self.close_claims(outcome.as_ref().err());
        match outcome {
            Ok(Reach::Unchanged) => drop(timer.stop_and_discard()),
            Ok(Reach::Applied) => self.conclude(None),
            Err(setback) if setback.next == Next::StartOver => {
                return self.start_over();
            }
            Err(setback) => self.conclude(Some(setback)),
        }
        self.assess_health().await;
        self.report().await;
    }

    fn start_over(&mut self) {
        self.state.rendered_from = None;
        self.state.tally = std::mem::take(&mut self.tally);
        self.tracked.wake_again(self.causes, self.woken_at);
    }

    /// Brings the cluster to the render, or says what stands in the way.
    async fn converge(&mut self) -> Result<Reach, Setback> {
        if self.causes.only(&[Cause::Health]) && self.state.verdict.is_some() {
            return Ok(Reach::Unchanged);
        }
        let rendered = match self.read_inputs().await {
            Ok(inputs) if self.is_settled(&inputs) => return Ok(Reach::Unchanged),
            Ok(inputs) => self.render(inputs).await,
            Err(setback) => Err(setback),
        };
        if rendered.as_ref().is_err_and(|it| it.next == Next::Stalled) {
            // Whatever plan was approved, these inputs do not give it.
            self.drop_approval().await?;
        }
        if let Err(setback) = &rendered {
            self.check_dependencies(Some(setback)).await?;
        }
        self.deploy(&rendered?).await?;
        Ok(Reach::Applied)
    }

    fn is_settled(&self, inputs: &inputs::Inputs) -> bool {
        self.causes
            .only(&[Cause::Input, Cause::Push, Cause::Poll, Cause::Health])
            && self.tracked.wishes().polled_for == self.polls_for
            && self.state.rendered_from == Some(inputs.digest(&self.overlay))
    }

    /// The identity that reads the sources and writes the objects.
    async fn account(&mut self) -> Result<Account, Setback> {
        let namespace = self.tracked.owner.namespace.clone();
        let default = &self.context.options.default_service_account;
        let identity = match self
            .overlay
            .spec
            .service_account_name
            .clone()
            .or(default.clone())
        {
            Some(name) => {
                self.follow_object("", "ServiceAccount", &namespace, &name, 0);
                Identity::ServiceAccount { namespace, name }
            }
            None => Identity::Confined { namespace },
        };
        let account = self.context.cluster.account(identity).await;
        account.map_err(|failure| Setback::rejected(vec![failure], None))
    }

    /// Waits for something slow without holding a worker. An edit of the Overlay ends the wait.
    async fn aside<T>(&mut self, slow: impl Future<Output = T>) -> Result<T, Setback> {
        self.aside_unless(|causes| causes.has(Cause::Edit), slow)
            .await
    }

    async fn aside_unless<T>(
        &mut self,
        is_overtaken: impl Fn(Causes) -> bool,
        slow: impl Future<Output = T>,
    ) -> Result<T, Setback> {
        let mut slow = std::pin::pin!(slow);
        if let Some(at_hand) = (&mut slow).now_or_never() {
            return Ok(at_hand);
        }
        self.worker = None;
        let result = loop {
            if is_overtaken(self.tracked.causes()) || self.tracked.is_gone() {
                return Err(Setback::start_over());
            }
            tokio::select! {
                result = &mut slow => break result,
                () = self.tracked.bell.notified() => {}
                () = self.context.stop.cancelled() => return Err(Setback::start_over()),
            }
        };
        let priority = self.causes.priority().unwrap_or(Priority::Routine);
        self.worker = Some(self.context.workers.acquire(priority).await);
        Ok(result)
    }
}
