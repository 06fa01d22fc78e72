//! Rows that are of use only for a while.

use connect_tests::fleet::http::ok;
use connect_tests::fleet::{Puppet, step};
use connect_tests::wait_until;
use serde_json::json;

use super::support::{Database, on_both, start};

on_both!(
    old_bookkeeping_goes_and_records_stay,
    a_notice_is_dropped_when_its_hold_ends
);

fn old_bookkeeping_goes_and_records_stay(database: Database) {
    let orchestrator = database.serve("retention = '1s'\ndevice_wait = '1h'");
    let [revoked, active] = [(); 2].map(|()| Puppet::pair(&orchestrator));
    let run = start(&orchestrator, "a");
    ok(active
        .on(&active.claim(), "POST decline")
        .json(&json!({"reason": "not here"})));
    revoked.complete(&revoked.claim(), "1.5");
    orchestrator.cli(&["device", "revoke", &revoked.id]);
    let queued = start(&orchestrator, "a");
    ok(active
        .on(&active.claim(), "POST decline")
        .json(&json!({"reason": "live"})));

    let device = &active.id;
    for (name, time) in [("old", 1_i64), ("live", 1 << 50)] {
        let labels = if name == "old" { "[]" } else { "[\"agent\"]" };
        let inserts = format!(
            "INSERT INTO enrolments VALUES ('{name}', 'admin', {time}, 1, 0, NULL);
             INSERT INTO pairings VALUES ('{name}', '{name}', 'n', 'a', 'pending', NULL, 0, {time});
             INSERT INTO passes VALUES ('{name}', 'session', 't', {time});
             INSERT INTO spare_tokens VALUES ('{name}', '{device}', 0, {time});
             INSERT INTO notices VALUES ('{name}', 'needs_input', '{queued}', NULL, '', 0, 0, {time});
             INSERT INTO deliveries VALUES ('{name}', {time});
             INSERT INTO issue_labels VALUES ('{name}', '{labels}')"
        );
        database.sql(&orchestrator, &inserts);
    }
    database.sql(
        &orchestrator,
        &format!("INSERT INTO mirrors VALUES ('live', '{device}')"),
    );

    for query in [
        "SELECT token_sha256 FROM enrolments",
        "SELECT code_sha256 FROM pairings",
        "SELECT secret_sha256 FROM passes",
        "SELECT sha256 FROM spare_tokens",
        "SELECT id FROM notices",
        "SELECT sha256 FROM deliveries",
        "SELECT issue FROM issue_labels",
        "SELECT reason FROM declines",
        "SELECT repository FROM mirrors",
    ] {
        wait_until(query, || database.sql(&orchestrator, query) == "live");
    }
    assert_eq!(
        orchestrator
            .expect(&run, "shipped", "a:completed")
            .cost_usd
            .to_string(),
        "1.5"
    );
    assert_eq!(
        orchestrator
            .json(&["run", "history", &run])
            .as_array()
            .unwrap()
            .len(),
        2
    );
    orchestrator.receipt(&format!("{run}-1"));
}

fn a_notice_is_dropped_when_its_hold_ends(database: Database) {
    let refusing = axum::Router::new().fallback(async || axum::http::StatusCode::BAD_GATEWAY);
    let receiver = connect_tests::server::Server::plain(refusing);
    let orchestrator = database.serve(&format!(
        "[notify]\nurl = 'http://{}/hook'",
        receiver.address
    ));
    let design =
        step("a", "true", "approval = 'before'") + &step("b", "true", "approval = 'before'");
    let run = orchestrator.start_run(&design, Puppet::REPOSITORY, &[]);
    let owed_after = |control: &[&str]| {
        orchestrator.cli(&[&["run", control[0], &run], &control[1..]].concat());
        database.sql(&orchestrator, "SELECT SUBSTR(reason, 1, 3) FROM notices")
    };
    assert_eq!(owed_after(&["pause"]), "`a`");
    assert_eq!(owed_after(&["restart", "--from", "b"]), "`b`");
    assert_eq!(owed_after(&["approve"]), "");
    assert_eq!(owed_after(&["restart"]), "`b`");
    assert_eq!(owed_after(&["stop"]), "");
}
