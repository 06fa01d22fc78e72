//! Carries out a `/connect` command of a person in `allow`.

use connect_policy::Id;
use connect_protocol::runs::{Control, Status};

use super::command::Command;
use super::offers::{takes_message, takes_retry, why_finished};
use crate::app::App;
use crate::error::{Error, Result};
use crate::store::{Origin, Thread, ThreadRun};

const USAGE: &str = "write `/connect` and then `answer TEXT`, `approve`, `reject`, `stop`, \
                     `retry`, `ci`, or a sentence for the agent";

/// What has come of something that a person did.
pub(super) struct Done {
    /// For the log, and for the forge's list of deliveries.
    pub line: String,
    /// What the person should know beyond that it was done.
    pub reply: Option<String>,
}

impl Done {
    /// Returns an outcome that needs no reply.
    pub(super) fn new(line: String) -> Self {
        Self { line, reply: None }
    }
}

/// Carries out a command on the thread's current run.
pub(super) async fn obey(
    app: &App,
    thread: &Thread,
    command: Command,
    origin: &Origin,
) -> Result<Done> {
    if command == Command::Stop {
        return stop(app, thread, origin).await;
    }
    let run = current_run(app, thread).await?;
    let control = match command {
        Command::Unclear => return Err(refusal(USAGE)),
        Command::Misplaced => return Err(refusal("`/connect` must be a comment's first word")),
        Command::Say(text) => return say(app, thread, &run, &text, origin).await,
        Command::Stop => Control::Stop,
        Command::Ci => {
            let asked_on = Some(thread.clone());
            app.store.release(&run.id, None, asked_on, origin).await?;
            return Ok(Done::new(format!("releasing CI for run {}", run.id)));
        }
        Command::Retry => retry(app, &run.id).await?,
        Command::Answer(text) => Control::Answer { text },
        Command::Approve => Control::Approve,
        Command::Reject => Control::Reject,
    };
    if run.status.has_ended() && !matches!(control, Control::Restart { .. }) {
        return Err(refusal("the run has ended, and waits for nobody"));
    }
    app.store.obey(&run.id, control, origin).await?;
    Ok(Done::new(format!("passed to run {}", run.id)))
}

/// Starts a follow-up on the thread's branch, or adds to one that has not begun.
pub(super) async fn follow_up(
    app: &App,
    thread: &Thread,
    text: &str,
    origin: &Origin,
) -> Result<Done> {
    let lineage = current_run(app, thread).await?.lineage;
    let parent = app.store.newest_run(&lineage).await?;
    let line = match app.store.follow_up(&parent, text, origin).await? {
        (run, true) => format!("started run {run}"),
        (run, false) => format!("added to run {run}"),
    };
    Ok(Done::new(line))
}

/// Returns the run that commands on the thread are for, unless it takes no more.
async fn current_run(app: &App, thread: &Thread) -> Result<ThreadRun> {
    let Some(run) = app.store.current_run(thread).await? else {
        return Err(refusal(
            "no run belongs here, at this address of the repository; a label on an issue starts one",
        ));
    };
    let branch = app.store.branch(&run.lineage).await?;
    match why_finished(thread, &branch) {
        Some(why) => Err(refusal(why)),
        None => Ok(run),
    }
}

async fn retry(app: &App, run: &Id) -> Result<Control> {
    let state = app.store.overview(run).await?.state;
    if !takes_retry(&state) {
        let status = state.status();
        return Err(refusal(&format!(
            "the run is {status}, so there is nothing to retry"
        )));
    }
    Ok(Control::restart(None, None))
}

/// Stops each live run that had been asked for by then, and calls off those that have yet to start.
async fn stop(app: &App, thread: &Thread, origin: &Origin) -> Result<Done> {
    if let Some(time) = origin.asked_at {
        app.store.halt(thread, time).await?;
    }
    let mut runs = app.store.runs_of(thread).await?;
    runs.retain(|run| !run.status.has_ended() && !origin.is_older_than(run.asked_at));
    if runs.is_empty() && app.store.awaits_teams(thread).await? {
        return Ok(Done::new("called off what has yet to start".to_owned()));
    }
    if runs.is_empty() {
        return Err(refusal("no run is under way"));
    }
    for run in &runs {
        app.store
            .control(&run.id, Control::Stop, &origin.by)
            .await?;
    }
    let ids: Vec<&str> = runs.iter().map(|run| run.id.as_str()).collect();
    Ok(Done::new(format!("stopped run {}", ids.join(" and "))))
}

/// Sends a message to the live run's agent, or else starts a follow-up.
async fn say(
    app: &App,
    thread: &Thread,
    run: &ThreadRun,
    text: &str,
    origin: &Origin,
) -> Result<Done> {
    let overview = app.store.overview(&run.id).await?;
    let design = app.store.design(&overview.design).await?;
    let phase = design.index(overview.state.phase.as_str());
    // After the delivery, no agent of this run would read it.
    let is_delivering = phase.is_some_and(|at| design.phases[at].deliver.is_some());
    if is_delivering || !takes_message(&overview.state, &design) {
        // It costs money, and the person may have meant a command.
        let reply = "This goes to an agent as a request for changes. To call it off, write `/connect stop`.";
        let done = follow_up(app, thread, text, origin).await?;
        let reply = Some(reply.to_owned());
        return Ok(Done { reply, ..done });
    }
    app.store.tell(&run.id, text, origin).await?;
    let reply = "The next agent gets this message, but the run still waits for a person. \
                 Its status comment has the commands that let it go on.";
    Ok(Done {
        line: format!("sent to the agent of run {}", run.id),
        reply: (run.status == Status::NeedsInput).then(|| reply.to_owned()),
    })
}

fn refusal(why: &str) -> Error {
    Error::Conflict(why.to_owned())
}
