//! Records one call of the built-in agent: in the log, in the transcript and for the receipt.

use connect_protocol::ToolCall;
use connect_protocol::conversation::CallStatus;

use super::context::Context;
use crate::journal::CountedCall;
use crate::model::reply::Call;
use crate::transcript::OpenCall;

/// A call that has started. If the attempt ends first, the receipt has it as one that did not work.
pub(super) struct RunningCall<'a> {
    open: OpenCall,
    counted: CountedCall<'a>,
}

impl<'a> RunningCall<'a> {
    /// Logs that the agent at this depth starts a call.
    pub(super) fn start(context: Context<'a>, depth: u8, call: &Call) -> Self {
        let prefix = "delegate/".repeat(depth.into());
        let logged = ToolCall::new(format!("{prefix}{}", call.name), call.subject(), false);
        Self {
            open: OpenCall::start(context.model.transcript(), &call.id, logged.clone()),
            counted: CountedCall::new(context.events, logged),
        }
    }

    /// Records whether the call worked, and what it gave back.
    pub(super) fn end(mut self, has_worked: bool, output: String) {
        self.counted.set_ok(has_worked);
        self.open.end(CallStatus::of(has_worked), output);
    }
}
