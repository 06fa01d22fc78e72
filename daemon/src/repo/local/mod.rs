//! Reads a repository that is a folder of this machine, such as a person's working copy.
//!
//! This is the one place where git runs in a repository that the daemon did not make. It gets the person's
//! own settings, because those say what is ignored and how lines end. It runs none of their hooks or
//! filters, reaches no remote, and writes nothing there.

mod filters;
mod history;
pub(super) mod repository;
pub(super) mod snapshot;
pub(super) mod stand_in;
pub(super) mod status;
