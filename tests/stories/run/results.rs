//! What a run returns.
//!
//! These tests read the result as JSON, and so pin the format of `connectd run --json`.

use connect_tests::{World, succeed};
use serde_json::json;
use sha2::{Digest, Sha256};

#[test]
fn an_edit_becomes_one_commit_on_a_new_branch() {
    let world = World::new();
    let main = world.git(&["rev-parse", "main"]);
    let task = world.write("task.md", "\u{feff}# Fix #1 [now]\r\nPlease.\r\n");
    let script =
        "sed -i 's/a - b/a + b/' src/lib.py; cp /inbox/task.md /outbox/notes.md; echo said";
    let ran = world
        .run_with(
            &World::script_phase(script, ""),
            &["--task", task.to_str().unwrap()],
        )
        .completed();

    let branch = ran.json["branch"].as_str().unwrap();
    assert_eq!(world.branches(), [branch, "main"]);
    assert!(branch.starts_with("agent/"));
    assert_eq!(
        world.git(&["rev-parse", branch, &format!("{branch}^"), "main"]),
        [ran.commit(), &main, &main].join("\n")
    );
    assert!(
        world
            .git(&["show", &format!("{branch}:src/lib.py")])
            .ends_with("a + b")
    );
    assert_eq!(
        world.git(&["log", "-1", "--format=%s", branch]),
        "probe: Fix # 1 [now]"
    );
    let trailers = world.git(&[
        "log",
        "-1",
        "--format=%(trailers:keyonly,separator=%x20)",
        branch,
    ]);
    assert_eq!(trailers, "Run Phase Attempt Model Policy");

    assert_eq!(
        ran.artefact_names(),
        ["diff.patch", "notes.md", "summary.md"]
    );
    let notes = "# Fix #1 [now]\nPlease.\n";
    let expected = json!({"path": "notes.md", "bytes": notes.len(), "sha256": hex::encode(Sha256::digest(notes))});
    assert_eq!(ran.json["artefacts"][1], expected);
    assert_eq!(ran.json["usage"]["cost_usd"], "0");
    assert!(ran.log.starts_with("said\n"), "{ran:#?}");
    world.assert_nothing_left();
}

#[test]
fn a_failed_command_keeps_its_patch_and_pushes_nothing() {
    let world = World::new();
    let ran = world
        .script(
            "printf 'a\\0b' > data.bin; git mv README.md READ.md; exit 7",
            "",
        )
        .failed("exit");
    assert!(ran.message().contains("status 7"));
    assert_eq!(world.branches(), ["main"]);
    world.seed(&[
        "apply",
        "--index",
        ran.out.join("artefacts/diff.patch").to_str().unwrap(),
    ]);
    assert_eq!(world.seed(&["ls-files"]), "READ.md\ndata.bin\nsrc/lib.py");
}

#[test]
fn a_question_needs_input_and_publishes_the_work_so_far() {
    let world = World::new();
    let ran = world.script(
        "echo draft > new; echo 'Which?' > /outbox/question.md; printf 'Unsure\\r\\n' > /outbox/verdict",
        "",
    );
    assert_eq!(
        (ran.code, &ran.json["outcome"], &ran.json["verdict"]),
        (Some(3), &json!("needs_input"), &json!("unsure"))
    );
    assert_eq!(
        world.git(&["show", &format!("{}:new", ran.commit())]),
        "draft"
    );
}

#[test]
fn without_edit_changes_are_listed_and_thrown_away() {
    let world = World::new();
    let ran = world
        .run("name = 'look'\ntools = ['shell']\nrun = 'echo x > new; rm README.md'")
        .completed();
    assert_eq!(ran.json["discarded"], json!(["README.md", "new"]));
    assert_eq!(
        (world.branches(), ran.artefact_names()),
        (vec!["main".to_owned()], vec!["summary.md"])
    );
}

#[test]
fn no_change_makes_no_commit() {
    let world = World::new();
    let ran = world
        .script(
            "touch README.md; cp src/lib.py /tmp; mv /tmp/lib.py src",
            "",
        )
        .completed();
    assert_eq!(
        (&ran.json["commit"], world.branches()),
        (&json!(null), vec!["main".to_owned()])
    );
}

#[test]
fn a_work_commit_has_no_skip_marker_whatever_the_phase_writes() {
    let world = World::new();
    world.policy("[git]\nrun_ci = true");
    let ran = world
        .script(
            "echo x > new; echo 'Done [skip ci]' > /outbox/summary.md",
            "",
        )
        .completed();
    assert!(
        !world
            .git(&["log", "-1", "--format=%B", ran.commit()])
            .contains('[')
    );
}

#[test]
fn scope_and_requirements_hold() {
    let world = World::new();
    let scope = "scope = ['src/**']\nrequires = [{ file = 'README.md' }]";
    world.script("echo x > src/new", scope).completed();
    let ran = world
        .script("echo x > src/new; echo y > other", scope)
        .failed("scope");
    assert_eq!(ran.denied("git"), ["other"]);
    assert!(ran.artefact("diff.patch").contains("+y"));
    world
        .script(
            "true",
            "requires = [{ file = 'SPEC.md', fix = 'write the spec first' }]",
        )
        .refused("write the spec first");
}

#[test]
fn a_dry_run_starts_nothing() {
    let world = World::new();
    let ran = world.run_with(
        &World::script_phase("echo x > new", "[limits]\ntimeout = '1m'"),
        &["--dry-run"],
    );
    assert_eq!(
        (ran.code, &ran.json["limits"]["timeout"]),
        (Some(0), &json!("1m"))
    );
    assert_eq!(world.branches(), ["main"]);
    world
        .run_with(
            &World::script_phase("true", "[limits]\ntimeout = '9h'"),
            &["--dry-run"],
        )
        .refused("limits.timeout");
    world.assert_nothing_left();
}

#[test]
fn out_replaces_an_earlier_result_and_nothing_else() {
    let world = World::new();
    let run = |script: &str| {
        let phase = world.write("phase.toml", World::script_phase(script, ""));
        let mut command = world.connectd();
        command
            .arg("run")
            .arg(phase)
            .args(["--repo", "remote.git", "--out", "out"]);
        command
    };
    let precious = world.write("out/artefacts/precious", "mine");
    assert_eq!(run("true").output().unwrap().status.code(), Some(2));
    assert!(precious.exists());

    std::fs::remove_dir_all(world.path("out")).unwrap();
    assert!(succeed(&mut run("touch /outbox/first")).ends_with("first, summary.md"));
    succeed(&mut run("touch /outbox/second"));
    assert_eq!(
        ["first", "second"].map(|name| world.path("out/artefacts").join(name).exists()),
        [false, true]
    );
}
