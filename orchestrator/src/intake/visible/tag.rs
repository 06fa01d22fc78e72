//! Reads one HTML tag as a browser does, and writes it with only what a reader sees the effect of.

/// The elements that forges keep. They drop the tags of all others.
const KEPT: &str = "a abbr b bdo blockquote br caption center cite code dd del details dfn div dl dt em figcaption \
                    figure h1 h2 h3 h4 h5 h6 hr i img ins kbd li mark ol p pre q rt ruby s samp small span strike \
                    strong sub summary sup table tbody td tfoot th thead time tr tt ul var wbr";
/// The elements whose content some forge drops, or a browser does not show as it is written.
const HIDING: &str = "audio frameset iframe math noembed noframes noscript nostyle object plaintext rp script style \
                      svg template textarea title video xmp";
/// The elements that have no content.
const VOID: &str = "br hr img input source wbr";
/// The colours that can be read on a light page and on a dark one.
const READABLE_COLOURS: &str = "blue green orange purple red";

/// A start tag or an end tag.
pub(super) struct Tag<'a> {
    /// In lower case.
    pub(super) name: String,
    pub(super) is_end: bool,
    attributes: Vec<(&'a str, &'a str)>,
    /// As it was typed.
    pub(super) source: &'a str,
}

impl<'a> Tag<'a> {
    /// Reads the tag at the start of `html`, which is `<` or `</` and then a letter. Returns `None` if it never ends.
    pub(super) fn read(html: &'a str) -> Option<Self> {
        let is_end = html.starts_with("</");
        let (name, mut rest) = split_at_any(html.trim_start_matches(['<', '/']), "/>");
        let mut attributes = Vec::new();
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '/');
            if rest.starts_with('>') {
                break;
            }
            // The first character is part of the name, even if it is `=`.
            let first = rest.chars().next()?.len_utf8();
            let (_, after_key) = split_at_any(&rest[first..], "/>=");
            let key = &rest[..rest.len() - after_key.len()];
            let (value, after_value) = match after_key.trim_ascii_start().strip_prefix('=') {
                Some(value) => split_value(value.trim_ascii_start())?,
                None => ("", after_key),
            };
            attributes.push((key, value));
            rest = after_value;
        }
        Some(Self {
            name: name.to_ascii_lowercase(),
            is_end,
            attributes,
            source: &html[..=html.len() - rest.len()],
        })
    }

    /// Whether this starts an element whose content may not be seen.
    pub(super) fn hides_content(&self) -> bool {
        if self.is_end || is_among(&self.name, VOID) {
            return false;
        }
        let hides = |&(key, value): &(&str, &str)| match key.to_ascii_lowercase().as_str() {
            // Gitea turns `data-attr-class` into any of its own classes.
            "hidden" | "data-attr-class" => true,
            "style" => value.split(';').any(may_hide),
            _ => false,
        };
        is_among(&self.name, HIDING) || self.attributes.iter().any(hides)
    }

    /// Returns the tag with no attribute but its address and `open`, or nothing if forges drop it.
    pub(super) fn shown(&self) -> String {
        if !is_among(&self.name, KEPT) {
            return String::new();
        }
        let is_kept = |(key, value): &&(&str, &str)| match (&*self.name, &*key.to_ascii_lowercase())
        {
            _ if self.is_end => false,
            ("a", "href") | ("img", "src") => is_address(value) && !value.contains(['"', ';']),
            ("details", "open") => value.is_empty(),
            _ => false,
        };
        let attribute = match self.attributes.iter().find(is_kept) {
            Some((key, "")) => format!(" {key}"),
            Some((key, value)) => format!(" {key}=\"{value}\""),
            None => String::new(),
        };
        let slash = if self.is_end { "/" } else { "" };
        format!("<{slash}{}{attribute}>", self.name)
    }
}

/// Whether a link's target is an address, and not words that only its tooltip shows.
pub(super) fn is_address(target: &str) -> bool {
    !target.contains(char::is_whitespace)
}

/// Whether a declaration of a style may make text unreadable. Gitea lets colours through.
fn may_hide(declaration: &str) -> bool {
    let declaration = declaration.to_ascii_lowercase();
    let (property, value) = declaration.split_once(':').unwrap_or((&declaration, ""));
    match property.trim() {
        "color" => !is_among(value.trim(), READABLE_COLOURS),
        "background" | "background-color" | "display" | "opacity" | "visibility" => true,
        // An escape can spell any of those.
        _ => declaration.contains(['&', '\\', '*']),
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|each| each == word)
}

/// Splits `text` before its first blank or its first character among `ends`.
fn split_at_any<'a>(text: &'a str, ends: &str) -> (&'a str, &'a str) {
    let end = text.find(|c: char| c.is_ascii_whitespace() || ends.contains(c));
    text.split_at(end.unwrap_or(text.len()))
}

/// Splits an attribute's value from what follows it. Returns `None` if its quote is never closed.
fn split_value(text: &str) -> Option<(&str, &str)> {
    match text.chars().next()? {
        quote @ ('"' | '\'') => text[1..].split_once(quote),
        _ => Some(split_at_any(text, ">")),
    }
}
