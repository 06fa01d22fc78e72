//! An errand outlasts lost answers, failures and restarts, and is out with one device at a time.

use connect_tests::backends::Postgres;
use connect_tests::fleet::Puppet;
use connect_tests::{assert_has, eventually};
use serde_json::json;

use super::desk::{Desk, poll};

#[test]
fn a_status_is_posted_by_one_device_at_a_time_until_it_is_current() {
    let postgres = Postgres::start();
    let mut desk = Desk::start(&postgres.config());
    let replica = desk.orchestrator.replica();
    let other = Desk::pair(&desk.orchestrator).at(&replica);
    let run = desk.label();
    assert_eq!(poll(&Puppet::pair(&desk.orchestrator), &[]), None);

    // The run changes while its status is out.
    let first = desk.errand("post_status");
    desk.ask("Which colour?");
    let list = eventually("the list of changes", || poll(&other, &[]));
    assert_eq!(list["task"]["kind"], "list_changed");
    assert_eq!(poll(&other, &[&list]), None);
    desk.report(&first, &json!({"kind": "done"}));

    // An answer that is lost on its way.
    let lost = desk.errand("post_status");
    let again = desk.errand("post_status");
    assert_ne!(lost["id"], again["id"]);
    assert_eq!(again["task"]["status"]["status"], "needs_input");

    desk.report(
        &again,
        &json!({"kind": "failed", "why": "the forge is away"}),
    );
    let shown = desk.orchestrator.cli(&["run", "show", &run]);
    assert_has(&shown, "the forge is away");
    desk.orchestrator.kill();
    desk.orchestrator.revive();
    desk.status(|status| status["status"] == "needs_input");
    assert!(desk.orchestrator.show(&run).json["forge_problem"].is_null());
}
