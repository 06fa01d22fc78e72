//! A pool's device leaves the list when it is gone, and loses nothing if it was only away.

use connect_tests::fleet::http::ok;
use connect_tests::fleet::{Orchestrator, Puppet};
use connect_tests::wait_until;
use serde_json::json;

use super::support::{is_let_in, join, listed, rejoin, stop};
use crate::store::support::{Database, on_both, start};

on_both!(one_that_stops_leaves_at_once_and_hands_back_what_it_never_heard_of);

fn one_that_stops_leaves_at_once_and_hands_back_what_it_never_heard_of(database: Database) {
    let orchestrator = database.serve(&format!("lease = '1h'\n{}", Orchestrator::POOL));
    let [stopping, staying] = [(); 2].map(|()| join(&orchestrator));
    let run = start(&orchestrator, "a");
    let key = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
    let claim =
        json!({"key": "last", "free_slots": 1, "profile": stopping.profile, "signing_key": key});
    let unheard = ok(stopping.api("POST /device/claim").json(&claim));
    orchestrator.cli(&["device", "drain", &stopping.id]);

    stop(&stopping, "last");
    assert_eq!(listed(&orchestrator, &[]), [staying.id.as_str()]);
    assert_eq!(listed(&orchestrator, &["--left"]), [stopping.id.as_str()]);
    assert!(!is_let_in(&stopping));
    assert!(orchestrator.cli(&["device", "keys"]).contains("AAAA"));
    let job = staying.claim();
    assert_eq!(job["attempt"], unheard["attempt"]);
    staying.complete(&job, "0");
    orchestrator.expect(&run, "shipped", "a:completed");

    let (_, back) = rejoin(&orchestrator, Orchestrator::POOL_TOKEN, &stopping);
    assert_eq!(back["device"], stopping.id);
    assert_eq!(ok(stopping.api("GET /device"))["state"], "draining");
    let trail = orchestrator.audit_trail();
    let subject = format!("device:{}", stopping.id);
    let its_own = trail.iter().filter(|event| event["subject"] == subject);
    let actions: Vec<_> = its_own.map(|event| &event["action"]).collect();
    assert_eq!(
        actions[actions.len() - 2..],
        ["device.leave", "device.return"]
    );
}

#[test]
fn a_silent_one_leaves_and_comes_back_with_a_result_that_it_owes_or_the_pairing_token() {
    let orchestrator = Orchestrator::start("lease = '1s'\ndevice_wait = '1h'");
    let token = orchestrator.cli(&["enrol", "--uses", "2", "--ephemeral"]);
    let [idle, busy] = [(); 2].map(|()| Puppet::pair_with(&orchestrator, &token));
    let lasting = Puppet::pair(&orchestrator);
    let run = start(&orchestrator, "a");
    let job = busy.claim();
    // Its token expires, so it could not always come back after a restart.
    stop(&idle, "last");
    assert!(is_let_in(&idle));

    wait_until("both to leave", || {
        listed(&orchestrator, &[]) == [lasting.id.as_str()]
    });
    assert!(!is_let_in(&idle));
    busy.complete(&job, "0");
    let shipped = orchestrator.until(&run, |run| !run.is_running());
    assert_eq!(shipped.status.to_string(), "shipped");
    assert_eq!(listed(&orchestrator, &["--left"]), [idle.id.as_str()]);

    // The token has no use left for another machine, and this one needs none.
    assert_eq!(rejoin(&orchestrator, &token, &lasting).0, 401);
    assert_eq!(rejoin(&orchestrator, &token, &idle).1["device"], idle.id);
}
