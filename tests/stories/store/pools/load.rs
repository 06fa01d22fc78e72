//! The metrics say how much work waits for each set of labels, and for each pool.

use connect_tests::fleet::{Orchestrator, Puppet, step};

use super::support::join;
use crate::store::support::{Database, on_both};

on_both!(a_pools_demand_is_what_it_runs_and_what_waits_for_its_labels);

fn a_pools_demand_is_what_it_runs_and_what_waits_for_its_labels(database: Database) {
    let orchestrator = database.serve(&format!("device_wait = '1h'\n{}", Orchestrator::POOL));
    let start = |labels: &str| {
        let phase = step("a", "true", &format!("labels = {labels}"));
        orchestrator.start_run(&phase, Puppet::REPOSITORY, &[])
    };
    let lengths = || {
        ["", "linux", "gpu,linux"].map(|labels| {
            orchestrator.metric(&format!("connect_queue_length{{labels={labels:?}}}"))
        })
    };
    let demand = || orchestrator.metric("connect_pool_demand{pool=\"main\"}");
    assert_eq!(lengths(), [Some(0.0), Some(0.0), None]);
    assert_eq!(demand(), Some(0.0));

    let runs = ["['linux']", "['linux']", "[]", "[]", "['linux', 'gpu']"].map(start);
    orchestrator.cli(&["run", "pause", &runs[3]]);
    assert_eq!(lengths(), [1.0, 2.0, 1.0].map(Some));
    assert_eq!(demand(), Some(3.0));

    // Runs that are held for want of a device must wake a pool that has none.
    let pool = Orchestrator::POOL;
    orchestrator.reload(&format!(
        "device_wait = '1s'\ncontinue_when_device_returns = true\n{pool}"
    ));
    for run in [0, 1, 2, 4] {
        orchestrator.expect(&runs[run], "needs_input", "");
    }
    assert_eq!(lengths(), [1.0, 2.0, 1.0].map(Some));
    assert_eq!(demand(), Some(3.0));

    let device = join(&orchestrator);
    let jobs = [(); 3].map(|()| device.claim());
    assert_eq!(lengths(), [0.0, 0.0, 1.0].map(Some));
    assert_eq!(demand(), Some(3.0));
    device.complete(&jobs[0], "0");
    assert_eq!(demand(), Some(2.0));
}
