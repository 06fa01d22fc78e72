//! The shipped design `feature` makes a pull request of an issue on a real Gitea. `to_merge` goes on from there.

use connect_tests::fleet::{Orchestrator, text};
use connect_tests::gitea::Gitea;
use connect_tests::provider::{Api, Provider, Reply};
use connect_tests::{World, assert_has, eventually, free_port};
use serde_json::{Value, json};

use super::support::{rule, run_after};

const REPO: &str = "/repos/alice/app";
const DESIGN: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../deploy/designs/feature.toml"
);
const FORGE: &str = "[credentials.forge]\nhost = '127.0.0.1'\ntoken_file = 'forge.token'\n\
                     [forges.main]\napi = 'gitea'\nhost = '127.0.0.1'\n";
const ROUND: &str = "implement:completed test:completed review:completed";

/// What the model says: a first try that its review sends back, a second, and a follow-up.
fn script() -> Vec<Reply> {
    let mut script = vec![Reply::finish("The brief."), Reply::finish("The plan.")];
    for (content, verdict) in [
        ("first", "changes_requested"),
        ("rounded", "approved"),
        ("documented", "approved"),
    ] {
        script.extend([
            Reply::call("edit_write", json!({"path": "sum.py", "content": content})),
            Reply::finish(&format!("It is {content}.")),
            Reply::call("finish", json!({"summary": "Read it.", "verdict": verdict})),
        ]);
    }
    script
}

/// Makes the repository with its webhook, and returns the ids of the labels `agent` and `other`.
fn set_up(gitea: &Gitea, orchestrator: &Orchestrator) -> [Value; 2] {
    let app = json!({"name": "app", "private": true, "auto_init": true, "default_branch": "main"});
    gitea.call("alice", "POST /user/repos", app);
    gitea.add_file("alice/app", "main", "Makefile", "test:\n\ttest -s sum.py\n");
    let target = json!({
        "url": format!("{}/api/v1/webhooks", orchestrator.url()),
        "content_type": "json",
        "secret": Orchestrator::SECRET,
    });
    let events = ["issues", "issue_comment", "pull_request"];
    let hook = json!({"type": "gitea", "active": true, "config": target, "events": events});
    gitea.call("alice", &format!("POST {REPO}/hooks"), hook);
    ["agent", "other"].map(|name| {
        let label = json!({"name": name, "color": "#00aabb"});
        gitea.call("alice", &format!("POST {REPO}/labels"), label)["id"].take()
    })
}

#[test]
fn the_shipped_design_delivers_and_only_an_allowed_label_starts_it() {
    let port = free_port();
    let repository = format!("http://127.0.0.1:{port}/alice/app");
    let reviewers = "reviewers = ['nobody', 'alice']";
    let orchestrator = Orchestrator::start(&(rule(&repository, "feature") + reviewers));
    orchestrator.cli(&["design", "save", DESIGN]);
    let gitea = Gitea::start(port, &orchestrator.path("ca.pem"));
    let [agent, other] = set_up(&gitea, &orchestrator);

    let world = World::new();
    let provider = Provider::script(script());
    world.write("forge.token", gitea.collaborator("bot", "alice/app"));
    let config = FORGE.to_owned() + &provider.config(&world, Api::Messages);
    let _daemon = orchestrator.enlist(world, &repository, &config);

    let post =
        |user: &str, path: &str, body| gitea.call(user, &format!("POST {REPO}/{path}"), body);
    let comments = |number: u64| gitea.get(&format!("{REPO}/issues/{number}/comments"));
    let run_number = |number: usize| run_after(&orchestrator, number - 1);

    // Gitea does not say which label is new, so alice's other label must not vouch for mallory's.
    gitea.collaborator("mallory", "alice/app");
    post(
        "mallory",
        "issues",
        json!({"title": "Not allowed", "labels": [agent]}),
    );
    let reason = eventually("a reason", || comments(1).get(0).cloned());
    assert_has(text(&reason["body"]), "allow");
    post("alice", "issues/1/labels", json!({"labels": [other]}));

    // Gitea sends two webhooks for this, and only one may count.
    post(
        "alice",
        "issues",
        json!({"title": "Add a sum", "labels": [agent]}),
    );
    let run = run_number(1);
    let path = format!("brief:completed plan:completed {ROUND} {ROUND} deliver:completed");
    let shipped = orchestrator.expect(&run, "shipped", &path);
    assert_eq!(shipped.cost_usd, provider.billed());
    let pull = gitea.get(&format!("{REPO}/pulls/3"));
    assert_eq!(pull["html_url"].as_str(), shipped.pull_request.as_deref());
    assert_eq!(pull["head"]["ref"], shipped.branch());
    assert_eq!(pull["title"], "WIP: Add a sum");
    assert_eq!(pull["requested_reviewers"][0]["login"], "alice");
    assert_has(text(&pull["body"]), "It is rounded.");
    assert_has(text(&pull["body"]), "as the check `connectd/test`");

    post(
        "alice",
        "issues/2/comments",
        json!({"body": "/connect Document it."}),
    );
    let path = format!("{ROUND} deliver:completed");
    let follow_up = orchestrator.expect(&run_number(2), "shipped", &path);
    assert_eq!(follow_up.follows(), run);
    assert!(provider.requests()[8].mentions("Document it."));
    let pull = gitea.get(&format!("{REPO}/pulls/3"));
    assert_has(text(&pull["body"]), "It is documented.");

    // The model has no more to say, and the issue tells of the failure.
    post(
        "alice",
        "issues",
        json!({"title": "Add more", "labels": [agent]}),
    );
    orchestrator.expect(&run_number(3), "failed", "brief:failed");
    let failure = eventually("the failure", || {
        let status = comments(4)[0]["body"].as_str()?.to_owned();
        Some(status).filter(|status| status.contains("Failed"))
    });
    assert_has(&failure, "the script has ended");
    assert_has(&failure, "/connect retry");
    assert_eq!(comments(1).as_array().unwrap().len(), 1);
    run_number(3);
}
