//! Keeps the list of every secret that this process has read.
//!
//! There is one list for the process, so that no writer can be handed a list that lacks a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, RwLock};

use jiff::Timestamp;

use super::mask::Masker;

/// The keys that local model servers' manuals tell people to give. Masking these would blank
/// ordinary words in a model's edits.
const PLACEHOLDERS: [&str; 8] = [
    "ollama",
    "lm-studio",
    "lmstudio",
    "not-needed",
    "sk-no-key-required",
    "no-key",
    "placeholder",
    "unused",
];

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);

#[derive(Default)]
struct Known {
    secrets: BTreeSet<String>,
    /// Tokens that expire, with the time at which each does.
    expiring: BTreeMap<String, Timestamp>,
    /// Rebuilt whenever a secret is added.
    masker: Masker,
}

impl Known {
    fn rebuild_masker(&mut self) {
        let now = Timestamp::now();
        self.expiring.retain(|_, expires_at| *expires_at > now);
        self.masker = Masker::new(self.secrets.iter().chain(self.expiring.keys()));
    }
}

/// Masks `value` from now on, unless it is a well-known placeholder.
pub(crate) fn register(value: &str) {
    if PLACEHOLDERS.contains(&value.to_lowercase().as_str()) {
        return;
    }
    let mut known = KNOWN.write().expect("no panic while the list is held");
    let is_new = known.secrets.insert(value.to_owned());
    if is_new {
        known.rebuild_masker();
    }
}

/// Masks `token` for at least as long as it works. Such tokens keep coming, so they cannot all be kept.
pub(crate) fn register_until(token: &str, expires_at: Timestamp) {
    let mut known = KNOWN.write().expect("no panic while the list is held");
    known.expiring.insert(token.to_owned(), expires_at);
    known.rebuild_masker();
}

/// Returns a masker for every secret that is known now.
pub(crate) fn masker() -> Masker {
    let known = KNOWN.read().expect("no panic while the list is held");
    known.masker.clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_no_secret() {
        register("ollama");
        register("a-real-key-4f9b");
        assert_eq!(
            masker().text("import ollama # a-real-key-4f9b"),
            "import ollama # ***************"
        );
    }
}
