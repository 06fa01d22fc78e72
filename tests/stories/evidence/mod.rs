//! Checks, what they find out about a change's tests, and signed attestations.

mod checks;
mod cosign;
mod fleet;
mod statements;
mod support;
mod trials;
mod verify;
