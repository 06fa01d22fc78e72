//! Finds the holds among a pull request's commits.
//!
//! A forge updates a pull request a moment after a push. So the branch itself says what the tip is, and
//! only the tip's ancestors count among the commits that are listed.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use connect_policy::RunBranch;
use connect_protocol::forge::HoldPosition;

use super::opened::Repository;
use crate::forge::dialect::Commits;
use crate::forge::error::ForgeError;
use crate::forge::wire::{Commit, PullRequest};
use crate::repo::hold::is_hold;

/// The pauses between looks at a pull request that lacks the last push, in milliseconds.
const PAUSES: [u64; 7] = [100, 200, 400, 800, 1500, 3000, 6000];

/// The last commit of a branch.
pub(crate) struct Tip {
    pub commit: String,
    /// The same commit, or the one before it if it is a hold.
    pub work: String,
}

impl Tip {
    fn at(commit: &Commit) -> Self {
        let before_hold = commit
            .parents
            .first()
            .filter(|_| is_hold(&commit.commit.message));
        Self {
            commit: commit.sha.clone(),
            work: before_hold
                .map_or(&commit.sha, |parent| &parent.sha)
                .clone(),
        }
    }

    /// Whether it is a hold.
    pub(super) fn is_hold(&self) -> bool {
        self.commit != self.work
    }
}

/// A pull request's last commit, and its holds.
pub(super) struct History {
    pub tip: Tip,
    pub hold: HoldPosition,
}

impl History {
    /// Whether any of its commits is a hold.
    pub(super) fn is_held(&self) -> bool {
        self.hold != HoldPosition::Nowhere
    }

    /// Sums up a tip, and the commits before it, oldest first.
    fn new(tip: Tip, earlier: Vec<&Commit>) -> Self {
        let holds = earlier
            .into_iter()
            .filter(|commit| is_hold(&commit.commit.message));
        let holds: Vec<String> = holds.map(|commit| commit.sha.clone()).collect();
        let hold = match (holds.is_empty(), tip.is_hold()) {
            (false, _) => HoldPosition::BuiltOn { holds },
            (true, true) => HoldPosition::Tip,
            (true, false) => HoldPosition::Nowhere,
        };
        Self { tip, hold }
    }

    /// Returns the history of an open pull request, unless its `commits` lag behind the branch's `tip`.
    fn of_open(tip: &Commit, commits: &Commits) -> Option<Self> {
        let listed = &commits.listed;
        let earlier = if listed.iter().any(|commit| commit.sha == tip.sha) {
            ancestors(tip, listed)
        } else if commits.is_cut_short || listed.is_empty() {
            listed.iter().collect()
        } else {
            return None;
        };
        Some(Self::new(Tip::at(tip), earlier))
    }

    /// Returns the history that a pull request had when it ended. Its branch may have moved on since.
    fn of_ended(pull_request: &PullRequest, commits: &Commits) -> Self {
        let listed = &commits.listed;
        let parents = listed.iter().flat_map(|commit| &commit.parents);
        let parents: HashSet<&String> = parents.map(|parent| &parent.sha).collect();
        match listed.iter().find(|commit| !parents.contains(&commit.sha)) {
            Some(last) if !commits.is_cut_short => {
                Self::new(Tip::at(last), ancestors(last, listed))
            }
            _ => {
                let head = &pull_request.head.sha;
                let tip = Tip {
                    commit: head.clone(),
                    work: head.clone(),
                };
                Self::new(tip, listed.iter().collect())
            }
        }
    }
}

impl Repository {
    /// Returns the branch's last commit, or `None` if there is no such branch.
    pub(crate) async fn tip(&self, branch: &RunBranch) -> Result<Option<Tip>, ForgeError> {
        let commit = self.dialect.tip(&self.api, branch.name().as_str()).await?;
        Ok(commit.as_ref().map(Tip::at))
    }

    /// Reads a pull request's history. For an open one, it waits until that has the branch's last push.
    pub(super) async fn history(
        &self,
        pull_request: &PullRequest,
        branch: &RunBranch,
    ) -> Result<History, ForgeError> {
        let number = pull_request.number;
        let mut pauses = PAUSES.into_iter();
        loop {
            let commits = self.dialect.commits(&self.api, number).await?;
            if !pull_request.is_open() {
                return Ok(History::of_ended(pull_request, &commits));
            }
            // Without a branch, the pull request is about to be closed.
            let tip = self.dialect.tip(&self.api, branch.name().as_str()).await?;
            let tip = tip.ok_or(ForgeError::Lagging(number))?;
            if let Some(history) = History::of_open(&tip, &commits) {
                return Ok(history);
            }
            let pause = pauses.next().ok_or(ForgeError::Lagging(number))?;
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
    }
}

/// Returns the ancestors of `tip` that are `listed`, each after its own.
fn ancestors<'a>(tip: &'a Commit, listed: &'a [Commit]) -> Vec<&'a Commit> {
    let mut unseen: HashMap<&String, &Commit> =
        listed.iter().map(|commit| (&commit.sha, commit)).collect();
    let mut oldest_first = Vec::new();
    let mut path = vec![tip];
    while let Some(&commit) = path.last() {
        match commit
            .parents
            .iter()
            .find_map(|parent| unseen.remove(&parent.sha))
        {
            Some(parent) => path.push(parent),
            None => oldest_first.extend(path.pop()),
        }
    }
    // The last is the tip itself.
    oldest_first.pop();
    oldest_first
}
