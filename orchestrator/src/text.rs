//! Text from devices, agents and issues, made harmless to whatever shows it.

/// Characters that drive a terminal, or reorder what a reader sees.
pub fn is_active(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(text: &str) -> String {
    text.chars().filter(|c| !is_active(*c)).collect()
}

/// At most `limit` printable characters.
pub fn shortened(text: &str, limit: usize) -> String {
    let mut characters = text.trim_start_matches('\u{feff}').trim().chars().filter(|c| !is_active(*c));
    let mut short: String = characters.by_ref().take(limit).collect();
    short.extend(characters.next().map(|_| '…'));
    short
}

pub fn one_line(text: &str, limit: usize) -> String {
    shortened(text, limit).replace(['\n', '\t'], " ")
}
