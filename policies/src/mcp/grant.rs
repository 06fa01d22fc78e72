//! Admits a phase's `mcp`.
//!
//! Which tools a server has is known only once it runs. So a grant keeps the patterns of both the policy and
//! the phase, and a tool must match one of each.

use std::fmt;

use super::names::{McpRequest, ToolPattern};
use super::server::McpServer;
use crate::refusal::Refusal;

/// The tools of one server that a phase may call.
#[derive(Debug, Clone)]
pub struct McpGrant {
    pub server: McpServer,
    /// What the phase has asked for. For the whole server, that is what the policy lists.
    asked: Vec<ToolPattern>,
}

impl McpGrant {
    /// Tells whether the phase may call the tool `name`.
    pub fn allows(&self, name: &str) -> bool {
        self.server.lists(name) && self.asked.iter().any(|pattern| pattern.matches(name))
    }

    /// Lists the tools that were granted by their whole names. The server must have each.
    pub fn named_tools(&self) -> impl Iterator<Item = &str> {
        self.asked.iter().filter_map(ToolPattern::exact)
    }
}

impl fmt::Display for McpGrant {
    /// Writes the server's name, and the patterns that its tools must match.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |patterns: &[ToolPattern]| {
            let patterns: Vec<_> = patterns.iter().map(ToString::to_string).collect();
            patterns.join(" ")
        };
        let (asked, listed) = (joined(&self.asked), joined(&self.server.tools));
        let are_all_named = self.named_tools().count() == self.asked.len();
        if asked == listed || are_all_named {
            write!(f, "{} ({asked})", self.server.name)
        } else {
            write!(f, "{} ({asked}, among {listed})", self.server.name)
        }
    }
}

/// Returns one grant for each server that `requests` name, in the order of their first mention.
pub(crate) fn admit(
    servers: &[McpServer],
    requests: &[McpRequest],
) -> Result<Vec<McpGrant>, Refusal> {
    let mut grants: Vec<McpGrant> = Vec::new();
    for request in requests {
        let server = find(servers, request)?;
        let asked = match &request.tool {
            Some(tool) => vec![tool.clone()],
            None => server.tools.clone(),
        };
        match grants.iter_mut().find(|it| it.server.name == server.name) {
            Some(earlier) => earlier.asked.extend(asked),
            None => grants.push(McpGrant {
                server: server.clone(),
                asked,
            }),
        }
    }
    Ok(grants)
}

/// Says which of the policy's patterns allow `request`.
pub(crate) fn answer(servers: &[McpServer], request: &McpRequest) -> Result<String, Refusal> {
    let server = find(servers, request)?;
    let allowing: Vec<_> = allowing(server, request)
        .map(|it| format!("\"{it}\""))
        .collect();
    let name = &server.name;
    Ok(format!("[[mcp]] \"{name}\" lists {}", allowing.join(", ")))
}

/// Returns the server of `request`, if the policy lists any tool that it asks for.
fn find<'a>(servers: &'a [McpServer], request: &McpRequest) -> Result<&'a McpServer, Refusal> {
    let refusal = |fix: String| Refusal::new("mcp", format!("\"{request}\""), fix);
    let Some(server) = servers.iter().find(|it| it.name == request.server) else {
        let names: Vec<_> = servers.iter().map(|it| it.name.as_str()).collect();
        let mut fix = "add an [[mcp]] table with that name to the policy".to_owned();
        if !names.is_empty() {
            fix += &format!(", or use one of {}", names.join(", "));
        }
        return Err(refusal(fix));
    };
    if allowing(server, request).next().is_none() {
        let name = &server.name;
        return Err(refusal(format!(
            "list the tool in `tools` of [[mcp]] \"{name}\""
        )));
    }
    Ok(server)
}

fn allowing<'a>(
    server: &'a McpServer,
    request: &'a McpRequest,
) -> impl Iterator<Item = &'a ToolPattern> {
    let is_asked = |listed: &&ToolPattern| request.tool.iter().all(|tool| listed.overlaps(tool));
    server.tools.iter().filter(is_asked)
}
