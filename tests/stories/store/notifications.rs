//! The `[notify]` webhook hears of each event that it has asked for, once.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Json, Router};
use connect_tests::fleet::http::ok;
use connect_tests::fleet::{Orchestrator, Puppet, step, text};
use connect_tests::server::Server;
use connect_tests::wait_until;
use serde_json::{Value, json};

use super::support::{Database, on_both, start};

on_both!(
    failures_and_nearly_spent_budgets_are_announced_once,
    only_a_device_that_falls_silent_by_itself_is_lost,
);

/// A webhook that keeps the calls that it gets.
struct Receiver {
    server: Server,
    calls: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    fn start() -> Self {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let record = calls.clone();
        let keep = async move |Json(body): Json<Value>| record.lock().unwrap().push(body);
        let server = Server::plain(Router::new().fallback(keep));
        Self { server, calls }
    }

    fn config(&self) -> String {
        format!("[notify]\nurl = 'http://{}/hook'", self.server.address)
    }

    /// Waits until nothing is owed, and returns the calls since the last time.
    fn take(&self, database: &Database, orchestrator: &Orchestrator) -> Vec<Value> {
        wait_until("every notice to be sent", || {
            database.sql(orchestrator, "SELECT COUNT(*) FROM notices") == "0"
        });
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    fn wait_for_a_call(&self) {
        wait_until("a call", || !self.calls.lock().unwrap().is_empty());
    }
}

/// Lists the calls as `EVENT: REASON`, sorted.
fn describe(calls: &[Value]) -> Vec<String> {
    let line = |call: &Value| format!("{}: {}", text(&call["event"]), text(&call["reason"]));
    let mut lines: Vec<_> = calls.iter().map(line).collect();
    lines.sort();
    lines
}

fn agent_phases(names: &str) -> String {
    let phase = |name| format!("[[phase]]\nname = '{name}'\nmodel = 'main/big-model'\n");
    names.chars().map(phase).collect()
}

fn fail(device: &Puppet) {
    let failure = json!({"outcome": "failed", "reason": {"code": "exit", "message": "it broke"}});
    assert_eq!(device.report(&device.claim(), &[], failure).0, 200);
}

fn failures_and_nearly_spent_budgets_are_announced_once(database: Database) {
    let receiver = Receiver::start();
    let orchestrator = database.serve(&format!(
        "{}\nevents = ['run_failed', 'run_budget_low', 'environment_budget_low']\n\
         [environments.team]\nmonthly_budget_usd = 10",
        receiver.config()
    ));
    let _replica = matches!(database, Database::Postgres(_)).then(|| orchestrator.replica());
    let device = Puppet::pair(&orchestrator);
    let options = ["--environment", "team", "--budget", "5"];
    let start_paid =
        |phases| orchestrator.start_run(&agent_phases(phases), Puppet::REPOSITORY, &options);
    let spend = |cost| device.complete(&device.claim(), cost);

    let run = start_paid("abcd");
    spend("3.99");
    assert_eq!(receiver.take(&database, &orchestrator), [] as [Value; 0]);
    spend("0.01");
    spend("0.5");
    fail(&device);
    let calls = receiver.take(&database, &orchestrator);
    assert_eq!(
        describe(&calls),
        [
            "run_budget_low: the run has spent $4 of its budget of $5",
            "run_failed: `d` failed: it broke",
        ]
    );
    assert!(calls.iter().all(|call| call["run"]["id"] == run));

    // This run ships, so its own budget is no news. Nor has anybody asked for `needs_input`.
    start_paid("a");
    spend("4.5");
    start_paid("a");
    spend("0.25");
    let waiting = step("a", "true", "approval = 'before'");
    orchestrator.start_run(&waiting, Puppet::REPOSITORY, &[]);
    let calls = receiver.take(&database, &orchestrator);
    let environment = &calls[0]["environment"];
    let month = text(&environment["month"]);
    assert_eq!(
        describe(&calls),
        [format!(
            "environment_budget_low: `team` has spent $9 of its budget of $10 for {month}"
        )]
    );
    assert_eq!(environment["name"], "team");
}

fn only_a_device_that_falls_silent_by_itself_is_lost(database: Database) {
    let receiver = Receiver::start();
    let config = format!("lease = '4s'\n{}", receiver.config());
    let mut orchestrator = database.serve(&format!("{config}\nevents = ['device_lost']"));
    let [steady, lost, drained, revoked] = [(); 4].map(|()| Puppet::pair(&orchestrator));
    std::thread::scope(|scope| {
        for device in [&steady, &lost, &drained, &revoked] {
            scope.spawn(|| ok(device.poll("key")));
        }
    });
    orchestrator.cli(&["device", "drain", &drained.id]);
    orchestrator.cli(&["device", "revoke", &revoked.id]);

    orchestrator.kill();
    // The outage itself, which must outlast the lease.
    std::thread::sleep(Duration::from_secs(4));
    orchestrator.revive();
    let _replica = matches!(database, Database::Postgres(_)).then(|| orchestrator.replica());
    // A daemon pauses before it calls again, for longer than the first check of the devices takes.
    std::thread::sleep(Duration::from_millis(1500));
    wait_until("a call", || {
        ok(steady.poll("key"));
        !receiver.calls.lock().unwrap().is_empty()
    });
    ok(steady.poll("key"));
    let calls = receiver.take(&database, &orchestrator);
    assert_eq!(
        describe(&calls),
        ["device_lost: the device `puppet` has been silent for 4s"]
    );
    assert_eq!(calls[0]["device"]["id"], lost.id);

    // Only a device that has been back can be lost again.
    orchestrator.cli(&["device", "drain", &steady.id]);
    orchestrator.cli(&["device", "resume", &drained.id]);
    ok(lost.poll("key"));
    receiver.wait_for_a_call();
    let calls = receiver.take(&database, &orchestrator);
    assert_eq!(calls.len(), 1, "{calls:?}");
    assert_eq!(calls[0]["device"]["id"], lost.id);
}

#[test]
fn without_a_list_of_events_every_call_is_about_a_run_that_waits() {
    let receiver = Receiver::start();
    let database = Database::Sqlite;
    let orchestrator = database.serve(&format!("device_wait = '1s'\n{}", receiver.config()));
    let run = start(&orchestrator, "a");
    let next_call = || {
        receiver.wait_for_a_call();
        describe(&receiver.take(&database, &orchestrator)).join("\n")
    };
    assert!(next_call().starts_with("needs_input: no device is online"));

    let device = Puppet::pair(&orchestrator);
    std::thread::scope(|scope| {
        scope.spawn(|| fail(&device));
        let call = next_call();
        orchestrator.cli(&["run", "restart", &run]);
        assert_eq!(
            call,
            "needs_input: a device that can take `a` is back; restart the run"
        );
    });
    orchestrator.expect(&run, "failed", "a:failed");
    assert_eq!(receiver.take(&database, &orchestrator), [] as [Value; 0]);

    let misspelt = format!("{}\nevents = ['failed']", receiver.config());
    let refusal = Orchestrator::try_start(&misspelt, &[]).err().unwrap();
    assert!(refusal.contains("`run_failed`"), "{refusal}");
}
