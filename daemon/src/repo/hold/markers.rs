//! Breaks up the markers by which a commit or a pull request tells a CI service not to run.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// Text in square brackets, with no other bracket in it.
static BRACKETS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([^\[\]]*)\]"));
/// What makes text in brackets a marker, such as `[no ci]` or `[actions skip]`.
static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"skip|(?:\b|_|no)ci\b"));
/// GitHub's trailer `skip-checks: true`.
static TRAILER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(skip)-(checks)"));
/// Azure's `***NO_CI***`.
static STARRED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(\*no)_(ci)"));

/// Returns `text` with no skip marker: `[skip ci]` becomes `(skip ci)`. Its lines stay where they are.
pub(crate) fn disarm_skip_markers(text: &str) -> String {
    let text = TRAILER.replace_all(text, "$1 $2");
    let text = STARRED.replace_all(&text, "$1 $2");
    BRACKETS.replace_all(&text, without_marker).into_owned()
}

fn without_marker(brackets: &Captures<'_>) -> String {
    // Some services fold case as Unicode does, so that `ſ` is an `s`.
    let folded = brackets[1].to_uppercase().to_lowercase();
    if MARKER.is_match(&folded) {
        return format!("({})", &brackets[1]);
    }
    brackets[0].to_owned()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
