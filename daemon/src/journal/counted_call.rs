//! Gives a call its line in the receipt, also if the attempt ends while it runs.

use connect_protocol::ToolCall;

use super::event::Event;
use super::events::Events;

/// Adds a call to the receipt when it is dropped.
pub(crate) struct CountedCall<'a> {
    events: &'a Events,
    call: ToolCall,
}

impl<'a> CountedCall<'a> {
    /// Starts to count `call`, as it stands unless [`Self::set_ok`] says otherwise.
    pub(crate) fn new(events: &'a Events, call: ToolCall) -> Self {
        Self { events, call }
    }

    /// Records whether the call has worked.
    pub(crate) fn set_ok(&mut self, has_worked: bool) {
        self.call.ok = has_worked;
    }
}

impl Drop for CountedCall<'_> {
    fn drop(&mut self) {
        self.events.emit(Event::ToolCalled(self.call.clone()));
    }
}
