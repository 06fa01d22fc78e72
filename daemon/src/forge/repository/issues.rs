//! Reads issues, what people have done there, and who is in a team.

use connect_policy::Reviewer;
use connect_protocol::forge::{Act, Activity, COMMAND_PREFIX, ChangedIssue, Issue, IssueReading};
use jiff::Timestamp;

use super::comments::is_status_of;
use super::opened::Repository;
use crate::forge::dialect::{Subject, Team};
use crate::forge::error::ForgeError;
use crate::forge::wire::{self, Comment, Named};

/// The most bytes of activities in one reading, as JSON. The oldest are left out.
const ACTIVITY_BYTES: usize = 16 << 20;
/// The most teams that are looked up for one user.
const MOST_TEAMS: usize = 50;

/// What has happened on an issue or a pull request.
#[derive(Default)]
pub(super) struct Activities {
    pub oldest_first: Vec<Activity>,
    /// When the account's status comment there was last written.
    pub status_written_at: Option<Timestamp>,
}

impl Repository {
    /// Lists the issues and pull requests that have changed at `since` or later.
    pub(crate) async fn changed(&self, since: Timestamp) -> Result<Vec<ChangedIssue>, ForgeError> {
        let since = whole_second(since).to_string();
        // In this order, a change during the reading can repeat an entry, and cannot hide another.
        let query = [
            ("state", "all"),
            ("since", &since),
            ("sort", "updated"),
            ("direction", "desc"),
        ];
        let mut issues: Vec<wire::Issue> = self
            .api
            .session
            .list(&self.api.path("issues"), &query)
            .await?;
        issues.sort_by_key(|issue| issue.number);
        issues.dedup_by_key(|issue| issue.number);
        let describe = |issue: wire::Issue| ChangedIssue {
            number: issue.number,
            is_pull_request: issue.pull_request.is_some(),
            labels: names(issue.labels),
        };
        Ok(issues.into_iter().map(describe).collect())
    }

    /// Reads an issue, and what people have done there at `since` or later.
    pub(crate) async fn read_issue(
        &self,
        number: u64,
        since: Timestamp,
    ) -> Result<IssueReading, ForgeError> {
        let subject = Subject {
            number,
            is_pull_request: false,
        };
        let activities = self.activities(subject, since).await?;
        // Read last, so that it has every label whose adding is among the activities.
        let path = self.api.path(&format!("issues/{number}"));
        let issue = self.api.session.get::<wire::Issue>(&path).await;
        let issue = issue.map_err(|error| error.or_gone(format!("#{number}")))?;
        Ok(IssueReading {
            issue: Issue {
                number,
                title: issue.title,
                body: issue.body.unwrap_or_default(),
                author: issue.user.map(|user| user.login).unwrap_or_default(),
                is_open: issue.state == "open",
                labels: names(issue.labels),
                updated_at: issue.updated_at,
            },
            activities: activities.oldest_first,
            status_written_at: activities.status_written_at,
            read_at: self.opened_at,
        })
    }

    /// Returns those of `teams` that a user is in.
    ///
    /// A team that the account cannot see is an error only if the user is in none of the others.
    pub(crate) async fn teams_of(
        &self,
        login: &str,
        teams: &[Reviewer],
    ) -> Result<Vec<Reviewer>, ForgeError> {
        if !is_login(login) {
            return Err(ForgeError::NotALogin(login.to_owned()));
        }
        if teams.len() > MOST_TEAMS {
            return Err(ForgeError::TooManyTeams(MOST_TEAMS));
        }
        let mut found = Vec::new();
        let mut hidden = None;
        for listed in teams {
            let Some((organisation, name)) = listed.login().split_once('/') else {
                continue;
            };
            let team = Team { organisation, name };
            match self
                .dialect
                .is_in_team(&self.api.session, team, login)
                .await
            {
                Ok(true) => found.push(listed.clone()),
                Ok(false) => {}
                Err(error @ ForgeError::HiddenTeam { .. }) => hidden = Some(error),
                Err(error) => return Err(error),
            }
        }
        match hidden {
            Some(error) if found.is_empty() => Err(error),
            _ => Ok(found),
        }
    }

    /// Lists what others than the device's account have done at `since` or later.
    pub(super) async fn activities(
        &self,
        subject: Subject,
        since: Timestamp,
    ) -> Result<Activities, ForgeError> {
        let since = whole_second(since);
        let comments = self
            .comments(subject.number, &[("since", &since.to_string())])
            .await?;
        let mut activities = self.dialect.events(&self.api, subject, since).await?;
        activities.retain(|activity| activity.at >= since);
        if comments.is_empty() && activities.is_empty() {
            return Ok(Activities::default());
        }

        let own_login = self.own_login(subject.number).await?;
        let status = comments.iter().find(|it| is_status_of(it, &own_login));
        let status_written_at = status.map(|status| status.updated_at);
        let commands = comments
            .into_iter()
            .filter(|comment| comment.created_at >= since && may_have_command(comment));
        activities.extend(commands.filter_map(|comment| self.commenting(comment)));
        activities.retain(|activity| activity.by.login != own_login);
        activities.sort_by_key(|activity| activity.at);
        keep_newest(&mut activities);
        Ok(Activities {
            oldest_first: activities,
            status_written_at,
        })
    }

    fn commenting(&self, comment: Comment) -> Option<Activity> {
        Some(Activity {
            by: self.dialect.person(&self.api, comment.user?),
            at: comment.created_at,
            act: Act::Commented {
                comment: comment.id,
                text: comment.body,
                is_edited: comment.updated_at != comment.created_at,
            },
        })
    }
}

/// Whether a comment has the word that commands start with. No other leaves this machine.
fn may_have_command(comment: &Comment) -> bool {
    comment.body.to_lowercase().contains(COMMAND_PREFIX)
}

/// Drops the oldest activities until the rest fit. They have most likely been read before.
fn keep_newest(activities: &mut Vec<Activity>) {
    let mut bytes = 0;
    let last_too_many = activities.iter().rposition(|activity| {
        bytes += serde_json::to_vec(activity).map_or(0, |json| json.len());
        bytes > ACTIVITY_BYTES
    });
    if let Some(last) = last_too_many {
        activities.drain(..=last);
    }
}

/// Rounds a time down, because forges keep whole seconds.
fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

fn names(labels: Option<Vec<Named>>) -> Vec<String> {
    labels
        .into_iter()
        .flatten()
        .map(|label| label.name)
        .collect()
}

/// Whether `text` could be a login, and so is one plain part of a path.
fn is_login(text: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-[]".contains(letter);
    text.len() <= 255 && text.chars().all(is_allowed) && !text.trim_matches('.').is_empty()
}
