//! Gives a server's tools the names by which a model knows them.
//!
//! Providers take 64 letters, digits, `_` and `-`. MCP allows more, and Codex also writes `-` as `_`.

use std::fmt::Display;

use connect_policy::ServerName;
use sha2::{Digest, Sha256};

/// The start of every MCP tool's name.
pub(crate) const PREFIX: &str = "mcp__";
const LONGEST: usize = 64;
/// The characters of a hash that tells names apart, with the `_` before it.
const SUFFIX: usize = 9;

/// Returns `mcp__SERVER__ALIAS`.
pub(crate) fn whole_name(server: impl Display, alias: &str) -> String {
    format!("{PREFIX}{server}__{alias}")
}

/// Returns the server and the alias in a whole name. `None` for any other tool's name.
pub(crate) fn split_name(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix(PREFIX)?;
    // Codex puts a dot between them.
    rest.split_once('.').or_else(|| rest.split_once("__"))
}

/// Returns the last part of the whole name of the tool `name`, among `all` the granted tools of its server.
pub(super) fn alias(server: &ServerName, name: &str, all: &[&str]) -> String {
    let room = LONGEST - whole_name(server, "").len();
    let alias = with_underscores(name, &['-']);
    let plain = with_underscores(name, &[]);
    let is_like_it = |other: &&str| *other != name && with_underscores(other, &[]) == plain;
    if alias.len() <= room && !all.iter().any(is_like_it) {
        return alias;
    }
    let hash = hex::encode(Sha256::digest(name));
    format!("{alias:.start$}_{hash:.8}", start = room - SUFFIX)
}

/// Replaces all but letters, digits and the characters of `kept`.
fn with_underscores(name: &str, kept: &[char]) -> String {
    name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !kept.contains(&c),
        "_",
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_name_suits_a_provider_and_stays_apart_in_codexs_spelling() {
        let server = "a-server-of-24-letters-x".parse().unwrap();
        let long = ["x".repeat(127) + "a", "x".repeat(127) + "b"];
        let names = [
            "get-issue",
            "issues.list",
            "a.b",
            "a_b",
            "a-b",
            "é",
            &long[0],
            &long[1],
        ];
        let aliases = names.map(|name| alias(&server, name, &names));
        assert_eq!(aliases[..2], ["get-issue", "issues_list"]);

        let for_codex: BTreeSet<_> = aliases.iter().map(|it| it.replace('-', "_")).collect();
        assert_eq!(for_codex.len(), names.len());
        for alias in &aliases {
            let whole = whole_name(&server, alias);
            assert!(whole.len() <= LONGEST && whole.is_ascii(), "{whole}");
        }
    }
}
