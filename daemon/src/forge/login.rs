//! Finds a repository's forge among the settings, and logs in to it with a token or as a GitHub App.

use std::collections::BTreeSet;
use std::sync::Arc;

use connect_policy::{RepoPattern, RepoUrl};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::api::address::{FullName, api_url, full_name, token_source};
use super::api::session::{Notes, Session};
use super::dialect::{Dialect, RepoApi};
use super::error::ForgeError;
use super::gitea::Gitea;
use super::github::Github;
use super::github::app::{App, Purpose};
use crate::config::Config;
use crate::config::forges::{Api, Forge};
use crate::journal::one_line;
use crate::net::Net;
use crate::secrets::SecretSource;

/// The most characters of a note in the daemon's log. A note may quote the forge.
const NOTE_LENGTH: usize = 600;
/// Stands for a pattern's wildcards, to make an address that the pattern matches.
const ANY_NAME: &str = "any-name";

fn dialect_of(forge: &Forge) -> &'static dyn Dialect {
    match forge.api {
        Api::Github => &Github,
        Api::Gitea | Api::Forgejo => &Gitea,
    }
}

/// Returns whether the settings have a forge that hosts `url`.
pub(crate) fn is_set_up(config: &Config, url: &RepoUrl) -> bool {
    forge_of(config, url).is_some()
}

/// The settings' credential for one repository's forge.
pub(super) struct Login {
    pub dialect: &'static dyn Dialect,
    url: RepoUrl,
    credential: Credential,
}

enum Credential {
    Token(Session),
    App(App),
}

impl Login {
    /// Reads the credential for the forge that hosts `url`. It makes no call.
    pub(super) fn find(
        config: &Config,
        net: &Net,
        url: &RepoUrl,
        notes: Notes,
    ) -> Result<Self, ForgeError> {
        let forge = forge_of(config, url).ok_or_else(|| ForgeError::NotConfigured(url.clone()))?;
        let dialect = dialect_of(forge);
        let api = api_url(forge, url, |origin| dialect.usual_api(origin))?;
        let secret = match &forge.app_key_file {
            Some(key_file) => SecretSource::File(key_file.clone()).read()?,
            None => token_source(config, forge, &api, url)?.read()?,
        };
        let http = api.guard(net.http_client()?);
        let fingerprint = hex::encode(Sha256::digest(secret.expose_secret()));
        let session = |token| {
            Ok::<_, ForgeError>(Session {
                net: net.clone(),
                http: http.build().map_err(ForgeError::Client)?,
                account: format!("{api} {fingerprint}"),
                api,
                token,
                page_size: dialect.page_size(),
                notes,
            })
        };
        let credential = match forge.app_id {
            Some(id) => Credential::App(App::new(id, &secret, session)?),
            None => Credential::Token(session(secret)?),
        };
        Ok(Self {
            dialect,
            url: url.clone(),
            credential,
        })
    }

    /// Starts a session for the repository. An app gets a token that serves only `purpose`.
    pub(super) async fn enter(&self, purpose: Purpose) -> Result<RepoApi, ForgeError> {
        let full_name = self.full_name()?;
        let (session, login) = match &self.credential {
            Credential::Token(session) => (session.clone(), None),
            Credential::App(app) => {
                let installed = app.installed(&full_name, purpose).await?;
                (installed.session, installed.login)
            }
        };
        let host = self.url.url().host_str().unwrap_or_default().to_owned();
        Ok(RepoApi {
            session,
            full_name,
            host,
            login,
        })
    }

    /// Forgets an app's tokens for the repository. Returns whether the next session will have another.
    pub(super) fn forget_tokens(&self) -> Result<bool, ForgeError> {
        let Credential::App(app) = &self.credential else {
            return Ok(false);
        };
        app.forget(&self.full_name()?);
        Ok(true)
    }

    /// Returns the session of the token, or of the app itself.
    fn session(&self) -> &Session {
        match &self.credential {
            Credential::Token(session) => session,
            Credential::App(app) => &app.session,
        }
    }

    fn full_name(&self) -> Result<FullName, ForgeError> {
        let found = full_name(&self.session().api, &self.url);
        found.ok_or_else(|| ForgeError::NotOwnerAndName(self.url.clone()))
    }
}

/// Returns notes that go to the daemon's own log.
pub(super) fn logged_notes() -> Notes {
    Arc::new(|line| tracing::warn!("{}", one_line(&line, NOTE_LENGTH)))
}

fn forge_of<'a>(config: &'a Config, url: &RepoUrl) -> Option<&'a Forge> {
    config.forges.values().find(|forge| forge.hosts(url))
}

/// Returns a token with which git can fetch from and push to `url`, if its forge is set up with an app.
///
/// It reaches only that repository, is masked, and works for at least another quarter of an hour.
pub(crate) async fn git_token(
    config: &Config,
    net: &Net,
    url: &RepoUrl,
) -> Result<Option<SecretString>, ForgeError> {
    if forge_of(config, url).is_none_or(|forge| forge.app_id.is_none()) {
        return Ok(None);
    }
    let login = Login::find(config, net, url, logged_notes())?;
    let Credential::App(app) = &login.credential else {
        return Ok(None);
    };
    let installed = app.installed(&login.full_name()?, Purpose::Git).await?;
    Ok(Some(installed.session.token))
}

/// Lists the repositories that match `pattern`, that the machine's credentials reach, and that are not
/// archived. The caller has made sure that the policy lists some repository on the pattern's server.
pub(crate) async fn find_repositories(
    config: &Config,
    net: &Net,
    pattern: &RepoPattern,
) -> Result<Vec<RepoUrl>, ForgeError> {
    // A credential may be open to only some of the pattern's repositories, so each is given its turn.
    let scopes = config.credentials.values();
    let scopes = scopes.flat_map(|credential| credential.repositories.iter().flatten());
    let patterns = scopes
        .filter(|scope| scope.overlaps(pattern))
        .chain([pattern]);

    let mut found = Vec::new();
    let mut asked = BTreeSet::new();
    for url in patterns.filter_map(example_of) {
        let login = match Login::find(config, net, &url, logged_notes()) {
            Err(ForgeError::NoCredential(_)) if !asked.is_empty() => continue,
            login => login?,
        };
        if !asked.insert(login.session().account.clone()) {
            continue;
        }
        let owner = example_of(pattern).and_then(|url| full_name(&login.session().api, &url));
        let owner = owner.map(|name| name.owner);
        let owner = owner.as_deref().filter(|owner| !owner.contains(ANY_NAME));
        let listed = match &login.credential {
            Credential::Token(session) => login.dialect.repositories(session, owner).await?,
            Credential::App(app) => app.repositories(owner).await?,
        };
        let live = listed.into_iter().filter(|listed| !listed.archived);
        found.extend(live.filter_map(|listed| listed.clone_url.parse::<RepoUrl>().ok()));
    }
    found.retain(|url| pattern.matches(url));
    found.sort_by(|a, b| a.url().cmp(b.url()));
    found.dedup();
    Ok(found)
}

fn example_of(pattern: &RepoPattern) -> Option<RepoUrl> {
    pattern.to_string().replace('*', ANY_NAME).parse().ok()
}
