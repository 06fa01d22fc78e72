//! Words the message of an attempt's commit, from the phase's summary.
//!
//! A forge acts on what a message says, and the summary is not trusted. So it is masked, made `plain`, split
//! into a `subject` and a body, and passed through `disarm`. Only then are connectd's own trailers added.
//! No work commit has a skip marker, whatever the policy: a hold keeps CI back.

mod credit;
mod plain;
mod subject;
#[cfg(test)]
mod tests;

use connect_protocol::inbox::TASK;

use crate::attempt::admit::Admitted;
use crate::attempt::context::AttemptContext;
use crate::attempt::error::Error;
use crate::disarm;
use crate::journal::Printable;
use crate::outbox::{Artefacts, SUMMARY};
use crate::secrets;

const DEFAULT_TITLE: &str = "update files";
/// The most bytes of a summary that go in the body.
const LONGEST_BODY: usize = 8 << 10;
const SHORTENED: &str = "(The rest is in the attempt's summary.md.)";
/// What is left of the shortest secret once it is masked.
const MASK: &str = "******";

/// A summary or a task, as plain text with its secrets masked.
struct Source {
    name: &'static str,
    text: String,
    had_secret: bool,
}

/// The part of a message that the phase chose.
struct Wording {
    subject: String,
    /// It may be empty.
    body: String,
}

/// Returns the message. Fails if it would hold a secret.
pub(super) fn of_commit(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
    artefacts: &Artefacts,
) -> Result<String, Error> {
    let mut summary = Source::new(SUMMARY, &artefacts.text(SUMMARY).unwrap_or_default());
    // Configured secrets were masked as it was stored.
    summary.had_secret |= artefacts.masked.contains(SUMMARY);
    // A task that cannot be read is no reason to keep finished work back.
    let task = || {
        Source::new(
            TASK,
            &attempt.inbox.task().ok().flatten().unwrap_or_default(),
        )
    };
    let phase = &admitted.grant().phase;
    let Wording { subject, body } = word(phase.as_str(), &summary, task)?;

    let run = &attempt.request.run;
    let id = attempt.journal.id();
    let model = attempt.request.phase.model.as_ref();
    let model = model.map_or("none".to_owned(), ToString::to_string);
    let model = disarm::skip_markers(&model);
    let credits = credit::trailers(&attempt.request.asked_by);
    let policy = &admitted.policy().sha256;
    let trailers = format!(
        "Run: {run}\nPhase: {phase}\nAttempt: {id}\nModel: {model}\nPolicy: sha256:{policy}\n{credits}"
    );
    let mut paragraphs = vec![subject, body, trailers];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    let message = paragraphs.join("\n\n");

    // Dropping characters after the masking may have made a secret whole.
    if !secrets::find_in(&message).is_empty() {
        return Err(Error::SecretInMessage(SUMMARY));
    }
    Ok(message)
}

/// Takes the title from the summary, or else from the task. The rest of the summary is the body.
fn word(phase: &str, summary: &Source, task: impl FnOnce() -> Source) -> Result<Wording, Error> {
    let (title, rest) = match summary.split()? {
        Some(split) => split,
        None => {
            let title = task().split()?.map(|(title, _)| title);
            (title.unwrap_or(DEFAULT_TITLE.to_owned()), &*summary.text)
        }
    };
    let body = disarm::line_starts(&shortened(rest));

    // All at once, because an order can start in one piece and end in the next: a phase may be named `fix`.
    let text = disarm::phrases(&format!("{phase}: {title}\n{body}"));
    let mut lines = text.lines().map(str::trim_end);
    Ok(Wording {
        subject: lines.next().unwrap_or_default().to_owned(),
        body: lines.collect::<Vec<_>>().join("\n"),
    })
}

/// Cuts a long body after a line, or else after a word, and says so.
fn shortened(body: &str) -> String {
    if body.len() <= LONGEST_BODY {
        return body.to_owned();
    }
    let start = &body[..body.floor_char_boundary(LONGEST_BODY)];
    let end = start.rfind('\n').or(start.rfind(' ')).unwrap_or(0);
    let text = format!("{}\n\n{SHORTENED}", start[..end].trim_end());
    text.trim_start_matches('\n').to_owned()
}

impl Source {
    fn new(name: &'static str, markdown: &str) -> Self {
        // Masked after the cleaning, so that an escape inside a secret cannot hide it, and before any cut.
        let printable = Printable::default().push(markdown.as_bytes());
        let masked = secrets::mask_all(&printable);
        Self {
            name,
            text: plain::text_of(&masked),
            had_secret: masked != printable,
        }
    }

    /// Returns the title and what follows it, if the text starts with one. Fails if a secret was in the title.
    fn split(&self) -> Result<Option<(String, &str)>, Error> {
        match subject::split(&self.text) {
            Some((title, _)) if self.had_secret && title.contains(MASK) => {
                Err(Error::SecretInMessage(self.name))
            }
            split => Ok(split),
        }
    }
}
