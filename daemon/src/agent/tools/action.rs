//! Turns a call's arguments into the action that the agent loop performs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use connect_policy::{ArtefactPath, Tool};
use connect_shim::{FileCall, FileOperation, OUTBOX, Query, Reach, WORKSPACE};
use serde_json::{Map, Value};

use super::arguments::Arguments;
use super::rejection::Rejection;
use crate::agent::ending::{Ending, is_verdict};
use crate::agent::jobs::{JobQuery, ShellCommand};
use crate::mcp::McpTool;

/// The longest wait in seconds: longer than any attempt, and short enough for a timer.
const LONGEST_WAIT: u64 = 30 * 86_400;

/// What a call asks the loop to do.
pub(in crate::agent) enum Action {
    File(FileCall),
    Shell(ShellCommand),
    Job(JobQuery),
    Mcp {
        tool: Arc<McpTool>,
        arguments: Map<String, Value>,
    },
    Delegate {
        task: String,
        tools: BTreeSet<Tool>,
    },
    End {
        ending: Ending,
        decisions: Vec<String>,
    },
}

impl Action {
    /// Checks the values of the arguments, for an agent that has the tools in `granted`.
    pub(super) fn new(arguments: Arguments, granted: &BTreeSet<Tool>) -> Result<Self, Rejection> {
        let reach = reach_of(granted);
        let file = |operation| Self::File(FileCall { operation, reach });
        let action = match arguments {
            Arguments::Read {
                path,
                offset,
                limit,
            } => file(FileOperation::Read {
                path,
                offset,
                limit,
            }),
            Arguments::Search {
                pattern,
                path,
                glob,
                ignore_case,
                multiline,
                context,
                files_only,
            } => file(FileOperation::Search {
                path: unless_empty(path).unwrap_or_else(|| WORKSPACE.to_owned()),
                query: Query {
                    pattern,
                    glob: unless_empty(glob),
                    ignore_case,
                    multiline,
                    context: context.try_into().unwrap_or(u8::MAX),
                    files_only,
                },
            }),
            Arguments::Edit {
                path,
                old,
                new,
                all,
            } => file(FileOperation::Replace {
                path,
                old,
                new,
                all,
            }),
            Arguments::EditWrite { path, content } => file(FileOperation::Write { path, content }),
            Arguments::EditDelete { path } => file(FileOperation::Delete { path }),
            Arguments::Shell {
                command,
                timeout_seconds,
                background,
            } => Self::Shell(ShellCommand {
                command: require_text("command", command)?,
                timeout: duration(timeout_seconds),
                background,
            }),
            Arguments::ShellJob {
                id,
                wait_seconds,
                kill,
            } => Self::Job(JobQuery {
                id,
                wait: duration(wait_seconds).unwrap_or_default(),
                kill,
            }),
            Arguments::Delegate { task, tools } => Self::Delegate {
                task: require_text("task", task)?,
                tools: sub_agent_tools(tools, granted)?,
            },
            Arguments::WriteArtefact { path, content } => {
                Self::File(FileCall::artefact(in_outbox(&path)?, content))
            }
            Arguments::Ask { question } => Self::End {
                ending: Ending::Asked(require_text("question", question)?),
                decisions: Vec::new(),
            },
            Arguments::Finish {
                summary,
                verdict,
                decisions,
            } => Self::End {
                ending: Ending::Finished {
                    verdict: check_verdict(verdict)?,
                    summary: require_text("summary", summary)?,
                },
                decisions,
            },
        };
        Ok(action)
    }
}

/// Returns how far the file tools reach for an agent that has the tools in `granted`.
fn reach_of(granted: &BTreeSet<Tool>) -> Reach {
    if granted.contains(&Tool::Shell) {
        Reach::Container
    } else {
        Reach::Folders
    }
}

/// Treats an empty string as left out, which is what models mean by it.
fn unless_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn require_text(name: &str, text: String) -> Result<String, Rejection> {
    if text.trim().is_empty() {
        return Err(Rejection::Malformed(format!("`{name}` is empty")));
    }
    Ok(text)
}

/// Converts seconds, and treats zero as left out.
fn duration(seconds: Option<u64>) -> Option<Duration> {
    match seconds {
        None | Some(0) => None,
        Some(seconds) => Some(Duration::from_secs(seconds.min(LONGEST_WAIT))),
    }
}

fn check_verdict(verdict: Option<String>) -> Result<Option<String>, Rejection> {
    let Some(verdict) = unless_empty(verdict) else {
        return Ok(None);
    };
    let word = verdict.trim();
    if !is_verdict(word) {
        let why = "`verdict` must be one word, such as changes_requested";
        return Err(Rejection::Malformed(why.into()));
    }
    Ok(Some(word.to_owned()))
}

/// Returns a sub-agent's tools, which are never more than its parent's.
fn sub_agent_tools(
    asked: Option<BTreeSet<Tool>>,
    granted: &BTreeSet<Tool>,
) -> Result<BTreeSet<Tool>, Rejection> {
    let Some(asked) = asked else {
        return Ok(granted.clone());
    };
    if let Some(&tool) = asked.difference(granted).next() {
        return Err(Rejection::lacking(format!("{tool} for a sub-agent"), tool));
    }
    Ok(asked)
}

/// Returns an artefact's full path. The model may give that, or only the name.
fn in_outbox(path: &str) -> Result<String, Rejection> {
    let name = path.strip_prefix(&format!("{OUTBOX}/")).unwrap_or(path);
    match name.trim_start_matches("./").parse::<ArtefactPath>() {
        Ok(name) => Ok(format!("{OUTBOX}/{name}")),
        Err(why) => Err(Rejection::Malformed(why.to_string())),
    }
}
