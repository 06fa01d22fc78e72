//! Sets a real Gitea up for the stories. The daemon has the token of an account of its own.

use connect_protocol::forge::HOLD_STATUS;
use connect_tests::fleet::{Orchestrator, text};
use connect_tests::gitea::{Gitea, Runner, WORKFLOW_FILE, workflow};
use connect_tests::{World, free_port};
use serde_json::{Value, json};

use super::forge::Forge;

pub(super) const REPOSITORY: &str = "acme/app";

/// `issues` and `pull_request` each stand for all events of their kind.
const WEBHOOK_EVENTS: [&str; 6] = [
    "issues",
    "issue_comment",
    "pull_request",
    "push",
    "status",
    "workflow_job",
];

pub(super) struct OnGitea {
    pub gitea: Gitea,
    runner: Runner,
    repository: String,
    bot_token: String,
}

impl Forge for OnGitea {
    const BOT: &str = "bot";

    fn start(start: impl FnOnce(&str) -> Orchestrator) -> (Self, Orchestrator) {
        let port = free_port();
        let repository = format!("http://127.0.0.1:{port}/{REPOSITORY}");
        let orchestrator = start(&repository);
        let gitea = Gitea::start(port, &orchestrator.path("ca.pem"));

        gitea.call("alice", "POST /orgs", json!({"username": "acme"}));
        let app =
            json!({"name": "app", "private": true, "auto_init": true, "default_branch": "main"});
        // As on any real forge, another repository has had a run, so that ids differ from numbers.
        let other = json!({"name": "other", "auto_init": true, "default_branch": "main"});
        gitea.call("alice", "POST /user/repos", other);
        gitea.add_file("alice/other", "main", WORKFLOW_FILE, &workflow("[push]"));
        gitea.call("alice", "POST /orgs/acme/repos", app);
        let triggers = "{push: {branches: [main]}, pull_request: {}}";
        gitea.add_file(REPOSITORY, "main", WORKFLOW_FILE, &workflow(triggers));

        let forge = Self {
            runner: gitea.runner(REPOSITORY),
            bot_token: gitea.collaborator(Self::BOT, REPOSITORY),
            gitea,
            repository,
        };
        forge.add_people();
        forge.configure(&orchestrator);
        (forge, orchestrator)
    }

    fn repository(&self) -> String {
        self.repository.clone()
    }

    fn git_url(&self) -> String {
        self.gitea.git_url("alice", REPOSITORY)
    }

    fn daemon_config(&self, world: &World) -> String {
        world.write("forge.token", &self.bot_token);
        "[credentials.forge]\nhost = '127.0.0.1'\ntoken_file = 'forge.token'\n\
         [forges.main]\napi = 'gitea'\nhost = '127.0.0.1'\n"
            .to_owned()
    }

    fn try_call(&self, user: &str, route: &str, body: Value) -> (u16, Value) {
        self.gitea.try_call(user, &in_repository(route), body)
    }

    fn line_comment(path: &str, line: u64, text: &str) -> Value {
        json!({"path": path, "new_position": line, "body": text})
    }

    /// On Gitea a draft is a pull request whose title has a prefix.
    fn mark_ready(&self, user: &str, pull_request: &Value) {
        let title = text(&pull_request["title"]).strip_prefix("WIP:").unwrap();
        let route = in_repository(&format!("PATCH /pulls/{}", pull_request["number"]));
        self.gitea
            .call(user, &route, json!({"title": title.trim()}));
    }

    fn try_merge(&self, number: u64) -> bool {
        let route = format!("POST /pulls/{number}/merge");
        let (status, _) = self.try_call("alice", &route, json!({"Do": "merge"}));
        status == 200
    }

    fn tested_commits(&self) -> Vec<String> {
        let runs = self.gitea.actions_runs(REPOSITORY).into_iter();
        runs.map(|run| run.commit).collect()
    }

    fn finish_check(&self, commit: &str, has_passed: bool, log: &str) {
        let job = self.runner.take(commit);
        self.runner.finish(&job, has_passed, log);
    }

    fn send_webhooks(&self, sends: bool) {
        let change = json!({"active": sends, "events": WEBHOOK_EVENTS});
        self.administer("PATCH /hooks/1", change);
    }
}

impl OnGitea {
    /// Makes a call as `alice` that must succeed. `route` is a method and a path below the repository's.
    #[track_caller]
    pub(super) fn administer(&self, route: &str, body: Value) -> Value {
        self.gitea.call("alice", &in_repository(route), body)
    }

    fn add_people(&self) {
        self.gitea.collaborator("mallory", REPOSITORY);
        self.gitea.add_user("bob");
        let team = json!({
            "name": "core",
            "permission": "write",
            "includes_all_repositories": true,
            "units": ["repo.code", "repo.issues", "repo.pulls"],
        });
        let team = self.gitea.call("alice", "POST /orgs/acme/teams", team);
        // Gitea shows a team's members only to its members and to the organisation's owners.
        for member in ["bob", Self::BOT] {
            let route = format!("PUT /teams/{}/members/{member}", team["id"]);
            self.gitea.call("alice", &route, json!({}));
        }
    }

    fn configure(&self, orchestrator: &Orchestrator) {
        self.administer("POST /labels", json!({"name": "agent", "color": "#00aabb"}));
        let protection = json!({
            "rule_name": "main",
            "enable_push": true,
            "enable_push_whitelist": true,
            "push_whitelist_usernames": ["alice"],
            "enable_status_check": true,
            "status_check_contexts": ["ci / test (pull_request)", HOLD_STATUS],
            "block_admin_merge_override": true,
        });
        self.administer("POST /branch_protections", protection);

        let target = json!({
            "url": format!("{}/api/v1/webhooks", orchestrator.url()),
            "content_type": "json",
            "secret": Orchestrator::SECRET,
        });
        let hook =
            json!({"type": "gitea", "active": true, "config": target, "events": WEBHOOK_EVENTS});
        self.administer("POST /hooks", hook);
    }
}

fn in_repository(route: &str) -> String {
    route.replacen(' ', &format!(" /repos/{REPOSITORY}"), 1)
}
