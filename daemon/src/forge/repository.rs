//! Reads one repository's branches, and writes its pull requests and comments.

use connect_policy::{BranchName, RepoUrl, Reviewer, RunBranch};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::access::{self, FullName};
use super::error::ForgeError;
use super::session::Session;
use crate::config::Config;
use crate::net::Net;

const PAGE_SIZE: &str = "50";
const MAX_PAGES: usize = 200;

/// One repository on its forge.
pub(crate) struct Repository {
    session: Session,
    full_name: FullName,
}

/// The last commit of a branch.
pub(crate) struct Tip {
    pub commit: String,
    pub message: String,
}

/// A pull request, as the forge describes it.
#[derive(Deserialize)]
pub(crate) struct PullRequest {
    pub number: u64,
    pub html_url: String,
    head: Side,
    base: Side,
}

/// The head or the base of a pull request.
#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    /// Null once a fork is deleted.
    repo: Option<RepositoryId>,
}

#[derive(Deserialize, PartialEq)]
struct RepositoryId {
    id: u64,
}

impl PullRequest {
    /// Whether it comes from `branch` in the repository itself. Anyone can give a fork's branch the
    /// same name.
    fn is_from(&self, branch: &RunBranch) -> bool {
        self.head.branch == branch.name().as_str() && self.head.repo == self.base.repo
    }
}

impl Repository {
    /// Logs in to the forge that hosts `url`. The caller has made sure that the policy lists `url`.
    pub(crate) async fn open(
        config: &Config,
        net: &Net,
        url: &RepoUrl,
    ) -> Result<Self, ForgeError> {
        let (session, full_name) = access::log_in(config, net, url).await?;
        Ok(Self { session, full_name })
    }

    /// Returns the repository's default branch.
    pub(crate) async fn default_branch(&self) -> Result<BranchName, ForgeError> {
        #[derive(Deserialize)]
        struct Settings {
            default_branch: BranchName,
        }
        let settings: Settings = self.session.get(&self.path(""), &[]).await?;
        Ok(settings.default_branch)
    }

    /// Returns the branch's last commit, or `None` if there is no such branch.
    pub(crate) async fn tip(&self, branch: &RunBranch) -> Result<Option<Tip>, ForgeError> {
        let path = self.path(&format!("branches/{}", branch.name()));
        let found: Value = match self.session.get(&path, &[]).await {
            Ok(found) => found,
            Err(error) if error.is_not_found() => return Ok(None),
            Err(error) => return Err(error),
        };
        let either = |gitea: &Value, github: &Value| {
            let text = gitea.as_str().or(github.as_str());
            text.unwrap_or_default().to_owned()
        };
        let commit = &found["commit"];
        Ok(Some(Tip {
            commit: either(&commit["id"], &commit["sha"]),
            message: either(&commit["message"], &commit["commit"]["message"]),
        }))
    }

    /// Opens a pull request from `branch`, or rewrites the description of the one that is open.
    pub(crate) async fn deliver(
        &self,
        branch: &RunBranch,
        base: &BranchName,
        title: &str,
        body: &str,
    ) -> Result<PullRequest, ForgeError> {
        if let Some(open) = self.find_pull_request(branch).await? {
            let path = self.path(&format!("pulls/{}", open.number));
            return self.session.patch(&path, &json!({"body": body})).await;
        }
        let new = json!({"title": title, "body": body, "head": branch.name(), "base": base});
        match self.session.post(&self.path("pulls"), &new).await {
            Ok(opened) => Ok(opened),
            // It may exist all the same: the answer was lost, or another attempt was quicker.
            Err(error) => self.find_pull_request(branch).await?.ok_or(error),
        }
    }

    /// Asks one person or team to review a pull request.
    pub(crate) async fn request_review(
        &self,
        pull_request: &PullRequest,
        reviewer: &Reviewer,
    ) -> Result<(), ForgeError> {
        let body = match reviewer.team() {
            Some(team) => json!({"team_reviewers": [team]}),
            None => json!({"reviewers": [reviewer.login()]}),
        };
        let number = pull_request.number;
        let path = self.path(&format!("pulls/{number}/requested_reviewers"));
        self.session.post::<IgnoredAny>(&path, &body).await?;
        Ok(())
    }

    /// Finds the open pull request from `branch`.
    ///
    /// GitHub filters by `head`. Gitea ignores that, and may serve shorter pages than were asked for,
    /// so only an empty page ends the list.
    async fn find_pull_request(
        &self,
        branch: &RunBranch,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let path = self.path("pulls");
        let head = format!("{}:{}", self.full_name.owner, branch.name());
        for page in 1..=MAX_PAGES {
            let query = [
                ("state", "open"),
                ("head", &head),
                ("limit", PAGE_SIZE),
                ("page", &page.to_string()),
            ];
            let listed: Vec<PullRequest> = self.session.get(&path, &query).await?;
            if listed.is_empty() {
                return Ok(None);
            }
            if let Some(ours) = listed.into_iter().find(|open| open.is_from(branch)) {
                return Ok(Some(ours));
            }
        }
        Err(ForgeError::TooManyPages(MAX_PAGES))
    }

    /// Returns the API's path for something in this repository.
    fn path(&self, rest: &str) -> String {
        let FullName { owner, name } = &self.full_name;
        format!("repos/{owner}/{name}/{rest}")
    }
}
