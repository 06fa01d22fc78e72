//! `[credentials.NAME]`: a token, and the one host that may receive it.

use std::path::PathBuf;

use connect_policy::RepoUrl;
use serde::Deserialize;

use crate::secrets::SecretSource;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub host: String,
    pub token_file: Option<PathBuf>,
    pub token_env: Option<String>,
    /// The user name that goes with the token in basic authentication.
    pub username: Option<String>,
}

impl super::Section for Credential {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.token_file.iter_mut().collect()
    }

    fn check(&self) -> Result<Vec<SecretSource>, String> {
        Ok(vec![self.source()?])
    }
}

impl Credential {
    pub fn source(&self) -> Result<SecretSource, String> {
        SecretSource::one_of(("token_file", &self.token_file), ("token_env", &self.token_env))?
            .ok_or_else(|| "needs `token_file` or `token_env`".to_owned())
    }

    /// Whether git may send this credential to `repository`.
    pub fn is_for(&self, repository: &RepoUrl) -> bool {
        repository.is_confidential() && repository.url().host_str() == Some(self.host.as_str())
    }
}
