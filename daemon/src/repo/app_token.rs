//! Gets git its login from a forge's GitHub App. A token lasts an hour, so each command asks anew.

use std::sync::{Mutex, MutexGuard};

use connect_policy::RepoUrl;
use secrecy::SecretString;

use super::context::RepoContext;
use crate::config::Config;
use crate::forge;
use crate::net::Net;

/// The way to the App's tokens for one repository.
pub(super) struct AppToken {
    config: Config,
    net: Net,
    pub(super) repository: RepoUrl,
    /// Why the last request got no token.
    failure: Mutex<Option<String>>,
}

impl AppToken {
    /// Returns `None` unless the forge of `repository` is set up with an App. It makes no connection.
    pub(super) fn of(repository: &RepoUrl, context: RepoContext<'_>) -> Option<Self> {
        let mut forges = context.config.forges.values();
        let forge = forges.find(|forge| forge.hosts(repository))?;
        forge.app_id.is_some().then(|| Self {
            config: context.config.clone(),
            net: context.net.clone(),
            repository: repository.clone(),
            failure: Mutex::default(),
        })
    }

    /// Returns a fresh token. Without one git still tries, because a public repository needs none.
    pub(super) async fn get(&self) -> Option<SecretString> {
        let asking = forge::git_token(&self.config, &self.net, &self.repository);
        let answer = Box::pin(asking).await;
        *self.failure() = answer.as_ref().err().map(ToString::to_string);
        answer.ok().flatten()
    }

    /// Says what to do when the remote has refused git's login.
    pub(super) fn fix(&self) -> String {
        match &*self.failure() {
            Some(why) => format!("the GitHub App got no token for it: {why}"),
            None => "give the GitHub App write access to Contents".to_owned(),
        }
    }

    fn failure(&self) -> MutexGuard<'_, Option<String>> {
        self.failure.lock().expect("no panic while it is held")
    }
}
