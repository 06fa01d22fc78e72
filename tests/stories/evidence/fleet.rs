//! Checks and attestations in a fleet: a design's branches, the page, and what the orchestrator keeps.

use std::fs;

use connect_tests::backends::Postgres;
use connect_tests::fleet::http::send;
use connect_tests::fleet::session::Session;
use connect_tests::fleet::{Fleet, Orchestrator, Puppet, step, text};
use connect_tests::repository::write_script;
use connect_tests::state::read_json;
use connect_tests::sums::{self, ADD_IDLE_TEST, ADD_REAL_TEST, FIX};
use connect_tests::{assert_has, succeed, wait_until};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::support::{key_file, not_verified, statement_in, verify};

/// Returns the project's check as a design's phase. `more` follows its other keys.
fn check(more: &str) -> String {
    format!("[[phase]]\n{}{more}\n", sums::check())
}

/// Returns a `verify` of a run's branch that asks the orchestrator with `token`.
fn verify_at(fleet: &Fleet, run: &str, token: &str) -> std::process::Command {
    let world = &fleet.daemon.world;
    let mut command = verify(world, &format!("main..agent/{run}"), &key_file(world));
    command.args(["--orchestrator", fleet.url()]);
    command.env("CONNECT_CA_FILE", fleet.path("ca.pem"));
    command.env("CONNECT_TOKEN", token);
    command
}

#[test]
fn a_design_branches_on_the_findings_that_it_lists_and_on_no_other() {
    let fleet = Fleet::default();
    let world = &fleet.daemon.world;
    world.commit(&sums::GREEN);
    world.commit(&[("tests/<img src=x>.sh", "true\n")]);

    // The first try also removes a test. That is the graver finding, but the design does not list it.
    let work = format!(
        "if grep -q 'also pass without' /inbox/test/summary.md; then {ADD_REAL_TEST}
         else {FIX}; {ADD_IDLE_TEST}; rm tests/*img*; fi"
    );
    let run = fleet.start(&[
        step("work", &work, "max_visits = 2"),
        check("next = { passes_on_base = 'work' }"),
    ]);
    let path = "work:completed test:completed work:completed test:completed";
    let shown = fleet.expect(&run, "shipped", path);
    let last = &shown.json["attempts"][3];
    assert_eq!(last["verdict"], "tests_removed");
    assert_eq!(last["evidence"]["fails_on_base"], true);
    assert_eq!(last["check"]["commit"], shown.commit(2));

    let warning = "Warning: Test files were removed: tests/<img src=x>.sh";
    assert_has(&fleet.cli(&["run", "show", &run]), warning);
    let session = Session::sign_in(&fleet, &fleet.token);
    let page = session.page(&format!("/runs/{run}?attempt={run}-4")).body;
    assert_has(&page, "Test files were removed:</b> <code>tests/&#60;img");
    assert_has(&page, "The new and changed tests fail without the change.");
    assert_has(&page, &format!("attempts/{run}-4/attestation"));
}

#[test]
fn the_orchestrator_keeps_what_verifies_and_never_gets_the_private_key() {
    let fleet = Fleet::default();
    let world = &fleet.daemon.world;
    world.commit(&sums::GREEN);
    let run = fleet.start(&[step("work", FIX, ""), check(""), step("idle", "true", "")]);
    fleet.expect(
        &run,
        "shipped",
        "work:completed test:completed idle:completed",
    );

    let public = fs::read_to_string(key_file(world)).unwrap();
    assert_has(&fleet.cli(&["device", "keys"]), &public);
    let mut learned = fleet.audit_trail();
    learned.retain(|event| event["action"] == "device.key");
    assert_eq!(learned.len(), 1);
    let private = fs::read_to_string(world.state().signing_key_file()).unwrap();
    // This line has the private number. The public key is the control.
    assert!(!fleet.data().has_text(private.lines().nth(1).unwrap()));
    assert!(fleet.data().has_text(public.lines().nth(2).unwrap()));

    let viewer = fleet.cli(&["token", "create", "ci", "--role", "viewer"]);
    succeed(verify_at(&fleet, &run, &viewer).args(["--check", "test"]));
    assert_has(
        &not_verified(&mut verify_at(&fleet, &run, "")),
        "CONNECT_TOKEN",
    );
    assert_has(
        &not_verified(&mut verify_at(&fleet, &run, "no-such-token")),
        "cannot ask",
    );

    // Each receipt is the very one that its statement names, wherever it is fetched.
    let saved = fleet.cli(&["run", "attestations", &run, "--out", "saved"]);
    assert_eq!(saved.lines().count(), 4, "{saved}");
    let session = Session::sign_in(&fleet, &fleet.token);
    for attempt in [format!("{run}-1"), format!("{run}-2")] {
        let file = |kind: &str| fleet.path(&format!("saved/{attempt}.{kind}.json"));
        let receipt = fs::read_to_string(file("receipt")).unwrap();
        let statement = statement_in(&read_json(&file("attestation")));
        let hash = hex::encode(Sha256::digest(&receipt));
        assert_eq!(statement["predicate"]["receipt_sha256"], hash);
        let download = session.get(&format!("/attempts/{attempt}/receipt/download"));
        assert_eq!(download.body, receipt);
    }
}

#[test]
fn a_push_that_outlives_its_daemon_is_signed_by_the_next() {
    let mut fleet = Fleet::default();
    let wait = "touch reached; until [ -e resume ] || [ ! -e HEAD ]; do sleep 0.1; done";
    write_script(&fleet.daemon.world, "remote.git/hooks/post-receive", wait);
    let run = fleet.start(&[step("work", "touch done", "")]);
    let reached = fleet.daemon.world.path("remote.git/reached");
    wait_until("the push", || reached.exists());
    fleet.daemon.restart();
    fleet.daemon.world.write("remote.git/resume", "");

    fleet.expect(&run, "shipped", "work:completed");
    succeed(&mut verify_at(&fleet, &run, &fleet.token));
}

#[test]
fn a_device_can_tell_of_no_check_that_its_phase_is_not_and_of_only_one_key() {
    let postgres = Postgres::start();
    let orchestrator = Orchestrator::start(&postgres.config());
    let device = Puppet::pair(&orchestrator);
    let run = orchestrator.start_run(&step("work", "true", ""), Puppet::REPOSITORY, &[]);
    let job = device.claim();

    let commit = "C".repeat(40);
    let check = json!({
        "commit": commit,
        "merge_base": commit,
        "command": "make",
        "pinned": true,
        "passed": true,
    });
    let (status, problem) = device.report(&job, &[], json!({"check": check}));
    assert_eq!(status, 400);
    assert_has(text(&problem["error_description"]), "its phase is none");

    let pushed = json!({"commit": commit, "branch": format!("agent/{run}")});
    assert_eq!(device.report(&job, &[], pushed), (200, Value::Null));
    let route = format!("GET /commits/{}/attestations", commit.to_lowercase());
    let (_, page) = send(orchestrator.api(&route, &orchestrator.token));
    assert_eq!(page["items"][0]["dsseEnvelope"]["payload"], commit);

    let key = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
    let claim_with = |signing_key: String| {
        // With work waiting, the claim is answered at once.
        orchestrator.start_run(&step("work", "true", ""), Puppet::REPOSITORY, &[]);
        let claim = json!({
            "key": signing_key.len().to_string(),
            "free_slots": 1,
            "profile": device.profile,
            "signing_key": signing_key,
        });
        send(device.api("POST /device/claim").json(&claim)).0
    };
    assert_eq!(claim_with(key.repeat(2)), 400);
    assert_eq!(claim_with(key.to_owned()), 200);
    assert_has(&orchestrator.cli(&["device", "keys"]), key.trim_end());
}

#[test]
fn a_check_before_a_delivery_waits_for_a_device_that_can_post_its_status() {
    let orchestrator = Orchestrator::start("device_wait = '1s'");
    let device = Puppet::pair(&orchestrator);
    let start = |design: &str| orchestrator.start_run(design, Puppet::REPOSITORY, &[]);
    let deliver = "[[phase]]\nname = 'deliver'\ndeliver = 'pull_request'\n";
    let delivering = start(&(check("") + deliver));
    let alone = start(&check(""));

    let job = device.claim();
    assert_eq!(job["run"], alone);
    assert_eq!(
        job["run_url"],
        format!("{}/runs/{alone}", orchestrator.url())
    );
    let held = orchestrator.until(&delivering, |run| !run.is_running());
    assert_has(held.reason(), "has no [forges.NAME]");
}
