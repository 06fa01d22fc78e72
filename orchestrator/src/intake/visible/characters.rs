//! Removes the characters that take no room on a page, except where they shape a visible one.

use icu_properties::props::{
    BinaryProperty, DefaultIgnorableCodePoint, Emoji, EmojiModifier, ExtendedPictographic,
    Ideographic,
};

const NON_JOINER: char = '\u{200c}';
const JOINER: char = '\u{200d}';
const TEXT_STYLE: char = '\u{fe0e}';
const EMOJI_STYLE: char = '\u{fe0f}';
const KEYCAP: char = '\u{20e3}';

/// The flags of England, Scotland and Wales. They are the only use of tag characters that is drawn.
const FLAGS: [&str; 3] = [
    "🏴\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// Returns `text` with only the characters that a reader can see, or see the effect of.
pub(super) fn without_invisible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        if let Some(flag) = FLAGS.iter().find(|flag| rest.starts_with(**flag)) {
            shown += flag;
            rest = &rest[flag.len()..];
            continue;
        }
        rest = &rest[c.len_utf8()..];
        let before = shown.chars().next_back().unwrap_or(' ');
        let after = rest.chars().next().unwrap_or(' ');
        if !is_invisible(c) || shapes(before, c, after) {
            shown.push(c);
        }
    }
    shown
}

/// Whether a character has no look of its own. Tabs and line ends do not count.
pub(super) fn is_invisible(c: char) -> bool {
    let is_control = c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    // The separators of lines and paragraphs, and the marks of annotations.
    let is_layout = matches!(c, '\u{2028}' | '\u{2029}' | '\u{fff9}'..='\u{fffb}');
    is_control || is_layout || (!c.is_ascii() && DefaultIgnorableCodePoint::for_char(c))
}

/// Whether the invisible `c` changes how its neighbours look. The second of a run never does.
fn shapes(before: char, c: char, after: char) -> bool {
    if c == JOINER && ExtendedPictographic::for_char(after) {
        let ends_emoji = before == EMOJI_STYLE || EmojiModifier::for_char(before);
        return ends_emoji || ExtendedPictographic::for_char(before);
    }
    if is_invisible(before) {
        return false;
    }
    match c {
        JOINER | NON_JOINER => has_joiners(before) || has_joiners(after),
        TEXT_STYLE | EMOJI_STYLE => {
            Emoji::for_char(before) && (!before.is_ascii() || after == KEYCAP)
        }
        // The selectors of an ideograph's variants, as far as they are in use.
        '\u{fe00}'..='\u{fe02}' | '\u{e0100}'..='\u{e011f}' => Ideographic::for_char(before),
        // Mongolian's own selectors, and its vowel separator.
        '\u{180b}'..='\u{180f}' => matches!(before, '\u{1820}'..='\u{18aa}'),
        _ => false,
    }
}

/// Whether `c` is of a script that is spelled with joiners: Arabic and its neighbours, the Indic
/// ones, Tibetan, Myanmar, Khmer or Mongolian.
fn has_joiners(c: char) -> bool {
    let is_in_script = matches!(
        c,
        '\u{600}'..='\u{dff}' | '\u{f00}'..='\u{109f}' | '\u{1780}'..='\u{18af}'
    );
    is_in_script && !is_invisible(c)
}
