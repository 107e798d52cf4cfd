//! The command line: a file or directory per command.

mod check;
mod completions;
#[cfg(feature = "cluster")]
mod controller;
#[cfg(feature = "cluster")]
mod crd;
mod diff;
mod explain;
#[cfg_attr(not(feature = "cluster"), path = "offline/fetch.rs")]
mod fetch;
mod input;
mod invocation;
#[cfg_attr(not(feature = "cluster"), path = "offline/live.rs")]
mod live;
mod live_name;
#[cfg(feature = "cluster")]
mod migrate;
mod outcome;
mod render;
mod report;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use invocation::{Invocation, Role};
use outcome::{Failure, Status};

#[derive(Parser)]
#[command(name = "lamina", version, about, no_binary_name = true)]
#[command(after_help = "Examples:
  lamina render deploy/prod
  lamina diff deploy/prod --kustomize
  lamina check .

Exit status: 0 fine, 1 conflicts, differences or not ready, 2 could not run.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(visible_alias = "build")]
    Render(render::Args),
    Explain(explain::Args),
    Diff(diff::Args),
    Check(check::Args),
    #[cfg(feature = "cluster")]
    Status(live::status::Args),
    #[cfg(feature = "cluster")]
    Reconcile(live::reconcile::Args),
    #[cfg(feature = "cluster")]
    Suspend(live::suspend::Suspend),
    #[cfg(feature = "cluster")]
    Resume(live::suspend::Resume),
    #[cfg(feature = "cluster")]
    Approve(live::approve::Args),
    #[cfg(feature = "cluster")]
    Migrate(migrate::Args),
    #[cfg(feature = "cluster")]
    Controller(Box<controller::Args>),
    #[cfg(feature = "cluster")]
    Crd(crd::Args),
    Completions(completions::Args),
}

/// Runs the `lamina` command on the process's arguments.
pub fn main() -> ExitCode {
    outcome::exit_code(run(Invocation::of_process()))
}

fn run(Invocation { role, arguments }: Invocation) -> Result<Status, Failure> {
    let (typed, program) = match role {
        Role::Lamina => ("lamina", "lamina"),
        Role::Plugin => ("kubectl lamina", "kubectl-lamina"),
        Role::PluginCompleter => return completions::for_kubectl(Cli::command(), &arguments),
    };
    let matches = Cli::command().bin_name(typed).get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    #[cfg(feature = "cluster")]
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is the provider that kube is built with"
    )]
    // Fails only if the embedding program has chosen a provider already, which is as good.
    let _ = rustls::crypto::ring::default_provider().install_default();
    match cli.command {
        Command::Render(args) => render::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Check(args) => check::run(args),
        #[cfg(feature = "cluster")]
        Command::Status(args) => live::status::run(args),
        #[cfg(feature = "cluster")]
        Command::Reconcile(args) => live::reconcile::run(args),
        #[cfg(feature = "cluster")]
        Command::Suspend(args) => live::suspend::suspend(args),
        #[cfg(feature = "cluster")]
        Command::Resume(args) => live::suspend::resume(args),
        #[cfg(feature = "cluster")]
        Command::Approve(args) => live::approve::run(args),
        #[cfg(feature = "cluster")]
        Command::Migrate(args) => migrate::run(args),
        #[cfg(feature = "cluster")]
        Command::Controller(args) => controller::run(*args),
        #[cfg(feature = "cluster")]
        Command::Crd(args) => crd::run(args),
        Command::Completions(args) => completions::run(args, Cli::command(), program),
    }
}
