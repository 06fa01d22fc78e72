//! A reloaded policy takes a tool away from an attempt that is running.

use connect_tests::fleet::{Daemon, Fleet, Orchestrator, pair};
use connect_tests::mcp::{Revision, Tracker, add_credential};
use connect_tests::provider::{Api, Gate, Provider, Reply, phase};
use connect_tests::server::Authority;
use connect_tests::{World, assert_has, wait_until};
use serde_json::json;

use super::support::call;

#[test]
fn a_tool_that_leaves_the_policy_is_refused_at_its_next_call() {
    let authority = Authority::default();
    let tracker = Tracker::start(Revision::Current, &authority, &[]);
    let calling = |tool| call("builtin", "tracker", tool, json!({"number": 7}));
    let gate = Gate::default();
    let provider = Provider::script([
        calling("close_issue"),
        calling("close_issue").held(&gate),
        calling("get_issue"),
        Reply::finish("Done."),
    ]);
    let orchestrator = Orchestrator::start("");
    let world = World::new();
    let config = provider.config(&world, Api::Messages);
    let world = pair(world, &orchestrator, orchestrator.url(), &config);
    add_credential(&world, &authority);
    let repositories = format!("repositories = [{:?}]\n", world.remote_url());
    let policy = |tools: &str| repositories.clone() + &tracker.table("tracker", tools);
    world.policy(&policy("tools = ['*_issue']"));
    let fleet = Fleet {
        daemon: Daemon::start(world),
        orchestrator,
    };

    let run = fleet.start(&[format!(
        "[[phase]]\n{}",
        phase(&["read"], "mcp = ['tracker']")
    )]);
    wait_until("the second request", || provider.requests().len() == 2);
    fleet.daemon.policy(&policy("tools = ['get_issue']"));
    gate.open();
    let shipped = fleet.until(&run, |run| !run.is_running());

    assert_eq!(tracker.calls(), ["close_issue", "get_issue"]);
    assert_has(&provider.tool_results()[1], "the policy has been reloaded");
    let denials = &shipped.attempts[0].result.as_ref().unwrap().denials;
    assert_eq!(denials[0].subject, "mcp__tracker__close_issue");
}
