//! Runs an agent in any of the three harnesses, on a machine that has the tracker's token.

use connect_tests::agent::ALL_TOOLS;
use connect_tests::mcp::add_credential;
use connect_tests::provider::{Api, Provider, Reply, phase};
use connect_tests::server::Authority;
use connect_tests::{Ran, World};
use serde_json::{Value, json};

use crate::harness::support as outside;

pub(super) const HARNESSES: [&str; 3] = ["builtin", "claude-code", "codex"];

/// A machine with a harness, and a model that does what a test says.
pub(super) struct Agent {
    pub(super) world: World,
    pub(super) provider: Provider,
    harness: &'static str,
}

impl Agent {
    /// Makes one whose model gives these answers and then ends its work.
    pub(super) fn new(
        harness: &'static str,
        authority: &Authority,
        mut replies: Vec<Reply>,
    ) -> Self {
        replies.push(match harness {
            "builtin" => Reply::finish("Done."),
            _ => Reply::text("Done."),
        });
        let provider = Provider::script(replies);
        let world = match harness {
            "builtin" => provider.world(Api::Messages),
            _ => outside::world(&provider, harness),
        };
        add_credential(&world, authority);
        Self {
            world,
            provider,
            harness,
        }
    }

    /// Makes a built-in agent that calls these tools of the server `tracker`, one in each answer.
    pub(super) fn calling(authority: &Authority, calls: &[(&str, Value)]) -> Self {
        let reply =
            |(tool, arguments): &(&str, Value)| call("builtin", "tracker", tool, arguments.clone());
        Self::new("builtin", authority, calls.iter().map(reply).collect())
    }

    /// Runs a phase that asks for `mcp`.
    pub(super) fn run(&self, mcp: &[&str]) -> Ran {
        let more = format!("mcp = {mcp:?}");
        match self.harness {
            "builtin" => self.world.run(&phase(ALL_TOOLS, &more)),
            outside => outside::run(&self.world, outside, ALL_TOOLS, &more),
        }
    }
}

/// Returns the answer with which a model calls an MCP tool in `harness`.
pub(super) fn call(harness: &str, server: &str, tool: &str, arguments: Value) -> Reply {
    let name = format!("mcp__{server}__{tool}");
    if harness != "codex" {
        return Reply::call(&name, arguments);
    }
    let name = name.replace('-', "_");
    Reply::call(
        "exec",
        json!(format!("text(await tools.{name}({arguments}))")),
    )
}

/// Returns the answer with which a model runs a command in `harness`.
pub(super) fn shell(harness: &str, command: &str) -> Reply {
    match harness {
        "builtin" => Reply::call("shell", json!({"command": command})),
        outside => outside::shell(outside, command),
    }
}

/// Lists the receipt's calls of MCP tools, each with whether it worked.
pub(super) fn calls_in_receipt(ran: &Ran) -> Vec<(String, bool)> {
    let calls = ran.receipt().tool_calls.into_iter();
    let of_servers = calls.filter(|call| call.tool.starts_with("mcp__"));
    of_servers.map(|call| (call.tool, call.ok)).collect()
}
