//! Shows one run, and takes the forms that control it.

use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use connect_policy::{Design, Id};
use connect_protocol::Outcome;
use connect_protocol::forge::PullRequestState;
use connect_protocol::runs::{Attempt, Control, RunDetail, RunSummary, Status};
use connect_protocol::status::CiState;

use super::download::attachment;
use super::form::{self, Fields};
use super::html::Html;
use super::links::forge::ForgeLinks;
use super::links::runs_with;
use super::show::Show;
use super::visitor::Visitor;
use super::{attempt, conversation, graph, layout, markdown, messages, restart, timeline};
use crate::access::{Access, Developer, Steering, VisibleRun};
use crate::checks::{self, Ending, LatestCheck};
use crate::error::{Error, Result};
use crate::store::overview::RunOverview;
use crate::text::{describe_ci, short_commit};

/// How many bytes of the task the page shows. The whole of it is a download.
const TASK_BYTES: usize = 64 << 10;
/// The most files that one sentence of a check names. A device sends no more.
const MAX_PATHS: usize = 101;

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    visitor: &'a Visitor,
    fields: &'a Fields,
    mistake: Option<&'a str>,
    run: &'a RunSummary,
    forge: &'a ForgeLinks,
    attempts: &'a [Attempt],
    checks: Vec<LatestCheck<'a>>,
    follow_ups: &'a [Id],
    design: &'a Design,
    overview: &'a RunOverview,
    newest: Option<restart::NewestVersion>,
    /// The newest run on the branch, unless it is this one.
    later_run: Option<Id>,
    graph: Html,
    timeline: Html,
    attempt: Html,
}

impl RunPage<'_> {
    /// Whether the visitor may change the run, and not only read it.
    fn may_steer(&self) -> bool {
        self.visitor.access.may_change(self.run.team.as_ref())
    }

    /// Whether the page offers this control.
    fn allows(&self, control: Control) -> bool {
        self.may_steer() && self.overview.state.accepts(self.design, control)
    }

    /// Returns the commit that the button to let CI run is for, if the page has one.
    fn commit_to_release(&self) -> Option<&str> {
        let ci = self.run.ci.as_ref()?;
        let state = self.run.pull_request_state;
        let is_open = state.is_none_or(|state| state == PullRequestState::Open);
        // A later run's commit is not one that this page shows.
        let is_shown = self.later_run.is_none();
        (is_open && ci.can_be_released() && is_shown).then_some(ci.commit.as_str())
    }

    /// Lists the commits that its attempts have pushed, oldest first.
    fn commits(&self) -> Vec<&str> {
        let results = self.attempts.iter().filter_map(|each| each.result.as_ref());
        results.filter_map(|each| each.commit.as_deref()).collect()
    }

    fn takes_answer(&self) -> bool {
        let any_text = "?".to_owned();
        self.allows(Control::Answer { text: any_text })
    }

    /// Renders why the run waits or has ended. An agent's question is Markdown, and any other
    /// reason is a message of ours.
    fn reason(&self) -> Option<Html> {
        let reason = self.run.reason.as_deref()?;
        if !self.last_attempt_asked() {
            return Some(Html::of(&reason.show()));
        }
        // The engine puts "`PHASE` asks: " before the question, which must start a block.
        let text = reason.replacen("` asks: ", "` asks:\n\n", 1);
        Some(markdown::render(&text))
    }

    fn last_attempt_asked(&self) -> bool {
        let last = self.attempts.last();
        let result = last.and_then(|attempt| attempt.result.as_ref());
        result.is_some_and(|result| result.outcome == Outcome::NeedsInput)
    }

    fn task(&self) -> Html {
        let task = &self.overview.task;
        let end = task.floor_char_boundary(TASK_BYTES);
        markdown::render(&task[..end])
    }

    fn refresh_seconds(&self) -> u8 {
        let ci = self.run.ci.as_ref();
        match self.run.status {
            _ if ci.is_some_and(|ci| ci.state == CiState::Releasing) => 1,
            Status::Running => 1,
            Status::Paused | Status::NeedsInput => 3,
            Status::Shipped | Status::Failed | Status::Stopped => 15,
        }
    }
}

/// Returns the class that colours a check's name. One of an earlier commit has no colour.
fn tone_of(check: &LatestCheck<'_>) -> &'static str {
    match check.ending {
        _ if check.is_outdated => "idle",
        Ending::Passed => "good",
        Ending::Failed => "bad",
        Ending::Unfinished => "idle",
    }
}

/// Shows a run, with the attempt that the query names.
pub(super) async fn show(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<Id>,
    Query(query): Query<Fields>,
) -> Result<Response> {
    let run = visitor.access.run(&id).await?;
    render(&visitor, &run, &query.only("attempt"), None).await
}

/// Applies the control that the form names, or shows the page again with the mistake.
pub(super) async fn submit(
    developer: Developer,
    Extension(visitor): Extension<Visitor>,
    Extension(fields): Extension<Fields>,
    Path(id): Path<Id>,
) -> Result<Response> {
    let steering = developer.steering(&id).await?;
    match apply(&steering, &fields).await {
        Ok(()) if fields.text("action") == "tell" => {
            Ok(visitor.redirect(&format!("/runs/{id}#tell")))
        }
        Ok(()) => Ok(visitor.redirect(&format!("/runs/{id}"))),
        Err(error) => {
            let mistake = form::mistake(error)?;
            render(&visitor, steering.run(), &fields, Some(&mistake)).await
        }
    }
}

/// Sends a run's whole task.
pub(super) async fn download_task(access: Access, Path(id): Path<Id>) -> Result<Response> {
    let overview = access.run(&id).await?.overview().await?;
    Ok(attachment("task.md", overview.task))
}

/// What a form on the page asks for.
enum Action {
    /// A reply to what the run waits for. It counts only if the run is as the page showed it.
    Decide(Control),
    /// A control that holds whatever has happened since.
    Control(Control),
    /// A message to the agent.
    Tell(String),
    /// Lets the forge's CI run on the commit that the page showed.
    Release(String),
}

async fn apply(steering: &Steering, fields: &Fields) -> Result<()> {
    match parse_action(fields)? {
        Action::Decide(control) => {
            let events_seen = fields.required("seen", str::parse)?;
            steering.decide(control, events_seen).await
        }
        Action::Control(control) => steering.control(control).await,
        Action::Tell(text) => steering.tell(&text).await.map(drop),
        Action::Release(commit) => steering.release(Some(&commit)).await,
    }
}

fn parse_action(fields: &Fields) -> Result<Action> {
    let answer = fields.text("answer");
    let action = match fields.text("action") {
        "answer" => Action::Decide(Control::Answer {
            text: answer.to_owned(),
        }),
        "approve" | "reject" if !answer.trim().is_empty() => {
            return Err(Error::Invalid(
                "only an answer carries your text; send it, or clear it first".to_owned(),
            ));
        }
        "approve" => Action::Decide(Control::Approve),
        "reject" => Action::Decide(Control::Reject),
        "retry" => Action::Decide(Control::restart(None, None)),
        "tell" => Action::Tell(fields.text("message").to_owned()),
        "release" => Action::Release(fields.text("commit").to_owned()),
        "pause" => Action::Control(Control::Pause),
        "resume" => Action::Control(Control::Resume),
        "stop" => Action::Control(Control::Stop),
        "restart" => Action::Control(restart::parse(fields)?),
        _ => return Err(Error::Invalid("the form names no action".to_owned())),
    };
    Ok(action)
}

async fn render(
    visitor: &Visitor,
    visible: &VisibleRun,
    fields: &Fields,
    mistake: Option<&str>,
) -> Result<Response> {
    // Read first, so that its count of events never includes one that the page does not show.
    let overview = visible.overview().await?;
    let detail = visible.detail().await?;
    let design = visible.design_in(&overview).await?;
    let shown = shown_attempt(&detail, fields.text("attempt"))?;
    let files = match shown {
        Some(attempt) => Some(visitor.access.attempt(&attempt.id).await?),
        None => None,
    };
    let with_files = shown.zip(files.as_ref());

    let of_an_agent = with_files.filter(|(attempt, _)| is_agents(attempt, &design));
    let conversation = conversation::panel(of_an_agent, &overview).await?;
    let messages = messages::render(visitor, &detail, &design, fields.text("message"));

    let run = &detail.run;
    let forge = ForgeLinks::of(run);
    let title = format!("{}: {}", run.status.show().words, run.title);
    let page = RunPage {
        visitor,
        fields,
        mistake,
        run,
        forge: &forge,
        attempts: &detail.attempts,
        checks: checks::latest(&detail.attempts, detail.run.ci.as_ref()),
        follow_ups: &detail.follow_ups,
        design: &design,
        overview: &overview,
        newest: restart::newest_version(visible, &overview, &design).await?,
        later_run: visible.later_run().await?,
        graph: graph::of_run(&design, &detail),
        timeline: timeline::render(visible, &detail, shown).await?,
        attempt: attempt::render(with_files, &overview, &forge, [conversation, messages]).await?,
    };
    Ok(layout::form_page(visitor, &title, &page, mistake))
}

/// Whether a model has worked in the attempt, or will. A run that was moved may have lost the attempt's phase.
fn is_agents(attempt: &Attempt, design: &Design) -> bool {
    let phase = design.phase(&attempt.phase);
    let usage = attempt.result.as_ref().map(|result| result.usage);
    let has_answered = usage.is_some_and(|usage| usage.output_tokens > 0);
    has_answered || phase.is_some_and(|phase| phase.model.is_some())
}

/// Chooses the attempt to show: the one asked for, or else the latest. For a shipped run it prefers
/// the latest that changed files.
fn shown_attempt<'a>(detail: &'a RunDetail, asked: &str) -> Result<Option<&'a Attempt>> {
    let attempts = &detail.attempts;
    if !asked.is_empty() {
        return match attempts.iter().find(|attempt| attempt.id.as_str() == asked) {
            Some(attempt) => Ok(Some(attempt)),
            None => Err(Error::no_such("attempt", asked)),
        };
    }
    if detail.run.status == Status::Shipped
        && let Some(changed) = attempts.iter().rfind(|attempt| attempt::has_diff(attempt))
    {
        return Ok(Some(changed));
    }
    Ok(attempts.last())
}
