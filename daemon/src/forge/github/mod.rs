//! Speaks to github.com and GitHub Enterprise.

pub(super) mod app;
mod checks;
mod drafts;
mod events;
mod moved;
mod web_token;

use async_trait::async_trait;
use connect_policy::BranchName;
use connect_protocol::forge::{Activity, Person};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::api::session::Session;
use super::dialect::{Checked, Commits, Conflicts, Dialect, Failure, RepoApi, Subject, Team};
use super::error::{ForgeError, if_found};
use super::wire::{Commit, Listed, PullRequest, Status, User};

/// The most commits of a pull request that GitHub lists.
const MOST_COMMITS: usize = 250;

/// GitHub's dialect.
pub(super) struct Github;

#[async_trait]
impl Dialect for Github {
    fn usual_api(&self, origin: &str) -> String {
        match origin {
            "https://github.com" => "https://api.github.com".to_owned(),
            _ => format!("{origin}/api/v3"),
        }
    }

    fn page_size(&self) -> (&'static str, &'static str) {
        ("per_page", "100")
    }

    async fn repositories(
        &self,
        session: &Session,
        _owner: Option<&str>,
    ) -> Result<Vec<Listed>, ForgeError> {
        session.list("user/repos", &[]).await
    }

    async fn new_name(&self, session: &Session, location: &Url) -> Option<String> {
        moved::name_of(session, moved::repository_id(location)?).await
    }

    async fn own_login(&self, api: &RepoApi, _number: u64) -> Result<String, ForgeError> {
        let account: User = api.session.get("user").await?;
        Ok(account.login)
    }

    fn person(&self, api: &RepoApi, user: User) -> Person {
        events::person(api, user)
    }

    async fn is_in_team(
        &self,
        session: &Session,
        team: Team<'_>,
        login: &str,
    ) -> Result<bool, ForgeError> {
        let team_path = format!("orgs/{}/teams/{}", team.organisation, team.name);
        let path = format!("{team_path}/memberships/{login}");
        let membership = session.get::<Value>(&path);
        // The answer 404 is the same for a stranger, and for a team that the account cannot see.
        let answer = match if_found(membership.await) {
            Ok(Some(membership)) => Ok(membership["state"] == "active"),
            Ok(None) => session.get::<Value>(&team_path).await.map(|_| false),
            Err(error) => Err(error),
        };
        answer.map_err(|error| match error.status() {
            Some(status) if error.is_hidden() => {
                let fix =
                    "check its name, and give the app \"Members: read\", or the token `read:org`";
                team.hidden(status.to_string(), fix)
            }
            _ => error,
        })
    }

    async fn events(
        &self,
        api: &RepoApi,
        subject: Subject,
        since: Timestamp,
    ) -> Result<Vec<Activity>, ForgeError> {
        let mut activities = events::of_issue(api, subject.number).await?;
        if subject.is_pull_request {
            activities.extend(events::of_reviews(api, subject.number, since).await?);
        }
        Ok(activities)
    }

    async fn tip(&self, api: &RepoApi, branch: &str) -> Result<Option<Commit>, ForgeError> {
        #[derive(Deserialize)]
        struct Branch {
            commit: Commit,
        }
        let path = api.path(&format!("branches/{branch}"));
        let found = if_found(api.session.get::<Branch>(&path).await)?;
        Ok(found.map(|branch| branch.commit))
    }

    fn head_branch<'a>(&self, pull_request: &'a PullRequest) -> &'a str {
        &pull_request.head.branch
    }

    async fn pull_requests(
        &self,
        api: &RepoApi,
        branch: &BranchName,
        _base: &BranchName,
    ) -> Result<Vec<PullRequest>, ForgeError> {
        let head = format!("{}:{branch}", api.full_name.owner);
        let query = [("state", "all"), ("head", head.as_str())];
        api.session.list(&api.path("pulls"), &query).await
    }

    async fn open_draft(&self, api: &RepoApi, fields: Value) -> Result<PullRequest, ForgeError> {
        drafts::open(api, fields).await
    }

    fn is_draft(&self, pull_request: &PullRequest) -> bool {
        pull_request.draft
    }

    async fn set_draft(
        &self,
        api: &RepoApi,
        pull_request: &PullRequest,
        is_draft: bool,
    ) -> Result<(), ForgeError> {
        drafts::set(&api.session, pull_request, is_draft).await
    }

    async fn commits(&self, api: &RepoApi, number: u64) -> Result<Commits, ForgeError> {
        let path = api.path(&format!("pulls/{number}/commits"));
        let listed = api.session.list(&path, &[]).await?;
        Ok(Commits {
            is_cut_short: listed.len() >= MOST_COMMITS,
            listed,
        })
    }

    fn conflicts(&self, pull_request: &PullRequest) -> Conflicts {
        match pull_request.mergeable {
            Some(true) => Conflicts::None,
            Some(false) => Conflicts::Some,
            None => Conflicts::Pending,
        }
    }

    async fn failures(
        &self,
        api: &RepoApi,
        commit: &str,
        statuses: Vec<Status>,
    ) -> Result<Vec<Failure>, ForgeError> {
        let mut failures = checks::failed_runs(api, commit).await?;
        failures.extend(statuses.into_iter().map(|status| Failure {
            key: status.context.clone(),
            name: status.context,
            summary: status.description.unwrap_or_default(),
            log: None,
        }));
        Ok(failures)
    }

    async fn log(&self, api: &RepoApi, _: Checked<'_>, log: &str) -> Result<String, ForgeError> {
        api.session.log_tail(&api.session.url(&api.path(log))).await
    }
}
