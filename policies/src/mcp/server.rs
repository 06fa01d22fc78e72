//! An MCP server of a policy, once its table has been checked.

use std::collections::BTreeMap;

use url::Url;

use super::names::{ServerName, ToolPattern, ToolsHash};
use crate::egress::{HostName, Rule, Rules};
use crate::names::{EnvName, Name};
use crate::quantities::Span;
use crate::service::Service;

/// A server whose tools phases may ask for.
#[derive(Debug, Clone)]
pub struct McpServer {
    pub name: ServerName,
    pub transport: Transport,
    pub tools: Vec<ToolPattern>,
    /// The tools that the operator says change nothing.
    pub(super) read_only: Vec<ToolPattern>,
    pub(super) tools_sha256: Option<ToolsHash>,
    /// How long its start, and each call, may take.
    pub timeout: Span,
}

/// How the daemon talks to a server.
#[derive(Debug, Clone)]
pub enum Transport {
    Http(Box<HttpServer>),
    Stdio(Box<StdioServer>),
}

/// A server that runs elsewhere.
#[derive(Debug, Clone)]
pub struct HttpServer {
    pub url: Url,
    pub host: HostName,
    /// Says how its host is dialled, and with which credential. No sandbox gets this rule.
    pub rule: Rule,
}

/// A server that runs in a container of its own.
#[derive(Debug, Clone)]
pub struct StdioServer {
    pub container: Service,
    /// The variables that get the tokens of these credentials.
    pub secrets: BTreeMap<EnvName, Name>,
    pub egress: Rules,
}

impl McpServer {
    /// Tells whether the policy lists the tool `name`.
    pub fn lists(&self, name: &str) -> bool {
        self.tools.iter().any(|pattern| pattern.matches(name))
    }

    /// Returns the hash that the listed tools must have, if the policy pins one.
    pub fn pinned_hash(&self) -> Option<&str> {
        self.tools_sha256.as_ref().map(ToolsHash::as_str)
    }

    /// Returns its container, if it has one.
    pub fn stdio(&self) -> Option<&StdioServer> {
        match &self.transport {
            Transport::Stdio(server) => Some(server),
            Transport::Http(_) => None,
        }
    }

    /// Returns the rules by which it is reached, or reaches others.
    pub fn rules(&self) -> &[Rule] {
        match &self.transport {
            Transport::Http(server) => std::slice::from_ref(&server.rule),
            Transport::Stdio(server) => server.egress.granted(),
        }
    }

    /// Tells whether this server of a reloaded policy is the same as `earlier`, with its credentials.
    pub fn succeeds(&self, earlier: &Self) -> bool {
        match (&self.transport, &earlier.transport) {
            (Transport::Http(now), Transport::Http(then)) => {
                now.url == then.url && now.rule.succeeds(&then.rule)
            }
            (Transport::Stdio(now), Transport::Stdio(then)) => {
                now.container == then.container && now.secrets == then.secrets
            }
            _ => false,
        }
    }
}
