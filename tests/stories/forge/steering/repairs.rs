//! Red CI and conflicts are repaired once for a commit, and only while that is the agent's job.

use connect_tests::assert_has;
use connect_tests::backends::Postgres;
use serde_json::{Value, json};

use super::desk::{Desk, PULL};

fn red(fails_on_base: bool) -> Value {
    let check = json!({"name": "test", "output": "2 != 3\0", "fails_on_base": fails_on_base});
    json!({"hold": {"at": "nowhere"}, "failed_checks": [check]})
}

#[track_caller]
fn expect_remark(desk: &Desk, words: &str, runs: usize) {
    desk.status(|status| status["remarks"].to_string().contains(words));
    assert_eq!(desk.runs(), runs);
}

#[test]
fn red_ci_is_repaired_twice_at_most_and_not_for_a_person_or_the_base() {
    let postgres = Postgres::start();
    let desk = Desk::start(&postgres.config());
    desk.label();
    desk.push_and_deliver(1);

    desk.read_pull_request(1, &red(true));
    expect_remark(&desk, "fail on the base", 1);
    desk.read_pull_request(9, &red(false));
    expect_remark(&desk, "a person has pushed", 1);

    let mut without_log = red(false);
    without_log["failed_checks"][0]["lacks_log"] = true.into();
    desk.read_pull_request(1, &without_log);
    assert_eq!(desk.runs(), 1);

    desk.read_pull_request(1, &red(false));
    let job = desk.device.claim();
    assert_has(&desk.inbox(&job), "The check `test` failed:\n\n2 != 3");
    assert_eq!(job["asked_by"][0]["login"], "alice");
    assert!(job["phase"]["merge_base"].is_null());
    desk.read_pull_request(1, &red(false));
    desk.finish(&job, 1);
    desk.read_pull_request(1, &red(false));
    expect_remark(&desk, "has had its repair", 2);

    desk.read_pull_request(1, &json!({"has_conflicts": true}));
    assert_eq!(desk.push_and_deliver(2)["phase"]["merge_base"], true);
    desk.read_pull_request(2, &red(false));
    desk.push_and_deliver(3);
    desk.read_pull_request(3, &red(false));
    expect_remark(&desk, "`max_repairs` of 2", 4);

    desk.comment(PULL, "alice", "/connect Fix the failing test");
    assert_has(&desk.inbox(&desk.device.claim()), "2 != 3");
}
