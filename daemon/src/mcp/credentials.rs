//! Finds the credentials of an MCP server among the machine's.

use connect_policy::egress::Rules;
use connect_policy::{McpServer, Name, RepoUrl};

use super::error::Fault;
use crate::config::{Config, Credential};
use crate::egress::unusable_credentials;

/// Returns the credential `name`, for a variable of a stdio server. Without a repository, any may have it.
pub(super) fn secret<'a>(
    config: &'a Config,
    name: &Name,
    repository: Option<&RepoUrl>,
) -> Result<&'a Credential, Fault> {
    let is_open = |credential: &&Credential| repository.is_none_or(|it| credential.is_open_to(it));
    let credential = config.credentials.get(name).filter(is_open);
    credential.ok_or_else(|| Fault::NoSecret(name.clone()))
}

/// Describes each credential that `server` names and this machine cannot give it. No token is read.
pub(crate) fn missing_credentials(
    server: &McpServer,
    config: &Config,
    repository: Option<&RepoUrl>,
) -> Vec<String> {
    let rules = Rules::new(server.rules().to_vec());
    let unusable = unusable_credentials(&rules, &config.credentials, repository);
    let mut missing: Vec<_> = unusable.map(|it| it.to_string()).collect();
    for name in server.stdio().iter().flat_map(|it| it.secrets.values()) {
        if let Err(fault) = secret(config, name, repository) {
            missing.push(fault.of(&server.name).to_string());
        }
    }
    missing
}
