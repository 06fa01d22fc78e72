//! One turn of a conversation: the model's reply, and what it got back.

use connect_protocol::Denial;
use connect_shim::Image;
use serde_json::Value;

use super::remarks;
use crate::mcp::ToolOutput;
use crate::model::reply::{Call, Reply};

/// The longest result of a call, in bytes. No tool returns this much, unless the shim lies.
const MAX_RESULT: usize = 100_000;
/// What is kept of a result that is cut, in bytes: enough to recall what it was.
pub(super) const STUB: usize = 300;
/// The bytes of text that take about as much of a context window as an image does.
const IMAGE_SIZE: usize = 6000;

/// A reply of the model, and what it got back.
#[derive(Clone)]
pub(super) struct Turn {
    pub(super) reply: Reply,
    /// One for each call.
    pub(super) outcomes: Vec<Outcome>,
    /// What the loop itself has to say to the reply.
    pub(super) remarks: Vec<String>,
    /// What people have said since the reply was asked for.
    pub(super) messages: Vec<String>,
}

/// The result of one call, as the model gets it.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) call_id: String,
    pub(super) text: String,
    pub(super) images: Vec<Image>,
    pub(super) ok: bool,
}

impl Turn {
    /// Returns people's messages and the loop's remarks as one text, if there are any.
    pub(super) fn remark(&self) -> Option<String> {
        let paragraphs = [self.messages.as_slice(), &self.remarks].concat();
        (!paragraphs.is_empty()).then(|| paragraphs.join("\n\n"))
    }

    /// Returns the images among the results.
    pub(super) fn images(&self) -> impl Iterator<Item = &Image> {
        self.outcomes.iter().flat_map(|outcome| &outcome.images)
    }

    /// Returns about how many bytes of text the turn amounts to.
    pub(super) fn size(&self) -> usize {
        let results: usize = self.outcomes.iter().map(|outcome| outcome.text.len()).sum();
        self.reply.size() + results + self.images().count() * IMAGE_SIZE
    }

    /// Cuts the results, images first, until the turn can be no more than `most` tokens. Returns whether it cut any.
    pub(super) fn fit_results(&mut self, most: u64, image_tokens: u64) -> bool {
        let fits = |turn: &Self| turn.most_tokens(image_tokens) <= most;
        if fits(self) {
            return false;
        }
        let mut is_cut = self.remove_images(remarks::IMAGE_REMOVED);
        while !fits(self) && self.halve_results() {
            is_cut = true;
        }
        is_cut
    }

    /// Halves each result that is more than a stub, and returns whether there was any.
    pub(super) fn halve_results(&mut self) -> bool {
        let mut saved = 0;
        for outcome in &mut self.outcomes {
            let half = outcome.text.len() / 2;
            saved += clip(&mut outcome.text, half.max(STUB));
        }
        saved > 0
    }

    /// Counts the turn as the budget will: a token for each byte of its JSON.
    fn most_tokens(&self, image_tokens: u64) -> u64 {
        let as_json = |outcome: &Outcome| Value::from(outcome.text.as_str()).to_string().len();
        let bytes = self.reply.size() + self.outcomes.iter().map(as_json).sum::<usize>();
        bytes as u64 + self.images().count() as u64 * image_tokens
    }

    /// Replaces each image with `note`, and returns whether there was any.
    pub(super) fn remove_images(&mut self, note: &str) -> bool {
        let mut had_any = false;
        for outcome in &mut self.outcomes {
            if !outcome.images.is_empty() {
                outcome.images.clear();
                outcome.text = format!("{}\n{note}", outcome.text);
                had_any = true;
            }
        }
        had_any
    }
}

impl Outcome {
    /// Makes a result: its text is bounded, never blank, and followed by the denials that the call met.
    pub(super) fn new(call: &Call, result: Result<ToolOutput, String>, denials: &[Denial]) -> Self {
        let ok = result.is_ok();
        let (mut text, images) = match result {
            Ok(output) => (output.text, output.images),
            Err(why) => (format!("Error: {why}"), Vec::new()),
        };
        clip(&mut text, MAX_RESULT);
        if text.trim().is_empty() {
            let stand_in = if images.is_empty() {
                "(nothing)"
            } else {
                "(an image)"
            };
            stand_in.clone_into(&mut text);
        }
        for denial in denials {
            text += &format!(
                "\n[denied {} {}: {}]",
                denial.kind, denial.subject, denial.rule
            );
        }
        Self {
            call_id: call.id.clone(),
            text,
            images,
            ok,
        }
    }
}

/// Cuts the middle out of a text longer than `max_bytes`, and returns the bytes saved.
pub(super) fn clip(text: &mut String, max_bytes: usize) -> usize {
    const MARK: &str = "\n[… removed to save room …]\n";
    let before = text.len();
    if before > max_bytes {
        let kept_at_each_end = (max_bytes - MARK.len()) / 2;
        let start = text.floor_char_boundary(kept_at_each_end);
        let end = text.ceil_char_boundary(before - kept_at_each_end);
        text.replace_range(start..end, MARK);
    }
    before - text.len()
}
