//! Writes a block again once its hidden parts are gone.

use comrak::nodes::{Node, NodeLink, NodeValue};
use comrak::options::Plugins;
use comrak::{Arena, Options};

/// Returns a block as Markdown. Nothing is escaped, since an agent reads it raw.
pub(super) fn written<'a>(block: Node<'a>, arena: &'a Arena<'a>, lines: &[&str]) -> String {
    let nodes: Vec<Node<'a>> = block.descendants().collect();
    for node in nodes {
        keep_as_typed(node, arena, lines);
    }
    let mut options = Options::default();
    options.render.prefer_fenced = true;
    let mut text = String::new();
    // Unlike `format_commonmark`, this does not insist on a tree that a parser could have made.
    comrak::format_commonmark_with_plugins(block, &options, &mut text, &Plugins::default())
        .expect("a string takes any text");
    text.replace("\r\n", "\n")
}

/// Has the formatter write a node much as people type it, and add nothing of its own.
fn keep_as_typed<'a>(node: Node<'a>, arena: &'a Arena<'a>, lines: &[&str]) {
    let start = node.data().sourcepos.start;
    let line = lines.get(start.line.wrapping_sub(1));
    let first_byte = line.and_then(|line| line.as_bytes().get(start.column.wrapping_sub(1)));
    let raw = |text: &str| arena.alloc(NodeValue::Raw(text.to_owned()).into());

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
            node.insert_after(arena.alloc(NodeValue::Paragraph.into()));
            return;
        }
        _ => return,
    };
    node.data_mut().value = replacement;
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
