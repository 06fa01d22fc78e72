//! Turns a summary's Markdown into the plain text of a commit message.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::disarm::pattern;

/// The marks before a heading's text. git's editor would take the line for a comment.
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ {0,3}#{1,6}(?:\s+|$)"));
/// A line across the page.
static RULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:-{3,}|={3,})$"));
/// A trailer that speaks for a person, such as `Signed-off-by`. Forges also read these outside the last paragraph.
static CREDIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*[\w-]+-by\s*:"));
/// The word "Summary" as a heading or a label at the very start, which says nothing.
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\**summary\**(?::\**\s*|\n+|$)"));

/// The most lines that are read. No message has room for more.
const MOST_LINES: usize = 10_000;

/// Returns the text without the marks of headings, rules and credits, and with code indented instead of fenced.
pub(super) fn text_of(markdown: &str) -> String {
    let mut text = String::new();
    let mut is_in_code = false;
    for line in markdown.lines().take(MOST_LINES).map(str::trim_end) {
        if is_fence(line) {
            is_in_code = !is_in_code;
            end_paragraph(&mut text);
        } else if CREDIT.is_match(line) {
            continue;
        } else if line.is_empty() {
            end_paragraph(&mut text);
        } else if is_in_code {
            text += &format!("    {line}\n");
        } else if RULE.is_match(line) {
            end_paragraph(&mut text);
        } else if let Some(marks) = HEADING.find(line) {
            end_paragraph(&mut text);
            text += &line[marks.end()..];
            end_paragraph(&mut text);
        } else {
            text += &format!("{line}\n");
        }
    }
    LABEL.replace(text.trim(), "").into_owned()
}

fn is_fence(line: &str) -> bool {
    let line = line.trim_start();
    let is_inline_code = line.trim_start_matches('`').contains('`');
    line.starts_with("~~~") || (line.starts_with("```") && !is_inline_code)
}

/// Makes a text that has begun end with exactly one blank line.
fn end_paragraph(text: &mut String) {
    while !text.is_empty() && !text.ends_with("\n\n") {
        text.push('\n');
    }
}
