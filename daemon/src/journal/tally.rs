//! What an attempt's events add up to. Every list is bounded, because a phase decides how many there are.

use connect_protocol::{Connection, Denial, Layer, ToolCall, Usage};

const MAX_TOOL_CALLS: usize = 2000;
const MAX_CONNECTIONS: usize = 500;
/// Of each kind, so that a flood of one kind cannot hide another.
const MAX_DENIALS: usize = 200;

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub usage: Usage,
    pub layers: Vec<Layer>,
    pub tool_calls: Vec<ToolCall>,
    pub connections: Vec<Connection>,
    pub denials: Vec<Denial>,
    pub omitted: u64,
}

impl Tally {
    pub(super) fn add_tool_call(&mut self, call: ToolCall) {
        if self.tool_calls.len() < MAX_TOOL_CALLS { self.tool_calls.push(call) } else { self.omitted += 1 }
    }

    pub(super) fn add_connection(&mut self, new: Connection) {
        let room = self.connections.len() < MAX_CONNECTIONS;
        match self
            .connections
            .iter_mut()
            .find(|c| (&c.host, c.port, &c.rule) == (&new.host, new.port, &new.rule))
        {
            Some(known) => {
                known.count += new.count;
                known.bytes_sent += new.bytes_sent;
                known.bytes_received += new.bytes_received;
            }
            None if room => self.connections.push(new),
            None => self.omitted += 1,
        }
    }

    /// Returns whether the denial is now listed and was not before.
    pub(super) fn add_denial(&mut self, denial: &Denial) -> bool {
        if self.denials.contains(denial) {
            return false;
        }
        let room = self.denials.iter().filter(|known| known.kind == denial.kind).count() < MAX_DENIALS;
        if room {
            self.denials.push(denial.clone())
        } else {
            self.omitted += 1
        }
        room
    }
}
