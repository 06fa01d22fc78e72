//! Tells an answer that ends an agent's work from one that only stops.
//!
//! An answer without a call is the agent's last message, unless there is a sign that the work is not
//! done. Then the model is told so, once, and its next answer counts.

use connect_policy::ModelRef;

use super::ending::Ending;
use super::error::AgentError;
use super::remarks;
use super::turn::Outcome;
use crate::model::reply::{Call, Reply, Stop};

/// How many answers in a row may be empty, or be cut with nothing done, before the attempt fails.
const MAX_IN_A_ROW: usize = 3;
/// How the chat templates of open models start a call. They show when a server does not parse them.
const CALL_MARKERS: [&str; 8] = [
    "<tool_call>",
    "<function=",
    "<function_call",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call",
    "to=functions.",
];
/// The tools that leave the repository as it is.
const HARMLESS_TOOLS: [&str; 3] = ["read", "search", "write_artefact"];

/// Follows one agent's answers.
pub(super) struct Watch {
    model: ModelRef,
    tools: Vec<String>,
    /// Whether the workspace may differ from the branch, by this agent's calls or by an earlier attempt's.
    may_have_changes: bool,
    last_call_failed: bool,
    /// Whether the model has been told to go on since its last call.
    was_reminded: bool,
    was_told_of_no_change: bool,
    empty_answers: usize,
    cut_answers: usize,
    unknown_stops: usize,
}

/// What to do with a reply.
pub(super) enum Verdict {
    /// Run its calls, if it has any, and go on, with this remark.
    GoOn(Option<&'static str>),
    End(Ending),
}

impl Watch {
    /// Starts to follow an agent that has these tools, and that perhaps `resumes` earlier work.
    pub(super) fn new(model: ModelRef, tools: Vec<String>, resumes: bool) -> Self {
        Self {
            model,
            tools,
            may_have_changes: resumes,
            last_call_failed: false,
            was_reminded: false,
            was_told_of_no_change: false,
            empty_answers: 0,
            cut_answers: 0,
            unknown_stops: 0,
        }
    }

    /// Judges the next reply. It fails if the model declines, or keeps giving answers that are of no use.
    pub(super) fn judge(&mut self, reply: &Reply) -> Result<Verdict, AgentError> {
        let text = reply.text();
        let has_calls = reply.calls().next().is_some();
        let is_empty = !has_calls && text.trim().is_empty();
        self.check_for_failure(reply, is_empty)?;

        let remark = match reply.stop {
            Some(Stop::OutputLimit) => Some(remarks::CUT_SHORT),
            Some(Stop::Unknown) => Some(remarks::INTERRUPTED),
            _ if is_empty => Some(remarks::EMPTY_ANSWER),
            _ if has_calls => None,
            _ => return self.judge_last_message(reply, &text),
        };
        Ok(Verdict::GoOn(remark))
    }

    /// Notes what came of a reply's calls.
    pub(super) fn note_calls(&mut self, reply: &Reply, outcomes: &[Outcome]) {
        if outcomes.is_empty() {
            return;
        }
        self.was_reminded = false;
        self.last_call_failed = outcomes.iter().any(|outcome| !outcome.ok);
        let may_have_changed_files = |(call, outcome): (&Call, &Outcome)| {
            outcome.ok && !HARMLESS_TOOLS.contains(&call.name.as_str())
        };
        self.may_have_changes |= reply.calls().zip(outcomes).any(may_have_changed_files);
    }

    fn check_for_failure(&mut self, reply: &Reply, is_empty: bool) -> Result<(), AgentError> {
        let in_a_row = |so_far: usize, again: bool| if again { so_far + 1 } else { 0 };
        self.empty_answers = in_a_row(self.empty_answers, is_empty);
        // The last call of an answer that was cut does not run.
        let did_nothing = reply.stop == Some(Stop::OutputLimit) && reply.calls().count() <= 1;
        self.cut_answers = in_a_row(self.cut_answers, did_nothing);
        self.unknown_stops = in_a_row(self.unknown_stops, reply.stop == Some(Stop::Unknown));

        let model = self.model.clone();
        if reply.stop == Some(Stop::Refusal) {
            return Err(AgentError::Declined(model));
        }
        if self.unknown_stops >= MAX_IN_A_ROW {
            let reason = reply.stop_reason.clone();
            return Err(AgentError::KeepsStopping { model, reason });
        }
        if self.cut_answers >= MAX_IN_A_ROW {
            return Err(AgentError::OutputLimit(model));
        }
        if self.empty_answers >= MAX_IN_A_ROW {
            return Err(AgentError::Silent(model));
        }
        Ok(())
    }

    fn judge_last_message(&mut self, reply: &Reply, text: &str) -> Result<Verdict, AgentError> {
        let ending = Ending::from_last_message(text);
        let Ending::Finished { verdict, .. } = &ending else {
            return Ok(Verdict::End(ending));
        };
        let may_edit = self.tools.iter().any(|tool| tool == "edit");
        let has_call = has_call_as_text(text, &self.tools);
        if self.was_reminded {
            // It still means to do more, and cannot. What it has done so far must not pass for all.
            if has_call && may_edit && self.may_have_changes {
                return Err(AgentError::CallsAsText(self.model.clone()));
            }
            return Ok(Verdict::End(ending));
        }

        let has_done_nothing = may_edit && !self.may_have_changes && verdict.is_none();
        let remark = if has_call {
            remarks::CALL_AS_TEXT
        } else if self.last_call_failed {
            remarks::AFTER_FAILED_CALL
        } else if has_done_nothing && !self.was_told_of_no_change {
            self.was_told_of_no_change = true;
            remarks::NOTHING_CHANGED
        } else if reply.ends_in_commentary() || text.trim_end().ends_with(':') {
            remarks::GO_ON
        } else {
            return Ok(Verdict::End(ending));
        };
        self.was_reminded = true;
        Ok(Verdict::GoOn(Some(remark)))
    }
}

/// Whether a text has what looks like a call to one of `tools`: in a template's tags, as JSON, or as code.
pub(super) fn has_call_as_text(text: &str, tools: &[String]) -> bool {
    if CALL_MARKERS.iter().any(|marker| text.contains(marker)) {
        return true;
    }
    let unspaced: String = text.split_whitespace().collect();
    tools.iter().any(|tool| {
        let is_named_by = |key| unspaced.contains(&format!("\"{key}\":\"{tool}\""));
        let as_code = format!("{tool}(");
        let starts_line = |line: &str| line.trim_start().starts_with(&as_code);
        ["name", "tool", "function"].into_iter().any(is_named_by) || text.lines().any(starts_line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_told_from_prose_about_a_tool() {
        let is_call = |text| has_call_as_text(text, &["read", "edit"].map(str::to_owned));
        assert!(is_call("```json\n{\n  \"name\": \"edit\",\n}\n```"));
        assert!(is_call("<function=shell>\n<parameter=command>ls"));
        assert!(is_call("I will look:\n\nread(path=\"a\")"));
        assert!(!is_call("I read the file, and `edit(x)` now returns."));
        assert!(!is_call("It prints {\"name\": \"Ada\"}."));
    }
}
