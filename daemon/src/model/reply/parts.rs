//! A model's reply and its parts, in no provider's format.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::model::json::text;
use crate::secrets::Masker;

/// The arguments that say what a call is about, in the built-in tools and in those of known harnesses.
const SUBJECT_ARGUMENTS: [&str; 8] = [
    "command",
    "cmd",
    "pattern",
    "path",
    "file_path",
    "notebook_path",
    "glob",
    "verdict",
];

/// The fields in which Chat Completions servers send reasoning as plain text.
pub(super) const PLAIN_REASONING: [&str; 2] = ["reasoning_content", "reasoning"];

/// What the model said in one answer.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Reply {
    /// The parts, by the position that the provider gave each.
    pub(super) parts: BTreeMap<u64, Part>,
    /// Why the model stopped. `None` until the provider says that the answer is whole.
    pub(crate) stop: Option<Stop>,
    /// The provider's own word for that.
    #[serde(skip)]
    pub(crate) stop_reason: String,
}

/// One part of a reply.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Text(Text),
    Call(Call),
    /// Reasoning in the provider's own form, to be sent back as it came.
    Reasoning(Value),
}

/// Text that the model wrote.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Text {
    pub(crate) content: String,
    /// In the Responses API, whether it is `commentary` or the `final_answer`.
    #[serde(skip)]
    pub(crate) phase: Option<String>,
}

/// A call to a tool, as the model wrote it.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Call {
    pub(crate) id: String,
    pub(crate) name: String,
    /// JSON, if the model wrote it well.
    pub(crate) arguments: String,
    /// A signature that some Chat Completions servers want back.
    #[serde(skip)]
    pub(crate) extra_content: Option<Value>,
}

/// Why the model stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    Finished,
    OutputLimit,
    Refusal,
    /// The provider failed.
    Error,
    /// For a reason that is not known to mean a whole answer.
    Unknown,
}

impl Reply {
    /// Returns the parts in order.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.values()
    }

    /// Returns the tool calls in order.
    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            Part::Text(_) | Part::Reasoning(_) => None,
        })
    }

    /// Joins the parts that are text.
    pub(crate) fn text(&self) -> String {
        let mut joined = String::new();
        for part in self.parts() {
            if let Part::Text(text) = part {
                joined.push_str(&text.content);
            }
        }
        joined
    }

    /// Returns the size of all parts, in bytes.
    pub(crate) fn size(&self) -> usize {
        self.parts().map(Part::size).sum()
    }

    /// Whether the answer may lack its end.
    pub(crate) fn is_cut(&self) -> bool {
        matches!(self.stop, Some(Stop::OutputLimit | Stop::Unknown))
    }

    /// Whether the model marked its last text as a remark on work that goes on.
    pub(crate) fn ends_in_commentary(&self) -> bool {
        let last = self.parts.values().next_back();
        matches!(last, Some(Part::Text(text)) if text.phase.as_deref() == Some("commentary"))
    }

    /// Removes reasoning that may be signed together with all that came before it.
    ///
    /// The plain reasoning of a Chat Completions server stays, because some refuse a history without it.
    pub(crate) fn forget_signed_reasoning(&mut self) {
        self.parts.retain(|_, part| {
            let Part::Reasoning(Value::Object(fields)) = part else {
                return true;
            };
            fields.retain(|key, _| PLAIN_REASONING.contains(&key.as_str()));
            !fields.is_empty()
        });
    }

    /// Masks secrets in what can reach the container. Reasoning only goes back to the provider.
    pub(crate) fn masked(mut self, masker: &Masker) -> Self {
        for part in self.parts.values_mut() {
            match part {
                Part::Text(text) => text.content = masker.text(&text.content),
                Part::Call(call) => call.arguments = masker.text(&call.arguments),
                Part::Reasoning(_) => {}
            }
        }
        self
    }

    /// Sets [`Self::stop`] from any API's word for it, unless `reason` is empty.
    pub(super) fn read_stop_reason(&mut self, reason: &Value) {
        let stop = match text(reason).to_lowercase().as_str() {
            "" => return,
            "end_turn" | "stop" | "stop_sequence" | "eos" | "eos_token" => Stop::Finished,
            "tool_use" | "tool_calls" | "tool_call" | "function_call" => Stop::Finished,
            "max_tokens" | "length" | "max_output_tokens" => Stop::OutputLimit,
            "model_context_window_exceeded" | "model_length" => Stop::OutputLimit,
            "refusal" | "content_filter" => Stop::Refusal,
            "error" => Stop::Error,
            _ => Stop::Unknown,
        };
        text(reason).clone_into(&mut self.stop_reason);
        self.stop = Some(stop);
    }
}

impl Part {
    fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.content.len(),
            Self::Call(call) => call.name.len() + call.arguments.len(),
            Self::Reasoning(value) => value.to_string().len(),
        }
    }
}

impl Call {
    /// Makes a call from a provider's fields, and invents an id if it gave none.
    pub(super) fn new(id: &Value, name: &str, arguments: &Value) -> Self {
        let id = match text(id) {
            "" => format!("call_{:016x}", rand::random::<u64>()),
            id => id.to_owned(),
        };
        let arguments = match arguments {
            Value::Null => String::new(),
            Value::String(json) => json.clone(),
            parsed => parsed.to_string(),
        };
        Self {
            id,
            name: name.to_owned(),
            arguments,
            extra_content: None,
        }
    }

    /// Says what the call is about, for the log.
    pub(crate) fn subject(&self) -> String {
        let arguments: Value = serde_json::from_str(&self.arguments).unwrap_or_default();
        first_subject(named_subjects(&arguments).chain(self.script()))
    }

    /// Returns the code that Codex gives to its tool `exec`, without the comment that holds its options.
    fn script(&self) -> Option<&str> {
        if self.name != "exec" {
            return None;
        }
        match self.arguments.split_once('\n') {
            Some((first_line, rest)) if first_line.starts_with("//") => Some(rest),
            _ => Some(&self.arguments),
        }
    }
}

/// Says what a call with these arguments is about, for the log.
pub(crate) fn subject_of(arguments: &Value) -> String {
    first_subject(named_subjects(arguments))
}

fn named_subjects(arguments: &Value) -> impl Iterator<Item = &str> {
    SUBJECT_ARGUMENTS.iter().map(|name| text(&arguments[name]))
}

/// Returns the first line of the first text that is not empty. A command's later lines often hold a file.
fn first_subject<'a>(candidates: impl Iterator<Item = &'a str>) -> String {
    let subject = candidates.map(str::trim).find(|text| !text.is_empty());
    let subject = subject.unwrap_or_default();
    match subject.split_once('\n') {
        Some((first_line, _)) => format!("{first_line} …"),
        None => subject.to_owned(),
    }
}
