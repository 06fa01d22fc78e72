//! What an agent and its sub-agents share.

use super::prompt::Briefing;
use crate::deadline::Deadline;
use crate::journal::Events;
use crate::mailbox::Mailbox;
use crate::mcp::McpTools;
use crate::model::Model;
use crate::sandbox::Shim;

/// The model, the prompt, the sandbox and the event stream of one attempt.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) model: &'a Model,
    pub(crate) briefing: &'a Briefing,
    pub(crate) shim: &'a Shim,
    pub(crate) mcp: &'a McpTools,
    pub(crate) events: &'a Events,
    /// When the phase's time is up.
    pub(crate) deadline: &'a Deadline,
    /// `None` when there is no orchestrator through which people could send messages.
    pub(crate) mailbox: Option<&'a Mailbox>,
}
