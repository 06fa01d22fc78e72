//! Runs from start to end: flow, controls, placement and money.
#![allow(clippy::unwrap_used, reason = "a helper that cannot do its part fails its test")]

mod budgets;
mod controls;
mod designs;
mod inbox;
mod placement;
