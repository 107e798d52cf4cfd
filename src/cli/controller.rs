//! `lamina controller`

use std::io::{self, IsTerminal};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{Failure, Status};
use crate::cluster::KubeOptions;
use crate::server;

/// Run the controller, which keeps Overlays applied
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lamina controller --context staging
  lamina controller --leader-elect --log-format json --metrics-addr 0.0.0.0:8080")]
pub struct Args {
    /// The kubeconfig to use; without it, $KUBECONFIG, ~/.kube/config or the pod's account
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<std::path::PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// How to write logs, which go to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// The least severe messages to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    #[command(flatten)]
    options: server::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn run(args: Args) -> Result<Status, Failure> {
    start_logging(args.log_format, args.log_level)?;
    // Renders run on threads of their own. Each further thread here adds a heap, and passing tasks
    // between two costs a quarter more CPU than one takes alone.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores / 2).clamp(1, 4))
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        let stop = stop_on_signal()?;
        let kube = KubeOptions {
            kubeconfig: args.kubeconfig,
            context: args.context,
            namespace: None,
        };
        server::run(kube.config().await?, args.options, stop).await?;
        Ok(Status::Fine)
    });
    runtime.shutdown_background();
    outcome
}

/// Only Lamina's own messages are logged: those of its libraries can quote a response's body.
fn start_logging(format: LogFormat, level: LevelFilter) -> Result<(), Failure> {
    let logs = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false);
    let logs = match format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => logs
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    Ok(tracing_subscriber::registry()
        .with(logs)
        .with(ours)
        .try_init()?)
}

fn stop_on_signal() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
