//! Logs in to a repository's forge, and makes sure that the repository is still where it was.

use std::sync::Arc;

use connect_policy::{BranchName, RepoUrl};
use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde::Deserialize;

use crate::config::Config;
use crate::forge::api::rate_limit::clock;
use crate::forge::api::session::{Answer, Notes};
use crate::forge::dialect::{Dialect, RepoApi};
use crate::forge::error::ForgeError;
use crate::forge::github::app::Purpose;
use crate::forge::login::{Login, logged_notes};
use crate::journal::Events;
use crate::net::Net;

/// One repository on its forge. It is for one errand or one delivery, because its token may expire.
pub(crate) struct Repository {
    pub(super) login: Login,
    pub(super) dialect: &'static dyn Dialect,
    pub(super) api: RepoApi,
    pub(crate) default_branch: BranchName,
    /// The forge's clock before anything else was read.
    pub(crate) opened_at: Timestamp,
}

#[derive(Deserialize)]
struct Settings {
    default_branch: BranchName,
}

impl Repository {
    /// Logs in to the forge that hosts `url`. The caller has made sure that the policy lists `url`.
    pub(crate) async fn open(
        config: &Config,
        net: &Net,
        url: &RepoUrl,
    ) -> Result<Self, ForgeError> {
        Self::enter(Login::find(config, net, url, logged_notes())?).await
    }

    /// Logs in as [`Self::open`] does, and tells of waits in an attempt's log.
    pub(crate) async fn open_for_attempt(
        config: &Config,
        net: &Net,
        url: &RepoUrl,
        events: &Events,
    ) -> Result<Self, ForgeError> {
        let events = events.clone();
        let notes: Notes = Arc::new(move |line| events.note(line));
        Self::enter(Login::find(config, net, url, notes)?).await
    }

    async fn enter(login: Login) -> Result<Self, ForgeError> {
        let mut entered = read_settings(&login).await;
        // An app's token that was kept may have been revoked.
        if let Err(error) = &entered
            && error.status() == Some(StatusCode::UNAUTHORIZED)
            && login.forget_tokens()?
        {
            entered = read_settings(&login).await;
        }
        let (api, settings) = entered?;
        Ok(Self {
            dialect: login.dialect,
            login,
            api,
            default_branch: settings.body.default_branch,
            opened_at: clock(&settings.headers),
        })
    }
}

async fn read_settings(login: &Login) -> Result<(RepoApi, Answer<Settings>), ForgeError> {
    let api = login.enter(Purpose::Api).await?;
    let url = api.session.url(&api.path(""));
    let error = match api.session.call(Method::GET, url, None).await {
        Ok(settings) => return Ok((api, settings)),
        Err(error) => error,
    };
    let old = api.full_name.to_string();
    if let Some(location) = error.redirect()
        && let Some(new) = login.dialect.new_name(&api.session, location).await
        // Otherwise it is the forge that has moved, and not the repository.
        && new != old
    {
        return Err(ForgeError::Moved { old, new });
    }
    Err(error)
}
