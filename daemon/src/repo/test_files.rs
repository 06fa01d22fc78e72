//! Tells a branch's changes to test files from its other changes, and makes commits with only one kind.
//!
//! ```text
//!                    the base's tests        the change's tests
//! the base's code    the merge base          new tests on the base
//! the change's code  base's tests on change  the commit that is checked
//! ```

use std::path::PathBuf;

use connect_policy::{PathPattern, PathSet};

use super::context::RepoContext;
use super::error::Error;
use super::git::Oid;
use super::review::Difference;
use super::review::difference::listed;
use super::state::Repo;
use crate::store::blocking;

/// All that the run's branch has changed, in two parts.
pub(crate) struct SplitChange {
    merge_base: Oid,
    /// Whether the merge base has any test file.
    pub(crate) base_has_tests: bool,
    tests: Vec<Difference>,
    code: Vec<Difference>,
}

/// The test files that a branch has changed, by how.
#[derive(Default)]
pub(crate) struct ChangedTests {
    pub(crate) added: Vec<PathBuf>,
    pub(crate) edited: Vec<PathBuf>,
    /// A file that was moved is among these, because its new name may be one that nothing runs.
    pub(crate) removed: Vec<PathBuf>,
}

impl SplitChange {
    /// Lists the test files that have changed.
    pub(crate) fn changed_tests(&self) -> ChangedTests {
        let mut changed = ChangedTests::default();
        for Difference { path, old, new } in &self.tests {
            let list = match (old, new) {
                (None, _) => &mut changed.added,
                (_, None) => &mut changed.removed,
                _ => &mut changed.edited,
            };
            list.push(path.clone());
        }
        changed
    }

    /// Returns whether any test file has changed.
    pub(crate) fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    /// Returns whether any other file has changed.
    pub(crate) fn has_code(&self) -> bool {
        !self.code.is_empty()
    }
}

impl Repo {
    /// Splits the changes from `merge_base` to the attempt's start by the `patterns` of test files.
    pub(crate) async fn split_change(
        &self,
        merge_base: Oid,
        patterns: &[PathPattern],
    ) -> Result<SplitChange, Error> {
        let differences = self.differences(&merge_base, self.start()).await?;
        let arguments = ["ls-tree", "-r", "-z", merge_base.as_str()];
        let files_of_base = self.source.git.run(&arguments).await?;

        let test_files = PathSet::allowing(patterns);
        let split = move || {
            let is_test = |path: &PathBuf| test_files.find(path).is_some();
            let (tests, code) = differences.into_iter().partition(|it| is_test(&it.path));
            SplitChange {
                merge_base,
                base_has_tests: listed(&files_of_base).any(|(path, _)| is_test(&path)),
                tests,
                code,
            }
        };
        Ok(blocking(split).await)
    }

    /// Returns the repository at a commit with the change's code and the base's tests.
    pub(crate) async fn with_base_tests(
        &self,
        context: RepoContext<'_>,
        change: &SplitChange,
    ) -> Result<Self, Error> {
        let tree = self.undo(context, self.start(), &change.tests).await?;
        let parents = [self.start()];
        let commit = self.local_commit(tree, &parents, "Restore the base's tests");
        Ok(self.at(commit.await?))
    }

    /// Returns the repository at a commit with the base's code and the change's tests.
    pub(crate) async fn with_base_code(
        &self,
        context: RepoContext<'_>,
        change: &SplitChange,
    ) -> Result<Self, Error> {
        let tree = self.undo(context, self.start(), &change.code).await?;
        let parents = [&change.merge_base];
        let commit = self.local_commit(tree, &parents, "Add the change's tests");
        Ok(self.at(commit.await?))
    }

    /// Returns the repository at the change's merge base.
    pub(crate) fn without_change(&self, change: &SplitChange) -> Self {
        self.at(change.merge_base.clone())
    }

    /// Returns the repository as a sandbox gets it at `commit`. Nothing may be pushed from there.
    fn at(&self, commit: Oid) -> Self {
        Self {
            unpushed: Some(commit),
            ..self.clone()
        }
    }
}
