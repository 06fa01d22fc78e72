//! A push that hangs is ended, and the result says truly whether its commit landed.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use connect_tests::fleet::{Fleet, step};
use connect_tests::server::Server;
use connect_tests::{Ran, World, eventually, git_server, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use connect_protocol::Outcome;
use connect_protocol::runs::AttemptState;
use connect_tests::repository::{edit, person, run_with_wrapped_git, write_script};

/// Shell that writes its process id to `stuck`, and waits for `resume` or for the end of the test.
fn hang(world: &World) -> String {
    let root = world.root().display();
    format!(
        "echo $$ > {root}/pid; mv {root}/pid {root}/stuck
         until [ -e {root}/resume ] || [ ! -e {root} ]; do sleep 0.1; done"
    )
}

fn hang_in_hook(world: &World, name: &str) {
    write_script(world, &format!("remote.git/hooks/{name}"), &hang(world));
}

fn await_stuck(world: &World) -> String {
    eventually("a step to hang", || {
        fs::read_to_string(world.path("stuck")).ok()
    })
    .trim()
    .to_owned()
}

/// Waits until the process that hung is gone, so that nothing is left that could move the branch.
fn await_death(world: &World) {
    let stat = format!("/proc/{}/stat", await_stuck(world));
    let is_alive = || fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z"));
    wait_until("the process that hung to end", || !is_alive());
}

/// Runs `connectd run`, and interrupts it once something hangs.
fn interrupt(world: &World, (mut command, out): (Command, PathBuf)) -> Ran {
    command
        .args(["--branch", "agent/a"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    await_stuck(world);
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
    Ran::new(child.wait_with_output().unwrap(), out)
}

fn url(server: &Server) -> String {
    format!("http://{}/remote.git", server.address)
}

#[test]
fn run_stop_ends_a_push_that_hangs_and_its_commit_never_lands() {
    let fleet = Fleet::default();
    let world = &fleet.daemon.world;
    hang_in_hook(world, "pre-receive");
    let run = fleet.start(&[step("work", "echo x > new", "")]);
    await_stuck(world);
    fleet.cli(&["run", "stop", &run]);

    let shown = fleet.until(&run, |run| run.state(0) == Some(AttemptState::Finished));
    assert_eq!(shown.result(0).commit, None, "{shown}");
    assert!(shown.message(0).contains("nothing was pushed"), "{shown}");
    await_death(world);
    assert_eq!(world.branches(), ["main"]);
}

#[test]
fn a_commit_that_landed_before_the_stop_is_reported_even_under_a_later_one() {
    let world = World::new();
    let on_top = "git update-ref refs/heads/agent/a $(git -c user.name=bot -c user.email=bot \
                  commit-tree -p agent/a -m Format agent/a^{tree})";
    write_script(
        &world,
        "remote.git/hooks/post-receive",
        &format!("{on_top}\n{}", hang(&world)),
    );
    let ran = interrupt(&world, world.run_command(&edit("new"), &world.remote_url()));
    assert_eq!(ran.result().outcome, Outcome::Completed, "{ran:#?}");
    assert_eq!(ran.commit(), world.git(&["rev-parse", "agent/a^"]));
}

#[test]
fn a_server_that_has_the_push_is_never_said_to_have_dropped_it() {
    let world = World::new();
    let server = Server::plain(git_server::router(world.root(), None));
    hang_in_hook(&world, "pre-receive");
    let ran = interrupt(&world, world.run_command(&edit("new"), &url(&server))).failed("git");

    world.write("resume", "");
    wait_until("the commit to land", || {
        world.branches().contains(&"agent/a".to_owned())
    });
    let landed = world.git(&["rev-parse", "agent/a^"]);
    assert!(
        ran.message()
            .starts_with(&format!("{landed} may still land")),
        "{ran:#?}"
    );
    assert_eq!(ran.result().unconfirmed_commit, Some(landed));
}

#[test]
fn a_push_that_hangs_before_its_request_is_known_not_to_land() {
    let world = World::new();
    let stuck = world.path("stuck");
    let stall = move |request: axum::extract::Request, next: axum::middleware::Next| {
        let stuck = stuck.clone();
        async move {
            if request.uri().query() == Some("service=git-receive-pack") {
                fs::write(stuck, "").unwrap();
                std::future::pending::<()>().await;
            }
            next.run(request).await
        }
    };
    let server = Server::plain(
        git_server::router(world.root(), None).layer(axum::middleware::from_fn(stall)),
    );
    let ran = interrupt(&world, world.run_command(&edit("new"), &url(&server))).failed("cancelled");
    assert!(ran.message().starts_with("nothing was pushed"), "{ran:#?}");
    assert_eq!(world.branches(), ["main"]);
}

#[test]
fn a_stop_ends_signing_and_the_upload_of_large_files() {
    for slow in ["commit-tree -p", "lfs push"] {
        let world = World::new();
        person(
            &world,
            "git lfs install; git lfs track '*.bin'; git add -A; git commit -qm LFS; git push -q origin main",
        );
        let wrapper = format!("case \"$*\" in *' {slow} '*) {};; esac", hang(&world));
        let command = run_with_wrapped_git(
            &world,
            &World::script_phase("echo x > new.bin", ""),
            &wrapper,
        );
        let ran = interrupt(&world, command).failed("cancelled");
        await_death(&world);
        assert_eq!(world.branches(), ["main"], "{ran:#?}");
    }
}

#[test]
fn a_push_has_a_deadline_of_its_own() {
    let world = World::new();
    hang_in_hook(&world, "pre-receive");
    let ran = world
        .script("echo x > new", "[limits]\ntimeout = '20s'")
        .failed("timeout");
    assert!(
        ran.message()
            .starts_with("nothing was pushed, because the push ran for more than 30s"),
        "{ran:#?}"
    );
    assert!(ran.artefact("diff.patch").contains("+x"));
    await_death(&world);
    assert_eq!(world.branches(), ["main"]);
}
