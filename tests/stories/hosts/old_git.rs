//! The git of Ubuntu 22.04, which cannot merge without a work tree.

use std::process::Command;

use connect_tests::{Ran, World, assert_has, succeed, test_tool};

fn with_old_git(command: &mut Command) -> &mut Command {
    let usual = std::env::var("PATH").unwrap();
    let old = test_tool("old-git/bin");
    command.env("PATH", format!("{}:{usual}", old.display()))
}

#[test]
fn an_older_git_refuses_only_to_merge() {
    let version = succeed(with_old_git(Command::new("sh").args(["-c", "git version"])));
    assert_has(&version, "2.34");

    let world = World::new();
    let run = |script: &str| {
        let phase = World::script_phase(script, "merge_base = true");
        let (mut command, out) = world.run_command(&phase, &world.remote_url());
        command.args(["--branch", "agent/a"]);
        Ran::new(with_old_git(&mut command).output().unwrap(), out)
    };
    let first = run("git mv src lib").completed();
    assert_eq!(
        world.git(&["ls-tree", "--name-only", first.commit()]),
        "README.md\nlib"
    );

    world.commit(&[("other", "")]);
    let ran = run("echo the phase ran").refused("a merge needs git 2.38 or later");
    assert!(!ran.log.contains("the phase ran"));
    assert_eq!(world.git(&["rev-parse", "agent/a"]), first.commit());
}
