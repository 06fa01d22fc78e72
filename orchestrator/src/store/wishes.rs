//! Defines a *wish*: an errand as it is stored.
//!
//! A wish only names what is wanted. The errand's content, such as a status, is worked out when a
//! device takes it, so it is never out of date.

use connect_policy::{Id, RepoPattern, RepoUrl, Reviewer};
use connect_protocol::errands::Release;
use connect_protocol::forge::{Activity, Issue};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An issue or a pull request. A forge numbers both in one series.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Thread {
    pub repository: RepoUrl,
    pub number: u64,
}

impl Thread {
    /// Names it in one way, however its repository's address is spelled.
    pub(crate) fn key(&self) -> String {
        format!("{}#{}", repository_key(&self.repository), self.number)
    }
}

/// Returns a repository's address without a final `.git`.
pub(crate) fn repository_key(repository: &RepoUrl) -> String {
    repository.to_string().trim_end_matches(".git").to_owned()
}

/// Something that a person did on a forge, with all that is needed to act on it later.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub thread: Thread,
    pub activity: Activity,
    /// The same each time that this is heard of.
    pub key: String,
    /// When it was done, by our clock. If that is uncertain, the earliest that it may have been.
    pub done_at: i64,
    /// Whether a device read it from the forge. If not, a webhook brought it.
    pub was_read: bool,
    /// The names of the `[[intake]]` rules under which it may count.
    pub rules: Vec<String>,
    /// The issue as it stood, if a label was added.
    pub issue: Option<Issue>,
}

/// What a device is to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Wish {
    FindRepositories {
        pattern: RepoPattern,
    },
    ListChanged {
        repository: RepoUrl,
        since: Timestamp,
        /// How many lists in a row have been empty.
        quiet_rounds: u32,
    },
    ReadIssue(Thread),
    ReadPullRequest {
        thread: Thread,
        lineage: Id,
        /// How often in a row the forge could not say whether there are conflicts.
        undecided: u32,
    },
    FindTeams {
        heard: Box<Heard>,
        teams: Vec<Reviewer>,
    },
    PostStatus(Thread),
    PostReply {
        thread: Thread,
        key: Id,
        text: String,
    },
    Acknowledge {
        thread: Thread,
        comment: u64,
    },
    Release {
        lineage: Id,
        release: Release,
        /// Where a refusal is to be posted.
        asked_on: Option<Thread>,
    },
}

/// What a device needs in order to take an errand.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ErrandPlace {
    /// A policy that lists the repository.
    Git(RepoUrl),
    /// That, and the repository's forge.
    Forge(RepoUrl),
    /// The same for some repository that matches.
    AnyOf(RepoPattern),
}

impl Wish {
    /// Returns the wish to read a pull request, because something has happened there.
    pub(crate) fn read_pull_request(thread: Thread, lineage: Id) -> Self {
        Self::ReadPullRequest {
            thread,
            lineage,
            undecided: 0,
        }
    }

    /// Returns the wish for a reply. The same `reason` is given once on a thread.
    pub(crate) fn reply(thread: &Thread, reason: &str, text: String) -> Self {
        let key = crate::token::sha256(reason)[..24].parse();
        Self::PostReply {
            thread: thread.clone(),
            key: key.expect("a part of a hash is an id"),
            text,
        }
    }

    /// Says what it is for. Wishes with one purpose are one errand.
    pub(crate) fn purpose(&self) -> String {
        match self {
            Self::FindRepositories { pattern } => format!("find the repositories of {pattern}"),
            Self::ListChanged { repository, .. } => {
                format!("list the changes in {}", repository_key(repository))
            }
            Self::ReadIssue(thread) | Self::ReadPullRequest { thread, .. } => {
                format!("read {}", thread.key())
            }
            Self::FindTeams { heard, .. } => format!("find the teams for {}", heard.key),
            Self::PostStatus(thread) => format!("post the status on {}", thread.key()),
            Self::PostReply { thread, key, .. } => format!("post reply {key} on {}", thread.key()),
            Self::Acknowledge { thread, comment } => {
                format!("acknowledge comment {comment} on {}", thread.key())
            }
            Self::Release {
                lineage, release, ..
            } => format!("release {} of run {lineage}", release.commit),
        }
    }

    /// Names the errands that must not be done at the same time as this one.
    pub(super) fn lane(&self) -> String {
        match self {
            // Both mark the pull request.
            Self::ReadPullRequest { lineage, .. } | Self::Release { lineage, .. } => {
                format!("branch of {lineage}")
            }
            // People's commands keep their order.
            Self::FindTeams { heard, .. } => teams_lane(&heard.thread),
            _ => self.purpose(),
        }
    }

    /// Returns what a device needs in order to take it.
    pub(super) fn place(&self) -> ErrandPlace {
        let repository = match self {
            Self::FindRepositories { pattern } => return ErrandPlace::AnyOf(pattern.clone()),
            Self::Release { release, .. } if release.pull_request.is_none() => {
                return ErrandPlace::Git(release.repository.clone());
            }
            Self::Release { release, .. } => &release.repository,
            Self::ListChanged { repository, .. } => repository,
            Self::FindTeams { heard, .. } => &heard.thread.repository,
            Self::ReadIssue(thread)
            | Self::PostStatus(thread)
            | Self::ReadPullRequest { thread, .. }
            | Self::PostReply { thread, .. }
            | Self::Acknowledge { thread, .. } => &thread.repository,
        };
        ErrandPlace::Forge(repository.clone())
    }

    /// Whether it is asked for again after each time.
    pub(super) fn recurs(&self) -> bool {
        matches!(
            self,
            Self::FindRepositories { .. } | Self::ListChanged { .. }
        )
    }
}

/// Names the lane in which the teams of the people on a thread are looked up.
pub(super) fn teams_lane(thread: &Thread) -> String {
    format!("teams for {}", thread.key())
}
