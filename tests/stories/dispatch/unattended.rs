//! With nobody at hand, a daemon pairs by itself, and both programs follow their files.

use std::fs;
use std::os::unix::fs::symlink;

use connect_tests::fleet::http::{Http, send};
use connect_tests::fleet::{Daemon, HOLD, Orchestrator, step, text};
use connect_tests::server::Authority;
use connect_tests::{World, assert_has, succeed, wait_until};
use nix::sys::signal::Signal;

/// Returns a machine that has the token of the orchestrator's pool.
fn machine(orchestrator: &Orchestrator) -> World {
    let world = World::new();
    orchestrator.introduce(&world, &orchestrator.pairing_table(&world));
    world.policy(&format!("repositories = [{:?}]\n", world.remote_url()));
    world
}

fn start_run(orchestrator: &Orchestrator, daemon: &Daemon, script: &str) -> String {
    let phase = step("a", script, "labels = ['linux']");
    orchestrator.start_run(&phase, &daemon.world.remote_url(), &[])
}

fn device_count(orchestrator: &Orchestrator) -> usize {
    let devices = orchestrator.json(&["device", "list"]);
    devices.as_array().unwrap().len()
}

#[test]
fn a_daemon_joins_its_pool_leaves_it_after_a_drain_and_returns_as_the_same_device() {
    let mut orchestrator = Orchestrator::start(Orchestrator::POOL);
    let world = machine(&orchestrator);
    orchestrator.kill();
    let mut daemon = Daemon::start(world);
    wait_until("a failed pairing", || daemon.log().contains("cannot pair"));
    orchestrator.revive();

    let run = start_run(&orchestrator, &daemon, HOLD);
    daemon.holding(&format!("{run}-1"));
    let device = daemon.id();
    daemon.process.signal(Signal::SIGTERM);
    daemon.release(&format!("{run}-1"));
    assert!(daemon.process.wait().success());
    orchestrator.expect(&run, "shipped", "a:completed");
    assert_eq!(device_count(&orchestrator), 0);

    // It has left, and its orchestrator is away as it starts.
    orchestrator.kill();
    daemon.restart();
    wait_until("a start", || daemon.log().contains("stored pairing"));
    orchestrator.revive();
    let run = start_run(&orchestrator, &daemon, "true");
    orchestrator.expect(&run, "shipped", "a:completed");
    assert_eq!(daemon.id(), device);
    assert_eq!(device_count(&orchestrator), 1);

    // An upgrade stops both at once.
    daemon.idle();
    orchestrator.kill();
    daemon.process.signal(Signal::SIGTERM);
    wait_until("a try", || daemon.log().contains("cannot say that"));
    orchestrator.revive();
    assert!(daemon.process.wait().success());
    assert_eq!(device_count(&orchestrator), 0);
    assert!(!daemon.log().contains(Orchestrator::POOL_TOKEN));
}

#[test]
fn a_revoked_daemon_stays_out_until_it_is_unpaired() {
    let orchestrator = Orchestrator::start(&format!("lease = '4s'\n{}", Orchestrator::POOL));
    let mut daemon = Daemon::start(machine(&orchestrator));
    wait_until("work to be taken", || daemon.status()["ok"] == true);
    let revoked = daemon.id();
    orchestrator.cli(&["device", "revoke", &revoked]);
    wait_until("a refusal", || {
        text(&daemon.status()["service"]["detail"]).contains("run `connectd unpair`")
    });
    assert_eq!(device_count(&orchestrator), 1);

    succeed(daemon.world.connectd().arg("unpair"));
    wait_until("work to be taken", || daemon.status()["ok"] == true);
    assert_ne!(daemon.id(), revoked);
    daemon.drain();
}

#[test]
fn a_watched_policy_follows_a_link_that_is_turned_as_kubernetes_does() {
    let orchestrator = Orchestrator::start(Orchestrator::POOL);
    let world = machine(&orchestrator);
    let good = fs::read_to_string(world.path("policy.toml")).unwrap();
    let (root, mut versions) = (world.root().to_owned(), 0..);
    let mut publish = |policy: &str| {
        let folder = format!("..{}", versions.next().unwrap());
        fs::create_dir(root.join(&folder)).unwrap();
        fs::write(root.join(&folder).join("policy.toml"), policy).unwrap();
        symlink(folder, root.join("..next")).unwrap();
        fs::rename(root.join("..next"), root.join("..data")).unwrap();
    };
    publish(&good);
    fs::remove_file(world.path("policy.toml")).unwrap();
    symlink("..data/policy.toml", world.path("policy.toml")).unwrap();
    let daemon = Daemon::start_with(world, &[("CONNECTD_WATCH", "true")]);
    let in_force = |dollars: &str| {
        let devices = orchestrator.json(&["device", "list"]);
        devices[0]["profile"]["policies"][0]["daily_budget_usd"] == dollars
    };
    wait_until("the first policy", || in_force("100"));

    publish(&format!("{good}[limits]\ndaily_budget_usd = 7"));
    wait_until("the second policy", || in_force("7"));
    publish("[limits");
    wait_until("a refusal", || daemon.status()["policy"]["ok"] == false);
    assert!(in_force("7"));
    publish(&good);
    wait_until("the first policy again", || in_force("100"));
    assert_eq!(daemon.log().matches("new attempts run under").count(), 2);
}

#[test]
fn a_watching_orchestrator_serves_a_renewed_certificate() {
    let orchestrator = Orchestrator::try_start("", &[("CONNECT_WATCH", "true")]).unwrap();
    let authority = Authority::default();
    let renewed = authority.issue(&["127.0.0.1"]);
    let new_ca = orchestrator.path("new-ca.pem");
    fs::write(&new_ca, authority.pem()).unwrap();
    let client = Http::new(orchestrator.url(), &[new_ca]);
    let is_trusted = || send(client.request("GET /healthz")).0 == 200;
    assert!(!is_trusted());

    fs::write(orchestrator.path("cert.pem"), &renewed.certificate).unwrap();
    fs::write(orchestrator.path("key.pem"), &renewed.key).unwrap();
    wait_until("the new certificate", is_trusted);
}

#[test]
fn a_daemon_that_requires_its_secrets_does_not_start_without_one() {
    let world = World::new();
    world.config("[credentials.git]\nhost = 'git.example.com'\ntoken_file = 'git.tokn'");
    let served = world
        .connectd()
        .args(["serve", "--require-secrets"])
        .output()
        .unwrap();
    assert!(!served.status.success());
    assert_has(&String::from_utf8_lossy(&served.stderr), "git.tokn");
}
