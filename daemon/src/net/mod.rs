//! The one dialler.

use std::ffi::OsString;

use connect_policy::RepoUrl;

use crate::config::Config;

/// One line with the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NetError(String);

#[derive(Clone)]
pub struct Net {}

impl Net {
    pub fn new(_config: &Config) -> Result<Self, NetError> {
        Ok(Self {})
    }

    /// The variables that give the host's git the same authorities and proxy as the daemon has.
    pub fn git_environment(&self, _repository: &RepoUrl) -> Result<Vec<(OsString, OsString)>, NetError> {
        Ok(Vec::new())
    }
}
