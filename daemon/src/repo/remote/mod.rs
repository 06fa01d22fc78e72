//! Talks to a repository's remote.

pub(super) mod client;
pub(super) mod fault;
pub(super) mod push;
mod swap;
