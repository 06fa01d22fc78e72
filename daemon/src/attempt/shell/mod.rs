//! Runs a person's shell in place of the steps `execute` and `publish`.
//!
//! The steps before are those of any attempt, so the sandbox is the phase's own. Its changes are never read.

pub(super) mod request;

use connect_policy::Requirement;
use connect_protocol::{Layer, Outcome, Reason, ToolCall};

use self::request::ShellRequest;
use super::context::AttemptContext;
use super::gate::Go;
use super::resolve::Resolved;
use super::results::Results;
use crate::deadline::Deadline;
use crate::journal::{Event, Events, Step};
use crate::outbox::SUMMARY;
use crate::sandbox::{self, Role, SandboxSpec, Sandboxes, Shim};
use crate::store::{Room, StateError};

/// What tells the receipt and the summary of a shell from those of the phase.
const DESCRIPTION: &str = "a person's shell took the phase's place; nothing is published";

/// Records that the attempt is a shell, and says how it differs from the phase.
pub(super) fn announce(events: &Events, shell: &ShellRequest) {
    events.emit(Event::Enforced(Layer::new("shell", DESCRIPTION)));
    if shell.adds_tool {
        events.note("the phase itself has no `shell`, so it can run no program");
    }
    for requirement in &shell.unchecked {
        let what = describe(requirement);
        events.note(format!("not checked: the phase requires {what}"));
    }
}

/// Runs the shell in the phase's sandbox, and stores its outbox in `results`.
pub(super) async fn run(
    attempt: &AttemptContext<'_>,
    sandboxes: &Sandboxes<'_>,
    resolved: &Resolved<'_>,
    go: Go,
    shell: &ShellRequest,
    results: &mut Results,
) -> Result<Outcome, Reason> {
    let events = attempt.events;
    let image = sandboxes.find_images().await?;
    let record_start = || attempt.record_start(image);
    let spec = SandboxSpec {
        workspace: Some(go.workspace),
        inbox: Some(&attempt.inbox),
        setup: go.setup.as_ref(),
        variables: resolved.amendments.variables.clone(),
        files: resolved.skills.files(),
        on_start: Some(&record_start),
        ..SandboxSpec::new(Role::Phase)
    };
    let work = |shim| drive(shim, events, resolved, shell);
    let stopped = sandbox::run(sandboxes, spec, &go.deadline, work).await?;

    attempt.announce(Step::Collect);
    let room = Room::new(&attempt.scratch, attempt.machine.config.min_free_disk);
    let outbox = stopped.outbox();
    let collecting = outbox.collect(&mut results.artefacts, &room, events);
    let collected = Deadline::of_collecting().bound(events, collecting).await;
    if !results.artefacts.has(SUMMARY) {
        let summary = format!("In this attempt {DESCRIPTION}.\n");
        let written = results.artefacts.put(SUMMARY, &summary);
        written.map_err(StateError)?;
    }
    stopped.ending()?;
    collected?;
    Ok(Outcome::Completed)
}

/// Connects the person, starts the shell, and waits for its end.
async fn drive(
    shim: Shim,
    events: &Events,
    resolved: &Resolved<'_>,
    shell: &ShellRequest,
) -> Result<(), Reason> {
    let grant = resolved.grant();
    let mut env = Vec::new();
    if let Some(terminal) = &shell.terminal {
        env.push(("TERM".to_owned(), terminal.clone()));
        env.push(("PS1".to_owned(), format!("{}:$PWD$ ", grant.phase)));
        events.note(format!(
            "a shell in `{}` at {:.12}, for up to {}; nothing is published; `exit` ends it",
            grant.phase,
            resolved.repo.start().as_str(),
            grant.limits.timeout
        ));
    }
    let streams = sandbox::shell::open_streams(&shim, shell.terminal.is_some()).await?;
    let attached = (shell.attach)(streams).map_err(|error| error.to_string());
    attached.map_err(sandbox::Error::of_shim("connect the shell"))?;

    let status = sandbox::shell::run(&shim, env).await?;
    let call = ToolCall::new("shell", "a person's commands", status == 0);
    events.emit(Event::Commanded(call));
    shell.status.get_or_init(|| status);
    match status {
        0 => Ok(()),
        _ => Err(sandbox::Error::ScriptExited(status).into()),
    }
}

fn describe(requirement: &Requirement) -> String {
    match (&requirement.run, &requirement.file, &requirement.phase) {
        (Some(command), _, _) => format!("`{command}` to succeed"),
        (_, Some(file), _) => format!("the file {file}"),
        (_, _, Some(phase)) => format!("a verdict from `{phase}`"),
        (None, None, None) => "nothing".to_owned(),
    }
}
