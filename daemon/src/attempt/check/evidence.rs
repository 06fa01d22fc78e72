//! Finds out how a change's tests compare with the base's.
//!
//! A *trial* runs the check's command once more, in a fresh sandbox, on a commit that the daemon has made
//! from the base and the change. Only its exit status is used.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use connect_protocol::check::Evidence;
use connect_protocol::{Reason, ReasonCode};

use crate::attempt::context::AttemptContext;
use crate::attempt::error::Error;
use crate::attempt::listing;
use crate::attempt::resolve::Resolved;
use crate::deadline::Deadline;
use crate::repo::{self, Oid, Repo};
use crate::sandbox::{self, Role, SandboxSpec, Sandboxes, SetupResult, script};

/// The most test files that each list of the evidence names.
const MOST_NAMED: usize = 100;

/// One of the trials.
struct Trial {
    /// Its sandbox's name in the receipt.
    name: &'static str,
    /// What it runs on, for the log.
    files: &'static str,
}

const BASE_TESTS: Trial = Trial {
    name: "base tests",
    files: "the change with the base's tests",
};
const NEW_TESTS: Trial = Trial {
    name: "new tests",
    files: "the base with the change's tests",
};
const BASE: Trial = Trial {
    name: "base",
    files: "the base as it is",
};

/// All that the trials of one check share with its own run.
pub(super) struct Trials<'a> {
    pub(super) attempt: &'a AttemptContext<'a>,
    pub(super) sandboxes: &'a Sandboxes<'a>,
    pub(super) resolved: &'a Resolved<'a>,
    pub(super) setup: Option<&'a SetupResult>,
    pub(super) command: &'a str,
}

impl Trials<'_> {
    /// Returns the evidence. Unless the command `has_passed`, that only lists the test files.
    pub(super) async fn gather_evidence(
        &self,
        merge_base: Oid,
        has_passed: bool,
    ) -> Result<Evidence, Reason> {
        let patterns = self.resolved.grant().compared_tests();
        let repo = &self.resolved.repo;
        let splitting = repo.split_change(merge_base, patterns);
        let change = self.with_git(splitting).await?;
        let tests = change.changed_tests();
        let named = |paths: &[PathBuf]| listing::counted(paths, MOST_NAMED, 0);
        let mut evidence = Evidence {
            base_has_tests: change.base_has_tests,
            timed_out: Vec::new(),
            tests: patterns.iter().map(ToString::to_string).collect(),
            fails_on_base: None,
            base_tests_pass: None,
            base_passes: None,
            tests_added: named(&tests.added),
            tests_changed: named(&tests.edited),
            tests_removed: named(&tests.removed),
        };
        if !has_passed {
            return Ok(evidence);
        }

        let context = self.resolved.admitted.repo_context(self.attempt);
        let timed_out = &mut evidence.timed_out;
        if change.base_has_tests {
            // With no change to a test, these are the files on which the command has just passed.
            let mut passes = true;
            if change.has_tests() {
                let mixed = self
                    .with_git(repo.with_base_tests(context, &change))
                    .await?;
                passes = self.passes(&BASE_TESTS, &mixed, timed_out).await?;
            }
            evidence.base_tests_pass = Some(passes);
        }
        if !tests.added.is_empty() || !tests.edited.is_empty() {
            // The same holds with no change to the code.
            let mut passes = true;
            if change.has_code() {
                let mixed = self.with_git(repo.with_base_code(context, &change)).await?;
                passes = self.passes(&NEW_TESTS, &mixed, timed_out).await?;
            }
            evidence.fails_on_base = Some(!passes);
        }
        // On a base that fails anyway, any new test would seem to need the change.
        if evidence.fails_on_base == Some(true) {
            let base = repo.without_change(&change);
            evidence.base_passes = Some(self.passes(&BASE, &base, timed_out).await?);
        }
        Ok(evidence)
    }

    /// Runs one trial, and returns whether the command passes. One that runs out of time does not, and is
    /// added to `timed_out`.
    ///
    /// Any other cause says nothing of the tests, so it fails the check.
    async fn passes(
        &self,
        trial: &Trial,
        repo: &Repo,
        timed_out: &mut Vec<String>,
    ) -> Result<bool, Reason> {
        let files = trial.files;
        let unfinished = |cause| Error::Trial { files, cause };
        let role = Role::Trial(trial.name);
        let events = self.sandboxes.context().in_role(&role).events;
        events.note(format!("trial: running the command on {files}"));

        let workspace = self.sandboxes.lay_out_to_discard(repo, self.setup);
        let workspace = Box::pin(workspace).await;
        let spec = SandboxSpec {
            workspace: Some(workspace.map_err(|error| unfinished(error.into()))?),
            inbox: Some(&self.attempt.inbox),
            setup: self.setup,
            variables: self.resolved.amendments.variables.clone(),
            ..SandboxSpec::new(role)
        };
        let deadline = Deadline::of_limit("the trial", self.resolved.grant().limits.timeout);
        let has_begun = AtomicBool::new(false);
        let work = |shim| async {
            has_begun.store(true, Ordering::Relaxed);
            script::run(self.command, shim, &events).await
        };
        let stopped = Box::pin(sandbox::run(self.sandboxes, spec, &deadline, work)).await;
        let stopped = stopped.map_err(|error| unfinished(error.into()))?;

        let Err(cause) = stopped.ending() else {
            events.note("trial: it passed");
            return Ok(true);
        };
        // A service can end in the same two ways, before the command has begun.
        let is_of_the_command = matches!(cause.code, ReasonCode::Exit | ReasonCode::Timeout)
            && has_begun.load(Ordering::Relaxed);
        if !is_of_the_command {
            return Err(unfinished(cause).into());
        }
        if cause.code == ReasonCode::Timeout {
            timed_out.push(trial.name.to_owned());
        }
        events.note(format!("trial: it failed, because {}", cause.message));
        Ok(false)
    }

    /// Waits for git, unless the attempt is ended first.
    async fn with_git<T>(
        &self,
        work: impl Future<Output = Result<T, repo::Error>>,
    ) -> Result<T, Reason> {
        let deadline = Deadline::of_collecting();
        deadline.abandon(self.attempt.events, work).await
    }
}
