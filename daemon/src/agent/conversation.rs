//! Keeps one agent's history, in no provider's format, and makes it smaller when it does not fit.

use std::collections::VecDeque;

use super::remarks;
use super::turn::{STUB, Turn, clip};

/// How many calls of the removed turns the model is reminded of.
const MAX_FORGOTTEN: usize = 30;
/// The longest summary of earlier turns, in bytes.
const MAX_SUMMARY: usize = 32_000;
/// The most images in one request, and the most bytes that they have together.
const MAX_IMAGES: usize = 20;
const MAX_IMAGE_BYTES: usize = 20_000_000;

/// An agent's prompt, and the turns since.
#[derive(Clone, Default)]
pub(super) struct Conversation {
    pub(super) system: String,
    task: String,
    pub(super) turns: VecDeque<Turn>,
    /// The model's summary of the turns that it replaces. Empty until there is one.
    summary: String,
    /// The latest calls of the turns that were removed without a summary.
    forgotten: VecDeque<String>,
    /// People's messages that no turn holds. They are never summarised or cut.
    messages: Vec<String>,
    /// The count of the prompt alone.
    first_count: Count,
    last_count: Count,
}

/// The provider's count of a request's tokens, and the conversation's size at that time.
#[derive(Clone, Copy, Default)]
struct Count {
    tokens: u64,
    size: usize,
}

impl Conversation {
    /// Starts a conversation that has no turn yet.
    pub(super) fn new(system: String, task: String) -> Self {
        Self {
            system,
            task,
            ..Self::default()
        }
    }

    /// Returns the task, followed by what stands in for the turns that are gone.
    pub(super) fn first_message(&self) -> String {
        let mut paragraphs = vec![self.task.clone()];
        if !self.summary.is_empty() {
            paragraphs.push(remarks::summarised(&self.summary));
        }
        if !self.forgotten.is_empty() {
            paragraphs.push(remarks::forgotten(&self.forgotten));
        }
        paragraphs.extend_from_slice(&self.messages);
        paragraphs.join("\n\n")
    }

    /// Adds people's messages at the end of the conversation.
    pub(super) fn add_messages(&mut self, messages: Vec<String>) {
        match self.turns.back_mut() {
            Some(turn) => turn.messages.extend(messages),
            None => self.messages.extend(messages),
        }
    }

    /// Returns the bytes of everything after the prompt.
    pub(super) fn size(&self) -> usize {
        self.summary.len() + self.turns.iter().map(Turn::size).sum::<usize>()
    }

    /// Whether the conversation has more images, or larger ones, than every provider takes.
    pub(super) fn has_too_many_images(&self) -> bool {
        let images = self.turns.iter().flat_map(Turn::images);
        let sizes: Vec<usize> = images.map(|image| image.base64.len()).collect();
        sizes.len() > MAX_IMAGES || sizes.iter().sum::<usize>() > MAX_IMAGE_BYTES
    }

    /// Notes how many tokens the provider counted in the conversation as it is now, if it said.
    pub(super) fn record_count(&mut self, tokens: Option<u64>) {
        let size = self.size();
        self.last_count = match tokens {
            Some(tokens) => Count { tokens, size },
            None => Count::default(),
        };
        if size == 0 {
            self.first_count = self.last_count;
        }
    }

    /// Estimates the tokens of the next request, from the provider's last count and the change since.
    pub(super) fn request_tokens(&self) -> u64 {
        let history_then = tokens_in(self.last_count.size);
        (self.last_count.tokens + self.history_tokens()).saturating_sub(history_then)
    }

    /// Estimates the tokens of everything after the prompt.
    pub(super) fn history_tokens(&self) -> u64 {
        tokens_in(self.size())
    }

    /// Returns a conversation that asks for a summary of all turns but the latest, if there are any.
    ///
    /// Without the latest turn it is the last request again, which fitted and which the provider has cached.
    pub(super) fn asking_for_summary(&self) -> Option<Self> {
        let mut asking = self.clone();
        asking.turns.pop_back();
        let last = asking.turns.back_mut()?;
        last.remarks.push(remarks::SUMMARISE.to_owned());
        Some(asking)
    }

    /// Replaces all turns but the latest with the model's summary of them.
    pub(super) fn replace_with_summary(&mut self, mut summary: String) {
        clip(&mut summary, MAX_SUMMARY);
        self.summary = summary;
        self.forgotten.clear();
        for turn in self.turns.drain(..self.turns.len().saturating_sub(1)) {
            self.messages.extend(turn.messages);
        }
        self.forget_signed_reasoning();
        self.last_count = self.first_count;
    }

    /// Halves the history without the model's help, and returns whether anything was left to remove.
    ///
    /// One big cut spoils the provider's cache once, where a small cut each turn would spoil it each
    /// turn. Old results go first, since they can be fetched again. Old turns go next, and the latest
    /// results last.
    pub(super) fn shorten(&mut self) -> bool {
        let before = self.size();
        self.forget_signed_reasoning();
        let old = self.turns.len().saturating_sub(1);
        for turn in self.turns.iter_mut().take(old) {
            turn.remove_images(remarks::IMAGE_REMOVED);
        }
        let mut excess = self.size().saturating_sub(before / 2);
        excess = excess.saturating_sub(self.clip_old_results(excess));
        while excess > 0 && self.turns.len() > 1 {
            excess = excess.saturating_sub(self.forget_oldest_turn());
        }
        if excess > 0 {
            self.halve_results();
        }
        if self.size() == before {
            self.forget_oldest_turn();
        }
        if self.size() == before {
            clip(&mut self.summary, (before / 2).max(STUB));
        }
        self.size() < before
    }

    fn forget_signed_reasoning(&mut self) {
        for turn in &mut self.turns {
            turn.reply.forget_signed_reasoning();
        }
    }

    /// Clips results before the latest turn, oldest first, to save `wanted` bytes. Returns the bytes saved.
    fn clip_old_results(&mut self, wanted: usize) -> usize {
        let old = self.turns.len().saturating_sub(1);
        let old_turns = self.turns.iter_mut().take(old);
        let mut saved = 0;
        for outcome in old_turns.flat_map(|turn| &mut turn.outcomes) {
            if saved >= wanted {
                break;
            }
            saved += clip(&mut outcome.text, STUB);
        }
        saved
    }

    fn halve_results(&mut self) {
        for turn in &mut self.turns {
            turn.remove_images(remarks::IMAGE_REMOVED);
            turn.halve_results();
        }
    }

    /// Removes the oldest turn, keeps a line for each of its calls, and returns the bytes saved.
    fn forget_oldest_turn(&mut self) -> usize {
        let Some(turn) = self.turns.pop_front() else {
            return 0;
        };
        for call in turn.reply.calls() {
            let line = format!("{} {:.80}", call.name, call.subject());
            self.forgotten.push_back(line);
            if self.forgotten.len() > MAX_FORGOTTEN {
                self.forgotten.pop_front();
            }
        }
        self.messages.extend_from_slice(&turn.messages);
        turn.size()
    }
}

/// Estimates tokens from bytes. Code has about three bytes to a token.
fn tokens_in(bytes: usize) -> u64 {
    bytes as u64 / 3
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::turn::Outcome;

    #[test]
    fn messages_outlast_the_turns_that_are_summarised_or_cut() {
        let mut conversation = Conversation::new(String::new(), "task".to_owned());
        for message in ["one", "two", "three"] {
            let outcome = Outcome {
                call_id: String::new(),
                text: "output".to_owned(),
                images: Vec::new(),
                ok: true,
            };
            conversation.turns.push_back(Turn {
                reply: Default::default(),
                outcomes: vec![outcome],
                remarks: Vec::new(),
                messages: Vec::new(),
            });
            conversation.add_messages(vec![message.to_owned()]);
        }
        assert_eq!(conversation.first_message(), "task");

        conversation.replace_with_summary("summary".to_owned());
        let first = conversation.first_message();
        assert!(first.ends_with("summary\n\none\n\ntwo"), "{first}");

        while conversation.shorten() {}
        assert!(conversation.turns.is_empty());
        let first = conversation.first_message();
        assert!(first.ends_with("one\n\ntwo\n\nthree"), "{first}");
    }
}
