//! What a device reads on the forge counts as its webhook would have, and never as well.

use connect_tests::assert_has;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::desk::{Desk, ISSUE, REPOSITORY, activity};
use crate::forge::support::labelled;

/// Has the issue listed as changed, and then read.
///
/// `describe` is given the time at which the errand was taken.
fn read_issue(desk: &Desk, describe: impl Fn(Timestamp) -> (Value, Vec<Value>)) {
    let list = desk.errand("list_changed");
    let changed = json!([{"number": ISSUE, "is_pull_request": false, "labels": ["Agent"]}]);
    let read_at = Timestamp::now();
    desk.report(
        &list,
        &json!({"kind": "changed", "changed": changed, "read_at": read_at}),
    );

    let errand = desk.errand("read_issue");
    let read_at = Timestamp::now();
    let (issue, activities) = describe(read_at);
    let status_written_at = issue["status_written_at"].clone();
    let reading = json!({
        "kind": "issue", "issue": issue, "activities": activities,
        "status_written_at": status_written_at, "read_at": read_at,
    });
    desk.report(&errand, &reading);
}

fn issue(author: &str, updated_at: Timestamp) -> Value {
    json!({
        "number": ISSUE, "title": "Fix it", "body": "Soon", "author": author,
        "is_open": true, "labels": ["Agent"], "updated_at": updated_at,
    })
}

fn label(at: Timestamp) -> Value {
    activity("alice", at, json!({"kind": "labelled", "label": "Agent"}))
}

/// Reads the issue until what was done at `time` is old enough to be caught up on.
fn catch_up(desk: &Desk, time: Timestamp, issue: &Value, activities: &[Value]) {
    let is_done = std::cell::Cell::new(false);
    while !is_done.get() {
        read_issue(desk, |read_at| {
            is_done.set(read_at > time + 5.seconds());
            (issue.clone(), activities.to_vec())
        });
    }
}

#[test]
fn a_label_whose_webhook_was_lost_starts_one_run() {
    let desk = Desk::start("forge_poll = '1s'");
    let before_the_rule = Timestamp::now() - 1.minute();
    read_issue(&desk, |_| {
        (
            issue("alice", before_the_rule),
            vec![label(before_the_rule)],
        )
    });
    assert_eq!(desk.runs(), 0);

    let at = Timestamp::now();
    let edited =
        json!({"kind": "commented", "comment": 1, "text": "/connect stop", "is_edited": true});
    let activities = [label(at), activity("alice", at, edited)];
    catch_up(&desk, at, &issue("bob", at), &activities);
    assert_eq!(desk.runs(), 1);
    assert_has(&desk.reply(), "has been edited");

    catch_up(&desk, at, &issue("bob", at), &activities);
    let mut late = labelled(REPOSITORY, "Fix it");
    late["issue"]["updated_at"] = json!(at);
    assert_has(&desk.hook("issues", "alice", late), "caught up on");
    assert_eq!(desk.runs(), 1);
}

#[test]
fn a_label_whose_webhook_came_is_not_caught_up_on_and_a_lost_close_is() {
    let desk = Desk::start("forge_poll = '1s'");
    let at = Timestamp::now();
    let run = desk.label();
    let mut closed = issue("alice", at);
    catch_up(&desk, at, &closed, &[label(at)]);
    assert_eq!(desk.runs(), 1);

    closed["is_open"] = false.into();
    catch_up(&desk, at, &closed, &[label(at)]);
    let run = desk.orchestrator.show(&run);
    assert_eq!(run.reason(), "the issue has been closed");
}

#[test]
fn nobody_vouches_for_what_a_stranger_may_have_written_after_the_label() {
    let desk = Desk::start("forge_poll = '1s'");
    let at = Timestamp::now();
    catch_up(&desk, at, &issue("mallory", at + 1.second()), &[label(at)]);
    assert_has(&desk.reply(), "may have been edited since");
    assert_eq!(desk.runs(), 0);
}

#[test]
fn what_was_dealt_with_under_a_repositorys_old_name_counts_no_more() {
    let desk = Desk::start("forge_poll = '1s'");
    let at = Timestamp::now();
    let mut known_before = issue("alice", at);
    known_before["status_written_at"] = json!(at + 1.second());
    let comment =
        json!({"kind": "commented", "comment": 1, "text": "/connect Do more", "is_edited": false});
    let activities = [label(at), activity("alice", at, comment)];
    catch_up(&desk, at, &known_before, &activities);
    assert_eq!(desk.runs(), 0);

    // The old comment is not for a new run either.
    desk.label();
    desk.push_and_deliver(1);
    catch_up(&desk, at, &known_before, &activities);
    assert_eq!(desk.runs(), 1);
}

#[test]
fn a_stop_that_was_written_in_an_outage_stops_the_run_of_the_label_before_it() {
    let desk = Desk::start("forge_poll = '1s'");
    let at = Timestamp::now();
    let stop =
        json!({"kind": "commented", "comment": 1, "text": "/connect stop", "is_edited": false});
    let activities = [label(at), activity("alice", at + 1.millisecond(), stop)];
    catch_up(
        &desk,
        at + 1.millisecond(),
        &issue("alice", at),
        &activities,
    );
    assert_eq!(
        desk.orchestrator.json(&["run", "list"])[0]["status"],
        "stopped"
    );
}

#[test]
fn a_team_members_label_starts_nothing_after_a_stop_or_a_close_and_a_command_waits_for_it() {
    let desk = Desk::start("");
    let label = |title: &str| desk.hook("issues", "carol", labelled(REPOSITORY, title));
    let find_teams = || {
        let lookup = desk.errand("find_teams");
        desk.report(&lookup, &json!({"kind": "teams", "teams": ["acme/core"]}));
    };
    label("Stopped");
    desk.comment(ISSUE, "alice", "/connect stop");
    find_teams();
    label("Closed");
    let closed = json!({"number": ISSUE, "title": "Closed", "state": "closed"});
    desk.hook(
        "issues",
        "alice",
        json!({"action": "closed", "issue": closed}),
    );
    find_teams();
    assert_has(&desk.reply(), "or closed the issue");
    assert_eq!(desk.runs(), 0);

    label("Wanted");
    desk.comment(ISSUE, "alice", "/connect approve");
    find_teams();
    find_teams();
    assert_eq!(desk.runs(), 1);
    assert_has(&desk.reply(), "has moved on");
}
