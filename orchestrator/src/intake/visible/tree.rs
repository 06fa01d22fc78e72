//! Removes from parsed Markdown what a forge does not show.

use std::collections::HashMap;

use comrak::nodes::{Node, NodeValue};

use super::characters::is_invisible;
use super::html::Html;
use super::parts::{clear, detach_children, prune_attributes, prune_info, prune_link};
use super::source::{DEFINITION, has_definition, has_extra_cells};

/// Goes through the top-level blocks of one text, in order.
pub(super) struct Pruner<'a> {
    lines: &'a [&'a str],
    /// Whether the text may define links. Their names are not shown, so links are then written in full.
    has_definitions: bool,
    html: Html,
    /// The number by which each footnote is shown, in place of its name.
    footnotes: HashMap<String, usize>,
    /// Whether the current block has a dollar sign outside code. On Gitea, that may start a formula.
    is_after_dollar: bool,
    /// Whether any text so far looks like a definition.
    is_after_false_definition: bool,
    /// The line below the last row of a table.
    below_table: Option<usize>,
    /// Whether Gitea parses the text in another way than GitHub does.
    pub(super) is_ambiguous: bool,
}

impl<'a> Pruner<'a> {
    pub(super) fn new(lines: &'a [&'a str]) -> Self {
        Self {
            lines,
            has_definitions: lines.iter().any(|line| line.contains(DEFINITION)),
            html: Html::default(),
            footnotes: HashMap::new(),
            is_after_dollar: false,
            is_after_false_definition: false,
            below_table: None,
            is_ambiguous: false,
        }
    }

    /// Removes what `block` hides. Returns whether `typed`, its source, may have more than is left.
    pub(super) fn prune(&mut self, block: Node<'_>, typed: &str) -> bool {
        let mut hides = has_definition(block, typed) || has_extra_cells(block, self.lines);
        self.is_after_dollar = false;
        let has_entities = typed.contains('&');
        let mut pending = vec![block];
        while let Some(node) = pending.pop() {
            hides |= has_entities && has_invisible_text(node);
            hides |= self.note_ambiguity(node);
            hides |= self.prune_node(node);
            pending.extend(node.reverse_children());
        }
        hides
    }

    /// Whether HTML that is still open has hidden the end of the text.
    pub(super) fn has_hidden_the_end(&self) -> bool {
        self.html.is_hiding()
    }

    /// Looks for what Gitea parses in another way. Returns whether the block must be written again for it.
    fn note_ambiguity(&mut self, node: Node<'_>) -> bool {
        let data = node.data();
        match &data.value {
            NodeValue::Text(text) => {
                self.is_after_false_definition |= text.contains(DEFINITION);
                // To Gitea, `: ` starts the description of a term, with blocks of its own.
                let starts_line = node.previous_sibling().is_none_or(is_line_break);
                self.is_ambiguous |= starts_line
                    && (text == ":" || text.starts_with(": ") || text.starts_with(":\t"));
            }
            // Gitea ends a bare address before such a sign.
            NodeValue::Link(link) => self.is_ambiguous |= link.url.contains(['[', '`']),
            NodeValue::TableRow(is_header) => {
                // The header has its rule below it.
                let lines = if *is_header { 2 } else { 1 };
                self.below_table = Some(data.sourcepos.start.line + lines);
            }
            // Right above a table, only Gitea finds definitions. A blank line between them settles it.
            NodeValue::Table(_) if self.is_after_false_definition => {
                self.is_ambiguous = true;
                return true;
            }
            _ => {}
        }
        false
    }

    /// Removes what one node hides. Returns whether it has changed.
    fn prune_node(&mut self, node: Node<'_>) -> bool {
        let is_hidden = self.html.is_hiding();
        let has_words = node.first_child().is_some();
        let is_below_table = self.below_table == Some(node.data().sourcepos.start.line);
        let value = &mut node.data_mut().value;
        match value {
            NodeValue::HtmlBlock(block) => self.prune_html(&mut block.literal) || is_hidden,
            NodeValue::HtmlInline(html) => self.prune_html(html) || is_hidden,
            NodeValue::FootnoteDefinition(footnote) => {
                match self.footnotes.get(&footnote.name) {
                    Some(number) => footnote.name = number.to_string(),
                    None => clear(node, value),
                }
                true
            }
            // The HTML that ends the hidden part may be among its children.
            _ if is_hidden && has_words => {
                if matches!(value, NodeValue::Image(_)) {
                    clear(node, value);
                } else if !value.block() {
                    *value = NodeValue::Escaped;
                }
                true
            }
            NodeValue::TableCell | NodeValue::Item(_) if is_hidden => true,
            _ if is_hidden => {
                clear(node, value);
                true
            }
            NodeValue::FootnoteReference(reference) => {
                let next = self.footnotes.len() + 1;
                let number = self.footnotes.entry(reference.name.clone()).or_insert(next);
                reference.name = number.to_string();
                true
            }
            NodeValue::Heading(_) => prune_attributes(node),
            NodeValue::Link(_) if !has_words => {
                clear(node, value);
                true
            }
            NodeValue::Link(link) => prune_link(link) || self.has_definitions,
            NodeValue::Image(image) => {
                detach_children(node);
                prune_link(image) || has_words || self.has_definitions
            }
            // To Gitea these are more rows, which may have too many cells.
            NodeValue::CodeBlock(code) if is_below_table && !code.fenced => {
                clear(node, value);
                true
            }
            NodeValue::CodeBlock(code) => prune_info(&mut code.info),
            NodeValue::Text(text) => {
                self.is_after_dollar |= text.contains('$');
                false
            }
            // If the formula ends in here, the rest is not code on Gitea.
            NodeValue::Code(code) if self.is_after_dollar && code.literal.contains('$') => {
                let mut text = format!("`{}`", code.literal);
                let has_changed = self.prune_html(&mut text);
                *value = NodeValue::Raw(text);
                has_changed
            }
            _ => false,
        }
    }

    fn prune_html(&mut self, html: &mut String) -> bool {
        let shown = self.html.shown(html);
        let has_changed = shown != *html;
        *html = shown;
        has_changed
    }
}

/// Whether a node has invisible characters, which may have been typed as entities.
fn has_invisible_text(node: Node<'_>) -> bool {
    match &node.data().value {
        NodeValue::Text(text) => text.contains(is_invisible),
        NodeValue::Link(link) | NodeValue::Image(link) => link.url.contains(is_invisible),
        _ => false,
    }
}

fn is_line_break(node: Node<'_>) -> bool {
    matches!(
        node.data().value,
        NodeValue::SoftBreak | NodeValue::LineBreak
    )
}
