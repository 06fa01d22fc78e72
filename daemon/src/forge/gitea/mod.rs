//! Speaks to Gitea and Forgejo.

mod accounts;
mod checks;
mod drafts;
mod events;

use async_trait::async_trait;
use connect_policy::BranchName;
use connect_protocol::forge::{Activity, Person};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use self::drafts::{draft_title, is_draft_title, ready_title};
use super::api::session::Session;
use super::dialect::{Checked, Commits, Conflicts, Dialect, Failure, RepoApi, Subject, Team};
use super::error::{ForgeError, if_found};
use super::wire::{Commit, Listed, PullRequest, Status, User};

/// Spares the forge the costly parts of a commit's description.
const WITHOUT_DETAILS: [(&str, &str); 3] = [
    ("files", "false"),
    ("stat", "false"),
    ("verification", "false"),
];

/// The dialect of Gitea and Forgejo.
pub(super) struct Gitea;

#[async_trait]
impl Dialect for Gitea {
    fn usual_api(&self, origin: &str) -> String {
        format!("{origin}/api/v1")
    }

    fn page_size(&self) -> (&'static str, &'static str) {
        ("limit", "50")
    }

    async fn repositories(
        &self,
        session: &Session,
        owner: Option<&str>,
    ) -> Result<Vec<Listed>, ForgeError> {
        let keyword = owner.map(|owner| format!("{owner}/")).unwrap_or_default();
        let query = [("q", keyword.as_str()), ("sort", "id")];
        session.list_at("repos/search", &query, "/data").await
    }

    async fn new_name(&self, _session: &Session, location: &Url) -> Option<String> {
        let (_, name) = location.path().split_once("/api/v1/repos/")?;
        Some(name.to_owned())
    }

    async fn own_login(&self, api: &RepoApi, number: u64) -> Result<String, ForgeError> {
        accounts::own_login(api, number).await
    }

    fn person(&self, _api: &RepoApi, user: User) -> Person {
        events::person(user)
    }

    async fn is_in_team(
        &self,
        session: &Session,
        team: Team<'_>,
        login: &str,
    ) -> Result<bool, ForgeError> {
        accounts::is_in_team(session, team, login).await
    }

    async fn events(
        &self,
        api: &RepoApi,
        subject: Subject,
        since: Timestamp,
    ) -> Result<Vec<Activity>, ForgeError> {
        events::since(api, subject, since).await
    }

    async fn tip(&self, api: &RepoApi, branch: &str) -> Result<Option<Commit>, ForgeError> {
        let path = api.path(&format!("branches/{branch}"));
        let Some(found) = if_found(api.session.get::<Value>(&path).await)? else {
            return Ok(None);
        };
        // The branch's own description of its commit lacks the parents.
        let commit = found["commit"]["id"].as_str().unwrap_or_default();
        let mut url = api.session.url(&api.path(&format!("git/commits/{commit}")));
        url.query_pairs_mut().extend_pairs(WITHOUT_DETAILS);
        Ok(Some(api.session.call(Method::GET, url, None).await?.body))
    }

    fn head_branch<'a>(&self, pull_request: &'a PullRequest) -> &'a str {
        // Its `ref` becomes `refs/pull/N/head` when the branch is deleted.
        &pull_request.head.label
    }

    /// Gitea cannot list pull requests by their branch. It finds one by both branches, which may be any
    /// of several, so all that are open are listed too.
    async fn pull_requests(
        &self,
        api: &RepoApi,
        branch: &BranchName,
        base: &BranchName,
    ) -> Result<Vec<PullRequest>, ForgeError> {
        let path = api.path("pulls");
        let open: Vec<Option<PullRequest>> = api.session.list(&path, &[("state", "open")]).await?;
        let parts = path.split('/').chain([base.as_str()]);
        let url = api
            .session
            .url_of_parts(parts.chain(branch.as_str().split('/')));
        let any = if_found(api.session.call(Method::GET, url, None).await)?;
        let any = any.map(|answer| answer.body);
        Ok(open.into_iter().flatten().chain(any).collect())
    }

    async fn open_draft(
        &self,
        api: &RepoApi,
        mut fields: Value,
    ) -> Result<PullRequest, ForgeError> {
        fields["title"] = draft_title(fields["title"].as_str().unwrap_or_default()).into();
        api.session.post(&api.path("pulls"), &fields).await
    }

    fn is_draft(&self, pull_request: &PullRequest) -> bool {
        pull_request.draft || is_draft_title(&pull_request.title)
    }

    async fn set_draft(
        &self,
        api: &RepoApi,
        pull_request: &PullRequest,
        is_draft: bool,
    ) -> Result<(), ForgeError> {
        let title = if is_draft {
            draft_title(&pull_request.title)
        } else {
            ready_title(&pull_request.title).to_owned()
        };
        let path = api.path(&format!("pulls/{}", pull_request.number));
        api.session.patch(&path, &json!({"title": title})).await
    }

    async fn commits(&self, api: &RepoApi, number: u64) -> Result<Commits, ForgeError> {
        let path = api.path(&format!("pulls/{number}/commits"));
        Ok(Commits {
            listed: api.session.list(&path, &WITHOUT_DETAILS).await?,
            is_cut_short: false,
        })
    }

    /// Gitea's `mergeable` is also false for a draft, while it checks, and when its check has failed.
    fn conflicts(&self, pull_request: &PullRequest) -> Conflicts {
        let has_all_of_the_base = pull_request.merge_base.as_ref() == Some(&pull_request.base.sha);
        if pull_request.mergeable == Some(true) || has_all_of_the_base {
            Conflicts::None
        } else {
            Conflicts::Possible
        }
    }

    async fn failures(
        &self,
        _api: &RepoApi,
        _commit: &str,
        statuses: Vec<Status>,
    ) -> Result<Vec<Failure>, ForgeError> {
        Ok(statuses.into_iter().filter_map(checks::failure).collect())
    }

    async fn log(
        &self,
        api: &RepoApi,
        checked: Checked<'_>,
        log: &str,
    ) -> Result<String, ForgeError> {
        checks::log(api, checked, log).await
    }
}
