//! Checked types for the names of MCP servers and their tools.

use std::fmt;
use std::str::FromStr;

use crate::checked::{Invalid, as_text, checked_text, is_alphanumeric_or, require, split_optional};
use crate::wildcard::segments_overlap;

checked_text!(
    /// The name of an MCP server. It is part of the names by which a model knows its tools.
    ServerName, "the name of an MCP server", check_server_name
);
checked_text!(
    /// The name of a server's tool, in which `*` stands for any text.
    ToolPattern, "a tool's name", check_tool_pattern
);
checked_text!(
    /// The hash of a server's tools, as a receipt has it.
    ToolsHash, "a SHA-256 hash", check_hash
);

fn check_server_name(text: &str) -> Result<(), &'static str> {
    let is_word = |word: &str| !word.is_empty() && is_alphanumeric_or(word, "");
    require(
        text.len() <= 24 && text.split(['-', '_']).all(is_word),
        "use 1 to 24 letters and digits, with single `-` or `_` between them",
    )
}

fn check_tool_pattern(text: &str) -> Result<(), &'static str> {
    require(
        (1..=128).contains(&text.len()) && is_alphanumeric_or(text, "_-./*"),
        "use 1 to 128 letters, digits and `_-./`, and `*` for any text",
    )
}

fn check_hash(text: &str) -> Result<(), &'static str> {
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    require(
        is_hex && text.len() == 64,
        "copy its 64 digits from a receipt",
    )
}

impl ServerName {
    /// Tells whether a harness could take this name for `other`. Some write `-` as `_`.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let plain = |name: &Self| name.as_str().replace('-', "_").to_lowercase();
        plain(self) == plain(other)
    }
}

impl ToolPattern {
    /// Returns the one name that this stands for, if it has no `*`.
    pub fn exact(&self) -> Option<&str> {
        Some(self.as_str()).filter(|text| !text.contains('*'))
    }

    /// Tells whether this stands for the tool `name`.
    pub fn matches(&self, name: &str) -> bool {
        // A server chooses its tools' names, and a `*` in one must not act as a wildcard.
        !name.contains('*') && segments_overlap(self.as_str().as_bytes(), name.as_bytes(), b'*')
    }

    /// Tells whether some name matches both this and `other`.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        segments_overlap(self.as_str().as_bytes(), other.as_str().as_bytes(), b'*')
    }
}

/// An entry of a phase's `mcp`: `SERVER` for all of its tools that the policy lists, or `SERVER/TOOL`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpRequest {
    pub server: ServerName,
    pub tool: Option<ToolPattern>,
}

impl FromStr for McpRequest {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // People also write the name that a model sees.
        let of_model = text.strip_prefix("mcp__");
        let (server, tool) = match of_model.and_then(|rest| rest.split_once("__")) {
            Some((server, tool)) => (server, Some(tool)),
            None => split_optional(of_model.unwrap_or(text), '/'),
        };
        Ok(Self {
            server: server.parse()?,
            tool: tool.map(str::parse).transpose()?,
        })
    }
}

impl fmt::Display for McpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tool {
            Some(tool) => write!(f, "{}/{tool}", self.server),
            None => self.server.fmt(f),
        }
    }
}

as_text!(McpRequest, "an MCP server's name, or SERVER/TOOL");
