//! Writes the shell command with which a person drops the holds that they have built on.

use connect_policy::BranchName;

use crate::repo::git::Oid;
use crate::shell_word::shell_word;

/// The most holds that one command drops. It takes the newest, and the next comment has the others.
const MAX_HOLDS: usize = 20;

/// Returns a command that drops `holds`, which are full commit ids, oldest first.
///
/// It works on a detached head, so it changes no local branch. It keeps merges, and pushes only if
/// the files are as they were and nobody has pushed meanwhile.
pub(crate) fn drop_holds_command(branch: &BranchName, holds: &[String]) -> String {
    let branch = format!("refs/heads/{branch}");
    let mut steps = vec![
        format!("git fetch origin {}", shell_word(&branch)),
        "git checkout --detach FETCH_HEAD".to_owned(),
    ];
    // The newest goes first, because dropping one gives new ids to the commits after it.
    let newest_first = holds.iter().rev().filter_map(|hold| Oid::parse(hold).ok());
    for hold in newest_first.take(MAX_HOLDS) {
        steps.push(format!("git rebase --rebase-merges --onto {hold}~1 {hold}"));
    }
    let lease = shell_word(&format!("{branch}:FETCH_HEAD"));
    let target = shell_word(&format!("HEAD:{branch}"));
    steps.extend([
        "git diff --stat --exit-code FETCH_HEAD HEAD".to_owned(),
        format!("git push --force-with-lease={lease} origin {target}"),
        "git checkout -".to_owned(),
    ]);
    steps.join(" &&\n")
}
