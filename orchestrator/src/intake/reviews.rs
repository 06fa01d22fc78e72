//! Writes a review that asks for changes as the text of a follow-up.

use connect_protocol::forge::LineComment;

use super::visible::{visible_line, visible_text};
use crate::error::{Error, Result};

/// Returns the review's text, and then each comment under its file and line.
pub(super) fn describe(text: &str, line_comments: &[LineComment]) -> Result<String> {
    let mut parts = vec![visible_text(text)];
    for comment in line_comments {
        let text = visible_text(&comment.text);
        parts.push(format!("On {}:\n\n{}", place_of(comment), text.trim()));
    }
    parts.retain(|part| !part.trim().is_empty());
    if parts.is_empty() {
        let why = "it does not say what to change; write that after `/connect`".to_owned();
        return Err(Error::Conflict(why));
    }
    Ok(parts.join("\n\n"))
}

fn place_of(comment: &LineComment) -> String {
    let path = visible_line(&comment.path);
    let lines = match (comment.first_line, comment.line) {
        (Some(first), Some(last)) if first != last => format!("lines {first} to {last}"),
        (_, Some(line)) => format!("line {line}"),
        (_, None) => return path,
    };
    if comment.is_on_removed_line {
        format!("{path}, {lines} of the base's version, which the branch removes")
    } else {
        format!("{path}, {lines}")
    }
}
