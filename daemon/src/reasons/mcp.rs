//! Gives reason codes to the errors of MCP servers.

use connect_protocol::{Reason, ReasonCode};

use crate::mcp::{Fault, McpError};

impl From<McpError> for Reason {
    fn from(error: McpError) -> Self {
        let code = match error.fault {
            Fault::NoSecret(_) | Fault::Machine(_) => ReasonCode::Host,
            Fault::Unreachable(_)
            | Fault::NoList(_)
            | Fault::Slow(_)
            | Fault::LacksTool { .. }
            | Fault::NoTools(_)
            | Fault::Changed(_)
            | Fault::TooMany(_)
            | Fault::Floods
            | Fault::NoCommand
            | Fault::NotStarted(_)
            | Fault::Exited(_) => ReasonCode::Mcp,
        };
        Self::new(code, error)
    }
}
