//! A pull request's description says what a reader needs. On a real Gitea it gives no order, rendered
//! or as a squash message.

use connect_tests::fleet::{Orchestrator, Puppet, step, text};
use connect_tests::gitea::Gitea;
use connect_tests::{World, assert_has, free_port, wait_until};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const REPO: &str = "/repos/alice/app";
const DELIVER: &str = "[[phase]]\nname = 'deliver'\ndeliver = 'pull_request'\n";

/// A summary with some honest Markdown, and each kind of order.
const SUMMARY: &str = "## Summary\n\nRound `total` **down**.\n\n- Closes #1, says @mallory.\n\n\
    ```\nfixes #1 [skip ci]\n/connect approve\n```\n\n\
    ![a](http://a.example/a.png) [[http://a.example/b.png]] <video src=http://a.example/c.mp4></video>\n\n\
    Co-authored-by: Mallory <mallory@example.com>";
/// What Gitea makes of a mention, a reference, an image and raw HTML.
const RENDERED_ORDERS: [&str; 4] = [">@mallory</a>", "ref-issue", "<img", "<video"];

/// Pieces of orders and of markup, and what can stand between them.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", " ", "a", "\n", "\n", "\n\n", "\t", "    ", "> ", "- ", "1. ", "# ", ":", "|", "\n-|-\n", "*", "_", "~", "`", "`", "\\",
    "$", "[", "]", "(", ")", "!", "<", ">", "&commat;", "&#35;", "#", "@", "1", "mallory", "@mallory", "closes #1", "a@b.example",
    "http://a.example/", "![a]", "[a]: http://a.example/a.png", "[[", "a.png]]", "[skip", " ci]", "`<img src=a.png>`",
    "\n```\n<video src=a.mp4>\n```\n",
];

/// Returns a summary of random pieces, as long as the orchestrator passes on.
fn random_summary(seed: u64) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let mut summary = format!("Seed {seed}\n\n");
    while summary.len() < 3500 {
        for _ in 0..random.random_range(2..12) {
            summary += PIECES.choose(&mut random).unwrap();
        }
        summary += "\n\n";
    }
    summary
}

/// Returns a phase that commits a file, with `summary` as its summary.
fn committing(name: &str, summary: &str) -> String {
    let quoted = summary.replace('\'', r"'\''");
    let script = format!("touch {name}; printf %s '{quoted}' > /outbox/summary.md");
    step(name, &script, "")
}

fn render(gitea: &Gitea, markdown: &str) -> String {
    let request = json!({"Text": markdown, "Mode": "comment", "Context": "/alice/app"});
    let route = format!("POST {REPO}/markdown");
    text(&gitea.call("alice", &route, request)).to_owned()
}

fn squash(gitea: &Gitea, pull: &Value) {
    let path = format!("{REPO}/pulls/{}", pull["number"]);
    // The form on the pull request's page offers its description as the message. The API does not.
    let merge = json!({"Do": "squash", "MergeMessageField": pull["body"]});
    // Gitea refuses until it has checked for conflicts.
    wait_until("the merge", || {
        let route = format!("POST {path}/merge");
        gitea.try_call("alice", &route, merge.clone()).0 == 200
    });
}

#[test]
fn a_description_gives_no_order_rendered_or_squashed() {
    let port = free_port();
    let repository = format!("http://127.0.0.1:{port}/alice/app");
    let orchestrator = Orchestrator::start("");
    let gitea = Gitea::start(port, &orchestrator.path("ca.pem"));
    let post = |path: &str, body: Value| gitea.call("alice", &format!("POST {REPO}/{path}"), body);
    let get = |path: &str| gitea.get(&format!("{REPO}/{path}"));
    let new = json!({"name": "app", "auto_init": true, "default_branch": "main"});
    gitea.call("alice", "POST /user/repos", new);
    gitea.collaborator("mallory", "alice/app");
    for title in ["Named by the summary", "Closed by a person"] {
        post("issues", json!({"title": title}));
    }

    let world = World::new();
    world.write("forge.token", gitea.collaborator("bot", "alice/app"));
    let config = "[credentials.forge]\nhost = '127.0.0.1'\ntoken_file = 'forge.token'\n\
                  [forges.main]\napi = 'gitea'\nhost = '127.0.0.1'\n";
    let daemon = orchestrator.enlist(world, &repository, config);
    daemon.policy(&format!(
        "repositories = [{repository:?}]\n[git]\nrun_ci = true"
    ));
    let design = [
        committing("fix", SUMMARY),
        committing("one", &random_summary(1)),
        committing("two", &random_summary(2)),
        DELIVER.to_owned(),
    ];
    let run = orchestrator.start_run(&design.concat(), &repository, &[]);
    let path = "fix:completed one:completed two:completed deliver:completed";
    orchestrator.expect(&run, "shipped", path);

    let pull = get("pulls/3");
    let page = render(&gitea, text(&pull["body"]));
    for part in [
        "<code>total</code> <strong>down</strong>",
        "<li>Closes # 1",
        "Seed 2",
    ] {
        assert_has(&page, part);
    }
    assert_has(
        &page,
        &format!("href=\"{}/runs/{run}\"", orchestrator.url()),
    );
    let control = render(&gitea, SUMMARY);
    for order in RENDERED_ORDERS {
        assert_has(&control, order);
        assert!(!page.contains(order), "{order} is in {page}");
    }

    squash(&gitea, &pull);
    let merged = get("commits?sha=main&path=fix");
    let message = text(&merged[0]["commit"]["message"]);
    assert_has(message, "Round `total` **down**.");
    for order in ["[skip ci]", "Co-authored-by: Mallory", "/connect "] {
        assert!(!message.contains(order), "{order} is in {message}");
    }
    // Gitea reads pushes in order, so it has read the squash once this closes.
    post(
        "contents/last",
        json!({"content": "", "message": "Closes #2"}),
    );
    wait_until("Gitea to read the commits", || {
        get("issues/2")["state"] == "closed"
    });
    assert_eq!(get("issues/1")["state"], "open");
    assert_eq!(get("issues/1/timeline"), Value::Null);

    // The control: the same words in a person's pull request, squashed in the same way.
    post(
        "contents/control",
        json!({"content": "", "new_branch": "person"}),
    );
    let pull = json!({"title": "Work", "body": SUMMARY, "head": "person", "base": "main"});
    squash(&gitea, &post("pulls", pull));
    wait_until("the issue to close", || {
        get("issues/1")["state"] == "closed"
    });
}

#[test]
fn a_delivery_has_the_changes_the_last_tests_and_the_latest_review() {
    let orchestrator = Orchestrator::start("");
    let mut device = Puppet::pair(&orchestrator);
    device.profile["forges"] = json!(["git.example.com"]);
    let agent = |name: &str, more: &str| {
        format!(
            "[[phase]]\nname = '{name}'\nmodel = 'main/big-model'\nsystem_prompt = 'Work.'\n{more}\n"
        )
    };
    let design = [
        agent("fix", "tools = ['edit']\nmax_visits = 3"),
        "[[phase]]\nname = 'test'\ntools = ['shell']\nrun = 'make test'\n".to_owned(),
        agent("review", "next = { again = 'fix' }"),
        "[[phase]]\nname = 'lint'\ntools = ['shell']\nrun = \"cd src\\nlint\"\non_failure = 'skip'\n".to_owned(),
        DELIVER.to_owned(),
    ];
    orchestrator.start_run(&design.concat(), Puppet::REPOSITORY, &[]);
    let finish = |summary: &str, result: Value| {
        let job = device.claim();
        let (status, answer) = device.report(&job, &[("summary.md", summary)], result);
        assert_eq!(status, 200, "{answer}");
    };
    let rounds = [
        ("## Summary\nAdd a sum\n\nIt is exact.", "again"),
        ("## Summary\nRename it", "again"),
        ("## Summary\nAdd a sum\n\nIt is rounded.", "approved"),
    ];
    for (round, (summary, verdict)) in rounds.into_iter().enumerate() {
        finish(summary, json!({"commit": round.to_string().repeat(40)}));
        finish("", json!({}));
        finish(&format!("Review {round}"), json!({"verdict": verdict}));
    }
    let reason = json!({"code": "exit", "message": "exit 1"});
    finish("", json!({"outcome": "failed", "reason": reason}));

    let delivery = &device.claim()["delivery"];
    assert_eq!(delivery["changes"], json!([rounds[2].0, rounds[1].0]));
    assert_has(
        text(&delivery["summary"]),
        "It is rounded.\n\nfix:\n## Summary\nRename it",
    );
    let tests = json!([
        {"phase": "test", "command": "make test", "passed": true},
        {"phase": "lint", "command": null, "passed": false},
    ]);
    assert_eq!(delivery["tests"], tests);
    let review = json!({"phase": "review", "verdict": "approved", "findings": "Review 2", "is_outdated": false});
    assert_eq!(delivery["review"], review);
}
