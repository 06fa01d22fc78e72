//! Reads and changes the stand-in's bare repository.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::world::World;

/// Refuses a push to `main` by anyone but the admin, as a branch protection does.
const PROTECTION: &str = r#"#!/bin/sh
while read -r _ _ ref; do
    if [ "$ref" = refs/heads/main ] && [ "$REMOTE_USER" != alice ]; then
        echo "GH006: Protected branch update failed for $ref." >&2
        exit 1
    fi
done
"#;

/// The repository. Its world also holds the stand-in's other files.
pub(super) struct Git {
    pub world: World,
}

/// What the API tells of a commit.
pub(super) struct Commit {
    pub id: String,
    pub tree: String,
    pub parents: Vec<String>,
    pub author_name: String,
    pub author_email: String,
    pub date: String,
    pub message: String,
}

impl Git {
    /// Makes a repository whose `main` has a commit, and is protected.
    pub(super) fn new() -> Self {
        let world = World::new();
        let hook = world.write("remote.git/hooks/pre-receive", PROTECTION);
        fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
        Self { world }
    }

    /// Returns the last commit of each branch.
    pub(super) fn branches(&self) -> BTreeMap<String, String> {
        let format = "--format=%(refname:strip=2) %(objectname)";
        let listed = self.world.git(&["for-each-ref", format, "refs/heads"]);
        let pairs = listed.lines().filter_map(|line| line.split_once(' '));
        pairs
            .map(|(name, commit)| (name.to_owned(), commit.to_owned()))
            .collect()
    }

    /// Returns the commit that an id or a branch names.
    pub(super) fn commit(&self, name: &str) -> Option<Commit> {
        let format = "--format=%H%n%T%n%P%n%an%n%ae%n%aI%n%B";
        let shown = self.try_run(&["log", "-1", format, "--end-of-options", name, "--"])?;
        let mut fields = shown.splitn(7, '\n').map(str::to_owned);
        let mut next = || fields.next().unwrap_or_default();
        Some(Commit {
            id: next(),
            tree: next(),
            parents: next().split_whitespace().map(str::to_owned).collect(),
            author_name: next(),
            author_email: next(),
            date: next(),
            message: next(),
        })
    }

    /// Lists the commits that `head` has and `base` lacks, oldest first.
    pub(super) fn commits_between(&self, base: &str, head: &str) -> Vec<Commit> {
        let range = format!("{base}..{head}");
        let listed = self
            .world
            .git(&["rev-list", "--reverse", "--topo-order", &range]);
        listed.lines().filter_map(|id| self.commit(id)).collect()
    }

    /// Returns the tree of a merge, or `None` if the merge has conflicts.
    pub(super) fn merged_tree(&self, base: &str, head: &str) -> Option<String> {
        self.try_run(&["merge-tree", "--write-tree", base, head])
    }

    /// Whether `later` is `earlier`, or was built on it.
    pub(super) fn is_ancestor(&self, earlier: &str, later: &str) -> bool {
        let asked = self.try_run(&["merge-base", "--is-ancestor", earlier, later]);
        asked.is_some()
    }

    /// Adds a merge of `head` to the branch `base`, and returns it.
    pub(super) fn merge(&self, base: &str, head: &str, message: &str) -> Option<String> {
        let tree = self.merged_tree(base, head)?;
        let make = ["commit-tree", &tree, "-p", base, "-p", head, "-m", message];
        let commit = self.world.git(&make);
        let branch = format!("refs/heads/{base}");
        self.world.git(&["update-ref", &branch, &commit]);
        Some(commit)
    }

    fn try_run(&self, arguments: &[&str]) -> Option<String> {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.arg("--git-dir").arg(self.world.remote());
        let output = git.args(arguments).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        output.status.success().then(|| printed.trim().to_owned())
    }
}
