//! Finds the address of a repository's API, the repository's name there, and the token for it.

use std::fmt;

use connect_client::BaseUrl;
use connect_policy::RepoUrl;

use crate::config::Config;
use crate::config::forges::Forge;
use crate::forge::error::ForgeError;
use crate::secrets::SecretSource;

/// A repository's name on its forge, `OWNER/NAME`.
pub(in crate::forge) struct FullName {
    pub owner: String,
    pub name: String,
}

impl fmt::Display for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// Returns the configured address of the forge's API, or else the `usual` one for the repository's origin.
pub(in crate::forge) fn api_url(
    forge: &Forge,
    repository: &RepoUrl,
    usual: impl Fn(&str) -> String,
) -> Result<BaseUrl, ForgeError> {
    if let Some(configured) = &forge.api_url {
        return Ok(configured.clone());
    }
    let url = repository.url();
    let origin = match url.scheme() {
        "ssh" => format!("https://{}", url.host_str().unwrap_or_default()),
        _ => url.origin().ascii_serialization(),
    };
    usual(&origin)
        .parse::<BaseUrl>()
        .map_err(|why| ForgeError::NoApiAddress {
            repository: repository.to_string(),
            why: why.to_string(),
        })
}

/// Returns the owner and the name, if they are all of the repository's path below the forge's own.
///
/// The whole path must be accounted for. Taking its last two parts would let `acme/x/other/secret`,
/// which the pattern `acme/**` admits, stand for `other/secret`.
pub(in crate::forge) fn full_name(api: &BaseUrl, repository: &RepoUrl) -> Option<FullName> {
    let url = repository.url();
    let api_path = api.url().path().trim_end_matches('/');
    let forge_path = match url.scheme() {
        // Over SSH a forge has no path of its own.
        "ssh" => "",
        _ => api_path.strip_suffix("/api/v1").unwrap_or_default(),
    };
    let path = url.path().strip_suffix(".git").unwrap_or(url.path());
    let parts: Vec<&str> = path.strip_prefix(forge_path)?.split('/').collect();
    match parts[..] {
        ["", owner, name] if is_plain(owner) && is_plain(name) => Some(FullName {
            owner: owner.to_owned(),
            name: name.to_owned(),
        }),
        _ => None,
    }
}

/// Whether a forge can read this part of a path in only one way.
fn is_plain(part: &str) -> bool {
    !part.trim_matches('.').is_empty() && !part.contains('%') && !part.ends_with(".git")
}

/// Returns where the API's token is kept: in the forge's own table, or else in its host's credential.
pub(in crate::forge) fn token_source(
    config: &Config,
    forge: &Forge,
    api: &BaseUrl,
    repository: &RepoUrl,
) -> Result<SecretSource, ForgeError> {
    if let Some(own) = forge.token_source()? {
        return Ok(own);
    }
    // A host's credential goes only to that host, or to `api.` below it.
    let host = repository.url().host_str();
    let api_host = api.url().host_str();
    let parent_of_api_host = api_host.and_then(|name| name.strip_prefix("api."));
    if api_host != host && parent_of_api_host != host {
        return Err(ForgeError::ApiOnAnotherHost);
    }
    match config.credential_for(host.unwrap_or_default(), repository) {
        Some((_, credential)) => Ok(credential.token_source()?),
        None => Err(ForgeError::NoCredential(repository.clone())),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_repository_is_named_by_its_whole_path() {
        let name = |api: &str, url: &str| {
            let found = super::full_name(&api.parse().unwrap(), &url.parse().unwrap());
            found.map(|found| found.to_string())
        };
        let (root, below) = (
            "https://example.com/api/v3",
            "https://example.com/git/api/v1/",
        );
        assert_eq!(
            name(root, "https://example.com/acme/app.git/").unwrap(),
            "acme/app"
        );
        assert_eq!(
            name(below, "git@example.com:acme/app.git").unwrap(),
            "acme/app"
        );
        assert_eq!(
            name(below, "https://example.com/git/acme/app").unwrap(),
            "acme/app"
        );
        assert_eq!(name(root, "https://example.com/acme/x/other/secret"), None);
        assert_eq!(name(root, "https://example.com/acme/app.git.git"), None);
        assert_eq!(name(below, "https://example.com/gitx/acme/app"), None);
        assert_eq!(name(below, "https://example.com/acme/app"), None);
    }
}
