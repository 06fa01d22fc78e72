//! Finds out whether a repository has a workflow that looks at which files a push has changed.

use crate::repo::error::Error;
use crate::repo::git::{self, Git, Oid};

/// Where GitHub, Gitea and Forgejo look for workflows.
const FOLDERS: [&str; 3] = [
    ".github/workflows",
    ".gitea/workflows",
    ".forgejo/workflows",
];

/// The filters `paths` and `paths-ignore`, and the usual ways in which a step does the same.
const SIGNS: &str = r"paths|changed-files|event\.before";

/// Returns whether a workflow of `commit` mentions both pushes and their changed files.
///
/// It searches words and parses nothing, because a false yes only makes a release slower.
pub(super) async fn has_any(git: &Git, commit: &Oid) -> Result<bool, Error> {
    let mut arguments = vec!["grep", "--quiet", "--extended-regexp", "--all-match"];
    arguments.extend(["-e", "push", "-e", SIGNS, commit.as_str(), "--"]);
    arguments.extend(FOLDERS);
    let output = git::output(git.command(&arguments), &[]).await?;
    if output.status.code() == Some(1) {
        return Ok(false);
    }
    git::checked(&arguments, output)?;
    Ok(true)
}
