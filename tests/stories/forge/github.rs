//! What is special to GitHub: its Apps, forks, rate limits, renames and long lists. `to_merge` has the rest.

use std::time::Instant;

use connect_tests::fleet::{Daemon, Orchestrator, step};
use connect_tests::github::{BOT, Exchange, GitHub, RateLimit, token_of};
use connect_tests::{World, assert_has, eventually, wait_until};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::support::{rule, run_after, wait_until_clearly_after};

const REPO: &str = "/repos/acme/app";
const DELIVER: &str =
    "[[phase]]\nname = 'deliver'\ndeliver = 'pull_request'\nreviewers = ['bob', '@acme/core']\n";
const DELIVERED: &str = "fix:completed deliver:completed";

/// A daemon that has the App alone, and an orchestrator whose runs wait for approval before they deliver.
struct WithApp {
    _daemon: Daemon,
    orchestrator: Orchestrator,
    github: GitHub,
}

impl WithApp {
    fn start() -> Self {
        let github = GitHub::start();
        let orchestrator = Orchestrator::start(&rule(&github.repository(), "test"));
        let fix = step("fix", "cp /inbox/task.md task", "approval = 'after'");
        orchestrator.cli(&["design", "save", orchestrator.design(&(fix + DELIVER))]);
        github.send_webhooks_to(&orchestrator);
        let daemon = orchestrator.enlist(World::new(), &github.repository(), &github.app_config());
        Self {
            _daemon: daemon,
            orchestrator,
            github,
        }
    }

    /// Opens issue 1 with the label, and returns its run once the status comment asks for approval.
    fn start_run(&self, title: &str) -> String {
        self.post("issues", json!({"title": title, "labels": ["agent"]}));
        self.await_status("/connect approve");
        run_after(&self.orchestrator, 0)
    }

    fn post(&self, path: &str, body: Value) -> Value {
        self.github
            .call("alice", &format!("POST {REPO}/{path}"), body)
    }

    #[track_caller]
    fn await_status(&self, part: &str) {
        wait_until(part, || {
            let comments = get(&self.github, "issues/1/comments");
            comments[0]["body"]
                .as_str()
                .is_some_and(|status| status.contains(part))
        });
    }

    /// Lists the calls that the daemon has made.
    fn calls(&self) -> Vec<Exchange> {
        let mut calls = self.github.transcript().exchanges;
        calls.retain(|call| call.user.as_deref() == Some(BOT));
        calls
    }
}

fn get(github: &GitHub, path: &str) -> Value {
    github.call("alice", &format!("GET {REPO}/{path}"), Value::Null)
}

/// Starts a daemon with a personal token for git, and `api_token` for the API.
fn enlist_with_token(orchestrator: &Orchestrator, github: &GitHub, api_token: &str) -> Daemon {
    let world = World::new();
    world.write("git.token", token_of("bot"));
    world.write("api.token", api_token);
    let config = "[credentials.git]\nhost = '127.0.0.1'\ntoken_file = 'git.token'\n\
                  [forges.main]\napi = 'github'\nhost = '127.0.0.1'\ntoken_file = 'api.token'\n";
    orchestrator.enlist(world, &github.repository(), config)
}

#[test]
fn an_app_delivers_once_and_leaves_a_forks_pull_request_alone() {
    let with_app = WithApp::start();
    let WithApp {
        github,
        orchestrator,
        ..
    } = &with_app;
    let title = "`touch x` $(touch y) {{ 7 * 7 }}";
    let run = with_app.start_run(title);
    let branch = format!("agent/{run}");
    assert_eq!(
        github.git(&["show", &format!("{branch}:task")]),
        format!("# {title}")
    );

    let forks = format!("pulls/{}", github.open_from_fork("acme", &branch));
    let untouched = get(github, &forks)["body"].clone();
    github.set(|it| it.loses_answer_to = Some("POST /repos/{owner}/{repo}/pulls"));
    with_app.post("issues/1/comments", json!({"body": "/connect approve"}));
    with_app.await_status("has finished");
    orchestrator.expect(&run, "shipped", DELIVERED);

    let pulls = get(github, "pulls?state=all");
    assert_eq!(pulls.as_array().unwrap().len(), 2);
    assert_eq!(get(github, &forks)["body"], untouched);
    assert_eq!(pulls[0]["title"], title);
    assert_eq!(pulls[0]["requested_reviewers"][0]["login"], "bob");
    assert_eq!(pulls[0]["requested_teams"][0]["slug"], "core");

    // A token that can do more than list repositories is for this one alone.
    let mut for_tokens = with_app.calls();
    for_tokens.retain(|call| call.request.ends_with("/access_tokens"));
    assert!(!for_tokens.is_empty());
    for Exchange { body, .. } in for_tokens {
        let only_lists = body["permissions"] == json!({"metadata": "read"});
        assert!(
            only_lists || body["repositories"] == json!(["app"]),
            "{body}"
        );
    }
}

#[test]
fn a_rate_limit_is_waited_out() {
    let with_app = WithApp::start();
    let run = with_app.start_run("Fix the sum");
    let limits = [
        (RateLimit::Primary as fn(_) -> _, "approve", "has finished"),
        (RateLimit::Secondary, "ci", "CI may run"),
    ];
    for (limit, command, outcome) in limits {
        let earlier = with_app.calls().len();
        let end = Timestamp::from_second(Timestamp::now().as_second()).unwrap()
            + SignedDuration::from_secs(4);
        with_app.github.set(|it| it.rate_limit = Some(limit(end)));
        with_app.post(
            "issues/1/comments",
            json!({"body": format!("/connect {command}")}),
        );
        with_app.await_status(outcome);

        // Each errand may run into the limit once, and none tries again before its end.
        let calls = with_app.calls().split_off(earlier);
        let refused = calls.iter().filter(|call| matches!(call.status, 403 | 429));
        assert!((1..=6).contains(&refused.count()), "{calls:#?}");
    }
    with_app.orchestrator.expect(&run, "shipped", DELIVERED);
}

#[test]
fn a_command_behind_a_hundred_comments_is_caught_up_with() {
    let mut with_app = WithApp::start();
    let run = with_app.start_run("Fix the sum");
    let asked = Instant::now();
    with_app.orchestrator.kill();
    with_app.github.set(|it| it.sends_webhooks = false);
    wait_until_clearly_after(asked);
    for _ in 0..110 {
        with_app.post("issues/1/comments", json!({"body": "Me too."}));
    }
    with_app.post("issues/1/comments", json!({"body": "/connect approve"}));
    // A plan that has no drafts does not keep the pull request from being opened.
    with_app.github.set(|it| it.has_drafts = false);
    with_app.orchestrator.revive();

    with_app.await_status("has finished");
    with_app.orchestrator.expect(&run, "shipped", DELIVERED);
    let hold = with_app.github.git(&["rev-parse", &format!("agent/{run}")]);
    let status = eventually("the hold's status", || {
        let combined = get(&with_app.github, &format!("commits/{hold}/status"));
        combined["statuses"].get(0).cloned()
    });
    assert_eq!(status["state"], "pending");
}

#[test]
fn a_renamed_repository_is_named() {
    let with_app = WithApp::start();
    let run = with_app.start_run("Fix the sum");
    with_app.github.set(|it| it.name = "acme/shop".to_owned());
    with_app.orchestrator.cli(&["run", "approve", &run]);
    let failed = with_app.orchestrator.until(&run, |run| !run.is_running());
    assert_eq!(failed.path(), "fix:completed deliver:failed");
    assert_has(failed.reason(), "acme/shop");
}

#[test]
fn a_token_delivers_and_each_obstacle_is_named() {
    let github = GitHub::start();
    let orchestrator = Orchestrator::start("");
    let mut daemon = enlist_with_token(&orchestrator, &github, "ghp_one-that-has-expired");
    let repository = github.repository();
    let start = |script: &str| {
        let design = step("fix", script, "") + DELIVER;
        orchestrator.start_run(&design, &repository, &[])
    };
    let fail = |run: &str| orchestrator.expect(run, "failed", "fix:completed deliver:failed");

    daemon.policy(&format!(
        "repositories = [{repository:?}]\n[git]\nrun_ci = true"
    ));
    let run = start("touch new");
    assert_has(fail(&run).reason(), "401; Bad credentials");

    daemon.world.write("api.token", token_of("bot"));
    daemon.restart();
    assert_has(fail(&start("true")).reason(), "nothing to deliver");
    orchestrator.cli(&["run", "restart", &run]);
    let path = "fix:completed deliver:failed deliver:completed";
    let shipped = orchestrator.expect(&run, "shipped", path);

    // With `run_ci` there is no hold and no draft.
    let pull = get(&github, "pulls/1");
    assert_eq!(pull["title"], "Fix the sum");
    assert_eq!(pull["draft"], false);
    assert_eq!(github.tested_commits(), [shipped.commit(0)]);
}

#[test]
fn a_branch_is_delivered_only_with_the_runs_work() {
    let github = GitHub::start();
    let orchestrator = Orchestrator::start("");
    let _daemon = enlist_with_token(&orchestrator, &github, &token_of("bot"));
    let design = step("fix", "touch new", "approval = 'after'") + DELIVER;
    let run = orchestrator.start_run(&design, &github.repository(), &[]);
    let waiting = orchestrator.expect(&run, "needs_input", "fix:completed");
    let branch = format!("refs/heads/agent/{run}");
    let work = waiting.commit(0);

    github.git(&["update-ref", &branch, "main"]);
    orchestrator.cli(&["run", "approve", &run]);
    let held = orchestrator.expect(&run, "needs_input", "fix:completed deliver:failed");
    assert_has(held.reason(), work);
    assert_eq!(get(&github, "pulls?state=all"), json!([]));

    let on_top = github.git(&[
        "commit-tree",
        "-p",
        work,
        "-m",
        "A person's commit",
        "main^{tree}",
    ]);
    github.git(&["update-ref", &branch, &on_top]);
    orchestrator.cli(&["run", "restart", &run]);
    let path = "fix:completed deliver:failed deliver:completed";
    orchestrator.expect(&run, "shipped", path);
}
