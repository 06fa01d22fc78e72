//! Runs `connectd run`: one attempt, with no orchestrator.

pub(super) mod arguments;
mod dry_run;
pub(super) mod inbox;
pub(super) mod out;
mod progress;
pub(super) mod request;
pub(super) mod signals;
pub(super) mod steps;
pub(super) mod visit;

use std::path::Path;
use std::process::ExitCode;

use connect_protocol::{RESUME_PATCH, RESUME_STATE, ReasonCode};

pub(super) use self::arguments::Arguments;
use crate::cli::release;
use crate::config::{Config, FileError};
use crate::release::Request;

/// Prepares the attempt, runs it, and reports how it ended. `settings` is the value of `--config`.
pub(super) async fn run(
    config: Result<Config, FileError>,
    settings: Option<&Path>,
    arguments: Arguments,
) -> anyhow::Result<ExitCode> {
    let options = &arguments.options;
    // Before the signals are handled, so that Ctrl-C ends a wait for standard input.
    let task = match options.task.as_deref().map(request::read_task).transpose() {
        Ok(task) => task,
        Err(error) => return Ok(steps::refuse(options, &error.into())),
    };
    // From here on there is something to clean up.
    let interrupted = signals::listen()?;
    let mut prepared = match request::prepare(config, &arguments, task.as_deref()) {
        Ok(prepared) => prepared,
        Err(error) => return Ok(steps::refuse(options, &error)),
    };
    if !prepared.request.phase.check.is_off() {
        visit::start_at(&mut prepared, options.branch.clone()).await;
    }
    if options.dry_run {
        return steps::show_dry_run(options, prepared, &interrupted).await;
    }

    let finished = steps::run_attempt(options, &prepared, interrupted).await?;
    let result = &finished.receipt.result;
    steps::tell_failure(options, &prepared.journal, result);
    let saved = out::save(options, &prepared.journal, &finished).await;
    if result.reason.as_ref().map(|reason| reason.code) == Some(ReasonCode::Resume) {
        eprintln!(
            "To go on without that work, leave {RESUME_STATE} and {RESUME_PATCH} out of --inbox."
        );
    }
    if options.json {
        steps::print_json(result);
    } else if let Some(branch) = &result.branch
        && result.ci_held
    {
        let request = Request {
            repository: &prepared.request.repository,
            listed: false,
            branch,
            commit: result.commit.as_deref(),
        };
        let command = release::command(&request, settings, options.policy.as_deref());
        eprintln!("{}:\n  {command}", release::PURPOSE);
    }
    steps::clean_up(prepared, saved).await?;
    Ok(steps::exit_code(&finished))
}
