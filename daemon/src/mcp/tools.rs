//! Holds the MCP tools of one attempt. It is the only way to a server, and lets through only those.

use std::sync::Arc;

use connect_policy::{RepoUrl, ServerName};
use connect_protocol::{Denial, DenialKind, Layer};
use futures_util::future::join_all;
use rmcp::model::{JsonObject, Tool};
use tokio::sync::watch;

use super::connection::Connection;
use super::error::{Fault, McpError};
use super::listing::{Listing, McpTool};
use super::output::ToolOutput;
use crate::config::Policies;
use crate::journal::{Event, Events, one_line};
use crate::sandbox::SandboxContext;

/// The rule that refuses a call to any other tool.
pub(crate) const NOT_GRANTED: &str = "the phase's `mcp` does not grant it";

/// The most MCP tools of one phase. Providers take 128, and an agent has some of its own.
const MOST_TOOLS: usize = 100;
/// The most bytes in their descriptions and schemas, which go with every request to the model.
const MOST_BYTES: usize = 256 << 10;

/// The granted tools of all of an attempt's servers.
pub(crate) struct McpTools {
    connections: Vec<Connection>,
    tools: Vec<Arc<McpTool>>,
    repository: RepoUrl,
    reloads: Option<watch::Receiver<Arc<Policies>>>,
    /// The hash of the policy that admitted the attempt.
    admitted_by: String,
    events: Events,
}

impl McpTools {
    /// Starts with no server.
    pub(super) fn new(context: &SandboxContext<'_>) -> Self {
        Self {
            connections: Vec::new(),
            tools: Vec::new(),
            repository: context.repository.clone(),
            reloads: context.reloads.cloned(),
            admitted_by: context.policy.sha256.clone(),
            events: context.events.clone(),
        }
    }

    /// Adds a server with the granted ones among the tools that it has `offered`, and records them for the receipt.
    pub(super) fn add(
        &mut self,
        connection: Connection,
        offered: Vec<Tool>,
    ) -> Result<(), McpError> {
        let server = &connection.grant.server.name;
        let room = MOST_TOOLS - self.tools.len();
        let listing = Listing::new(&connection.grant, offered, room, &self.events);
        let Listing { tools, sha256 } = listing.map_err(|fault| fault.of(server))?;
        let names: Vec<_> = tools
            .iter()
            .map(|tool| one_line(&tool.own_name, 128))
            .collect();

        self.tools.extend(tools.into_iter().map(Arc::new));
        if self.tools.iter().map(|tool| tool.size()).sum::<usize>() > MOST_BYTES {
            return Err(Fault::TooMany("256 KiB of descriptions of MCP tools").of(server));
        }
        let detail = format!(
            "{server}: revision {}, tools_sha256 {sha256}, with these tools: {}",
            connection.revision,
            names.join(", ")
        );
        self.events.note(format!("MCP server {detail}"));
        self.events.emit(Event::Enforced(Layer::new("mcp", detail)));
        self.connections.push(connection);
        Ok(())
    }

    /// Returns the tools, server by server.
    pub(crate) fn all(&self) -> &[Arc<McpTool>] {
        &self.tools
    }

    /// Lists the servers' names.
    pub(crate) fn servers(&self) -> impl Iterator<Item = &ServerName> {
        self.connections.iter().map(|it| &it.grant.server.name)
    }

    /// Calls one of [`Self::all`]. An error is text for the model.
    pub(crate) async fn call(
        &self,
        tool: &McpTool,
        arguments: JsonObject,
    ) -> Result<ToolOutput, String> {
        let mut connections = self.connections.iter();
        let connection = connections.find(|it| it.grant.server.name == tool.server);
        let connection = connection.expect("each tool is of one of these servers");
        if !self.is_still_allowed(connection, tool) {
            let rule = "the policy has been reloaded, and no longer allows it";
            self.events
                .deny(Denial::new(DenialKind::Tool, &tool.name, rule));
            return Err(format!("Refused: {rule}."));
        }
        connection.call(&tool.own_name, arguments).await
    }

    /// Ends the talk with each server.
    pub(super) async fn close(&self) {
        join_all(self.connections.iter().map(Connection::close)).await;
    }

    /// Tells whether the policy that is in force now has the tool, on the same server.
    fn is_still_allowed(&self, connection: &Connection, tool: &McpTool) -> bool {
        let Some(reloads) = &self.reloads else {
            return true;
        };
        let policies = reloads.borrow().clone();
        let Ok(file) = policies.listing(&self.repository) else {
            return false;
        };
        if file.sha256 == self.admitted_by {
            return true;
        }
        let now = file.policy.mcp_server(&tool.server);
        now.is_some_and(|now| now.lists(&tool.own_name) && now.succeeds(&connection.grant.server))
    }
}
