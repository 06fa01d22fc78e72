//! Breaks up whatever git, a forge or a CI service would take as an order in a commit message, a pull
//! request or a comment.
//!
//! The words that close or reopen an issue can be configured, so it is the references that are broken, and
//! with no reference no time is logged either. Most rules only add a space, so the text still reads as it did.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex_lite::{Captures, Regex};

/// The end of an issue's or a pull request's URL on GitHub, Gitea, Forgejo or GitLab.
const ISSUE_PATH: &str = r"(?i)/(issues?|pulls?|merge_requests|work_items|incident)/+(\d)";
/// The key of an issue in an outside tracker, such as `APP-12`.
const TRACKER_KEY: &str = r"([A-Z][A-Z0-9_]+)-(\d+)";

/// Text in square brackets, with no other bracket in it.
static BRACKETS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([^\[\]]*)\]"));
/// What makes text in brackets a marker, such as `[no ci]` or `[actions skip]`.
static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"skip|(?:\b|_|no)ci\b"));
/// GitHub's trailer `skip-checks: true`.
static SKIP_CHECKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(skip)-(checks)"));
/// Azure's `***NO_CI***`.
static STARRED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(\*no)_(ci)"));

/// Each pattern, and what takes its place.
const REPLACEMENTS: [(&str, &str); 6] = [
    // `#1`, `!1` and `owner/repo#1`.
    (r"([#!])(\d)", "$1 $2"),
    // `GH-1` and `GL-1`.
    (r"(GL|(?:\b|_)(?i:gh|gl))-(\d)", "$1 $2"),
    (ISSUE_PATH, "/$1 $2"),
    // `@name`, `@team/name` and the time `@2h`, but not the middle of an email address.
    (r"(\B|_)@ ?", "$1@ "),
    // `&commat;`, which Markdown would turn into one of the signs above.
    (r"&(#?\w+;)", "& $1"),
    // GitLab's `[issue:1]`.
    (r"(?i)\[((?:issue|work_item|epic):[^\[\]]*)\]", "($1)"),
];

static RULES: LazyLock<[(Regex, &str); REPLACEMENTS.len()]> =
    LazyLock::new(|| REPLACEMENTS.map(|(from, to)| (pattern(from), to)));
static ISSUE_URL: LazyLock<Regex> = LazyLock::new(|| pattern(ISSUE_PATH));
static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"://\S+"));
static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(TRACKER_KEY));
/// One of GitLab's closing words, and the list of keys and URLs after it.
static CLOSING_LIST: LazyLock<Regex> = LazyLock::new(|| {
    let word = "(?i:clos|fix|resolv|implement)(?i:e|e?s|ed|ing)?";
    let member = format!(r"(?:\w+://\S+|{TRACKER_KEY}|issues?|and|,)");
    pattern(&format!("{word}:? +(?:{member} *)+"))
});
/// The key of a trailer, and its colon. A URL, a path in code and a label for the lines below are none.
static TRAILER: LazyLock<Regex> = LazyLock::new(|| {
    let compound = r"[A-Za-z0-9]*-[A-Za-z0-9-]*|BREAKING CHANGE";
    let word = r"[A-Za-z][A-Za-z0-9]*";
    pattern(&format!(
        r"^(?:({compound})\s*:\s*|({word})\s*:(?:\s+|([^\s:/])))"
    ))
});
/// To git these start a patch or a comment, and to a forge's bot a command.
const SPECIAL_STARTS: [&str; 5] = ["---", "diff -", "#", "/", "Index: "];

/// Breaks up the references, mentions and skip markers in `text`. Its lines stay where they are.
pub(crate) fn phrases(text: &str) -> String {
    let mut text = text.to_owned();
    for (rule, replacement) in RULES.iter() {
        text = rule.replace_all(&text, *replacement).into_owned();
    }
    let text = URL.replace_all(&text, without_encoded_reference);
    let text = skip_markers(&text);
    // Elsewhere such a key does nothing, and is more likely a name such as `UTF-8`.
    let break_keys = |list: &Captures<'_>| KEY.replace_all(&list[0], "$1 $2").into_owned();
    CLOSING_LIST.replace_all(&text, break_keys).into_owned()
}

/// Rewrites the lines of a body that would be read as a trailer, a patch, a comment or a command.
pub(crate) fn line_starts(body: &str) -> String {
    let mut lines = Vec::new();
    for line in body.lines() {
        if SPECIAL_STARTS.iter().any(|start| line.starts_with(start)) {
            lines.push(format!("    {line}"));
        } else {
            lines.push(TRAILER.replace(line, "$1$2 - $3").into_owned());
        }
    }
    lines.join("\n")
}

/// Breaks up a URL that leads to an issue once it is decoded.
fn without_encoded_reference(url: &Captures<'_>) -> String {
    let url = &url[0];
    if ISSUE_URL.is_match(&percent_decode_str(url).decode_utf8_lossy()) {
        return url.replace('%', "% ");
    }
    url.to_owned()
}

/// Returns `text` with no skip marker: `[skip ci]` becomes `(skip ci)`. Its lines stay where they are.
pub(crate) fn skip_markers(text: &str) -> String {
    let text = SKIP_CHECKS.replace_all(text, "$1 $2");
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

/// Compiles a pattern that is written in the source.
pub(crate) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
