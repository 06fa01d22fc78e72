//! kill -9 at the moments that matter most.

use std::process::Command;

use connect_protocol::ReasonCode;
use connect_protocol::runs::{AttemptState, Status};
use connect_tests::fleet::{Daemon, Fleet, HOLD, Orchestrator, pair, step};
use connect_tests::provider::{self, Api, Gate, Provider, Reply};
use connect_tests::server::Server;
use connect_tests::{World, git_server, succeed, wait_until};
use serde_json::json;

use super::support::{assert_tidy, hook};

/// Kills the daemon while the remote is in this hook. The hook goes on with `then` once [`resume`]d.
fn killed_in_hook(name: &str, then: &str) -> (Fleet, String) {
    let phase = step("work", "date +%N >> done; echo kept > /outbox/notes.md", "");
    kill_in_hook(Fleet::default(), phase, name, then)
}

fn kill_in_hook(mut fleet: Fleet, phase: String, name: &str, then: &str) -> (Fleet, String) {
    let wait = "touch reached; until [ -e resume ] || [ ! -e HEAD ]; do sleep 0.1; done";
    hook(
        &fleet.daemon.world,
        name,
        &format!("[ -e reached ] && exit\n{wait}\n{then}"),
    );
    let run = fleet.start(&[phase]);
    wait_until("the push", || {
        fleet.daemon.world.path("remote.git/reached").exists()
    });
    fleet.daemon.kill();
    (fleet, run)
}

fn resume(fleet: &Fleet) {
    fleet.daemon.world.write("remote.git/resume", "");
}

fn commits(fleet: &Fleet, run: &str) -> Vec<String> {
    fleet
        .daemon
        .world
        .git(&["rev-list", &format!("main..agent/{run}")])
        .lines()
        .map(Into::into)
        .collect()
}

#[test]
fn a_push_that_outlives_its_daemon_is_delivered_and_not_redone() {
    let (mut fleet, run) = killed_in_hook("pre-receive", "");
    fleet.daemon.restart();
    // The remote is slow: it takes longer than the daemon would wait for a remote alone. So the daemon
    // gets this right only if it sees that git is still at work.
    std::thread::sleep(std::time::Duration::from_secs(7));
    resume(&fleet);
    let shown = fleet.expect(&run, "shipped", "work:completed");
    assert_eq!(commits(&fleet, &run), [shown.commit(0)]);
    assert_eq!(
        shown.artefact_names(0),
        ["diff.patch", "notes.md", "summary.md"]
    );
    let receipt = fleet.daemon.world.state().receipt(&format!("{run}-1"));
    assert_eq!(receipt.result.commit, shown.result(0).commit);
    assert_tidy(&fleet.daemon);
}

#[test]
fn a_commit_that_arrived_counts_after_its_lease_and_after_the_run_was_held() {
    for (device_wait, status) in [("1h", Status::Running), ("1s", Status::NeedsInput)] {
        let fleet = Fleet::new(&format!("lease = '8s'\ndevice_wait = '{device_wait}'"), "");
        let (mut fleet, run) = kill_in_hook(
            fleet,
            step("work", "date +%N >> done", ""),
            "post-receive",
            "",
        );
        resume(&fleet);
        fleet.until(&run, |run| {
            run.state(0) == Some(AttemptState::Lost) && run.status == status
        });
        fleet.daemon.restart();
        fleet.until(&run, |run| run.status == Status::Shipped);
        let shown = fleet.expect(&run, "shipped", "work:completed");
        assert_eq!(commits(&fleet, &run), [shown.commit(0)]);
    }
}

#[test]
fn a_push_that_landed_as_the_run_was_stopped_is_not_done_again() {
    let fleet = Fleet::default();
    let wait = "touch reached; until [ -e resume ] || [ ! -e HEAD ]; do sleep 0.1; done";
    hook(&fleet.daemon.world, "post-receive", wait);
    let run = fleet.start(&[step("work", "date +%N >> done", "")]);
    wait_until("the push", || {
        fleet.daemon.world.path("remote.git/reached").exists()
    });
    fleet.cli(&["run", "stop", &run]);
    resume(&fleet);
    fleet.until(&run, |run| run.outcome(0).is_some());
    fleet.expect(&run, "stopped", "work:completed");
    fleet.cli(&["run", "restart", &run]);
    let shown = fleet.expect(&run, "shipped", "work:completed");
    assert_eq!(commits(&fleet, &run), [shown.commit(0)]);
}

#[test]
fn a_commit_that_arrived_counts_even_under_a_later_one() {
    let (mut fleet, run) = killed_in_hook("post-receive", "");
    resume(&fleet);
    let world = &fleet.daemon.world;
    let branch = format!("agent/{run}");
    let journal = world.state().journal(&format!("{run}-1"));
    world.write(journal.artefact_file("notes.md"), "replaced after the push");
    let later = world.git(&[
        "commit-tree",
        "-p",
        &branch,
        "-m",
        "Review",
        &format!("{branch}^{{tree}}"),
    ]);
    world.git(&["branch", "--force", &branch, &later]);
    fleet.daemon.restart();
    let shown = fleet.expect(&run, "shipped", "work:completed");
    assert_eq!(commits(&fleet, &run), [&later, shown.commit(0)]);
}

#[test]
fn an_agent_whose_commit_arrived_is_not_paid_for_twice() {
    let write = Reply::call("edit_write", json!({"path": "new.txt", "content": "new"}));
    let provider = Provider::script([write, Reply::text("Done.")]);
    let keys = World::new();
    let fleet = Fleet::new("", &provider.config(&keys, Api::Messages));
    let phase = format!("[[phase]]\n{}", provider::phase(&["edit"], ""));
    let (mut fleet, run) = kill_in_hook(fleet, phase, "post-receive", "");
    resume(&fleet);
    fleet.daemon.restart();
    let shown = fleet.expect(&run, "shipped", "agent:completed");
    assert_eq!(shown.result(0).usage.cost_usd, provider.billed());
    assert!(
        shown.artefact_names(0).contains(&"context-audit.md"),
        "{shown}"
    );
}

#[test]
fn a_commit_that_did_not_arrive_keeps_its_patch_and_is_made_again() {
    let (mut fleet, run) = killed_in_hook("pre-receive", "exit 1");
    resume(&fleet);
    fleet.daemon.restart();
    let shown = fleet.expect(&run, "shipped", "work:failed work:completed");
    assert_eq!(shown.result(0).commit, None);
    assert!(shown.artefact_names(0).contains(&"diff.patch"));
    assert_eq!(commits(&fleet, &run), [shown.commit(1)]);
    assert_tidy(&fleet.daemon);
}

#[test]
fn a_commit_that_a_server_may_still_take_holds_the_run_and_is_required_once_confirmed() {
    let orchestrator = Orchestrator::start("");
    let world = World::new();
    let server = Server::plain(git_server::router(world.root(), None));
    let repository = format!("http://{}/remote.git", server.address);
    // The server keeps the objects, so that the test can let the commit land later.
    let wait = "touch reached; until [ -e resume ] || [ ! -e HEAD ]; do sleep 0.1; done";
    hook(
        &world,
        "pre-receive",
        &format!("cp -r $GIT_QUARANTINE_PATH/* objects/; {wait}; exit 1"),
    );
    let mut daemon = orchestrator.enlist(world, &repository, "");
    let design =
        step("work", "date +%N >> done", "retries = 1") + &step("next", "test -e done", "");
    let run = orchestrator.start_run(&design, &repository, &[]);
    wait_until("the push", || {
        daemon.world.path("remote.git/reached").exists()
    });
    daemon.kill();
    daemon.world.write("remote.git/resume", "");
    daemon.restart();
    let held = orchestrator.expect(&run, "needs_input", "work:failed");
    let commit = held.result(0).unconfirmed_commit.as_ref().unwrap();

    orchestrator.cli(&["run", "approve", &run]);
    let held = orchestrator.expect(&run, "needs_input", "work:failed next:failed");
    assert_eq!(held.reason_code(1), Some(ReasonCode::MissingCommit));
    daemon
        .world
        .git(&["update-ref", &format!("refs/heads/agent/{run}"), commit]);
    orchestrator.cli(&["run", "restart", &run]);
    orchestrator.expect(&run, "shipped", "work:failed next:failed next:completed");
}

#[test]
fn a_held_commit_that_landed_is_reported_in_place_of_its_hold() {
    let orchestrator = Orchestrator::start("");
    let world = World::new();
    let server = Server::plain(git_server::router(world.root(), None));
    let repository = format!("http://{}/remote.git", server.address);
    let wait = "touch reached; until [ -e resume ] || [ ! -e HEAD ]; do sleep 0.1; done";
    hook(&world, "post-receive", wait);
    let mut daemon = orchestrator.enlist(world, &repository, "");
    let run = orchestrator.start_run(&step("work", "touch done", ""), &repository, &[]);
    wait_until("the push", || {
        daemon.world.path("remote.git/reached").exists()
    });
    daemon.restart();
    daemon.world.write("remote.git/resume", "");

    let shown = orchestrator.expect(&run, "shipped", "work:completed");
    let work = daemon.world.git(&["rev-parse", &format!("agent/{run}^")]);
    assert_eq!(shown.commit(0), work);
    assert!(shown.result(0).ci_held);
}

#[test]
fn an_interrupted_attempt_reports_what_it_spent_and_what_was_in_flight() {
    let look = Reply::call("read", json!({"path": "README.md"}));
    let provider = Provider::script([
        look,
        Reply::text("Cut.").held(&Gate::default()),
        Reply::text("Done."),
    ]);
    let orchestrator = Orchestrator::start("");
    let world = World::new();
    let config = provider.config(&world, Api::Messages);
    let mut daemon = Daemon::start(pair(world, &orchestrator, orchestrator.url(), &config));
    let design = format!("[[phase]]\n{}", provider::phase(&["read"], ""));
    let run = orchestrator.start_run(&design, &daemon.world.remote_url(), &[]);
    wait_until("the second request", || provider.requests().len() == 2);
    daemon.kill();
    let billed = provider.billed();
    let charged = daemon.world.state().charged();
    daemon.restart();

    let shown = orchestrator.expect(&run, "shipped", "agent:failed agent:completed");
    let usage = shown.result(0).usage;
    assert!(
        usage.cost_usd == charged && usage.cost_usd > billed,
        "{usage:?}; ledger {charged}, billed {billed}"
    );
    assert_eq!(usage.input_tokens, 100);
    assert!(usage.estimated);

    let attempt = format!("{run}-1");
    let state = daemon.world.state();
    assert_eq!(
        state.receipt_json(&attempt),
        orchestrator.receipt_json(&attempt)
    );
    let receipt = state.receipt(&attempt);
    assert_eq!(receipt.tool_calls[0].tool, "read");
    assert!(receipt.policy_sha256.is_some());
    assert!(receipt.image_digest.is_some());
    assert!(receipt.start_commit.is_some());
    assert!(format!("{:?}", receipt.layers).contains("budget"));
    assert_tidy(&daemon);
}

#[test]
fn a_sandbox_dies_with_its_daemon_and_the_next_start_removes_only_its_own() {
    let mut fleet = Fleet::default();
    let other = World::new();
    let run = fleet.start(&[step("work", &format!("sleep 999 & {HOLD}"), "")]);
    fleet.daemon.holding(&format!("{run}-1"));
    let container = fleet.daemon.world.containers().remove(0);
    let docker = |arguments: &[&str]| succeed(Command::new("docker").args(arguments));
    let is_running = || docker(&["inspect", "--format={{.State.Running}}", &container]) == "true";
    assert!(is_running());
    fleet.daemon.kill();
    wait_until("the sandbox to die", || !is_running());
    let attempts = &fleet.daemon.status()["attempts"];
    assert_eq!(
        [&attempts[0]["state"], &attempts[0]["step"]],
        ["interrupted", "drive"]
    );

    // As the engine leaves one that it was still making when the daemon died.
    let stray = |world: &World| {
        let state = format!("--label={}", world.state().engine_label());
        docker(&[
            "create",
            &state,
            "--label=connectd.attempt=stray",
            "localhost/connectd-base",
            "true",
        ])
    };
    stray(&fleet.daemon.world);
    let foreign = stray(&other);
    fleet.daemon.restart();
    fleet.daemon.release(&format!("{run}-2"));
    fleet.expect(&run, "shipped", "work:failed work:completed");
    assert_tidy(&fleet.daemon);
    docker(&["rm", &foreign]);
}

#[test]
fn a_delivered_journal_that_was_half_removed_is_not_kept_as_undelivered() {
    let mut fleet = Fleet::default();
    let run = fleet.start(&[step("work", "true", "")]);
    fleet.expect(&run, "shipped", "work:completed");
    assert_tidy(&fleet.daemon);
    fleet.daemon.kill();

    // What a kill leaves just after the first step of the removal.
    let state = fleet.daemon.world.state();
    let attempt = format!("{run}-1");
    let receipt = state.receipt_json(&attempt);
    state.journal(&attempt).write_half_removed(&receipt);

    fleet.daemon.restart();
    assert_tidy(&fleet.daemon);
}
