//! Moves a branch on a remote by compare-and-swap.

use std::process::Command;
use std::time::Duration;

use connect_policy::BranchName;
use tokio::time::timeout;

use super::client::{Remote, answer_in};
use crate::repo::error::{Error, RemoteAction};
use crate::repo::git::complaint::Complaint;
use crate::repo::git::{self, Git, Oid, branch_ref};
use crate::repo::local::repository::LocalRepo;

/// A push that brings no file gets this long.
const SWAP_DEADLINE: Duration = Duration::from_secs(60);

/// With these, git's memory does not grow with the size of the files that it sends or receives.
const LOW_MEMORY: [(&str, &str); 7] = [
    ("core.bigFileThreshold", "8m"),
    ("core.packedGitWindowSize", "8m"),
    ("core.packedGitLimit", "32m"),
    ("core.deltaBaseCacheLimit", "32m"),
    ("pack.threads", "1"),
    ("pack.windowMemory", "32m"),
    ("pack.deltaCacheSize", "16m"),
];

/// With these, a push to a working copy adds a branch and its objects, and does nothing else there.
const HANDS_OFF: [(&str, &str); 5] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("receive.denyCurrentBranch", "refuse"),
    ("receive.autogc", "false"),
    ("receive.updateServerInfo", "false"),
];

impl Remote {
    /// Moves `branch` from the hold `from` to `to`, in one try. After a failure it may have moved all the same.
    pub(crate) async fn swap(
        &self,
        git: &Git,
        branch: &BranchName,
        from: &Oid,
        to: &Oid,
    ) -> Result<(), Error> {
        let command = self
            .push_command(git, branch, Some(from), to.as_str())
            .await;
        let answer = match timeout(SWAP_DEADLINE, git::output(command, &[])).await {
            Ok(output) => answer_in(&output?),
            Err(_) => Err(Complaint::of_silence(SWAP_DEADLINE)),
        };
        match answer {
            Ok(_) => Ok(()),
            Err(complaint) => Err(self.failure(git, RemoteAction::DropHold, complaint).await),
        }
    }

    /// Builds the command that moves `branch` from `tip`, or from not existing, to the revision `source`.
    pub(super) async fn push_command(
        &self,
        git: &Git,
        branch: &BranchName,
        tip: Option<&Oid>,
        source: &str,
    ) -> Command {
        let name = branch_ref(branch);
        // An empty value demands that the branch does not exist.
        let expected = tip.map_or("", Oid::as_str);
        let lease = format!("--force-with-lease={name}:{expected}");
        let mut arguments = vec!["push", "--porcelain", "--no-verify", &lease];

        let mut settings = LOW_MEMORY.to_vec();
        if LocalRepo::working_copy(&self.repository).is_some() {
            settings.extend(HANDS_OFF);
        }
        let options: String = settings
            .iter()
            .map(|(key, value)| format!("-c {key}={value} "))
            .collect();
        let receiver = format!("--receive-pack=git {options}receive-pack");
        if self.repository.is_local() {
            arguments.push(&receiver);
        }
        let refspec = format!("{source}:{name}");
        arguments.extend(["--", &self.address, &refspec]);

        let remote = self.with_settings(&LOW_MEMORY);
        remote.command(git, &arguments).await
    }
}
