//! Writes a paragraph, a heading or a table's cell, with no markup but emphasis and code.
//!
//! Only what could become a link, an image, HTML or another block is escaped, so that the raw text
//! stays easy to read. Code is written as it is. So every parser must agree on where it starts and
//! ends, and whatever could swallow a backtick is escaped or kept apart from it.

use comrak::arena_tree::NodeEdge;
use comrak::nodes::{Node, NodeValue};
use connect_protocol::terminal::is_active;

/// The signs that can start a block, a table's rule, or a bot's command.
const LINE_STARTS: &str = "#>-+*_=|:~/";
/// The most bytes of a word that are searched for the start of an address.
const ADDRESS_START: usize = "www.".len();

/// Returns the inline content of `node`.
pub(super) fn content(node: Node<'_>) -> String {
    let mut writer = Writer {
        // Two dollar signs make a formula of what is between them.
        escapes_dollars: count_dollars(node) > 1,
        ..Writer::default()
    };
    for edge in node.traverse() {
        match edge {
            NodeEdge::Start(node) => writer.open(node),
            NodeEdge::End(node) => writer.close(node),
        }
    }
    writer.finish()
}

/// Returns plain text as a paragraph that shows it.
pub(super) fn literal(text: &str) -> String {
    let mut writer = Writer {
        escapes_dollars: true,
        ..Writer::default()
    };
    for line in text.lines() {
        writer.text(line);
        writer.end_line();
    }
    writer.finish()
}

/// Returns one line of text as a code span.
pub(super) fn code_span(text: &str) -> String {
    let text: String = text.chars().filter_map(shown).collect();
    let text = text.trim();
    if text.is_empty() {
        return String::new();
    }
    let runs: Vec<usize> = text.split(|c| c != '`').map(str::len).collect();
    let unused = (1..).find(|length| !runs.contains(length));
    let ticks = "`".repeat(unused.expect("some length is unused"));
    let padding = if text.contains('`') { " " } else { "" };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

/// Returns the text of `node` and of all that is in it, with no markup.
pub(super) fn words(node: Node<'_>) -> String {
    let mut words = String::new();
    for node in node.descendants() {
        match &node.data().value {
            NodeValue::Text(text) => words += text,
            NodeValue::Code(code) => words += &code.literal,
            NodeValue::HtmlInline(html) => words += html,
            NodeValue::CodeBlock(code) => words += &code.literal,
            NodeValue::HtmlBlock(html) => words += &html.literal,
            NodeValue::SoftBreak | NodeValue::LineBreak | NodeValue::Paragraph => words.push(' '),
            _ => {}
        }
    }
    words
}

/// Returns a character as it is shown within a line, or `None` if it could only hide something.
pub(super) fn shown(c: char) -> Option<char> {
    let is_hidden = matches!(
        c,
        '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
    );
    if c.is_whitespace() {
        return Some(' ');
    }
    (!is_hidden && !is_active(c)).then_some(c)
}

fn count_dollars(node: Node<'_>) -> usize {
    let in_address = |node: Node<'_>| match &node.data().value {
        NodeValue::Link(link) | NodeValue::Image(link) => link.url.matches('$').count(),
        _ => 0,
    };
    let in_addresses: usize = node.descendants().map(in_address).sum();
    in_addresses + words(node).matches('$').count()
}

#[derive(Default)]
struct Writer {
    lines: Vec<String>,
    /// The line so far.
    line: String,
    /// Whether a forge may take the word so far for an address, which runs on to the next space.
    is_in_address: bool,
    escapes_dollars: bool,
}

impl Writer {
    fn open(&mut self, node: Node<'_>) {
        match &node.data().value {
            NodeValue::Text(text) => self.text(text),
            NodeValue::HtmlInline(html) => self.text(html),
            NodeValue::Code(code) => self.code(&code.literal),
            NodeValue::SoftBreak | NodeValue::LineBreak => self.end_line(),
            NodeValue::Emph => self.line += "*",
            NodeValue::Strong => self.line += "**",
            _ => {}
        }
    }

    fn close(&mut self, node: Node<'_>) {
        match &node.data().value {
            NodeValue::Emph => self.line += "*",
            NodeValue::Strong => self.line += "**",
            // A reader sees where a link leads, and an image is only named.
            NodeValue::Link(link) | NodeValue::Image(link) => {
                let is_web = link.url.starts_with("https://") || link.url.starts_with("http://");
                if is_web && words(node).trim() != link.url {
                    self.text(&format!(" ({})", link.url));
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        let mut characters = text.chars().filter_map(shown).peekable();
        while let Some(c) = characters.next() {
            if self.must_stand_apart(c) {
                self.space();
            }
            if c == ' ' {
                self.space();
            } else if self.must_escape(c, characters.peek().copied()) {
                self.leave_address();
                self.line.extend(['\\', c]);
            } else {
                self.push(c);
            }
        }
    }

    /// Whether `c` would make a link, an image or a mention of what is before it.
    fn must_stand_apart(&self, c: char) -> bool {
        match c {
            // Skip markers become parentheses, so `][` may become `](`. Gitea shows `[[a.png]]` as an image.
            '[' => self.line.ends_with([']', '[']),
            '(' => self.line.ends_with(']'),
            _ => false,
        }
    }

    fn must_escape(&self, c: char, next: Option<char>) -> bool {
        match c {
            '`' => true,
            '\\' => !next.is_some_and(char::is_alphanumeric),
            '<' => next != Some(' '),
            '$' => self.escapes_dollars,
            // The end of a list item's number.
            '.' | ')' => {
                let is_number = self.line.bytes().all(|byte| byte.is_ascii_digit());
                !self.line.is_empty() && is_number && next.is_none_or(|next| next == ' ')
            }
            _ => self.line.is_empty() && LINE_STARTS.contains(c),
        }
    }

    fn push(&mut self, c: char) {
        self.line.push(c);
        // After an address, an `@` starts a new piece of text, and so a mention.
        if c == '@' && self.is_in_address {
            self.space();
            return;
        }
        let start = self.line.len().saturating_sub(ADDRESS_START);
        let end = &self.line.as_bytes()[start..];
        self.is_in_address |=
            c == '@' || end.ends_with(b"://") || end.eq_ignore_ascii_case(b"www.");
    }

    fn code(&mut self, text: &str) {
        self.leave_address();
        if self.line.ends_with('`') {
            self.space();
        }
        self.line += &code_span(text);
    }

    /// Ends an address, which would take in the backslash or the backtick that comes next.
    fn leave_address(&mut self) {
        if self.is_in_address {
            self.space();
        }
    }

    fn space(&mut self) {
        if !self.line.is_empty() && !self.line.ends_with(' ') {
            self.line.push(' ');
        }
        self.is_in_address = false;
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        // Emphasis that has lost its first word would start a list, or be a rule.
        let after_stars = line.trim_start_matches('*');
        let has_bare_stars = after_stars.is_empty() || after_stars.starts_with(' ');
        let escape = if has_bare_stars { "\\" } else { "" };
        if !line.is_empty() {
            self.lines.push(format!("{escape}{}", line.trim_end()));
        }
        self.is_in_address = false;
    }

    fn finish(mut self) -> String {
        self.end_line();
        let text = self.lines.join("\n");
        // `[name]: address` would define a link, even if it ends in code.
        if self.lines.iter().any(|line| line.starts_with('[')) {
            return text.replace("]:", "] :");
        }
        text
    }
}
