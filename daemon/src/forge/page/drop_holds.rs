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

#[cfg(test)]
mod tests {
    use std::process::{Command, Output};

    use tempfile::TempDir;

    use super::*;

    /// It has each kind of sign that a branch's name may have.
    const BRANCH: &str = "agent/(a)#1@b=c,d+é";

    /// A remote whose `main` has one commit, and a clone in which `BRANCH` has work and a hold.
    struct Checkout(TempDir);

    impl Checkout {
        fn new() -> Self {
            let clone = Self(TempDir::new().unwrap());
            clone.run(&format!(
                "git init -qb main; git init -q --bare .git/remote; git remote add origin .git/remote
                 work base; git push -q origin main; git switch -qc '{BRANCH}'; work agent; hold"
            ));
            clone
        }

        fn shell(&self, script: &str) -> Output {
            let functions = "work() { echo $1 > $1; git add $1; git commit -qm $1; }
                             hold() { git commit -q --allow-empty -m hold; }";
            let mut command = Command::new("sh");
            command.args(["-ec", &format!("{functions}\n{script}")]);
            command.current_dir(self.0.path());
            command.envs([
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_CONFIG_NOSYSTEM", "1"),
            ]);
            for role in ["AUTHOR", "COMMITTER"] {
                command.env(format!("GIT_{role}_NAME"), "A");
                command.env(format!("GIT_{role}_EMAIL"), "a@example.com");
            }
            command.output().unwrap()
        }

        #[track_caller]
        fn run(&self, script: &str) -> String {
            let output = self.shell(script);
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        }

        /// Pushes the branch, and drops its commits with the subject `subject`, from `main`.
        fn drop(&self, subject: &str) -> Output {
            let found = self.run(&format!(
                "git rev-list --topo-order --reverse --grep={subject} HEAD"
            ));
            let holds: Vec<String> = found.lines().map(str::to_owned).collect();
            self.run("git push -q origin HEAD; git switch -q main");
            self.shell(&drop_holds_command(&BRANCH.parse().unwrap(), &holds))
        }

        /// Returns the sorted subjects of the commits that the remote's branch has and `main` lacks.
        fn pushed(&self) -> String {
            self.run(&format!(
                "git -C .git/remote log --format=%s 'main..{BRANCH}' | sort | xargs"
            ))
        }
    }

    #[test]
    fn it_drops_the_holds_and_keeps_all_else() {
        let update = "git switch -q main; work moved; git push -q origin main; git switch -q -; git merge -qm update main";
        let beside =
            "git branch mine; git reset -q --hard HEAD~2; work more; hold; git merge -qm pull mine";
        let cases = [
            ("work person".to_owned(), "agent person\n"),
            (update.to_owned(), "agent update\n"),
            (
                format!("work person; hold; {update}; work more; hold"),
                "agent more person update\n",
            ),
            (format!("work person; {beside}"), "agent more person pull\n"),
        ];
        for (story, subjects) in cases {
            let clone = Checkout::new();
            clone.run(&story);
            let output = clone.drop("hold");
            assert!(output.status.success(), "{story}: {output:?}");
            assert_eq!(clone.pushed(), subjects, "{story}");
            assert_eq!(clone.run("git branch --show-current"), "main\n");
        }
    }

    #[test]
    fn it_pushes_nothing_if_work_would_be_lost() {
        let clone = Checkout::new();
        clone.run("work person");
        assert!(!clone.drop("agent").status.success());
        assert_eq!(clone.pushed(), "agent hold person\n");
    }

    #[test]
    fn what_is_no_commit_id_is_left_out() {
        let branch = BRANCH.parse().unwrap();
        let hostile = ["--exec=id", "$(id)", "main\n```"].map(str::to_owned);
        assert_eq!(
            drop_holds_command(&branch, &hostile),
            drop_holds_command(&branch, &[])
        );
    }
}
