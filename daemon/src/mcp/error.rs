//! The ways in which an MCP server fails an attempt.

use connect_policy::{Name, ServerName, Span};

use crate::journal::one_line;

/// The most characters that are kept of what a server or its library says.
const CAUSE_LENGTH: usize = 400;

/// Why a server cannot serve the attempt.
#[derive(Debug, thiserror::Error)]
#[error("the MCP server {server} {fault}")]
pub(crate) struct McpError {
    pub(super) server: ServerName,
    pub(crate) fault: Fault,
}

/// What is wrong with it, to follow its name in a sentence.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("did not list its tools: {0}")]
    NoList(String),
    #[error("did not list its tools within {0}; raise its `timeout`")]
    Slow(Span),
    #[error("has no tool `{wanted}`, which the phase was granted; it has {has}")]
    LacksTool { wanted: String, has: String },
    #[error("has none of the tools that the phase was granted; it has {0}")]
    NoTools(String),
    #[error(
        "has changed its tools, whose hash is now {0}; read their descriptions in the log, \
         and then set `tools_sha256` to that"
    )]
    Changed(String),
    #[error("brings the phase past {0}; ask for fewer in `mcp`")]
    TooMany(&'static str),
    #[error("sent more than 64 MiB for one request")]
    Floods,
    #[error("has no command; give it a `command`")]
    NoCommand,
    #[error("did not start: {0}")]
    NotStarted(String),
    #[error("exited with status {0}; the log has its last output")]
    Exited(i32),
    #[error("needs [credentials.{0}] in connectd.toml, open to this repository")]
    NoSecret(Name),
    #[error("cannot be set up: {0}")]
    Machine(String),
}

impl Fault {
    /// Makes this the error of the server `name`.
    pub(super) fn of(self, name: &ServerName) -> McpError {
        McpError {
            server: name.clone(),
            fault: self,
        }
    }
}

/// Returns an error with its causes as one short line. A server may have written some of it.
pub(super) fn cause(error: &dyn std::error::Error) -> String {
    one_line(&connect_client::causes(error), CAUSE_LENGTH)
}
