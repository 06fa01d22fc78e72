//! Says what a sandbox is for, and so which part of the attempt's grant it gets.

use std::fmt;

use connect_policy::{Grant, ServerName};

use crate::journal::PHASE_SANDBOX;

/// What a sandbox is for. It is displayed as messages name it, such as "the phase".
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    Phase,
    /// The set-up's `as_root`, whose files become the image of the other sandboxes.
    RootSetup,
    Setup,
    /// One of the commands that the phase `requires`, counted from 1.
    Prerequisite(usize),
    /// One more run of a check's command, on other files. Its name says which.
    Trial(&'static str),
    /// The service at `index` of the grant's `services`.
    Service {
        index: usize,
        name: String,
    },
    /// The server at `index` of the grant's `mcp`, which speaks over stdio.
    McpServer {
        index: usize,
        name: ServerName,
    },
}

impl Role {
    /// Returns the label of the sandbox in the receipt.
    pub(super) fn label(&self) -> String {
        match self {
            Self::Phase => PHASE_SANDBOX.to_owned(),
            Self::RootSetup => "setup as root".to_owned(),
            Self::Setup => "setup".to_owned(),
            Self::Prerequisite(number) => format!("check {number}"),
            Self::Trial(name) => format!("trial {name}"),
            Self::Service { name, .. } => format!("service {name}"),
            Self::McpServer { name, .. } => format!("mcp {name}"),
        }
    }

    /// Returns the sandbox's own part of what the attempt was granted.
    pub(super) fn share_of(&self, grant: &Grant) -> Grant {
        match self {
            Self::Phase | Self::Trial(_) => grant.beside_services(),
            Self::RootSetup => grant.for_root_setup(),
            Self::Setup => grant.for_setup(),
            Self::Prerequisite(_) => grant.beside_services().for_prerequisites(),
            Self::Service { index, .. } => grant.for_service(&grant.services[*index]),
            Self::McpServer { index, .. } => {
                let server = grant.mcp[*index].server.stdio();
                grant.for_mcp_server(server.expect("only a stdio server has a sandbox"))
            }
        }
    }

    /// Returns whether the grant's services run beside the sandbox.
    pub(super) fn has_services(&self) -> bool {
        matches!(self, Self::Phase | Self::Prerequisite(_) | Self::Trial(_))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Phase => formatter.write_str("the phase"),
            Self::RootSetup => formatter.write_str("the set-up as root"),
            Self::Setup => formatter.write_str("the set-up"),
            Self::Prerequisite(_) => formatter.write_str("the check"),
            Self::Trial(_) => formatter.write_str("the trial"),
            Self::Service { name, .. } => write!(formatter, "the service {name}"),
            Self::McpServer { name, .. } => write!(formatter, "the MCP server {name}"),
        }
    }
}
