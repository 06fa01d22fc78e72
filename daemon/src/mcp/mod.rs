//! Is the MCP client of an attempt, so that no server, credential or ungranted tool comes near its sandbox.
//!
//! | Step | Files |
//! |---|---|
//! | Each granted server is reached, or started in a container of its own | `servers`, `http`, `stdio` |
//! | Its tools are listed, hashed, and cut down to the grant | `connection`, `listing`, `naming` |
//! | The agent calls one, and gets a masked result | `tools`, `output` |
//!
//! The list is read once. A model therefore never sees a description that the receipt's hash does not cover.
//! `refuser` answers a server's own requests, and `quota` ends one that floods.

mod causes;
mod connection;
mod credentials;
mod error;
mod http;
mod listing;
mod naming;
mod output;
mod quota;
mod refuser;
mod servers;
mod stdio;
mod tools;

pub(crate) use self::credentials::missing_credentials;
pub(crate) use self::error::{Fault, McpError};
pub(crate) use self::listing::McpTool;
pub(crate) use self::naming::{PREFIX, split_name, whole_name};
pub(crate) use self::output::{LONGEST_TEXT, ToolOutput};
pub(crate) use self::servers::with_tools;
pub(crate) use self::tools::{McpTools, NOT_GRANTED};
