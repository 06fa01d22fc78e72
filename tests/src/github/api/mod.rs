//! Carries out the operations of the API. Each module has those for one kind of object.

pub(super) mod accounts;
pub(super) mod apps;
pub(super) mod checks;
pub(super) mod comments;
pub(super) mod graphql;
pub(super) mod issues;
pub(super) mod merge;
pub(super) mod pulls;
pub(super) mod repository;
pub(super) mod reviews;
