//! Breaks up what a forge, a bot or git would take as an order in the raw text of a page.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::disarm::{self, pattern};

/// Each pattern, and what takes its place. None changes the Markdown's structure.
const REPLACEMENTS: [(&str, &str); 4] = [
    // A bot's command. In prose the slash is escaped already, so this is for code.
    (
        r"(?m)^([ \t]*/)((?i:connect)|[A-Za-z][\w-]*(?:\s|$))",
        "$1 $2",
    ),
    // A trailer that speaks for a person. Forges find these anywhere in a message.
    (r"(?i)(\w-by)[ \t]*:", "$1 -"),
    // Any other key that is made like a trailer's, and those of connectd's own commits.
    (
        r"(?m)^(\w+-[\w-]+|BREAKING CHANGE|(?i:run|phase|attempt|model))[ \t]*:",
        "$1 -",
    ),
    // The start of the hidden marker by which the daemon finds its comments.
    ("<!--", "<! --"),
];

static RULES: LazyLock<[(Regex, &str); REPLACEMENTS.len()]> =
    LazyLock::new(|| REPLACEMENTS.map(|(from, to)| (pattern(from), to)));

/// Returns `text` with no mention, reference, skip marker, command or trailer.
pub(super) fn disarmed(text: &str) -> String {
    let mut text = disarm::phrases(text);
    for (rule, replacement) in RULES.iter() {
        text = rule.replace_all(&text, *replacement).into_owned();
    }
    text
}
