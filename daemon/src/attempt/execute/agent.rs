//! Has a model do a phase's work, through the built-in loop or an outside harness.

use std::collections::BTreeSet;
use std::sync::Arc;

use connect_policy::Tool;
use connect_protocol::Reason;
use connect_shim::OUTBOX;
use nix::fcntl::AtFlags;
use nix::sys::stat::fstatat;

use crate::agent::prompt::Briefing;
use crate::agent::{self, Context};
use crate::deadline::Deadline;
use crate::harness::Harness;
use crate::journal::Events;
use crate::mailbox::Mailbox;
use crate::mcp::McpTools;
use crate::model::Model;
use crate::outbox::SUMMARY;
use crate::sandbox::{self, Shim};

/// A model, and what lets it use tools.
pub(super) enum Agent<'a> {
    Builtin {
        model: Box<Model>,
        briefing: &'a Briefing,
        tools: &'a BTreeSet<Tool>,
        mcp: Arc<McpTools>,
        mailbox: Option<Mailbox>,
    },
    Outside(Harness),
}

impl Agent<'_> {
    /// Runs the agent until it ends, and leaves its last words in the outbox.
    ///
    /// Dropping the future settles the built-in loop's open request.
    pub(super) async fn run(
        &self,
        shim: &Shim,
        events: &Events,
        deadline: &Deadline,
    ) -> Result<(), Reason> {
        let outbox = shim.open_folder(OUTBOX).await;
        let outbox = outbox.map_err(sandbox::Error::of_shim("open the outbox"))?;
        let ending = match self {
            Self::Builtin {
                model,
                briefing,
                tools,
                mcp,
                mailbox,
            } => {
                agent::run(
                    Context {
                        model,
                        briefing,
                        shim,
                        mcp,
                        events,
                        deadline,
                        mailbox: mailbox.as_ref(),
                    },
                    tools,
                )
                .await?
            }
            Self::Outside(harness) => harness.run(shim).await?,
        };
        let has_summary = fstatat(&outbox, SUMMARY, AtFlags::AT_SYMLINK_NOFOLLOW).is_ok();
        ending.leave(shim, has_summary).await
    }
}
