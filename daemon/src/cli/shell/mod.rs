//! Runs `connectd shell`: a person's shell in a phase's sandbox, as an attempt that publishes nothing.

mod arguments;
mod console;
mod copy;
mod ending;
mod escapes;
mod log_view;
mod terminal;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{bail, ensure};
use tokio_util::sync::CancellationToken;

pub(super) use self::arguments::Arguments;
use self::console::Console;
use super::error::RunError;
use super::run::arguments::Options;
use super::run::request::{self, Prepared};
use super::run::{out, signals, steps, visit};
use crate::attempt::{Finished, ShellRequest};
use crate::config::{Config, FileError, read_text};
use crate::journal::Events;

/// Opens the sandbox, connects the person to it, and reports how that ended.
pub(super) async fn run(
    config: Result<Config, FileError>,
    arguments: Arguments,
) -> anyhow::Result<ExitCode> {
    // This comes first, because from here on there is something to clean up.
    let interrupted = signals::listen()?;
    let options = arguments.for_run().options;
    let mut prepared = match prepare(config, &arguments).await {
        Ok(prepared) => prepared,
        Err(error) => return Ok(steps::refuse(&options, &error)),
    };

    let console = Console::open(&prepared.journal.log(), interrupted.clone())?;
    let phase = &mut prepared.request.phase;
    let shell = Arc::new(ShellRequest::new(
        phase,
        console.terminal_name(),
        console.attacher(),
    ));
    prepared.request.shell = Some(shell.clone());
    let finished = run_attempt(&prepared, &console, interrupted).await?;
    console.close().await;

    let code = ending::tell(&prepared.journal, &options, &finished, shell.status());
    // Standard output is the shell's alone, and this is how `save` keeps quiet.
    let quietly = Options {
        json: true,
        ..options
    };
    let saved = out::save(&quietly, &prepared.journal, &finished).await;
    steps::clean_up(prepared, saved).await?;
    Ok(code)
}

/// Prepares the attempt as `connectd run` would, but at the commit to visit. If that fails, no journal is left.
async fn prepare(
    config: Result<Config, FileError>,
    arguments: &Arguments,
) -> anyhow::Result<Prepared> {
    ensure!(
        arguments.task.as_deref() != Some(Path::new("-")),
        "standard input is the shell's; give --task a file"
    );
    let task = arguments.task.as_deref().map(read_text).transpose()?;
    let mut prepared = request::prepare(config, &arguments.for_run(), task.as_deref())?;
    let phase = &prepared.request.phase;
    if phase.deliver.is_some() {
        prepared.journal.remove()?;
        bail!(
            "`{}` delivers a pull request, and has no sandbox; give --phase another",
            phase.name
        );
    }
    let revision = arguments.commit.clone().or(arguments.branch.clone());
    visit::start_at(&mut prepared, revision).await;
    Ok(prepared)
}

/// Runs the attempt, and gives the terminal back as soon as it is interrupted.
async fn run_attempt(
    prepared: &Prepared,
    console: &Console,
    interrupted: CancellationToken,
) -> anyhow::Result<Finished> {
    let events = Events::new(&prepared.journal, console.observer())?;
    let cancelling = async {
        interrupted.cancelled().await;
        events.end(RunError::Interrupted);
        // At once, because another Ctrl-C may have to cut the clean-up short.
        console.restore_terminal();
        std::future::pending().await
    };
    Ok(tokio::select! {
        biased;
        never = cancelling => never,
        finished = steps::run_and_sweep(prepared, &events) => finished,
    })
}
