//! A release covers the commit that the person saw, whichever way they ask.

use connect_tests::assert_has;
use connect_tests::fleet::session::Session;
use connect_tests::fleet::text;
use serde_json::json;

use super::desk::{Desk, PULL, commit};

#[test]
fn the_button_and_the_command_release_only_the_commit_that_was_seen() {
    let desk = Desk::start("");
    let orchestrator = &desk.orchestrator;
    let run = desk.label();
    desk.push_and_deliver(1);
    let browser = Session::sign_in(orchestrator, &orchestrator.token);
    let page = format!("/runs/{run}");
    assert_has(&browser.page(&page).body, "Let CI run");

    desk.comment(PULL, "alice", "/connect Add a test");
    let later = desk.push_and_deliver(2);
    assert!(!browser.page(&page).body.contains("Let CI run"));
    let page = format!("/runs/{}", text(&later["run"]));
    assert_has(&browser.page(&page).body, "Let CI run on 2222222222");
    let stale = browser.post(&page, &[("action", "release"), ("commit", &commit(1))]);
    assert_has(&stale.body, "has moved on");
    let refusal = orchestrator.refusal(&["run", "release", &run, "--commit", "1111111"]);
    assert_has(&refusal, &commit(2));

    browser.post(&page, &[("action", "release"), ("commit", &commit(2))]);
    let errand = desk.errand("release");
    assert_eq!(errand["task"]["commit"], commit(2));
    assert_eq!(errand["task"]["pull_request"], PULL);
    desk.report(
        &errand,
        &json!({"kind": "refused", "why": "allow force pushes"}),
    );
    let ci = orchestrator.show(&run).json["ci"].clone();
    assert_eq!(
        [&ci["state"], &ci["problem"]],
        ["held", "allow force pushes"]
    );

    let mut command = orchestrator.command(&["run", "release", &run]);
    let waiting = std::thread::spawn(move || command.output().unwrap());
    desk.report(&desk.errand("release"), &json!({"kind": "done"}));
    let output = waiting.join().unwrap();
    assert!(output.status.success());
    assert_has(&String::from_utf8_lossy(&output.stdout), &commit(2));
    assert!(!browser.page(&page).body.contains("Let CI run"));
}

#[test]
fn a_request_that_is_dealt_with_after_a_push_releases_nothing() {
    let desk = Desk::start("");
    let run = desk.label();
    desk.push_and_deliver(1);
    desk.comment(PULL, "carol", "/connect ci");
    desk.comment(PULL, "alice", "/connect Add a test");
    assert_has(&desk.reply(), "request for changes");
    desk.push_and_deliver(2);
    let lookup = desk.errand("find_teams");
    desk.report(&lookup, &json!({"kind": "teams", "teams": ["acme/core"]}));
    assert_has(&desk.reply(), "has moved on");

    // The daemon's account ends a release by marking the draft ready, and may be in `allow`.
    let ready = |author: &str| {
        let pull_request = json!({"number": PULL, "user": {"login": author}});
        let payload = json!({"action": "ready_for_review", "pull_request": pull_request});
        desk.hook("pull_request", "alice", payload);
        desk.orchestrator.show(&run).json["ci"]["state"].clone()
    };
    assert_eq!(ready("alice"), "held");
    assert_eq!(ready("bot"), "releasing");
}

#[test]
fn a_hold_that_was_built_on_is_not_released_and_dropping_it_ends_the_draft() {
    let desk = Desk::start("");
    desk.label();
    desk.push_and_deliver(1);
    let built_on = json!({"hold": {"at": "built_on", "holds": [commit(9)]}});
    desk.read_pull_request(2, &built_on);
    let status = desk.status(|status| status["ci"]["built_on"][0] == commit(9));
    assert_eq!(status["commands"], json!(["follow_up"]));
    desk.comment(PULL, "alice", "/connect ci");
    assert_has(&desk.reply(), "built on");

    desk.read_pull_request(3, &json!({"hold": {"at": "nowhere"}}));
    assert_eq!(desk.errand("release")["task"]["commit"], commit(3));
}
