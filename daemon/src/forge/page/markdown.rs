//! Writes untrusted Markdown again, with only paragraphs, lists, quotes, tables and code.
//!
//! Nothing of the source is copied: all comes from the parsed tree. So a fence that was left open, or
//! a construct that a forge reads in another way, cannot reach past the text or into it.

use comrak::nodes::{ListType, Node, NodeCodeBlock, NodeList, NodeValue};
use comrak::{Arena, Options};

use super::inline;
use super::orders::disarmed;
use crate::journal::Printable;
use crate::secrets;

/// Lists and quotes that are nested deeper become one paragraph.
const MAX_DEPTH: usize = 6;
/// With more bars in a line, tables are left as text. The parser pads each row to the header's width.
const MAX_BARS: usize = 24;
/// The highest number that a list starts with. One of ten digits would not be a list's.
const MAX_LIST_START: usize = 9999;
/// The languages whose code is drawn and not shown. A drawing can load an image.
const DRAWN: [&str; 6] = [
    "geojson",
    "math",
    "mermaid",
    "stl",
    "suggestion",
    "topojson",
];
/// Stands for what did not fit.
pub(super) const SHORTENED: &str = "(The rest is on the run's page.)";

/// Returns `markdown` in a harmless form, of at most about `limit` bytes.
pub(super) fn harmless(markdown: &str, limit: usize) -> String {
    // Masked after the cleaning, so that an escape inside a secret cannot hide it, and before the cut.
    let source = secrets::mask_all(&Printable::default().push(markdown.as_bytes()));
    // Escapes need room too.
    let start = &source[..source.floor_char_boundary(limit - limit / 8)];
    let mut is_shortened = start.len() < source.len();

    let mut options = Options::default();
    options.extension.table = start
        .lines()
        .all(|line| line.matches('|').count() <= MAX_BARS);
    let arena = Arena::new();
    let document = comrak::parse_document(&arena, start, &options);
    drop_label(document);

    let mut blocks = Vec::new();
    let mut room = limit;
    for node in document.children() {
        let text = disarmed(&block(node, 0));
        if text.len() > room {
            is_shortened = true;
            break;
        }
        room = room.saturating_sub(text.len() + "\n\n".len());
        blocks.push(text);
    }
    if is_shortened {
        blocks.push(SHORTENED.to_owned());
    }
    paragraphs(blocks)
}

/// Joins the blocks that are not empty.
pub(super) fn paragraphs(mut blocks: Vec<String>) -> String {
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

/// Returns harmless Markdown as a quote.
pub(super) fn quote(text: &str) -> String {
    prefixed(text, "> ", "> ")
}

/// Removes the word "Summary" from the very start, where it says nothing.
fn drop_label(document: Node<'_>) {
    if let Some(first) = document.first_child() {
        let words = inline::words(first);
        let label = words.trim().trim_end_matches(':');
        if label.eq_ignore_ascii_case("summary") {
            first.detach();
        }
    }
}

fn block(node: Node<'_>, depth: usize) -> String {
    if depth > MAX_DEPTH {
        return inline::literal(&inline::words(node));
    }
    match &node.data().value {
        NodeValue::Paragraph => inline::content(node),
        // In bold, so that it cannot pass for one of the page's own.
        NodeValue::Heading(_) => bold(&inline::content(node)),
        NodeValue::HtmlBlock(html) => inline::literal(&html.literal),
        // git reads no comment, trailer or patch in an indented line. A fence's indent is not shown.
        NodeValue::CodeBlock(code) if depth == 0 => prefixed(&code_block(code), " ", " "),
        NodeValue::CodeBlock(code) => code_block(code),
        NodeValue::BlockQuote => quote(&children(node, depth + 1)),
        NodeValue::List(kind) => list(node, kind, depth),
        NodeValue::Table(_) => table(node),
        _ => String::new(),
    }
}

fn children(node: Node<'_>, depth: usize) -> String {
    let mut text = String::new();
    let mut is_after_paragraph = false;
    for child in node.children() {
        let block = block(child, depth);
        if block.is_empty() {
            continue;
        }
        // Only such a list can follow a paragraph with no blank line.
        let is_close = is_after_paragraph && (block.starts_with("- ") || block.starts_with("1. "));
        if !text.is_empty() {
            text += if is_close { "\n" } else { "\n\n" };
        }
        text += &block;
        is_after_paragraph = matches!(child.data().value, NodeValue::Paragraph);
    }
    text
}

fn bold(text: &str) -> String {
    if text.is_empty() || text.starts_with("**") {
        return text.to_owned();
    }
    // A backslash at the end is doubled, so it cannot escape these.
    format!("**{}**", text.replace('\n', " "))
}

fn code_block(code: &NodeCodeBlock) -> String {
    let shown = |c: char| match c {
        '\n' | '\t' => Some(c),
        _ => inline::shown(c),
    };
    let text: String = code.literal.chars().filter_map(shown).collect();
    let longest_run = text.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);

    let language = code
        .info
        .split(' ')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let is_name = language.len() <= 20 && language.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_shown = is_name && !DRAWN.contains(&language.as_str());
    let language = if is_shown { &language } else { "" };
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

fn list(node: Node<'_>, kind: &NodeList, depth: usize) -> String {
    let contents = node.children().map(|item| children(item, depth + 1));
    let contents = contents.filter(|content| !content.is_empty());
    let mut items = Vec::new();
    for (number, content) in (kind.start.min(MAX_LIST_START)..).zip(contents) {
        let marker = match kind.list_type {
            ListType::Bullet => "- ".to_owned(),
            ListType::Ordered => format!("{number}. "),
        };
        items.push(prefixed(&content, &marker, &" ".repeat(marker.len())));
    }
    items.join(if kind.tight { "\n" } else { "\n\n" })
}

fn table(node: Node<'_>) -> String {
    // A backslash of the cell's own must not escape the one before the bar.
    let cell = |cell| {
        inline::content(cell)
            .replace("\\|", "\\ |")
            .replace('|', "\\|")
    };
    let mut lines = Vec::new();
    for row in node.children() {
        let cells: Vec<String> = row.children().map(cell).collect();
        lines.push(format!("| {} |", cells.join(" | ")));
        if lines.len() == 1 {
            lines.push(format!("|{}", "---|".repeat(cells.len())));
        }
    }
    lines.join("\n")
}

/// Puts `first` before the first line, and `rest` before each other.
fn prefixed(text: &str, first: &str, rest: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        let prefix = if lines.is_empty() { first } else { rest };
        lines.push(format!("{prefix}{line}").trim_end().to_owned());
    }
    lines.join("\n")
}
