//! Follows the raw HTML of a text from piece to piece, and keeps what a browser shows of it.
//!
//! A forge pastes each piece into the page that it renders. So a comment or an element that one piece
//! opens also hides the Markdown after it. Where forges differ, all that one of them may hide is left out.

use super::characters::is_invisible;
use super::tag::Tag;

/// The names of invisible characters in HTML, and the characters.
const INVISIBLE_ENTITIES: [(&str, char); 17] = [
    ("ApplyFunction;", '\u{2061}'),
    ("InvisibleComma;", '\u{2063}'),
    ("InvisibleTimes;", '\u{2062}'),
    ("NegativeMediumSpace;", '\u{200b}'),
    ("NegativeThickSpace;", '\u{200b}'),
    ("NegativeThinSpace;", '\u{200b}'),
    ("NegativeVeryThinSpace;", '\u{200b}'),
    ("NoBreak;", '\u{2060}'),
    ("ZeroWidthSpace;", '\u{200b}'),
    ("af;", '\u{2061}'),
    ("ic;", '\u{2063}'),
    ("it;", '\u{2062}'),
    ("lrm;", '\u{200e}'),
    ("rlm;", '\u{200f}'),
    ("shy", '\u{ad}'),
    ("zwj;", '\u{200d}'),
    ("zwnj;", '\u{200c}'),
];

/// Where a browser stands after the HTML so far.
#[derive(Default)]
pub(super) struct Html {
    is_in_comment: bool,
    /// The element that hides its content, and how many of its name are open.
    hiding: Option<(String, usize)>,
    /// Whether there is no telling where the hidden part ends.
    is_lost: bool,
}

impl Html {
    /// Whether what comes next is hidden.
    pub(super) fn is_hiding(&self) -> bool {
        self.is_in_comment || self.hiding.is_some() || self.is_lost
    }

    /// Takes the next piece, and returns what is shown of it.
    pub(super) fn shown(&mut self, mut html: &str) -> String {
        let mut shown = String::new();
        while !html.is_empty() && !self.is_lost {
            html = if self.is_in_comment {
                self.skip_comment(html)
            } else {
                self.step(html, &mut shown)
            };
        }
        shown
    }

    /// Takes one tag, the start of a comment, or some text. Returns the rest.
    fn step<'a>(&mut self, html: &'a str, shown: &mut String) -> &'a str {
        if let Some(comment) = html.strip_prefix("<!--") {
            let after_empty = comment.strip_prefix('>').or(comment.strip_prefix("->"));
            self.is_in_comment = after_empty.is_none();
            return after_empty.unwrap_or(comment);
        }
        match html.as_bytes() {
            [b'<', b'/', letter, ..] | [b'<', letter, ..] if letter.is_ascii_alphabetic() => {
                let Some(tag) = Tag::read(html) else {
                    self.is_lost = true;
                    return "";
                };
                self.take_tag(&tag, shown);
                &html[tag.source.len()..]
            }
            // A browser takes these for a comment that ends at the first `>`.
            [b'<', b'!' | b'?' | b'/', ..] => {
                let (inside, rest) = html[1..].split_once('>').unwrap_or((html, ""));
                self.skip(inside);
                rest
            }
            _ => {
                let next_tag = html.match_indices('<').find(|(index, _)| *index > 0);
                let (text, rest) = html.split_at(next_tag.map_or(html.len(), |(index, _)| index));
                if !self.is_hiding() {
                    *shown += &with_invisible_entities_decoded(text);
                }
                rest
            }
        }
    }

    fn take_tag(&mut self, tag: &Tag<'_>, shown: &mut String) {
        self.skip(&tag.source[1..]);
        match &mut self.hiding {
            None if tag.hides_content() => self.hiding = Some((tag.name.clone(), 1)),
            None => *shown += &tag.shown(),
            // It may still be open when the outer one ends.
            Some((name, _)) if *name != tag.name => self.is_lost |= tag.hides_content(),
            Some((_, 1)) if tag.is_end => self.hiding = None,
            Some((_, open)) if tag.is_end => *open -= 1,
            Some((_, open)) => *open += 1,
        }
    }

    fn skip_comment<'a>(&mut self, html: &'a str) -> &'a str {
        let ends_comment =
            |index: &usize| html[..*index].ends_with("--") || html[..*index].ends_with("--!");
        let end = html
            .match_indices('>')
            .map(|(index, _)| index)
            .find(ends_comment);
        self.skip(&html[..end.unwrap_or(html.len())]);
        self.is_in_comment = end.is_none();
        end.map_or("", |index| &html[index + 1..])
    }

    /// Passes over the inside of a tag or a comment.
    ///
    /// Within an element such as `style`, an end tag there counts on some forges and not on others.
    fn skip(&mut self, inside: &str) {
        self.is_lost |= self.hiding.is_some() && inside.contains("</");
    }
}

/// Decodes the entities that stand for invisible characters, which are then removed like any others.
fn with_invisible_entities_decoded(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (c, rest) = invisible_entity(piece).unwrap_or(('&', piece));
        decoded.push(c);
        decoded += rest;
    }
    decoded
}

/// Reads the text after an `&`. Returns the invisible character that it names, and the rest.
fn invisible_entity(text: &str) -> Option<(char, &str)> {
    let Some(number) = text.strip_prefix('#') else {
        let (name, c) = INVISIBLE_ENTITIES
            .iter()
            .find(|(name, _)| text.starts_with(name))?;
        return Some((*c, text[name.len()..].trim_start_matches(';')));
    };
    let (radix, digits) = match number.strip_prefix(['x', 'X']) {
        Some(digits) => (16, digits),
        None => (10, number),
    };
    let rest = digits.trim_start_matches(|c: char| c.is_digit(radix));
    let code = u32::from_str_radix(&digits[..digits.len() - rest.len()], radix).ok()?;
    let c = char::from_u32(code).filter(|c| is_invisible(*c))?;
    // A browser does without the semicolon.
    Some((c, rest.strip_prefix(';').unwrap_or(rest)))
}
