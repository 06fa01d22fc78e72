//! The day's budget, across processes and their deaths.

use std::fs;
use std::process::Stdio;

use connect_tests::fleet::{Daemon, Orchestrator};
use connect_tests::provider::{Api, Gate, Provider, Reply, phase};
use connect_tests::{Running, World, eventually};
use nix::sys::signal::Signal;

use super::support::{cost, spendthrift, usd};

/// A test that straddled midnight would have two days' budgets.
fn wait_out_midnight() {
    let left = 86_400 - jiff::Timestamp::now().as_second().unsigned_abs() % 86_400;
    if left < 60 {
        std::thread::sleep(std::time::Duration::from_secs(left + 1));
    }
}

#[test]
fn processes_on_one_state_folder_share_the_day() {
    wait_out_midnight();
    let provider = spendthrift();
    let world = provider.world(Api::Messages);
    world.policy("[limits]\ndaily_budget_usd = 1.5");
    let run = || world.run(&phase(&["edit"], "")).failed("budget");
    let runs = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(run))
            .map(|thread| thread.join().unwrap())
    });
    assert!(
        provider.billed() > usd("1.45") && provider.billed() <= usd("1.5"),
        "{}",
        provider.billed()
    );
    assert_eq!(
        (runs.iter().map(cost).sum(), world.state().charged()),
        (provider.billed(), provider.billed())
    );

    let sent = provider.requests().len();
    assert!(run().message().contains("limits.daily_budget_usd"));
    assert_eq!(provider.requests().len(), sent);

    // Control: once that spending is an earlier day's, the model runs again.
    fs::rename(
        &world.state().ledger_files()[0],
        world.state().ledger_file("2020-01-01"),
    )
    .unwrap();
    assert!(cost(&run()) > usd("1.4"));
}

#[test]
fn a_reservation_outlives_a_killed_daemon() {
    wait_out_midnight();
    let provider = Provider::script([
        Reply::text("never ends").held(&Gate::default()),
        Reply::text("Done."),
    ]);
    let world = provider.world(Api::Chat);
    world.policy("[limits]\ndaily_budget_usd = 0.1");
    let (mut command, _) = world.run_command(&phase(&[], ""), &world.remote_url());
    let mut daemon = Running::start(command.stdout(Stdio::null()).stderr(Stdio::null()));
    eventually("the request", || provider.requests().pop());
    daemon.signal(Signal::SIGKILL);
    daemon.wait();

    assert!(world.state().charged() > usd("0.099"));
    world.run(&phase(&[], "")).failed("budget");
    assert_eq!(provider.requests().len(), 1);
    world.policy("[limits]\ndaily_budget_usd = 0.2");
    world.run(&phase(&[], "")).completed();
    world.assert_nothing_left();
}

#[test]
fn a_damaged_ledger_stops_spending() {
    wait_out_midnight();
    let provider = Provider::answering(|_| Reply::text("Done."));
    let world = provider.world(Api::Chat);
    world.run(&phase(&[], "")).completed();
    fs::write(&world.state().ledger_files()[0], "?").unwrap();
    assert!(
        world
            .run(&phase(&[], ""))
            .failed("host")
            .message()
            .contains("is damaged")
    );
    assert_eq!(provider.requests().len(), 1);
}

#[test]
fn a_pools_new_machine_gets_only_what_the_old_one_left_of_the_day() {
    wait_out_midnight();
    let provider = spendthrift();
    let orchestrator = Orchestrator::start(Orchestrator::POOL);
    let run_on_a_new_machine = |phase_budget: &str| {
        let world = World::new();
        let tables = orchestrator.pairing_table(&world) + &provider.config(&world, Api::Messages);
        orchestrator.introduce(&world, &tables);
        let repository = world.remote_url();
        world.policy(&format!(
            "repositories = [{repository:?}]\n[limits]\ndaily_budget_usd = 1.5"
        ));
        let mut daemon = Daemon::start(world);
        let design = format!(
            "[[phase]]\nname = 'a'\nmodel = 'main/big-model'\ntools = ['edit']\nlimits.budget_usd = {phase_budget}"
        );
        let run = orchestrator.start_run(&design, &repository, &[]);
        let ended = orchestrator.until(&run, |run| !run.is_running());
        daemon.drain();
        ended
    };

    run_on_a_new_machine("1").assert_is("failed", "a:failed");
    let second = run_on_a_new_machine("1");
    second.assert_is("needs_input", "a:failed");
    let why = "the daily budget of the pool `main`, $1.5";
    assert!(second.reason().contains(why), "{second}");
    let billed = provider.billed();
    assert!(billed > usd("1.45") && billed <= usd("1.5"), "{billed}");
}
