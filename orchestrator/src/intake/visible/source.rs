//! Reads the lines of a text as they were typed, for what its parsed tree has no trace of.

use comrak::nodes::{Node, NodeValue};

/// What every definition of a link or a footnote has, after its name.
pub(super) const DEFINITION: &str = "]:";

/// Turns each lone carriage return into the line end that it is in Markdown.
pub(super) fn with_plain_line_ends(text: &str) -> String {
    let pieces = text.split("\r\n").map(|piece| piece.replace('\r', "\n"));
    pieces.collect::<Vec<_>>().join("\r\n")
}

/// Returns the lines from the start of a top-level block to the start of the next.
pub(super) fn typed_text(block: Node<'_>, lines: &[&str]) -> String {
    // The parser has moved footnotes to the end, out of the lines of other blocks.
    let is_footnote =
        |node: &Node<'_>| matches!(node.data().value, NodeValue::FootnoteDefinition(_));
    if is_footnote(&block) {
        return String::new();
    }
    let first_line = |node: Node<'_>| node.data().sourcepos.start.line.saturating_sub(1);
    let next = block.next_sibling().filter(|next| !is_footnote(next));
    let end = next.map_or(lines.len(), first_line);
    lines
        .get(first_line(block)..end)
        .unwrap_or_default()
        .concat()
}

/// Whether `typed` may define a link or a footnote.
pub(super) fn has_definition(block: Node<'_>, typed: &str) -> bool {
    // An escape can make the same signs in text.
    let has_escapes = typed.contains(['&', '\\']);
    let count_in = |node: Node<'_>| match &node.data().value {
        NodeValue::Code(code) => code.literal.matches(DEFINITION).count(),
        NodeValue::CodeBlock(code) => code.literal.matches(DEFINITION).count(),
        NodeValue::HtmlBlock(html) => html.literal.matches(DEFINITION).count(),
        NodeValue::Text(text) if !has_escapes => text.matches(DEFINITION).count(),
        _ => 0,
    };
    typed.matches(DEFINITION).count() > block.descendants().map(count_in).sum()
}

/// Whether a table's row may have more cells than its header.
pub(super) fn has_extra_cells(block: Node<'_>, lines: &[&str]) -> bool {
    let is_too_long = |row: Node<'_>| {
        let line = lines.get(row.data().sourcepos.start.line.wrapping_sub(1));
        let line = line.map_or("", |line| line.trim_ascii());
        let inside = line.strip_prefix('|').unwrap_or(line);
        let inside = inside.strip_suffix('|').unwrap_or(inside);
        inside.split('|').count() > row.children().count()
    };
    let is_row = |node: &Node<'_>| matches!(node.data().value, NodeValue::TableRow(_));
    block.descendants().filter(is_row).any(is_too_long)
}

/// Counts the lines of the front matter, with its two rules. Gitea may show none of it.
pub(super) fn front_matter_lines(lines: &[&str]) -> usize {
    let is_rule = |line: &&str| {
        let line = line.trim();
        line.len() >= "---".len() && line.bytes().all(|byte| byte == b'-')
    };
    match lines.split_first() {
        Some((first, rest)) if is_rule(first) => {
            rest.iter().position(is_rule).map_or(0, |inside| inside + 2)
        }
        _ => 0,
    }
}
