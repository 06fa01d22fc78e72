//! Asks a model for one tool call, just as an agent would, and says what came back.

use connect_policy::Tool;
use serde_json::Value;

use super::conversation::Conversation;
use super::error::AgentError;
use super::request::{Requester, Try};
use super::tools::Toolbox;
use super::unfinished::has_call_as_text;
use crate::deadline::Deadline;
use crate::journal::{Events, one_line};
use crate::model::Model;
use crate::model::reply::{Reply, Stop};

const SYSTEM: &str = "You work on a repository, through the tools that you are given.";
const TASK: &str = "Call the `read` tool with the path README.md. Do nothing else.";
/// Room for a model that thinks before it calls.
const OUTPUT_LIMIT: u64 = 2048;
/// No tokeniser puts more bytes of the tools' definitions than this into a token.
const MOST_BYTES_IN_TOKEN: u64 = 8;
/// About how many it does put.
const BYTES_IN_TOKEN: u64 = 4;

/// Why a model's answer is not the call that it was asked for.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoCall {
    #[error(
        "the server counted {counted} tokens in a prompt whose tools alone have about {expected}, \
         so its chat template drops the tools, and the model can answer only in plain text; give it one that passes them on \
         (llama-server: --jinja --chat-template-file FILE)"
    )]
    ToolsDropped { counted: u64, expected: u64 },
    #[error(
        "the model wrote its call as plain text, so the server does not parse its tool calls; \
         turn that on (vLLM: --enable-auto-tool-choice --tool-call-parser NAME; llama-server: --jinja)"
    )]
    AsText,
    #[error(
        "the answer was cut before a call, with the stop reason {0:?}; try `--effort low`, or another model"
    )]
    Cut(String),
    #[error("the model declined the request; use another model")]
    Declined,
    #[error("the model made the call {0}, which is not one to an offered tool; use another model")]
    Malformed(String),
    #[error("the model called no tool, and said {0:?}; use a model that is trained to call tools")]
    Prose(String),
}

/// Sends one request with the agent's own tools. Returns the call that the model made, as a line of text.
pub(crate) async fn probe(
    model: &Model,
    events: &Events,
) -> Result<Result<String, NoCall>, AgentError> {
    let toolbox = Toolbox::new([Tool::Read, Tool::Search, Tool::Edit, Tool::Shell].into());
    // A person is waiting, so a failure is reported and not waited out.
    let no_time = Deadline::over();
    let mut requester = Requester::new(model, events, &no_time, toolbox);
    requester.output_limit = Some(OUTPUT_LIMIT);
    let mut conversation = Conversation::new(SYSTEM.to_owned(), TASK.to_owned());
    let reply = requester.ask(&mut conversation, Try::First).await?;
    let counted = conversation.request_tokens();
    Ok(call_in(&reply, &requester.toolbox, counted))
}

/// Finds the call in a reply, or the reason that it has none. `counted` is zero if the server gave no usage.
fn call_in(reply: &Reply, toolbox: &Toolbox, counted: u64) -> Result<String, NoCall> {
    let tools = toolbox.names();
    if let Some(call) = reply.calls().next()
        && !reply.is_cut()
    {
        let shown = one_line(&format!("{} {}", call.name, call.arguments), 200);
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        if !tools.contains(&call.name) || !arguments.is_object() {
            return Err(NoCall::Malformed(shown));
        }
        return Ok(shown);
    }

    // This comes first: a model that is shown no tools may well invent a call as plain text.
    let tool_bytes = toolbox.described().len() as u64;
    if (1..tool_bytes / MOST_BYTES_IN_TOKEN).contains(&counted) {
        let expected = tool_bytes / BYTES_IN_TOKEN;
        return Err(NoCall::ToolsDropped { counted, expected });
    }
    if reply.is_cut() {
        return Err(NoCall::Cut(reply.stop_reason.clone()));
    }
    if reply.stop == Some(Stop::Refusal) {
        return Err(NoCall::Declined);
    }
    let text = reply.text();
    if has_call_as_text(&text, &tools) {
        return Err(NoCall::AsText);
    }
    Err(NoCall::Prose(one_line(&text, 200)))
}
