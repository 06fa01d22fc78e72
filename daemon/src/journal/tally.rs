//! Adds up an attempt's events for its receipt. The lists that a phase can fill are bounded.

use connect_protocol::{Connection, Denial, Layer, ToolCall, Usage};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

const MAX_TOOL_CALLS: usize = 2000;
/// The most lines in a receipt's list of connections.
pub(crate) const MAX_CONNECTIONS: usize = 500;
/// Each kind has its own bound, so that a flood of one kind cannot hide another.
const MAX_DENIALS_OF_A_KIND: usize = 200;

/// What an attempt's events add up to.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tally {
    /// What the finished model requests used.
    pub(super) spent: Usage,
    /// The money set aside for requests in flight.
    reserved: Decimal,
    pub(crate) layers: Vec<Layer>,
    pub(crate) tool_calls: Vec<ToolCall>,
    /// Sorted by [`destination`].
    pub(crate) connections: Vec<Connection>,
    pub(crate) denials: Vec<Denial>,
    /// The hashes of the policies that reloads put in force.
    pub(crate) reloaded_policies: Vec<String>,
    pub(crate) daily_budget_spent: bool,
    /// The number of the last message that the agent was given while it ran.
    pub(super) last_message: Option<u32>,
    /// How many tool calls, connections and denials did not fit in their lists.
    pub(crate) omitted: u64,
}

/// A line of the journal's `tally`, from which a later process adds it all up again.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Layer(Layer),
    ToolCall(ToolCall),
    Connection(Connection),
    Denial(Denial),
    Reserved(Decimal),
    Released(Decimal),
    Spent(Usage),
    Reloaded(String),
    DailyBudgetSpent,
    Told(u32),
}

impl Tally {
    /// Adds up the lines of a journal's `tally`. A line that a crash cut short is left out.
    pub(super) fn replay(lines: &[u8]) -> Self {
        let mut tally = Self::default();
        for line in lines.split(|&byte| byte == b'\n') {
            if let Ok(entry) = serde_json::from_slice(line) {
                tally.add(&entry);
            }
        }
        tally
    }

    /// Returns the model's usage. A request that never finished counts with all that was reserved for it.
    pub(crate) fn usage(&self) -> Usage {
        let mut usage = self.spent;
        if self.reserved > Decimal::ZERO {
            usage += Usage {
                cost_usd: self.reserved,
                estimated: true,
                ..Usage::default()
            };
        }
        usage
    }

    /// Adds an entry. Returns false if it is a repeated denial or does not fit.
    pub(super) fn add(&mut self, entry: &Entry) -> bool {
        match entry {
            Entry::ToolCall(call) => return self.add_tool_call(call),
            Entry::Connection(connection) => return self.add_connection(connection),
            Entry::Denial(denial) => return self.add_denial(denial),
            Entry::Layer(layer) => self.layers.push(layer.clone()),
            Entry::Reserved(amount) => self.reserved += amount,
            Entry::Released(amount) => self.reserved -= amount,
            Entry::Spent(usage) => self.spent += *usage,
            Entry::Reloaded(policy) => self.reloaded_policies.push(policy.clone()),
            Entry::DailyBudgetSpent => self.daily_budget_spent = true,
            Entry::Told(number) => self.last_message = Some(*number),
        }
        true
    }

    fn add_tool_call(&mut self, call: &ToolCall) -> bool {
        if self.tool_calls.len() >= MAX_TOOL_CALLS {
            self.omitted += 1;
            return false;
        }
        self.tool_calls.push(call.clone());
        true
    }

    fn add_connection(&mut self, new: &Connection) -> bool {
        let key = destination(new);
        match self.connections.binary_search_by_key(&key, destination) {
            Ok(index) => {
                let known = &mut self.connections[index];
                known.count += new.count;
                known.bytes_sent += new.bytes_sent;
                known.bytes_received += new.bytes_received;
            }
            Err(_) if self.connections.len() >= MAX_CONNECTIONS => {
                self.omitted += 1;
                return false;
            }
            Err(index) => self.connections.insert(index, new.clone()),
        }
        true
    }

    fn add_denial(&mut self, new: &Denial) -> bool {
        if self.denials.contains(new) {
            return false;
        }
        let of_its_kind = self.denials.iter().filter(|known| known.kind == new.kind);
        if of_its_kind.count() >= MAX_DENIALS_OF_A_KIND {
            self.omitted += 1;
            return false;
        }
        self.denials.push(new.clone());
        true
    }
}

/// Returns what connections must have in common to share a line of the receipt.
fn destination(connection: &Connection) -> (&str, u16, &str, Option<&str>) {
    (
        &connection.host,
        connection.port,
        &connection.rule,
        connection.sandbox.as_deref(),
    )
}
