//! Says what the stories need of a forge, where GitHub and Gitea differ.

use connect_tests::World;
use connect_tests::fleet::Orchestrator;
use serde_json::Value;

/// A forge with the private repository `acme/app`, and a workflow for pull requests and for `main`.
///
/// Only `alice` may push to `main`, and a merge needs the workflow and `connectd/hold` to have passed.
/// `bob` is in the team `acme/core`. `mallory` may write to the repository, and is in no team.
pub(super) trait Forge: Sized {
    /// The login under which the daemon acts.
    const BOT: &str;

    /// Starts one that sends its webhooks to an orchestrator, which `start` starts for the repository's address.
    fn start(start: impl FnOnce(&str) -> Orchestrator) -> (Self, Orchestrator);

    /// Returns the repository's address.
    fn repository(&self) -> String;

    /// Returns the address with which `alice` can fetch and push.
    fn git_url(&self) -> String;

    /// Returns the part of `connectd.toml` that gives a daemon the forge, and writes the files that it names.
    fn daemon_config(&self, world: &World) -> String;

    /// Makes a call as `user`. `route` is a method and a path below the repository's.
    fn try_call(&self, user: &str, route: &str, body: Value) -> (u16, Value);

    /// Returns a comment on a line of a pull request's new text, as the call for a review takes it.
    fn line_comment(path: &str, line: u64, text: &str) -> Value;

    /// Marks a draft as ready for review.
    fn mark_ready(&self, user: &str, pull_request: &Value);

    /// Asks for a merge commit as `alice`. Returns whether the forge made it.
    fn try_merge(&self, number: u64) -> bool;

    /// Lists the commits for which the workflow has been started, oldest first.
    fn tested_commits(&self) -> Vec<String>;

    /// Waits for the workflow's job on `commit`, and ends it with this log.
    fn finish_check(&self, commit: &str, has_passed: bool, log: &str);

    /// Sets whether webhooks are sent. Those that are not are lost.
    fn send_webhooks(&self, sends: bool);
}
