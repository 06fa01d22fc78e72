//! Runs `connectd serve`, and `connectd reload`, which talks to it.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use tokio::signal::unix::{SignalKind, signal};

use super::logging::Format;
use super::output::command_error;
use crate::attempt::Machine;
use crate::config::Config;
use crate::serve::Service;
use crate::serve::control::{self, Request};

const AFTER_HELP: &str = "SIGHUP reloads the policy. The first SIGTERM or Ctrl-C lets running attempts finish; a second cancels them.";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Arguments {
    /// Wait to be paired, instead of exiting when there is no pairing or it is revoked
    #[arg(long)]
    wait: bool,
    /// Also reload the policy whenever its files change
    #[arg(long, env = "CONNECTD_WATCH")]
    watch: bool,
    /// Exit at the start if a key or token of the settings cannot be read, instead of failing the attempts that need it
    #[arg(long)]
    require_secrets: bool,
    /// How to write the daemon's own log
    #[arg(
        long,
        env = "CONNECTD_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    pub log_format: Format,
}

/// Takes work from the orchestrator until a signal stops the service.
pub(super) async fn run(mut config: Config, arguments: Arguments) -> anyhow::Result<ExitCode> {
    if arguments.require_secrets {
        config.read_every_secret()?;
    }
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let machine = Machine::new(config).map_err(command_error)?;
    let service = Arc::new(Service::new(machine)?);
    let signalled = service.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => signalled.stop(),
                _ = interrupt.recv() => signalled.stop(),
                _ = hangup.recv() => signalled.reload(),
            }
        }
    });
    if arguments.watch {
        tokio::spawn(crate::serve::reload_on_change(service.clone()));
    }
    crate::serve::serve(service, arguments.wait).await?;
    Ok(ExitCode::SUCCESS)
}

/// Tells the running service to read its policy again.
pub(super) async fn reload(config: Config) -> anyhow::Result<ExitCode> {
    let state = control::ask(&config.state_dir, Request::Reload).await?;
    let state =
        state.context("no `connectd serve` is running; it reads the policy when it starts")?;
    if let Some(mistake) = state.policy_error {
        bail!("the last good policy stays in force: {mistake}");
    }
    println!("New attempts run under {}.", state.policy);
    println!("Running attempts lose the egress and the MCP tools that it does not allow.");
    Ok(ExitCode::SUCCESS)
}
