//! Removes from parsed Markdown what a forge does not show, and writes the rest.

use std::collections::HashMap;

use comrak::nodes::{Node, NodeLink, NodeValue};
use comrak::options::Plugins;
use comrak::{Arena, Options};

use super::characters::is_invisible;
use super::html::Html;
use super::tag::is_address;

/// What every definition of a link or a footnote has, after its name.
const DEFINITION: &str = "]:";
/// The most bytes of the name of a code block's language.
const LANGUAGE_LENGTH: usize = 20;

/// Goes through the top-level blocks of one text, in order.
pub(super) struct Pruner<'a> {
    arena: &'a Arena<'a>,
    lines: &'a [&'a str],
    /// Whether the text may define links. Their names are not shown, so links are then written in full.
    has_definitions: bool,
    html: Html,
    /// The number by which each footnote is shown, in place of its name.
    footnotes: HashMap<String, usize>,
    /// Whether the current block has a dollar sign outside code. On Gitea, that may start a formula.
    is_after_dollar: bool,
}

impl<'a> Pruner<'a> {
    pub(super) fn new(arena: &'a Arena<'a>, lines: &'a [&'a str]) -> Self {
        Self {
            arena,
            lines,
            has_definitions: lines.iter().any(|line| line.contains(DEFINITION)),
            html: Html::default(),
            footnotes: HashMap::new(),
            is_after_dollar: false,
        }
    }

    /// Removes what `block` hides. Returns whether `typed`, its source, may have more than is left.
    pub(super) fn prune(&mut self, block: Node<'a>, typed: &str) -> bool {
        let mut hides = has_definition(block, typed) || has_extra_cells(block, self.lines);
        self.is_after_dollar = false;
        let has_entities = typed.contains('&');
        let mut pending = vec![block];
        while let Some(node) = pending.pop() {
            hides |= has_entities && has_invisible_text(node);
            hides |= self.prune_node(node);
            pending.extend(node.reverse_children());
        }
        hides
    }

    /// Writes a block that has been pruned. Nothing is escaped, since an agent reads it raw.
    pub(super) fn write(&self, block: Node<'a>) -> String {
        let nodes: Vec<Node<'a>> = block.descendants().collect();
        for node in nodes {
            self.keep_as_typed(node);
        }
        let mut options = Options::default();
        options.render.prefer_fenced = true;
        let mut text = String::new();
        comrak::format_commonmark_with_plugins(block, &options, &mut text, &Plugins::default())
            .expect("a string takes any text");
        text
    }

    /// Whether HTML that is still open has hidden the end of the text.
    pub(super) fn has_hidden_the_end(&self) -> bool {
        self.html.is_hiding()
    }

    /// Removes what one node hides. Returns whether it has changed.
    fn prune_node(&mut self, node: Node<'a>) -> bool {
        let is_hidden = self.html.is_hiding();
        let has_words = node.first_child().is_some();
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
            NodeValue::Link(_) if !has_words => {
                clear(node, value);
                true
            }
            NodeValue::Link(link) => prune_link(link) || self.has_definitions,
            NodeValue::Image(image) => {
                detach_children(node);
                prune_link(image) || has_words || self.has_definitions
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

    /// Has the formatter write a node much as people type it, and add nothing of its own.
    fn keep_as_typed(&self, node: Node<'a>) {
        let start = node.data().sourcepos.start;
        let line = self.lines.get(start.line.wrapping_sub(1));
        let first_byte = line.and_then(|line| line.as_bytes().get(start.column.wrapping_sub(1)));
        let raw = |text: &str| self.arena.alloc(NodeValue::Raw(text.to_owned()).into());

        let value = node.data().value.clone();
        let replacement = match value {
            NodeValue::Text(text) => NodeValue::Raw(text.into_owned()),
            NodeValue::LineBreak => NodeValue::SoftBreak,
            // `__init__` is more likely a name than bold.
            NodeValue::Emph | NodeValue::Strong if first_byte == Some(&b'_') => {
                let marks = if value == NodeValue::Emph { "_" } else { "__" };
                node.prepend(raw(marks));
                node.append(raw(marks));
                NodeValue::Escaped
            }
            NodeValue::Link(link) if is_bare(node, &link) => NodeValue::Escaped,
            // The formatter would put a comment between a list and the next.
            NodeValue::List(_) if node.next_sibling().is_some() => {
                node.insert_after(self.arena.alloc(NodeValue::Paragraph.into()));
                return;
            }
            _ => return,
        };
        node.data_mut().value = replacement;
    }
}

/// Whether `typed` may define a link or a footnote. The tree has no trace of a definition.
fn has_definition(block: Node<'_>, typed: &str) -> bool {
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

/// Whether a table's row may have more cells than its header. The tree has no trace of those either.
fn has_extra_cells(block: Node<'_>, lines: &[&str]) -> bool {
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

/// Whether a node has invisible characters, which may have been typed as entities.
fn has_invisible_text(node: Node<'_>) -> bool {
    match &node.data().value {
        NodeValue::Text(text) => text.contains(is_invisible),
        NodeValue::Link(link) | NodeValue::Image(link) => link.url.contains(is_invisible),
        _ => false,
    }
}

/// Leaves a link only its address. Returns whether it had more.
fn prune_link(link: &mut NodeLink) -> bool {
    let had_more = !link.title.is_empty() || !is_address(&link.url);
    link.title.clear();
    if !is_address(&link.url) {
        link.url.clear();
    }
    had_more
}

/// Leaves of the words after a code fence only the language. Returns whether there was more.
fn prune_info(info: &mut String) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "+#-_.".contains(c);
    let name = info.find(|c| !is_in_name(c)).unwrap_or(info.len());
    let kept = if name > LANGUAGE_LENGTH { 0 } else { name };
    let had_more = kept < info.len();
    info.truncate(kept);
    had_more
}

/// Whether a link's text is its address.
fn is_bare(node: Node<'_>, link: &NodeLink) -> bool {
    let only_child = node
        .first_child()
        .filter(|child| child.next_sibling().is_none());
    only_child.is_some_and(|child| {
        let data = child.data();
        let text = data.value.text().unwrap_or_default();
        let scheme = link.url.strip_suffix(text);
        matches!(scheme, Some("" | "http://" | "mailto:"))
    })
}

/// Turns a node into one that writes nothing.
fn clear(node: Node<'_>, value: &mut NodeValue) {
    detach_children(node);
    *value = NodeValue::Escaped;
}

fn detach_children(node: Node<'_>) {
    while let Some(child) = node.first_child() {
        child.detach();
    }
}
