//! A push reaches only the run's own branch, and drops no work from it.

use connect_tests::repository::edit;
use connect_tests::{AWAIT_RELEASE, World};

#[test]
fn a_branch_is_built_on_with_a_persons_commits() {
    let world = World::new();
    let on_branch = ["--branch", "agent/work"];
    world.run_with(&edit("first"), &on_branch).completed();
    world.seed(&["fetch", "../remote.git", "agent/work"]);
    let person = world.seed(&[
        "commit-tree",
        "-p",
        "FETCH_HEAD",
        "-m",
        "By a person",
        "FETCH_HEAD^{tree}",
    ]);
    world.seed(&[
        "push",
        "../remote.git",
        &format!("{person}:refs/heads/agent/work"),
    ]);
    world.commit(&[("later", "on main\n")]);

    let script = "test -e first -a ! -e later && git status -s && git log --format=%s && git show origin/main:later && touch second";
    let ran = world
        .run_with(&World::script_phase(script, ""), &on_branch)
        .completed();
    assert!(
        ran.log
            .starts_with("By a person\nprobe: update files\nAdd files\non main\n"),
        "{ran:#?}"
    );
    assert_eq!(world.git(&["rev-parse", "agent/work^"]), person);
}

#[test]
fn the_loser_of_a_race_fails_with_conflict() {
    let world = World::new();
    // The first round races to create the branch, the second to move it.
    for round in ["a", "b"] {
        let (_, finish) = world.begin_script(
            &format!("echo late > loser; {AWAIT_RELEASE}"),
            &["--branch", "agent/race"],
        );
        let winner = world
            .run_with(&edit(round), &["--branch", "agent/race"])
            .completed();
        world.release();
        assert!(
            finish()
                .failed("conflict")
                .artefact("diff.patch")
                .contains("+late")
        );
        assert_eq!(world.git(&["rev-parse", "agent/race"]), winner.commit());
    }
}

#[test]
fn the_base_and_names_outside_the_prefix_are_refused() {
    let world = World::new();
    let main = world.git(&["rev-parse", "main"]);
    for branch in ["main", "agents/x", "feature"] {
        world
            .run_with(&edit("new"), &["--branch", branch])
            .refused("branch_prefix");
    }
    world
        .run_with(&edit("new"), &["--branch", "agent/../main"])
        .refused("not a branch name");
    world.git(&["branch", "agent/base", "main"]);
    world
        .run_with(
            &edit("new"),
            &["--base", "agent/base", "--branch", "agent/base"],
        )
        .refused("base");
    world.git(&["symbolic-ref", "refs/heads/agent/alias", "refs/heads/main"]);
    world
        .run_with(&edit("new"), &["--branch", "agent/alias"])
        .refused("stands for another branch");
    world.policy("[git]\nbranch_prefix = 'ma'");
    world
        .run_with(&edit("new"), &["--base", "agent/base", "--branch", "main"])
        .refused("default branch");
    assert_eq!(
        world.git(&["rev-parse", "main", "agent/base"]),
        format!("{main}\n{main}")
    );
    world
        .run_with(&edit("new"), &["--branch", "mainly"])
        .completed();
}
