//! Trades a GitHub App's key for tokens that each reach one repository, and keeps them while they last.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{moved, web_token};
use crate::forge::api::address::FullName;
use crate::forge::api::rate_limit::clock;
use crate::forge::api::session::{Answer, Session};
use crate::forge::error::ForgeError;
use crate::forge::wire::Listed;
use crate::secrets;

/// A token with less time than this left is replaced.
const LEAST_TIME_LEFT: SignedDuration = SignedDuration::from_mins(15);
/// What the API is used for beyond pull requests and issues. Each is asked for only if it was granted,
/// because GitHub refuses a token that asks for more.
const FURTHER_PERMISSIONS: [(&str, &str); 4] = [
    ("statuses", "write"),
    ("checks", "read"),
    ("actions", "read"),
    ("members", "read"),
];

/// The tokens that this process has been issued, by app, repository and purpose.
static TOKENS: Mutex<BTreeMap<(String, Purpose), Token>> = Mutex::new(BTreeMap::new());

fn tokens() -> MutexGuard<'static, BTreeMap<(String, Purpose), Token>> {
    TOKENS.lock().expect("no panic while it is locked")
}

/// What a token for one repository is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::forge) enum Purpose {
    /// It cannot write code.
    Api,
    /// It can do nothing but read and write code.
    Git,
    /// It makes drafts and ends them, which GitHub allows only with leave to write code.
    Drafts,
}

#[derive(Clone)]
struct Token {
    value: SecretString,
    installation: u64,
    login: Option<String>,
    /// By this machine's clock.
    expires_at: Timestamp,
}

#[derive(Deserialize)]
struct Installation {
    id: u64,
    app_slug: Option<String>,
    suspended_at: Option<Timestamp>,
    #[serde(default)]
    account: Value,
    #[serde(default)]
    permissions: Value,
}

#[derive(Deserialize)]
struct Issued {
    token: SecretString,
    expires_at: Timestamp,
}

/// A GitHub App.
pub(in crate::forge) struct App {
    /// The app's own session, which can only find installations and ask for their tokens.
    pub session: Session,
}

/// An app at work in one repository.
pub(in crate::forge) struct Installed {
    pub session: Session,
    /// The login of the app's bot.
    pub login: Option<String>,
}

impl App {
    /// Signs in as the app `id`, with a session that `start` makes from a token.
    pub(in crate::forge) fn new(
        id: u64,
        key: &SecretString,
        start: impl FnOnce(SecretString) -> Result<Session, ForgeError>,
    ) -> Result<Self, ForgeError> {
        let session = start(web_token::sign(id, key)?)?;
        Ok(Self { session })
    }

    /// Returns a session that reaches a single repository.
    pub(in crate::forge) async fn installed(
        &self,
        repository: &FullName,
        purpose: Purpose,
    ) -> Result<Installed, ForgeError> {
        let key = (self.key_of(repository), purpose);
        let needed_until = Timestamp::now() + LEAST_TIME_LEFT;
        tokens().retain(|_, token| token.expires_at > needed_until);
        let kept = tokens().get(&key).cloned();
        let token = match kept {
            Some(token) => token,
            None => {
                let installation = self.installation_of(repository).await?;
                if purpose != Purpose::Api && installation.permissions["contents"] == "read" {
                    return Err(ForgeError::AppCannotWrite);
                }
                let permissions = permissions(purpose, &installation.permissions);
                let scope = json!({"repositories": [repository.name], "permissions": permissions});
                let token = self.issue(&installation, &scope).await?;
                tokens().insert(key, token.clone());
                token
            }
        };
        Ok(Installed {
            session: self.session_of(&token),
            login: token.login,
        })
    }

    /// Forgets the tokens for a repository.
    pub(in crate::forge) fn forget(&self, repository: &FullName) {
        let forgotten = self.key_of(repository);
        tokens().retain(|(key, _), _| *key != forgotten);
    }

    /// Lists the repositories in which the app is installed, of one `owner` or of all.
    pub(in crate::forge) async fn repositories(
        &self,
        owner: Option<&str>,
    ) -> Result<Vec<Listed>, ForgeError> {
        let installations: Vec<Installation> = self.session.list("app/installations", &[]).await?;
        let mut found = Vec::new();
        for installation in installations {
            let account = installation.account["login"].as_str().unwrap_or_default();
            let is_wanted = owner.is_none_or(|owner| owner.eq_ignore_ascii_case(account));
            if !is_wanted || installation.suspended_at.is_some() {
                continue;
            }
            let scope = json!({"permissions": {"metadata": "read"}});
            let session = self.session_of(&self.issue(&installation, &scope).await?);
            let listed = session.list_at("installation/repositories", &[], "/repositories");
            found.extend(listed.await?);
        }
        Ok(found)
    }

    async fn installation_of(&self, repository: &FullName) -> Result<Installation, ForgeError> {
        let old = repository.to_string();
        let error = match self.session.get(&format!("repos/{old}/installation")).await {
            Ok(installation) => return Ok(installation),
            Err(error) => error,
        };
        if let Some(location) = error.redirect()
            && let Some(new) = self.new_name(location).await
        {
            return Err(ForgeError::Moved { old, new });
        }
        Err(error)
    }

    /// Returns the name of a repository that has moved. Only an installation's token can read it.
    async fn new_name(&self, location: &Url) -> Option<String> {
        let id = moved::repository_id(location)?;
        let path = format!("repositories/{id}/installation");
        let installation = self.session.get(&path).await.ok()?;
        let scope = json!({"repository_ids": [id], "permissions": {"metadata": "read"}});
        let token = self.issue(&installation, &scope).await.ok()?;
        moved::name_of(&self.session_of(&token), id).await
    }

    /// Asks for a new token, and has it masked.
    async fn issue(&self, installation: &Installation, scope: &Value) -> Result<Token, ForgeError> {
        let path = format!("app/installations/{}/access_tokens", installation.id);
        let asking = self
            .session
            .call(Method::POST, self.session.url(&path), Some(scope));
        let Answer::<Issued> { headers, body } = asking.await?;
        let lifetime = body.expires_at.duration_since(clock(&headers));
        let expires_at = Timestamp::now()
            .checked_add(lifetime)
            .unwrap_or(Timestamp::MAX);
        secrets::register_until(body.token.expose_secret(), expires_at);
        let slug = installation.app_slug.as_ref();
        Ok(Token {
            value: body.token,
            installation: installation.id,
            login: slug.map(|slug| format!("{slug}[bot]")),
            expires_at,
        })
    }

    /// Returns the session of a token. All tokens of an installation share its rate limit.
    fn session_of(&self, token: &Token) -> Session {
        Session {
            token: token.value.clone(),
            account: format!("{} {}", self.session.account, token.installation),
            ..self.session.clone()
        }
    }

    fn key_of(&self, repository: &FullName) -> String {
        format!("{} {repository}", self.session.account)
    }
}

fn permissions(purpose: Purpose, granted: &Value) -> Value {
    match purpose {
        Purpose::Api => api_permissions(granted),
        Purpose::Git => json!({"contents": "write"}),
        Purpose::Drafts => json!({"contents": "write", "pull_requests": "write"}),
    }
}

fn api_permissions(granted: &Value) -> Value {
    let mut wanted = json!({"contents": "read", "issues": "write", "pull_requests": "write"});
    for (name, level) in FURTHER_PERMISSIONS {
        match granted[name].as_str() {
            Some("read") => wanted[name] = "read".into(),
            Some(_) => wanted[name] = level.into(),
            None => {}
        }
    }
    wanted
}
