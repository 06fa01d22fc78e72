//! The errors that keep an attempt from its skills. A fault in one skill only leaves that one out.

use std::io;

use crate::repo;

/// Why the skills cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SkillsError {
    #[error("`skills` in the policy: {0}")]
    Unreadable(#[from] io::Error),
    #[error("`skills` in the policy: {0} holds a secret; take it out")]
    Secret(String),
    #[error(transparent)]
    Repo(#[from] repo::Error),
}
