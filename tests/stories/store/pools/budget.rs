//! The devices of a pool share the daily budget of their policy.

use connect_tests::fleet::{Orchestrator, Puppet, text};
use connect_tests::wait_until;
use serde_json::json;

use super::support::{join, stop};
use crate::store::support::{Database, on_both, start};

on_both!(devices_and_their_replacements_share_one_day);

/// Gives a device's policy a daily budget of $12. One attempt may spend $5.
fn with_daily_budget(mut device: Puppet) -> Puppet {
    device.profile["policies"][0]["daily_budget_usd"] = json!("12");
    device
}

fn start_agent(orchestrator: &Orchestrator) -> String {
    let design = "[[phase]]\nname = 'a'\nmodel = 'main/big-model'\n";
    orchestrator.start_run(design, Puppet::REPOSITORY, &[])
}

fn devices_and_their_replacements_share_one_day(database: Database) {
    wait_until("midnight to pass", || {
        jiff::Timestamp::now().as_second() % 86_400 < 86_370
    });
    let orchestrator = database.serve(Orchestrator::POOL);
    let member = || with_daily_budget(join(&orchestrator));
    let runs = [(); 5].map(|()| start_agent(&orchestrator));
    let [first, second, third] = [(); 3].map(|()| member());
    let jobs = [first.claim(), second.claim()];
    assert_eq!(
        jobs.each_ref().map(|job| text(&job["budget_cap"])),
        ["5"; 2]
    );

    // The other $2 are too few while those run. A command needs none, and another machine has its own.
    let command = start(&orchestrator, "a");
    assert_eq!(third.claim()["run"], command);
    let outsider = with_daily_budget(Puppet::pair(&orchestrator));
    let job = outsider.claim();
    assert_eq!(job["run"], runs[2]);
    assert!(job["budget_cap"].is_null());
    outsider.complete(&job, "5");

    for (device, job) in [&first, &second].into_iter().zip(&jobs) {
        device.complete(job, "4.5");
        stop(device, "last");
    }
    let replacement = member();
    let job = replacement.claim();
    assert_eq!(job["budget_cap"], "3");
    replacement.complete(&job, "3");
    let spent = orchestrator.metric("connect_pool_spent_today_usd{pool=\"main\"}");
    assert_eq!(spent, Some(12.0));

    std::thread::scope(|scope| {
        let next = scope.spawn(|| replacement.claim());
        let held = orchestrator.expect(&runs[4], "needs_input", "");
        let why = "the daily budget of the pool `main`, $12, is spent";
        assert!(held.reason().contains(why), "{held}");

        // Control: once that spending is an earlier day's, the run goes on.
        database.sql(
            &orchestrator,
            "UPDATE pool_spending SET day = day - 86400000",
        );
        orchestrator.cli(&["run", "restart", &runs[4]]);
        assert_eq!(next.join().unwrap()["budget_cap"], "5");
    });
}

#[test]
fn the_cap_of_an_ephemeral_device_that_vanished_counts_as_spent() {
    let orchestrator = Orchestrator::start("lease = '1s'");
    let token = orchestrator.cli(&["enrol", "--uses", "3", "--ephemeral"]);
    start_agent(&orchestrator);
    let caps = [(); 3].map(|()| {
        let device = with_daily_budget(Puppet::pair_with(&orchestrator, &token));
        device.claim()["budget_cap"].take()
    });
    assert_eq!(caps, ["5", "5", "2"]);
}
