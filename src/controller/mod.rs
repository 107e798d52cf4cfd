//! The loop that keeps Overlays applied, and the only writer of their status and Events.
//!
//! A `watch` turns an event into a trigger in the `queue`. The Overlay's `task` gets a worker, runs
//! `reconcile`, and has `publish` write what `status` makes of the outcome.

mod index;
mod input_versions;
mod leader;
mod metrics;
mod options;
mod outbox;
mod packed;
mod publish;
mod queue;
mod reconcile;
mod renders;
#[cfg(test)]
mod simulation;
mod status;
mod store;
mod summary;
mod targets;
mod task;
mod tracked;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use lamina_engine::kustomize::LabelSelector;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use options::Options;

use self::index::Subscription;
use self::queue::Trigger;
use crate::cluster::{Cluster, ConnectError, Lane};
use crate::source::{Fetcher, Repository};

/// How long reconciles in flight may go on after a stop. One that is cut off is safe to redo.
const DRAIN: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("--watch-selector cannot be read at `{0}`")]
    Selector(String),
    #[error("cannot set up the metrics: {0}")]
    Metrics(#[from] prometheus::Error),
    #[error(transparent)]
    Leader(#[from] leader::Error),
}

/// What all tasks share.
pub struct Controller {
    pub fetcher: Fetcher,
    options: Options,
    selector: LabelSelector,
    config: kube::Config,
    cluster: Cluster,
    renders: renders::Renders,
    index: index::Index,
    input_versions: input_versions::InputVersions,
    targets: targets::Targets,
    workers: Arc<queue::Workers>,
    memory: queue::Memory,
    lanes: queue::ByNamespace<Lane>,
    metrics: metrics::Metrics,
    notifier: outbox::Notifier,
    /// This process should be serving Overlays, and has not been able to list them yet.
    is_starting: AtomicBool,
    stop: CancellationToken,
}

impl Controller {
    /// Call inside the runtime. Makes no request.
    pub fn new(
        config: kube::Config,
        options: Options,
        stop: CancellationToken,
    ) -> Result<Arc<Self>, Error> {
        Self::of_cluster(Cluster::new(config.clone())?, config, options, stop)
    }

    fn of_cluster(
        cluster: Cluster,
        config: kube::Config,
        options: Options,
        stop: CancellationToken,
    ) -> Result<Arc<Self>, Error> {
        let selector = LabelSelector::parse(options.watch_selector.as_deref().unwrap_or_default());
        let sources = &options.sources;
        let beside_sources = sources.memory_limit.saturating_sub(sources.source_memory());
        Ok(Arc::new(Self {
            selector: selector.map_err(|term| Error::Selector(term.into()))?,
            fetcher: Fetcher::new(options.sources.clone()),
            renders: renders::Renders::new(&cluster, own_namespace(&config)),
            index: index::Index::default(),
            targets: targets::Targets::new(cluster.clone(), sources.policy(), stop.clone()),
            workers: queue::Workers::new(options.concurrency.get()),
            memory: queue::Memory::new(beside_sources, options.concurrency.get()),
            input_versions: Default::default(),
            lanes: Default::default(),
            metrics: metrics::Metrics::new()?,
            notifier: outbox::Notifier::new(options.sources.policy()),
            is_starting: AtomicBool::new(!options.leader_elect),
            cluster,
            config,
            options,
            stop,
        }))
    }

    /// Runs `work`, once this process leads if there is an election. Gives `None` if it is stopped
    /// first. After an error, the caller must not let any task run on.
    pub async fn lead<T>(&self, work: impl Future<Output = T>) -> Result<Option<T>, Error> {
        let Options {
            leader_elect,
            watch_selector,
            watch_namespace,
            ..
        } = &self.options;
        if !leader_elect {
            return Ok(Some(work.await));
        }
        let shard = leader::Shard {
            selector: watch_selector.as_deref(),
            namespace: watch_namespace.as_deref(),
        };
        Ok(leader::while_leading(self.config.clone(), shard, &self.stop, work).await?)
    }

    /// Serves Overlays until the stop. All writing ends when this future is done or dropped.
    pub async fn serve(self: &Arc<Self>) {
        let mut tasks = JoinSet::new();
        self.is_starting.store(true, Relaxed);
        watch::definitions(self, &self.targets.home);
        self.stop
            .run_until_cancelled(watch::overlays(self, &mut tasks))
            .await;
        let drained = async { while tasks.join_next().await.is_some() {} };
        if tokio::time::timeout(DRAIN, drained).await.is_err() {
            tracing::warn!(
                overlays = tasks.len(),
                "stopping in the middle of reconciles"
            );
            tasks.shutdown().await;
        }
        self.notifier.drain().await;
    }

    pub fn pushed(&self, repository: &Repository) {
        let is_pushed =
            |it: &Subscription| matches!(it, Subscription::Remote(url) if repository.matches(url));
        self.index.notify_all(is_pushed, |_| true, Trigger::Push);
    }

    /// A standby is ready, since a rolling update waits for that.
    pub fn is_ready(&self) -> bool {
        !self.is_starting.load(Relaxed)
    }

    pub fn metrics(&self) -> prometheus::Result<impl Iterator<Item = String> + use<>> {
        self.metrics.text(self.index.all(), self.workers.waiting())
    }

    /// Where the Overlay's objects are.
    fn target_of(&self, tracked: &tracked::Tracked) -> Arc<targets::TargetCluster> {
        tracked
            .remote()
            .unwrap_or_else(|| self.targets.home.clone())
    }

    fn started(&self) {
        if self.is_starting.swap(false, Relaxed) {
            tracing::info!(overlays = self.index.all().len(), "watching Overlays");
        }
    }
}

fn own_namespace(config: &kube::Config) -> String {
    std::env::var("POD_NAMESPACE").unwrap_or(config.default_namespace.clone())
}
