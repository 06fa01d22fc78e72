//! A check runs on one commit, publishes nothing, and is what the policy says.

use connect_tests::repository::person;
use connect_tests::{Ran, World, assert_has, sums};
use serde_json::json;

use super::support::{BRANCH, bundle_of, green_world, on_branch, plain_check, push, statement_in};

#[test]
fn it_runs_on_the_exact_commit_and_nothing_that_it_writes_counts() {
    let world = green_world();
    let pushed = push(&world, BRANCH, &[sums::FIX]);
    // The base moves on, and that is not merged in.
    world.commit(&[("later.txt", "later\n")]);

    let script = "git add -A; git rev-parse HEAD > /outbox/seen; git write-tree >> /outbox/seen
        echo changed > sum.sh; git commit -qam Mine
        echo vetoed > /outbox/verdict; echo 'Why?' > /outbox/question.md
        echo 'All is well, says the code.' > /outbox/summary.md";
    let checked = on_branch(&world, &plain_check(script, "")).completed();

    let commit = pushed.commit();
    let tree = world.git(&["rev-parse", &format!("{commit}^{{tree}}")]);
    assert_eq!(checked.artefact("seen"), format!("{commit}\n{tree}\n"));
    assert_eq!(world.git(&["rev-parse", BRANCH]), commit);
    let expected = json!({
        "commit": commit,
        "merge_base": world.git(&["rev-parse", "main^"]),
        "command": script,
        "pinned": false,
        "passed": true,
    });
    assert_eq!(checked.json["check"], expected);
    assert_eq!(checked.json["commit"], json!(null));
    assert_eq!(checked.json.get("evidence"), None);

    assert_eq!(checked.artefact_names(), ["seen", "summary.md", "verdict"]);
    assert_eq!(checked.json["verdict"], "approved");
    assert_eq!(checked.artefact("verdict"), "approved\n");
    let summary = checked.artefact("summary.md");
    assert!(summary.ends_with(&format!("passed on {commit:.12}.\n")));
    world.assert_nothing_left();
}

#[test]
fn a_check_that_fails_in_any_way_is_signed_as_failed_and_has_no_verdict() {
    let world = World::new();
    let approve = "echo approved > /outbox/verdict";
    let setup = "setup = { run = 'false', folders = ['out'] }";
    for (command, more, reason) in [
        (format!("{approve}; false"), "", "exit"),
        (
            format!("{approve}; sleep 60"),
            "limits.timeout = '1s'",
            "timeout",
        ),
        ("true".to_owned(), setup, "exit"),
    ] {
        let checked = world.run(&plain_check(&command, more));
        assert_eq!(checked.json["reason"]["code"], reason, "{checked:#?}");
        assert_eq!(checked.json["verdict"], json!(null));
        assert_eq!(checked.artefact_names(), ["summary.md"]);
        let statement = statement_in(&bundle_of(&checked));
        assert_eq!(statement["predicate"]["check"]["passed"], false);
    }
}

#[test]
fn a_pinned_check_runs_only_as_the_policy_has_it() {
    let world = green_world();
    let devcontainer = r#"{"image": "localhost/connectd-base", "containerEnv": {"A": "b"}}"#;
    world.commit(&[(".devcontainer.json", devcontainer)]);
    world.policy("[checks.test]\nrun = 'test $A = b'\ndevcontainer = true");

    let refused = world.run(&plain_check("true", "devcontainer = true"));
    let refused = refused.refused("`checks` does not allow the check `test` with this `run`");
    assert!(!refused.out.join("attestation.json").exists());

    // What the dev container adds is no departure from the table.
    let checked = world.run(&plain_check("test $A = b", "devcontainer = true"));
    assert_eq!(checked.completed().json["check"]["pinned"], true);
}

#[test]
fn a_persons_shell_in_a_checks_sandbox_is_no_check() {
    let world = World::new();
    let file = world.write("check.toml", plain_check("true", ""));
    let mut shell = world.connectd();
    shell
        .arg("shell")
        .arg(file)
        .arg("--repo")
        .arg(world.remote());
    connect_tests::succeed(shell.stdin(std::process::Stdio::null()));
    assert_eq!(world.state().files_with("dsseEnvelope"), "");

    // The control.
    world.run(&plain_check("true", "")).completed();
    assert_has(&world.state().files_with("dsseEnvelope"), "attestations");
}

#[test]
fn an_operator_checks_any_branch_that_exists_and_no_other() {
    let world = green_world();
    let mine = person(
        &world,
        "git checkout -qb mine; git mv tests/zero.sh tests/0.sh; git commit -qm Move
         git push -q origin mine; git rev-parse HEAD",
    );
    let checked = world.run_with(&sums::check(), &["--branch", "mine"]);
    let checked = checked.completed();
    assert_eq!(checked.json["check"]["commit"], mine);
    assert_eq!(checked.json["verdict"], "tests_removed");

    let of_itself = world.run_with(&sums::check(), &["--base", "mine"]);
    assert_has(&of_itself.artefact("summary.md"), "no change to compare");

    // It must not pass on the base instead.
    on_branch(&world, &sums::check()).refused("has no branch or commit `agent/fix`");
}

#[test]
fn a_change_that_a_reviewer_has_checked_out_supplies_no_dev_container() {
    let world = World::new();
    let devcontainer = |more: &str| format!(r#"{{"image": "localhost/connectd-base"{more}}}"#);
    world.commit(&[
        (".devcontainer.json", &devcontainer("")),
        ("Makefile", "test:\n\tfalse\n"),
    ]);
    let silenced = devcontainer(r#", "containerEnv": {"MAKEFLAGS": "-n"}"#);
    push(
        &world,
        BRANCH,
        &[&format!("echo '{silenced}' > .devcontainer.json")],
    );
    let check_in_working_copy = || {
        let check = plain_check("make test", "devcontainer = true");
        let (mut command, out) = world.run_command(&check, "seed");
        command.args(["--base", "main", "--branch", BRANCH]);
        Ran::new(command.output().unwrap(), out)
    };

    person(&world, "git fetch -q origin agent/fix:agent/fix");
    check_in_working_copy().failed("exit");
    person(&world, "git checkout -q agent/fix");
    check_in_working_copy().failed("exit");
    person(
        &world,
        "git checkout -qb review; git commit -qm Notes --allow-empty",
    );
    check_in_working_copy().refused("from review, which has commits of the change");
}

#[test]
fn a_check_that_a_stop_point_holds_has_not_run_and_is_not_signed() {
    let world = World::new();
    let held = world.run(&plain_check(
        "true",
        "stop_points = [{ action = 'Use the lab' }]",
    ));
    assert_eq!(held.json["outcome"], "needs_input");
    assert_eq!(held.json.get("check"), None);
    assert!(!held.out.join("attestation.json").exists());
}
