//! `connectd serve`

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::attempt::Machine;
use crate::config::Config;

#[derive(Debug, clap::Args)]
pub struct Arguments {}

/// The first SIGTERM or Ctrl-C drains, and the second cancels.
pub async fn run(config: Config, _arguments: Arguments) -> anyhow::Result<ExitCode> {
    let machine = Machine::new(config).map_err(super::told)?;
    let (drain, cancel) = (CancellationToken::new(), CancellationToken::new());
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stages = [drain.clone(), cancel.clone()];
    tokio::spawn(async move {
        for stage in stages {
            tokio::select! {
                _ = terminate.recv() => stage.cancel(),
                _ = interrupt.recv() => stage.cancel(),
            }
        }
    });
    crate::serve::serve(machine, drain, cancel).await?;
    Ok(ExitCode::SUCCESS)
}
