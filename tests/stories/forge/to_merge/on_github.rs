//! Sets the stand-in for GitHub up for the stories. The daemon has a GitHub App, and no other credential.

use connect_protocol::forge::HOLD_STATUS;
use connect_tests::World;
use connect_tests::fleet::Orchestrator;
use connect_tests::github::{self, GitHub};
use serde_json::{Value, json};

use super::forge::Forge;

const MARK_READY: &str = "mutation($pull: ID!) {
    markPullRequestReadyForReview(input: {pullRequestId: $pull}) { clientMutationId }
}";

pub(super) struct OnGitHub {
    pub github: GitHub,
}

impl Forge for OnGitHub {
    const BOT: &str = github::BOT;

    fn start(start: impl FnOnce(&str) -> Orchestrator) -> (Self, Orchestrator) {
        let github = GitHub::start();
        github.set(|settings| {
            settings.team = vec!["bob".to_owned()];
            settings.required_checks = vec![github::CHECK.to_owned(), HOLD_STATUS.to_owned()];
        });
        let orchestrator = start(&github.repository());
        github.send_webhooks_to(&orchestrator);
        (Self { github }, orchestrator)
    }

    fn repository(&self) -> String {
        self.github.repository()
    }

    fn git_url(&self) -> String {
        self.github.git_url("alice")
    }

    fn daemon_config(&self, _: &World) -> String {
        self.github.app_config()
    }

    fn try_call(&self, user: &str, route: &str, body: Value) -> (u16, Value) {
        let route = route.replacen(' ', " /repos/acme/app", 1);
        self.github.try_call(user, &route, body)
    }

    fn line_comment(path: &str, line: u64, text: &str) -> Value {
        json!({"path": path, "line": line, "side": "RIGHT", "body": text})
    }

    fn mark_ready(&self, user: &str, pull_request: &Value) {
        let variables = json!({"pull": pull_request["node_id"]});
        let call = json!({"query": MARK_READY, "variables": variables});
        self.github.graphql(user, call);
    }

    fn try_merge(&self, number: u64) -> bool {
        let route = format!("PUT /pulls/{number}/merge");
        let (status, _) = self.try_call("alice", &route, json!({"merge_method": "merge"}));
        status == 200
    }

    fn tested_commits(&self) -> Vec<String> {
        self.github.tested_commits()
    }

    fn finish_check(&self, commit: &str, has_passed: bool, log: &str) {
        self.github.finish_job(commit, has_passed, log);
    }

    fn send_webhooks(&self, sends: bool) {
        self.github.set(|settings| settings.sends_webhooks = sends);
    }
}
