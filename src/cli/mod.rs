//! The command line: a file or directory per command.

mod check;
mod completions;
mod controller;
mod cores;
mod crd;
mod diff;
mod explain;
mod fetch;
mod history;
mod input;
mod invocation;
mod live;
mod live_name;
mod migrate;
mod outcome;
mod render;
mod report;
mod since;
mod terminal;
mod ui;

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

Environment:
  KUBECONFIG                           The kubeconfig files, as for kubectl
  NO_COLOR                             Turns colour off
  SOPS_AGE_KEY, SOPS_AGE_KEY_FILE      Your age keys, for an Overlay whose Secret is not at hand
  GITHUB_BASE_REF                      The default of --branch in GitHub Actions
  CI_MERGE_REQUEST_TARGET_BRANCH_NAME  The default of --branch in GitLab CI
  HTTPS_PROXY, HTTP_PROXY, NO_PROXY    The proxy for sources, except Git over SSH
  SSL_CERT_FILE, SSL_CERT_DIR          The certificate authorities to trust
  POD_NAMESPACE                        The controller's own namespace; by default the kubeconfig's

As with kubectl, --kubeconfig, --context and --namespace may come before the command. A link named
kubectl-lamina on PATH makes this a kubectl plugin, and one named kubectl_complete-lamina completes it.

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
    Status(live::status::Args),
    Ui(ui::Args),
    Reconcile(live::reconcile::Args),
    Suspend(live::suspend::Suspend),
    Resume(live::suspend::Resume),
    Approve(live::approve::Args),
    History(history::Args),
    Rollback(live::rollback::Rollback),
    Unpin(live::rollback::Unpin),
    Migrate(migrate::Args),
    Controller(Box<controller::Args>),
    Crd(crd::Args),
    Completions(completions::Args),
}

/// `render` alone. Setting up the flags of every command costs more than rendering a small tree.
#[derive(Parser)]
#[command(no_binary_name = true)]
enum OnlyRender {
    #[command(alias = "build")]
    Render(render::Args),
}

/// Runs the `lamina` command on the process's arguments.
pub fn main() -> ExitCode {
    choose_tls_provider();
    let invocation = Invocation::of_process();
    outcome::exit_code(match OnlyRender::try_parse_from(&invocation.arguments) {
        Ok(OnlyRender::Render(args)) if invocation.role != Role::PluginCompleter => {
            render::run(args)
        }
        _ => run(invocation),
    })
}

fn choose_tls_provider() {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is the provider that kube is built with"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    // P-384 would be offered first, and costs both ends many times the CPU of X25519.
    (provider.kx_groups).sort_by_key(|it| it.name() != rustls::NamedGroup::X25519);
    // Fails only if the embedding program has chosen a provider already, which is as good.
    let _ = provider.install_default();
}

// Its frame holds the state of every command, and each page of stack costs `render` a fault.
#[inline(never)]
fn run(Invocation { role, arguments }: Invocation) -> Result<Status, Failure> {
    let (typed, program) = match role {
        Role::Lamina => ("lamina", "lamina"),
        Role::Plugin => ("kubectl lamina", "kubectl-lamina"),
        Role::PluginCompleter => return completions::for_kubectl(Cli::command(), &arguments),
    };
    let matches = Cli::command().bin_name(typed).get_matches_from(arguments);
    match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Render(args) => render::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Check(args) => check::run(args),
        Command::Status(args) => live::status::run(args),
        Command::Ui(args) => ui::run(args),
        Command::Reconcile(args) => live::reconcile::run(args),
        Command::Suspend(args) => live::suspend::suspend(args),
        Command::Resume(args) => live::suspend::resume(args),
        Command::Approve(args) => live::approve::run(args),
        Command::History(args) => history::run(args),
        Command::Rollback(args) => live::rollback::rollback(args),
        Command::Unpin(args) => live::rollback::unpin(args),
        Command::Migrate(args) => migrate::run(args),
        Command::Controller(args) => controller::run(*args),
        Command::Crd(args) => crd::run(args),
        Command::Completions(args) => completions::run(args, Cli::command(), program),
    }
}
