//! The MCP servers of a policy, and the part of their tools that a phase is granted.

mod grant;
mod names;
mod server;
mod table;
mod writes;

pub use self::grant::McpGrant;
pub(crate) use self::grant::{admit, answer};
pub use self::names::{McpRequest, ServerName, ToolPattern, ToolsHash};
pub use self::server::{HttpServer, McpServer, StdioServer, Transport};
pub(crate) use self::table::McpTable;
