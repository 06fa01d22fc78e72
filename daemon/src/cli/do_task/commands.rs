//! Words the commands that a person can paste: to read the agent's work, to take it, and to answer.

use std::path::Path;

use connect_policy::Id;

use super::task::{Pushed, Task};
use crate::cli::own_command::own_command;
use crate::cli::release;
use crate::release::Request;
use crate::repo::{LocalRepo, Oid};
use crate::shell_word::shell_word;

/// What a command is for, and the command.
pub(super) type Offer = (&'static str, String);

/// Returns the commands for the agent's work, which leads from the commit `from` to `pushed`.
pub(super) async fn for_work(task: &Task, from: &Oid, pushed: &Pushed) -> Vec<Offer> {
    let branch = shell_word(pushed.branch.as_str());
    let short = format!("{:.12}", from.as_str());
    let Some(local) = LocalRepo::working_copy(&task.repository) else {
        let address = task.repository.to_string();
        let commit = pushed.commit.as_str();
        return vec![
            (
                "Fetch it",
                format!("git fetch {} {branch}", shell_word(&address)),
            ),
            ("Read it", format!("git diff {short} {commit:.12}")),
            ("Take it", format!("git merge {commit:.12}")),
        ];
    };

    let here = std::env::current_dir().unwrap_or_default();
    let at_top = format!("git -C {}", shell_word(&local.root().to_string_lossy()));
    let git = if here == local.root() { "git" } else { &at_top };
    // With --branch, the work of earlier tasks lies between the base and `from`, and is taken too.
    let base = task.place.base_commit.as_ref().unwrap_or(from);
    let take = if task.place.snapshot.is_some() {
        // The work tree has the first commit's changes already. `diff-tree` obeys no setting of `diff`.
        format!("{git} diff-tree -p --binary {short} {branch} | {git} apply")
    } else if matches!(local.head_contains(base).await, Ok(true)) {
        format!("{git} merge {branch}")
    } else {
        // A merge would bring all of the other base along.
        format!("{git} cherry-pick {:.12}..{branch}", base.as_str())
    };
    vec![
        ("Read it", format!("{git} diff {short} {branch}")),
        ("Take it", take),
    ]
}

/// Returns the command that goes on with the task `id`, up to its text or its approvals.
///
/// `settings` is the absolute path of `--config`, if that was given.
pub(super) fn to_go_on(id: &Id, settings: Option<&Path>) -> String {
    format!("{} do --answer {id}", own_command(settings))
}

/// Returns the command that prints the conversations of all attempts at the task `id`.
pub(super) fn for_transcript(id: &Id, settings: Option<&Path>) -> Offer {
    let command = format!("{} transcript {id}", own_command(settings));
    ("See how it went", command)
}

/// Returns the command that lets the forge's CI run on the agent's work.
pub(super) fn for_release(task: &Task, pushed: &Pushed, settings: Option<&Path>) -> Offer {
    let request = Request {
        repository: &task.repository,
        listed: false,
        branch: &pushed.branch,
        commit: Some(pushed.commit.as_str()),
    };
    let command = release::command(&request, settings, task.policy.as_deref());
    (release::PURPOSE, command)
}
