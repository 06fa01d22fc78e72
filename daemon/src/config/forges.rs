//! Defines `[forges.NAME]`: where pull requests are opened and errands are done.

use std::path::PathBuf;

use connect_client::BaseUrl;
use connect_policy::RepoUrl;
use connect_policy::egress::Host;
use serde::Deserialize;

use super::error::TableError;
use super::section::Section;
use crate::secrets::SecretSource;

/// One table `[forges.NAME]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forge {
    pub api: Api,
    /// The host in the addresses of its repositories.
    pub host: Host,
    /// The API's address. By default it is the usual place for `api` on the repository's host.
    pub api_url: Option<BaseUrl>,
    /// A token for the API alone. By default the host's `[credentials.NAME]` serves.
    pub token_file: Option<PathBuf>,
    pub token_env: Option<String>,
    /// A GitHub App, instead of a token. It serves git too.
    pub app_id: Option<u64>,
    pub app_key_file: Option<PathBuf>,
}

/// The API that a forge speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Github,
    Gitea,
    Forgejo,
}

impl Section for Forge {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.token_file
            .iter_mut()
            .chain(&mut self.app_key_file)
            .collect()
    }

    fn check(&self) -> Result<Vec<SecretSource>, TableError> {
        let token = self.token_source()?;
        let app_key = match (self.app_id, &self.app_key_file) {
            (None, None) => return Ok(token.into_iter().collect()),
            (Some(_), Some(key)) => key,
            (Some(_), None) | (None, Some(_)) => return Err(TableError::IncompleteApp),
        };
        if token.is_some() {
            return Err(TableError::TokenAndApp);
        }
        if self.api != Api::Github {
            return Err(TableError::AppNeedsGithub);
        }
        Ok(vec![SecretSource::File(app_key.clone())])
    }
}

impl Forge {
    /// Returns where the forge's own token is kept, if it has one.
    pub(crate) fn token_source(&self) -> Result<Option<SecretSource>, TableError> {
        let file = self.token_file.as_deref();
        Ok(SecretSource::from_keys(
            "token",
            file,
            self.token_env.as_deref(),
        )?)
    }

    /// Whether `repository` is on this forge.
    pub(crate) fn hosts(&self, repository: &RepoUrl) -> bool {
        let Some(host) = repository.url().host_str() else {
            return false;
        };
        host.parse::<Host>().is_ok_and(|host| host == self.host)
    }
}
