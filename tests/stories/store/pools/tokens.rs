//! A pairing token serves as many machines as it says, and fixes their labels.

use std::fs;

use connect_tests::fleet::http::{ok, send};
use connect_tests::fleet::{Orchestrator, Puppet, step};
use serde_json::json;

use super::support::{is_let_in, join, listed, rejoin};
use crate::store::support::{Database, on_both};

on_both!(a_token_pairs_exactly_its_number_of_machines);

fn enrol(orchestrator: &Orchestrator, token: &str) -> u16 {
    let request = orchestrator.api("POST /pairing/enrol", token);
    send(request.json(&json!({"client_id": "machine"}))).0
}

fn a_token_pairs_exactly_its_number_of_machines(database: Database) {
    let orchestrator = database.serve("");
    let token = orchestrator.cli(&["enrol", "--uses", "4"]);
    let first = Puppet::pair_with(&orchestrator, &token);
    let (_, again) = rejoin(&orchestrator, &token, &first);
    assert_eq!(again["device"], first.id, "and it takes no use");

    let mut statuses = std::thread::scope(|scope| {
        let racers = [(); 6].map(|()| scope.spawn(|| enrol(&orchestrator, &token)));
        racers.map(|racer| racer.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 401, 401, 401]);
    assert_eq!(listed(&orchestrator, &[]).len(), 4);

    let leaked = orchestrator.cli(&["enrol", "--uses", "100"]);
    assert_eq!(enrol(&orchestrator, &leaked), 200);
    let said = orchestrator.cli(&["enrol", "--revoke-all"]);
    assert_eq!(said, "pairing tokens ended: 1");
    assert_eq!(enrol(&orchestrator, &leaked), 401);
    assert!(is_let_in(&first));
}

#[test]
fn a_device_cannot_claim_a_label_that_its_token_did_not_give() {
    let orchestrator = Orchestrator::start(Orchestrator::POOL);
    let start = |label: &str| {
        let phase = step("a", "true", &format!("labels = ['{label}']"));
        orchestrator.start_run(&phase, Puppet::REPOSITORY, &[])
    };
    let of_enrolment = orchestrator.cli(&["enrol", "--labels", "linux,small"]);
    let mut devices = [
        join(&orchestrator),
        Puppet::pair_with(&orchestrator, &of_enrolment),
        Puppet::pair(&orchestrator),
    ];
    for device in &mut devices {
        device.profile["labels"] = json!(["release"]);
    }
    let runs = ["release", "linux", "small"].map(start);
    let [of_pool, enrolled, free] = &devices;
    assert_eq!(of_pool.claim()["run"], runs[1]);
    assert_eq!(enrolled.claim()["run"], runs[2]);
    // Control: a token without labels leaves them to the device.
    assert_eq!(free.claim()["run"], runs[0]);

    let relabelled = start("gpu");
    orchestrator.reload(&Orchestrator::POOL.replace("linux", "gpu"));
    assert_eq!(of_pool.claim()["run"], relabelled);
    let shown = ok(of_pool.api("GET /device"));
    assert_eq!(shown["profile"]["labels"], json!(["gpu"]));
}

#[test]
fn a_pools_token_is_replaced_in_its_file_and_a_revoked_device_stays_out() {
    let orchestrator = Orchestrator::start(Orchestrator::POOL);
    let [kept, revoked] = [(); 2].map(|()| join(&orchestrator));
    orchestrator.cli(&["device", "revoke", &revoked.id]);
    let (_, refusal) = rejoin(&orchestrator, Orchestrator::POOL_TOKEN, &revoked);
    assert_eq!(refusal["error"], "access_denied");

    let new = "0123456789abcdef".repeat(2);
    let saved_on_windows = format!("\u{feff}{new}\r\n");
    fs::write(orchestrator.path("pool.token"), saved_on_windows).unwrap();
    assert_eq!(enrol(&orchestrator, Orchestrator::POOL_TOKEN), 401);
    assert_eq!(enrol(&orchestrator, &new), 200);
    assert!(is_let_in(&kept));

    fs::write(orchestrator.path("pool.token"), "short").unwrap();
    assert_eq!(enrol(&orchestrator, "short"), 401);
}

#[test]
fn a_weak_missing_or_shared_token_is_a_mistake() {
    let pool = |name: &str, file: &str| format!("[pools.{name}]\ntoken_file = '{file}'\n");
    let pools = [
        pool("a", "pool.token"),
        pool("b", "pool.token"),
        pool("c", "secret"),
        pool("d", "nowhere"),
    ];
    let Err(log) = Orchestrator::try_start(&pools.concat(), &[]) else {
        panic!("it has started");
    };
    for mistake in [
        "[pools.b]: [pools.a] has the same token",
        "[pools.c]: the token must be one word of 32 or more",
        "[pools.d]: cannot read",
    ] {
        assert!(log.contains(mistake), "{log}");
    }
    assert!(!log.contains(Orchestrator::POOL_TOKEN));
}
