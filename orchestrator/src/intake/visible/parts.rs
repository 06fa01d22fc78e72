//! Removes the parts of links, code blocks and headings that a forge does not show.

use comrak::nodes::{Node, NodeLink, NodeValue};

use super::tag::is_address;

/// The most bytes of the name of a code block's language.
const LANGUAGE_LENGTH: usize = 20;

/// Leaves a link only its address. Returns whether it had more.
pub(super) fn prune_link(link: &mut NodeLink) -> bool {
    let had_more = !link.title.is_empty() || !is_address(&link.url);
    link.title.clear();
    if !is_address(&link.url) {
        link.url.clear();
    }
    had_more
}

/// Leaves of the words after a code fence only the language. Returns whether there was more.
pub(super) fn prune_info(info: &mut String) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "+#-_.".contains(c);
    let name = info.find(|c| !is_in_name(c)).unwrap_or(info.len());
    let kept = if name > LANGUAGE_LENGTH { 0 } else { name };
    let had_more = kept < info.len();
    info.truncate(kept);
    had_more
}

/// Removes the `{name="value"}` that Gitea takes off the end of a heading. Returns whether there was one.
pub(super) fn prune_attributes(heading: Node<'_>) -> bool {
    let text_of = |node: Node<'_>| node.data().value.text().unwrap_or_default().to_owned();
    let texts: Vec<String> = heading.children().map(text_of).collect();
    let whole = texts.concat();
    let braces = whole.find('{').map_or("", |start| &whole[start..]);
    let has_attributes = braces.contains('=') || braces.contains("{#") || braces.contains("{.");
    if !braces.ends_with('}') || !has_attributes {
        return false;
    }
    let mut is_inside = false;
    for (child, text) in heading.children().zip(&texts) {
        let value = &mut child.data_mut().value;
        if is_inside {
            clear(child, value);
        } else if let Some((before, _)) = text.split_once('{') {
            *value = NodeValue::Text(before.to_owned().into());
            is_inside = true;
        }
    }
    true
}

/// Turns a node into one that writes nothing.
pub(super) fn clear(node: Node<'_>, value: &mut NodeValue) {
    detach_children(node);
    *value = NodeValue::Escaped;
}

pub(super) fn detach_children(node: Node<'_>) {
    while let Some(child) = node.first_child() {
        child.detach();
    }
}
