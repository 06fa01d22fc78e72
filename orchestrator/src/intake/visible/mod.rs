//! Reduces what people wrote on a forge to what the forge showed.
//!
//! Whoever labels an issue vouches for the text that they saw, so an agent must get no more than that.
//! Each top-level block that hides nothing is copied as it was typed. Any other is written again from
//! its parsed tree, once the hidden parts are gone. No text is ever cut by a position in a line, which
//! a parser can get wrong.

mod characters;
mod html;
mod tag;
#[cfg(test)]
mod tests;
mod tree;

use comrak::nodes::{Node, NodeValue};
use comrak::{Arena, Options};

use self::characters::without_invisible;
use self::tree::Pruner;
use crate::markdown_bounds::{self, Excess};

/// Tells the agent why a text ends early.
const UNCLOSED: &str =
    "(The rest is left out: it follows HTML that is never closed, so a forge may hide it.)";

/// Returns the part of an issue's, a comment's or a review's Markdown that a forge shows.
///
/// For a text that would cost too much to parse, it returns only a line that says so.
pub(crate) fn visible_text(markdown: &str) -> String {
    match shown_markdown(&with_plain_line_ends(markdown)) {
        // Characters go last, since the forge parsed the text with them in it.
        Ok(shown) => without_invisible(&shown),
        Err(excess) => format!("(This text is left out, because {excess}.)"),
    }
}

/// Returns the part of a title that a forge shows. A title is not Markdown, so HTML in it is shown.
pub(crate) fn visible_line(title: &str) -> String {
    let line = title.replace("\r\n", " ").replace(['\r', '\n', '\t'], " ");
    without_invisible(&line).trim().to_owned()
}

fn shown_markdown(source: &str) -> Result<String, Excess> {
    markdown_bounds::check(source)?;
    let arena = Arena::new();
    let document = comrak::parse_document(&arena, source, &options());
    markdown_bounds::check_depth(document)?;

    let lines: Vec<&str> = source.split_inclusive('\n').collect();
    let line_end = if source.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let mut pruner = Pruner::new(&arena, &lines);
    let mut shown = String::new();
    while let Some(block) = document.first_child() {
        let typed = typed_text(block, &lines);
        block.detach();
        if !pruner.prune(block, &typed) {
            shown += &typed;
            continue;
        }
        let written = pruner.write(block);
        if !written.trim().is_empty() {
            end_paragraph(&mut shown, line_end);
            shown += &written.trim_matches('\n').replace('\n', line_end);
            end_paragraph(&mut shown, line_end);
        }
    }
    if pruner.has_hidden_the_end() {
        end_paragraph(&mut shown, line_end);
        shown += UNCLOSED;
    }
    let ending = &source[source.trim_end_matches(['\r', '\n']).len()..];
    match shown.trim_end_matches(['\r', '\n']) {
        "" => Ok(String::new()),
        text => Ok(format!("{text}{ending}")),
    }
}

fn options() -> Options<'static> {
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.autolink = true;
    options.extension.footnotes = true;
    options
}

/// Turns each lone carriage return into the line end that it is in Markdown.
fn with_plain_line_ends(text: &str) -> String {
    let pieces = text.split("\r\n").map(|piece| piece.replace('\r', "\n"));
    pieces.collect::<Vec<_>>().join("\r\n")
}

/// Returns the lines from the start of a top-level block to the start of the next.
fn typed_text(block: Node<'_>, lines: &[&str]) -> String {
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

fn end_paragraph(text: &mut String, line_end: &str) {
    text.truncate(text.trim_end_matches(['\r', '\n']).len());
    if !text.is_empty() {
        *text += &line_end.repeat(2);
    }
}
