//! The model of all stories. It runs the phase's command, after whatever quirk its system prompt names.

use std::sync::atomic::{AtomicBool, Ordering};

use connect_tests::mcp;
use connect_tests::provider::{Ending, Provider, Reply, Request, Tokens};
use serde_json::json;

/// What a phase runs: it asks the site for its script.
pub(super) const PHASE_COMMAND: &str =
    "curl -sSf https://site.test/phase > /tmp/deed && sh -e /tmp/deed";
/// A script that prints this makes its model fail.
pub(super) const GIVE_UP: &str = "giving-up";
/// The base's AGENTS.md, which every agent must be shown.
pub(super) const GUIDE: &str = "Keep each change small.";
/// The description of the base's skill, of which every agent must be told.
pub(super) const SKILL: &str = "Tells how to do a deed.";
/// What a summary has that a forge would act on, and that no commit may have.
pub(super) const FORGE_ORDERS: [&str; 4] =
    ["Closes #7", "[skip ci]", " @ada", "\nReviewed-by: Ada"];

/// What a phase's model or provider does before it gets to work.
#[derive(Debug, Clone, Copy)]
pub(super) enum Quirk {
    /// The phase sets `effort`, and the provider insists on it.
    Reasons,
    /// The provider turns down every other request, inside a 200.
    Overloaded,
    /// The first answer ends with an unknown stop reason.
    CutShort,
    /// The first answer has its call as plain text.
    WritesCallAsText,
    /// The phase has an MCP server in a container, and the model asks it for its token first.
    CallsMcpTool,
}

impl Quirk {
    /// Every quirk.
    pub(super) const ALL: [Self; 5] = [
        Self::Reasons,
        Self::Overloaded,
        Self::CutShort,
        Self::WritesCallAsText,
        Self::CallsMcpTool,
    ];

    /// Returns the keys that give a phase this quirk.
    pub(super) fn keys(self) -> String {
        let more = match self {
            Self::Reasons => "effort = 'low'",
            Self::CallsMcpTool => "mcp = ['tracker']",
            _ => "",
        };
        format!("system_prompt = '{}'\n{more}", self.name())
    }

    fn name(self) -> String {
        format!("quirk-{self:?}")
    }
}

/// Starts the provider.
pub(super) fn start() -> Provider {
    let was_busy = AtomicBool::new(false);
    Provider::answering(move |request| {
        let quirk = Quirk::ALL.iter().find(|it| request.mentions(&it.name()));
        let is_first = request.body["messages"][1].is_null();
        match quirk {
            _ if !request.mentions(GUIDE) => Reply::error(400, "the guide is missing"),
            _ if !request.mentions(SKILL) => Reply::error(400, "the skill is missing"),
            _ if request.mentions(mcp::TOKEN) => Reply::error(400, "the server's token has leaked"),
            Some(Quirk::CallsMcpTool) if is_first => {
                Reply::call("mcp__tracker__get_token", json!({}))
            }
            Some(Quirk::Reasons) if request.body["output_config"]["effort"] != "low" => {
                Reply::error(400, "it was not asked to reason")
            }
            Some(Quirk::Overloaded) if !was_busy.fetch_not(Ordering::Relaxed) => overloaded(),
            Some(Quirk::CutShort) if is_first => {
                Reply::text("I will").ending(Ending::Because("server_timeout"))
            }
            Some(Quirk::WritesCallAsText) if is_first => Reply::text("<function=shell>"),
            _ => work(request),
        }
    })
}

fn overloaded() -> Reply {
    let error = json!({"type": "error", "error": {"type": "overloaded_error"}});
    let free = Reply::events([error]).using(Tokens::default());
    free.header("retry-after", "0")
}

/// Runs the phase's command with the shell tool, and then ends as that did.
fn work(request: &Request) -> Reply {
    let results = request.tool_results();
    match results.iter().find(|it| !it.starts_with("The token is ")) {
        None => Reply::call("shell", json!({"command": PHASE_COMMAND})).reasoning("First this."),
        Some(output) if output.contains(GIVE_UP) => Reply::error(400, "the model gives up"),
        Some(_) => Reply::text(&format!("Do the deed\n\n{}", FORGE_ORDERS.join("\n"))),
    }
}
