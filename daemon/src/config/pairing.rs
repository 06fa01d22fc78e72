//! Defines `[pairing]`: the orchestrator with which `connectd serve` pairs by itself.

use std::path::PathBuf;

use connect_client::BaseUrl;
use serde::Deserialize;

use super::error::TableError;
use super::section::Section;
use crate::secrets::SecretSource;

/// The table `[pairing]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelfPairing {
    pub url: BaseUrl,
    token_file: Option<PathBuf>,
    token_env: Option<String>,
}

impl Section for SelfPairing {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.token_file.iter_mut().collect()
    }

    fn check(&self) -> Result<Vec<SecretSource>, TableError> {
        Ok(vec![self.token_source()?])
    }
}

impl SelfPairing {
    /// Returns where the pairing token is kept.
    pub(crate) fn token_source(&self) -> Result<SecretSource, TableError> {
        let file = self.token_file.as_deref();
        let source = SecretSource::from_keys("token", file, self.token_env.as_deref())?;
        source.ok_or(TableError::NoToken)
    }
}
