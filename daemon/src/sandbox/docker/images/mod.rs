//! Finds, pulls, imports and extends images, and copies out the folders that they leave writable.

pub(in crate::sandbox) mod build;
pub(super) mod candidates;
pub(in crate::sandbox) mod extend;
pub(in crate::sandbox) mod find;
pub(super) mod folders;
mod import;
mod owners;
pub(super) mod pull;
mod records;
