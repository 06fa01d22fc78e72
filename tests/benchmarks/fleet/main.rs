//! Measures how two replicas on PostgreSQL serve simulated devices, while one replica is killed halfway.
//!
//! The optional arguments are the number of devices, the attempts a second and the seconds.
#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot be set up should stop"
)]

mod caller;
mod device;
mod record;

use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use connect_policy::Span;
use connect_protocol::pairing::{NewEnrolment, TokenApplicant};
use connect_protocol::runs::RunRequest;
use connect_tests::backends::Postgres;
use connect_tests::fleet::{Orchestrator, Puppet, step};
use connect_tests::measure::{Targets, memory, numeric_argument};
use connect_tests::wait_until;
use futures_util::{StreamExt, stream};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::sleep_until;

use crate::caller::{Caller, client};
use crate::record::Record;

/// How long the admin waits before it repeats a call.
const ADMIN_PAUSE: Duration = Duration::from_millis(5);
/// How long `connectd` waits after a first failure.
const DAEMON_PAUSE: Duration = Duration::from_millis(200);

fn main() -> ExitCode {
    let devices = numeric_argument(1, 1000);
    let rate = numeric_argument(2, 100);
    let seconds = numeric_argument(3, 60);
    // Each device has connections of its own.
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();

    let postgres = Postgres::start();
    let mut first = Orchestrator::start(&postgres.config());
    let second = first.replica();
    first.cli(&["design", "save", first.design(&step("a", "true", ""))]);

    let record = Arc::new(Mutex::new(Record::default()));
    let runtime = Runtime::new().unwrap();
    let replicas = [&first, &second];
    let admin = Caller::new(replicas, &first.token, ADMIN_PAUSE);
    let starts = stream::iter(0..devices)
        .for_each_concurrent(8, |number| start_device(replicas, &admin, number, &record));
    runtime.block_on(starts);
    wait_until("every device to wait", || {
        let waiting = replicas.map(|replica| replica.metric("connect_devices_waiting").unwrap());
        waiting.iter().sum::<f64>() >= f64::from(devices)
    });

    let began = Instant::now();
    let load = runtime.spawn(start_runs(admin, rate, seconds, record.clone()));
    std::thread::sleep(Duration::from_secs(seconds.into()) / 2);
    first.kill();
    let killed = Instant::now();
    runtime.block_on(load).unwrap();
    wait_until("every run to end", || {
        // Asking more often would load the database that is measured.
        std::thread::sleep(Duration::from_millis(500));
        postgres.sql("SELECT COUNT(*) FROM runs WHERE status = 'running'") == "0"
    });

    let peak = memory(second.pid(), "status", "VmHWM").unwrap();
    println!(
        "{devices} devices, {rate} attempts a second for {seconds} s; one of two replicas killed halfway."
    );
    println!("The surviving replica's peak memory: {peak:.0} MiB.\n");
    let record = record.lock().unwrap();
    let p99 = record.print_dispatch_times(killed);
    judge(&record, &postgres, began, rate, p99)
}

/// Pairs a device, and sets it to work in the background.
async fn start_device(
    replicas: [&Orchestrator; 2],
    admin: &Caller,
    number: u32,
    record: &Arc<Mutex<Record>>,
) {
    let admin = admin.starting_at(number).current();
    let new = NewEnrolment::single_use(Span(Duration::from_secs(600)));
    let enrolment = admin.new_enrolment(&new).await.unwrap();
    let applicant = TokenApplicant {
        device_token: None,
        client_id: format!("device-{number}").parse().unwrap(),
    };
    let machine = client(replicas[0], &enrolment.token);
    let paired = machine.redeem_enrolment(&applicant).await.unwrap();

    let caller = Caller::new(replicas, &paired.access_token, DAEMON_PAUSE);
    tokio::spawn(device::work(caller.starting_at(number), record.clone()));
}

/// Starts runs on a fixed schedule, however slow the answers are, and at each replica in turn.
async fn start_runs(admin: Caller, rate: u32, seconds: u32, record: Arc<Mutex<Record>>) {
    let request =
        json!({"design": "test", "repository": Puppet::REPOSITORY, "task": "Do nothing."});
    let request: Arc<RunRequest> = Arc::new(serde_json::from_value(request).unwrap());
    let began = Instant::now();
    let mut calls = JoinSet::new();
    for number in 0..rate * seconds {
        let due = began + Duration::from_secs(number.into()) / rate;
        sleep_until(due.into()).await;
        let mut caller = admin.starting_at(number);
        let request = request.clone();
        let record = record.clone();
        calls.spawn(async move {
            let request = &*request;
            let run = caller
                .call(|client| async move { client.start_run(request).await })
                .await;
            record.lock().unwrap().run_was_due(run.id, due);
        });
    }
    calls.join_all().await;
}

fn judge(record: &Record, postgres: &Postgres, began: Instant, rate: u32, p99: f64) -> ExitCode {
    let count = |rows: &str| -> f64 {
        let printed = postgres.sql(&format!("SELECT COUNT(*) FROM {rows}"));
        printed.parse().unwrap()
    };
    let attempts = record.distinct_attempts() as f64;
    let claim_rate = attempts / (record.last_assignment() - began).as_secs_f64();
    let repeated = record.assignments() as f64 - attempts;
    let unassigned = count("attempts") - attempts;
    let unshipped = count("runs WHERE status <> 'shipped'");
    let wrong_logs = count(&format!(
        "attempts WHERE log_length <> {}",
        device::LOG.len()
    ));

    let mut targets = Targets::default();
    println!();
    targets.at_least(
        "claims a second",
        claim_rate,
        f64::from(rate) * 99.0 / 100.0,
    );
    targets.at_most("99th percentile of dispatch time in ms", p99, 250.0);
    targets.at_most("attempts handed out twice", repeated, 0.0);
    targets.at_most("attempts that reached no device", unassigned, 0.0);
    targets.at_most("runs that did not ship", unshipped, 0.0);
    targets.at_most("logs of a wrong length", wrong_logs, 0.0);
    targets.exit_code()
}
