//! A run that waits for a device follows the devices as they come and go.

use connect_tests::fleet::http::ok;
use connect_tests::fleet::{Orchestrator, Puppet, step, text};
use connect_tests::wait_until;
use serde_json::json;

use super::support::{Database, on_both, start};

on_both!(
    a_run_says_when_a_device_is_back_and_when_it_has_gone,
    a_run_goes_on_by_itself_and_no_device_declines_it_twice,
);

/// Lists the kinds of the events in a run's history.
fn history(orchestrator: &Orchestrator, run: &str) -> String {
    let entries = orchestrator.json(&["run", "history", run]);
    let entries = entries.as_array().unwrap().iter();
    let kinds: Vec<_> = entries.map(|entry| text(&entry["event"]["kind"])).collect();
    kinds.join(" ")
}

fn until_it_says(orchestrator: &Orchestrator, run: &str, words: &str) {
    orchestrator.until(run, |run| {
        run.reason.as_ref().is_some_and(|why| why.contains(words))
    });
}

fn a_run_says_when_a_device_is_back_and_when_it_has_gone(database: Database) {
    let orchestrator = database.serve("lease = '3s'\ndevice_wait = '1s'");
    let _replica = matches!(database, Database::Postgres(_)).then(|| orchestrator.replica());
    let [run, paused] = [(); 2].map(|()| start(&orchestrator, "a"));
    let design = step("a", "true", "labels = ['gpu']");
    let needs_label = orchestrator.start_run(&design, Puppet::REPOSITORY, &[]);
    let first_reason = orchestrator
        .expect(&run, "needs_input", "")
        .reason()
        .to_owned();
    for other in [&paused, &needs_label] {
        orchestrator.expect(other, "needs_input", "");
    }
    orchestrator.cli(&["run", "pause", &paused]);

    let device = Puppet::pair(&orchestrator);
    let stay_until_noticed_by = |run: &str| {
        orchestrator.until(run, |run| {
            assert_eq!(ok(device.poll("key"))["kind"], "idle");
            run.reason() == "a device that can take `a` is back; restart the run"
        })
    };
    stay_until_noticed_by(&run);
    until_it_says(&orchestrator, &run, &first_reason);
    assert_eq!(
        history(&orchestrator, &run),
        "started no_device device_back device_gone"
    );
    assert_eq!(history(&orchestrator, &needs_label), "started no_device");
    assert_eq!(history(&orchestrator, &paused), "started no_device control");

    orchestrator.cli(&["run", "resume", &paused]);
    stay_until_noticed_by(&paused);
    orchestrator.cli(&["run", "restart", &paused]);
    device.complete(&device.claim(), "0");
    orchestrator.expect(&paused, "shipped", "a:completed");
    let waits = database.sql(&orchestrator, "SELECT COUNT(*) FROM device_waits");
    assert_eq!(waits, "2");
}

fn a_run_goes_on_by_itself_and_no_device_declines_it_twice(database: Database) {
    let orchestrator =
        database.serve("continue_when_device_returns = true\ndevice_wait = '1s'\nretention = '1s'");
    let run = start(&orchestrator, "a");
    until_it_says(&orchestrator, &run, "the run goes on once a device can");

    // Each device comes when the other has gone, and declines.
    let mut devices = [(); 2].map(|()| Puppet::pair(&orchestrator));
    for (device, words) in devices.iter().zip(["not here", "nor here"]) {
        let decline = device.on(&device.claim(), "POST decline");
        ok(decline.json(&json!({"reason": words})));
        until_it_says(&orchestrator, &run, words);
        orchestrator.cli(&["device", "drain", &device.id]);
    }
    let declines = || database.sql(&orchestrator, "SELECT DISTINCT attempt FROM declines");
    wait_until("old declines to go", || declines() == format!("{run}-3"));

    // Another run's going on shows that the devices have been looked at since they came back.
    let witness = start(&orchestrator, "a");
    orchestrator.expect(&witness, "needs_input", "");
    for device in &devices {
        orchestrator.cli(&["device", "resume", &device.id]);
    }
    devices[0].complete(&devices[0].claim(), "0");
    orchestrator.expect(&witness, "shipped", "a:completed");
    assert_eq!(
        history(&orchestrator, &run),
        "started no_device device_back no_device device_back no_device"
    );

    devices[0].profile["policies"][0]["sha256"] = json!("a new policy");
    devices[0].complete(&devices[0].claim(), "0");
    orchestrator.expect(&run, "shipped", "a:completed");
}
