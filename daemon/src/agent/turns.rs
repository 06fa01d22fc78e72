//! Runs an agent turn by turn: get a reply, run its calls, and send the results back.

use std::collections::BTreeSet;

use connect_policy::Tool;
use connect_protocol::{Denial, DenialKind};
use futures_util::future::BoxFuture;

use super::context::Context;
use super::conversation::Conversation;
use super::ending::Ending;
use super::error::AgentError;
use super::jobs::Jobs;
use super::listener::Listener;
use super::prompt::Prompt;
use super::request::Requester;
use super::running_call::RunningCall;
use super::tools::{Action, Rejection, Toolbox};
use super::turn::{Outcome, Turn};
use super::unfinished::{Verdict, Watch};
use super::warnings::Warnings;
use super::{remarks, window};
use crate::mcp::ToolOutput;
use crate::model::reply::{Call, Reply};
use crate::transcript::Record;

/// The depth at which an agent can no longer delegate. So a sub-agent may delegate once more.
const MAX_DEPTH: u8 = 2;

/// The phase's own agent, or a sub-agent.
struct Agent<'a> {
    context: Context<'a>,
    /// Zero for the phase's own agent.
    depth: u8,
    requester: Requester<'a>,
    jobs: Jobs,
    listener: Listener,
}

/// What came of one call.
enum Effect {
    /// What the model gets back, which is an error if the call failed.
    Returned(Result<ToolOutput, String>),
    /// The agent wants to end.
    Ended(Ending),
}

/// What came of all the calls in a reply.
#[derive(Default)]
struct Progress {
    outcomes: Vec<Outcome>,
    /// How the agent wants to end, if that counts.
    ending: Option<Ending>,
}

/// Runs the phase's agent with the granted `tools`, until it finishes or asks a question.
pub(crate) async fn run(
    context: Context<'_>,
    tools: &BTreeSet<Tool>,
) -> Result<Ending, AgentError> {
    let agent = Agent::new(context, tools.clone(), 0, Listener::new());
    agent.converse(context.briefing.prompt()).await
}

impl<'a> Agent<'a> {
    fn new(context: Context<'a>, mut tools: BTreeSet<Tool>, depth: u8, listener: Listener) -> Self {
        if depth >= MAX_DEPTH {
            tools.remove(&Tool::Delegate);
        }
        let toolbox = Toolbox::new(tools).with(context.mcp.all());
        Self {
            context,
            depth,
            requester: Requester::new(context.model, context.events, context.deadline, toolbox),
            jobs: Jobs::default(),
            listener,
        }
    }

    /// Takes turns until the agent ends. The future is boxed, because `delegate` comes back here.
    fn converse(self, prompt: Prompt) -> BoxFuture<'a, Result<Ending, AgentError>> {
        Box::pin(self.take_turns(Conversation::new(prompt.system, prompt.task)))
    }

    async fn take_turns(mut self, mut conversation: Conversation) -> Result<Ending, AgentError> {
        let model = self.context.model;
        let tools = self.requester.toolbox.names();
        let mut watch = Watch::new(model.name().clone(), tools, self.context.briefing.resumes);
        let mut warnings = Warnings::default();
        loop {
            conversation.add_messages(self.listener.take(self.context).await);
            let reply = window::next_reply(&mut self.requester, &mut conversation).await?;
            let mut remark = None;
            let mut progress = Progress::default();
            match watch.judge(&reply)? {
                Verdict::End(ending) => progress.ending = Some(ending),
                Verdict::GoOn(due) => {
                    remark = due;
                    progress = self.run_calls(&reply).await?;
                }
            }
            watch.note_calls(&reply, &progress.outcomes);

            let mut turn = Turn {
                reply,
                outcomes: progress.outcomes,
                remarks: Vec::from_iter(remark.map(str::to_owned)),
                messages: Vec::new(),
            };
            if let Some(ending) = progress.ending
                && !self.is_overtaken(&mut turn).await
            {
                return Ok(ending);
            }
            self.heed_limits(&mut turn, &mut warnings);
            for remark in &turn.remarks {
                let note = format!("told the model: {remark}");
                self.context.events.note(note);
            }
            conversation.turns.push_back(turn);
        }
    }

    /// Returns whether a person's message keeps the agent from ending, and adds it to the turn if so.
    async fn is_overtaken(&mut self, turn: &mut Turn) -> bool {
        turn.messages = self.listener.take_before_end(self.context, turn).await;
        if turn.messages.is_empty() {
            return false;
        }
        let note = "the agent was about to end, and goes on with that message";
        self.context.events.note(note);
        let transcript = self.context.model.transcript();
        transcript.record(Record::Note(note.to_owned()));
        for outcome in &mut turn.outcomes {
            if outcome.text.starts_with(remarks::NOT_ENDED) {
                remarks::MESSAGE_FIRST.clone_into(&mut outcome.text);
            }
        }
        true
    }

    /// Cuts results that would make the next request too dear to send, and adds the warnings that are due.
    fn heed_limits(&self, turn: &mut Turn, warnings: &mut Warnings) {
        let model = self.context.model;
        let allowance = model.allowance();
        if let Some(most) = allowance.new_tokens
            && turn.fit_results(most, model.image_tokens())
        {
            turn.remarks.push(remarks::RESULTS_CUT.to_owned());
        }
        let due = warnings.due(&allowance, self.context.deadline);
        turn.remarks.extend(due);
    }

    /// Runs a reply's calls in order. An ending counts only if every call beside it worked.
    async fn run_calls(&mut self, reply: &Reply) -> Result<Progress, AgentError> {
        let calls: Vec<&Call> = reply.calls().collect();
        let mut outcomes = Vec::new();
        let mut first_ending = None;
        for (index, call) in calls.iter().enumerate() {
            let is_cut = reply.is_cut() && index + 1 == calls.len();
            let running = RunningCall::start(self.context, self.depth, call);
            let effect = match self.requester.toolbox.admit(call) {
                Err(Rejection::NotGranted { subject, rule }) => self.deny(subject, rule),
                // Some servers close the arguments of a call that was cut, so it can look whole.
                _ if is_cut => Effect::Returned(Err(remarks::CUT_CALL.to_owned())),
                Err(Rejection::Malformed(why)) => Effect::Returned(Err(why)),
                Ok(action) => self.perform(action).await?,
            };
            let wants_to_end = matches!(effect, Effect::Ended(_));
            let result = match effect {
                Effect::Returned(result) => result,
                Effect::Ended(ending) => {
                    first_ending.get_or_insert(ending);
                    // The model sees this only if the ending does not count.
                    Ok(remarks::NOT_ENDED.to_owned().into())
                }
            };
            let denials = self.context.events.take_recent_denials();
            let outcome = Outcome::new(call, result, &denials);
            let output = if wants_to_end { "" } else { &outcome.text };
            running.end(outcome.ok, output.to_owned());
            outcomes.push(outcome);
        }
        let all_worked = outcomes.iter().all(|outcome| outcome.ok);
        let ending = first_ending.filter(|_| all_worked);
        Ok(Progress { outcomes, ending })
    }

    async fn perform(&mut self, action: Action) -> Result<Effect, AgentError> {
        let shim = self.context.shim;
        let result = match action {
            Action::File(call) => {
                let output = shim.file_tool(call).await;
                return Ok(Effect::Returned(output.map(Into::into)));
            }
            Action::Mcp { tool, arguments } => {
                let output = self.context.mcp.call(&tool, arguments).await;
                return Ok(Effect::Returned(output));
            }
            Action::Shell(command) => self.jobs.start(shim, command).await,
            Action::Job(query) => self.jobs.check(query).await,
            Action::Delegate { task, tools } => Ok(self.delegate(&task, tools).await?),
            Action::End { ending, decisions } => {
                self.context.model.trail().record_decisions(decisions);
                return Ok(Effect::Ended(ending));
            }
        };
        Ok(Effect::Returned(result.map(Into::into)))
    }

    /// Runs a sub-agent to its end, and returns its report for this agent.
    async fn delegate(&self, task: &str, tools: BTreeSet<Tool>) -> Result<String, AgentError> {
        let model = self.context.model;
        let listener = self.listener.for_sub_agent();
        let sub_agent = Agent::new(self.context, tools, self.depth + 1, listener);
        let prompt = self.context.briefing.for_sub_agent(task);
        model.start_sub_agent(task);
        let report = match sub_agent.converse(prompt).await? {
            Ending::Finished { summary, verdict } => match verdict {
                Some(verdict) => format!("{summary}\n\nIts verdict: {verdict}"),
                None => summary,
            },
            Ending::Asked(question) => {
                format!("The sub-agent stopped with a question for you: {question}")
            }
        };
        model.end_sub_agent(&report);
        Ok(report)
    }

    /// Records a denial, and tells the model which tools it has.
    fn deny(&self, subject: String, rule: String) -> Effect {
        let denial = Denial::new(DenialKind::Tool, subject, rule);
        self.context.events.deny(denial);
        let names = self.requester.toolbox.names().join(", ");
        Effect::Returned(Err(format!("Refused. Your tools are: {names}.")))
    }
}
