//! Guesses from their names which of a server's tools may change something. Only a warning rests on this.

use super::names::ToolPattern;
use super::server::McpServer;

/// A tool whose name starts with one of these words is taken to only read.
const READING_VERBS: [&str; 11] = [
    "describe", "fetch", "find", "get", "list", "lookup", "read", "retrieve", "search", "show",
    "view",
];

impl McpServer {
    /// Lists the entries of `tools` that are not known to only read.
    pub(crate) fn tools_that_may_write(&self) -> Vec<&str> {
        let may_write =
            |tool: &&ToolPattern| !self.is_read_only(tool) && !is_named_as_reading(tool);
        let tools = self.tools.iter().filter(may_write);
        tools.map(ToolPattern::as_str).collect()
    }

    fn is_read_only(&self, tool: &ToolPattern) -> bool {
        // With each `*` of `tool` as a character that no pattern has, only a `*` can cover it.
        let spelled_out = tool.as_str().replace('*', "?");
        self.read_only.iter().any(|it| it.matches(&spelled_out))
    }
}

/// Tells whether a name says that its tool reads, and does not go on as `search_and_replace` does.
fn is_named_as_reading(tool: &ToolPattern) -> bool {
    let mut words = tool.as_str().split(['_', '-', '.']);
    starts_by_reading(tool) && !words.any(|word| ["and", "or", "then"].contains(&word))
}

/// Tells whether the first word of a name is a reading verb, as in `get_issue`, `get*` or `getIssue`.
fn starts_by_reading(tool: &ToolPattern) -> bool {
    let mut rests = READING_VERBS
        .iter()
        .filter_map(|verb| tool.as_str().strip_prefix(verb));
    rests.any(|rest| !rest.starts_with(|c: char| c.is_ascii_lowercase()))
}
