//! Makes text from devices, agents and issues harmless to show, and parses values as people type them.

use connect_policy::Usd;
use connect_protocol::forge::PullRequestState;
use connect_protocol::messages::RunMessage;
use connect_protocol::runs::{RunSummary, Status};
use connect_protocol::status::CiState;
pub(crate) use connect_protocol::terminal::is_active;
pub use connect_protocol::terminal::printable_prefix as log_text;
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;

/// How many characters of a commit's hash are shown.
const SHORT_COMMIT: usize = 10;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Removes the characters that drive a terminal or reorder what a reader sees.
pub(crate) fn printable(text: &str) -> String {
    text.chars().filter(|c| !is_active(*c)).collect()
}

/// Trims text and cuts it to at most `limit` printable characters. An ellipsis marks a cut.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    let trimmed = text.trim_start_matches(BYTE_ORDER_MARK).trim();
    let mut characters = trimmed.chars().filter(|c| !is_active(*c));
    let mut short: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        short.push('…');
    }
    short
}

/// Shortens text as [`shortened`] does, and puts it on one line.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    shortened(text, limit).replace(['\n', '\t'], " ")
}

/// Replaces each misleading or invisible character with its code point, so that a reader knows of it.
pub(crate) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    // A lone carriage return is spelled out, because it ends a comment in some languages.
    for c in text.replace("\r\n", "\n").chars() {
        if is_active(c) || is_invisible(c) {
            shown += &format!("⟨U+{:04X}⟩", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The zero-width space, the tag characters, and two separators that end a comment in some languages.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{e0000}'..='\u{e007f}'
    )
}

/// Says how far a message has come, in a run with this status.
pub(crate) fn message_progress(message: &RunMessage, run: Status) -> String {
    match &message.given_to {
        Some(attempt) if message.done => format!("done in {attempt}"),
        Some(attempt) if run.has_ended() => {
            format!("not done: sent to {attempt}, and the run ended")
        }
        Some(attempt) => format!("sent to {attempt}"),
        None if run.has_ended() => "not read: the run ended first".to_owned(),
        None => "waiting for an agent".to_owned(),
    }
}

/// Returns as much of a commit's hash as is shown.
pub(crate) fn short_commit(commit: &str) -> &str {
    commit.get(..SHORT_COMMIT).unwrap_or(commit)
}

/// Says whether the forge's CI may run on a run's branch, if anything is known of that.
pub(crate) fn describe_ci(run: &RunSummary) -> Option<String> {
    let ci = run.ci.as_ref()?;
    let commit = short_commit(&ci.commit);
    let is_merged = run.pull_request_state == Some(PullRequestState::Merged);
    let state = match ci.state {
        CiState::Released => format!("may run on {commit}"),
        _ if is_merged => "a hold was merged, so the base's CI may have been skipped".to_owned(),
        _ if !ci.built_on.is_empty() => "held, and a person has built on the hold".to_owned(),
        CiState::Held => format!("held at {commit}"),
        CiState::Releasing => format!("being released at {commit}"),
    };
    Some(match &ci.problem {
        Some(problem) => format!("{state}; {problem}"),
        None => state,
    })
}

/// Parses a status, role or state as a person types it, such as `Needs input`.
pub(crate) fn word<T: DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    let snake_case = text.trim().to_lowercase().replace(['-', ' '], "_");
    serde_json::from_value(snake_case.into())
}

/// Parses an amount of money, with or without its dollar sign.
pub(crate) fn dollars(text: &str) -> Result<Usd, &'static str> {
    let number = text.trim().trim_start_matches('$');
    let amount: Decimal = number.parse().map_err(|_| "write an amount such as 2.50")?;
    amount.try_into()
}
