//! Refuses Markdown that would cost too much to parse, in one pass over its text.
//!
//! The parser builds a node of some hundred bytes for each piece of markup, and pads every row of a
//! table to the width of its header. So a few kilobytes can ask for a million nodes, and these
//! limits must hold before the parser sees the text. They are estimates that err on the high side.

use comrak::arena_tree::NodeEdge;
use comrak::nodes::Node;

/// The deepest that quotes, lists and emphasis may nest.
const MAX_DEPTH: usize = 64;
/// The most columns of a table. The time to write one row grows with the square of this.
const MAX_COLUMNS: usize = 100;
/// The most punctuation marks, lines and table cells together. Every node comes from one of them.
const MAX_MARKUP: usize = 100_000;

/// Why a text is not parsed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Excess {
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("it has a table of more than {MAX_COLUMNS} columns")]
    Columns,
    #[error("it has more than {MAX_MARKUP} punctuation marks, lines and table cells")]
    Markup,
}

/// Returns the first limit that `text` may be over.
pub(crate) fn check(text: &str) -> Result<(), Excess> {
    let mut markup = 0;
    // The width of the widest table that may be open.
    let mut columns = 0;
    // In Markdown, a lone carriage return ends a line too.
    for line in text.lines().flat_map(|line| line.split('\r')) {
        // A blank line ends every table.
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        }
        columns = columns.max(declared_columns(line));
        if columns > MAX_COLUMNS {
            return Err(Excess::Columns);
        }
        if quote_depth(line) > MAX_DEPTH {
            return Err(Excess::Depth);
        }
        let punctuation = line.bytes().filter(u8::is_ascii_punctuation).count();
        markup += 1 + columns + punctuation;
        if markup > MAX_MARKUP {
            return Err(Excess::Markup);
        }
    }
    Ok(())
}

/// Checks the depth of the parsed tree. Emphasis and lists nest in ways that only the tree shows.
pub(crate) fn check_depth(document: Node<'_>) -> Result<(), Excess> {
    let mut depth = 0;
    for edge in document.traverse() {
        match edge {
            NodeEdge::Start(_) if depth == MAX_DEPTH => return Err(Excess::Depth),
            NodeEdge::Start(_) => depth += 1,
            NodeEdge::End(_) => depth -= 1,
        }
    }
    Ok(())
}

/// Counts the columns, if `line` could be the `|---|:-:|` below a table's header. Otherwise it
/// returns 0.
fn declared_columns(line: &str) -> usize {
    let is_delimiter = |c: char| c.is_whitespace() || "|-:>".contains(c);
    if !line.chars().all(is_delimiter) {
        return 0;
    }
    line.split('|').filter(|cell| cell.contains('-')).count()
}

/// Counts the `>` among the markers of quotes and lists that start `line`. The parser bounds lists
/// by itself.
fn quote_depth(line: &str) -> usize {
    let is_marker = |c: &char| c.is_ascii_digit() || " \t>-+*.)".contains(*c);
    let markers = line.chars().take_while(is_marker);
    markers.filter(|c| *c == '>').count()
}
