//! A model works through an outside harness: Claude Code, Codex, or a script in their place.

mod effort;
mod limits;
mod programs;
mod responses;
mod retries;
pub(crate) mod support;
