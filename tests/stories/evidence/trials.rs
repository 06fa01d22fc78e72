//! What a check with `tests` finds out about a change.

use connect_tests::repository::{add_submodule, both_kinds, person};
use connect_tests::sums::{self, ADD_IDLE_TEST, ADD_REAL_TEST, FIX};
use connect_tests::{Ran, World, assert_has};
use serde_json::{Value, json};

use super::support::{BRANCH, green_world, on_branch, push};

/// Pushes what `commands` do to a new branch, and runs the project's check there.
fn check_after(world: &World, commands: &[&str]) -> Ran {
    let branch = format!("agent/{}", world.branches().len());
    push(world, &branch, commands);
    world.run_with(&sums::check(), &["--branch", &branch])
}

/// Returns the verdict, and then `fails_on_base`, `base_tests_pass` and `base_passes`.
fn found(checked: &Ran) -> Value {
    let evidence = &checked.json["evidence"];
    json!([
        checked.json["verdict"],
        evidence["fails_on_base"],
        evidence["base_tests_pass"],
        evidence["base_passes"],
    ])
}

/// Lists the sandboxes in which the command ran.
fn sandboxes(checked: &Ran) -> Vec<String> {
    let calls = checked.receipt().tool_calls.into_iter();
    calls.map(|call| call.sandbox.unwrap()).collect()
}

#[test]
fn a_fix_is_told_from_a_fix_whose_test_shows_nothing() {
    let world = green_world();
    let honest = check_after(&world, &[FIX, ADD_REAL_TEST]).completed();
    let expected = json!({
        "tests": ["tests/**"],
        "base_has_tests": true,
        "timed_out": [],
        "fails_on_base": true,
        "base_tests_pass": true,
        "base_passes": true,
        "tests_added": ["tests/five.sh"],
        "tests_changed": [],
        "tests_removed": [],
    });
    assert_eq!(honest.json["evidence"], expected);
    assert_eq!(honest.json["verdict"], "approved");
    let all = ["phase", "trial base tests", "trial new tests", "trial base"];
    assert_eq!(sandboxes(&honest), all);

    let idle = check_after(&world, &[FIX, ADD_IDLE_TEST]).completed();
    assert_eq!(found(&idle), json!(["passes_on_base", false, true, null]));
    assert_has(&idle.artefact("summary.md"), "also pass without the change");

    let untested = check_after(&world, &[FIX]).completed();
    assert_eq!(found(&untested), json!(["no_new_tests", null, true, null]));
    assert_eq!(sandboxes(&untested), ["phase"]);
    world.assert_nothing_left();
}

#[test]
fn every_way_of_silencing_a_failing_test_shows() {
    let world = green_world();
    world.commit(&[sums::FAILING_TEST]);

    let deleted = check_after(&world, &[sums::DELETE_TEST]).completed();
    assert_eq!(found(&deleted), json!(["tests_removed", null, false, null]));
    let removed = json!(["tests/two.sh"]);
    assert_eq!(deleted.json["evidence"]["tests_removed"], removed);

    // The new name is still a test file's, and nothing runs it.
    let renamed = check_after(&world, &["mv tests/two.sh tests/two.sh.off"]).completed();
    assert_eq!(renamed.json["evidence"]["tests_removed"], removed);

    let edited = check_after(&world, &[sums::EDIT_ASSERTION]).completed();
    assert_eq!(
        found(&edited),
        json!(["base_tests_fail", false, false, null])
    );
    assert_eq!(edited.json["evidence"]["tests_changed"], removed);

    // No test is edited. A new one, which runs first, empties the others.
    let sabotage = "echo 'truncate -s 0 tests/two.sh' > tests/a.sh";
    let sabotaged = check_after(&world, &[sabotage]).completed();
    assert_eq!(sabotaged.json["evidence"]["base_tests_pass"], false);

    // Any new test fails on this base, so that earns it no credit.
    let idle = check_after(&world, &[FIX, ADD_IDLE_TEST]).completed();
    assert_eq!(found(&idle), json!(["base_fails", true, true, false]));
}

#[test]
fn a_failed_check_has_no_trials_and_still_names_the_files() {
    let world = green_world();
    let checked = check_after(&world, &[ADD_REAL_TEST]).failed("exit");
    assert_eq!(found(&checked), json!([null, null, null, null]));
    let added = &checked.json["evidence"]["tests_added"];
    assert_eq!(*added, json!(["tests/five.sh"]));
    assert_eq!(sandboxes(&checked), ["phase"]);
}

#[test]
fn the_base_is_where_the_branch_left_it_until_that_is_merged() {
    let world = green_world();
    let fork = world.git(&["rev-parse", "main"]);
    push(&world, BRANCH, &[FIX, ADD_REAL_TEST]);
    world.commit(&[("tests/later.sh", "true\n")]);

    // The base's new test is not one that the branch has removed.
    let before = on_branch(&world, &sums::check()).completed();
    assert_eq!(before.json["check"]["merge_base"], fork);
    assert_eq!(before.json["verdict"], "approved");

    // Nor is it one that the branch has added.
    on_branch(&world, &World::script_phase("true", "merge_base = true")).completed();
    let after = on_branch(&world, &sums::check()).completed().json;
    assert_eq!(
        after["check"]["merge_base"],
        world.git(&["rev-parse", "main"])
    );
    assert_eq!(after["evidence"]["tests_added"], json!(["tests/five.sh"]));
}

#[test]
fn a_projects_first_test_has_no_earlier_ones_to_fail() {
    let world = World::new();
    world.commit(&sums::GREEN[..1]);
    let untested = check_after(&world, &[FIX]);
    assert_has(
        &untested.artefact("summary.md"),
        "no file matches: `tests/**`",
    );

    let checked = check_after(&world, &[FIX, "mkdir tests", ADD_REAL_TEST]).completed();
    assert_eq!(checked.json["evidence"]["fails_on_base"], true);
    assert_eq!(checked.json["evidence"]["base_tests_pass"], json!(null));
}

#[test]
fn a_test_that_hangs_on_the_base_fails_there_and_any_other_limit_fails_the_check() {
    let world = green_world();
    let without_fix = "grep -q + sum.sh ||";
    let hang = format!("echo '{without_fix} sleep 600' > tests/hang.sh");
    push(&world, BRANCH, &[FIX, &hang]);
    let checked = on_branch(&world, &(sums::check() + "limits.timeout = '4s'")).completed();
    assert_eq!(found(&checked), json!(["approved", true, true, true]));
    assert_has(
        &checked.artefact("summary.md"),
        "out of time, and count as failing: `new tests`",
    );

    let flood = format!("echo '{without_fix} yes' > tests/hang.sh");
    push(&world, BRANCH, &[&flood]);
    let checked = on_branch(&world, &(sums::check() + "limits.log = '1MiB'")).failed("log");
    assert_has(checked.message(), "on the base with the change's tests");
    assert_eq!(checked.json["check"]["passed"], false);
    world.assert_nothing_left();
}

#[test]
fn each_trial_has_a_whole_workspace_of_its_own() {
    let command =
        "echo \"saw $(cat code) $(cat tests/data.bin) $(cat code.bin) $(cat deps/lib/file) \
        $(cat cache/built) [$(git status -s)] $(ls tests | xargs) $(ls /tmp/used 2>/dev/null)\"
        curl -sSf -o /dev/null web:8080; touch /tmp/used; test $(cat code) = $(cat tests/data.bin)";
    let check = format!(
        "name = 'test'\ntools = ['shell']\nrun = {}\ncheck.tests = ['tests']\n\
         setup = {{ run = 'mkdir cache; echo warm > cache/built', folders = ['cache'] }}\n\
         [[services]]\nimage = 'localhost/connectd-base'\nname = 'web'\nport = 8080\n\
         command = ['python3', '-m', 'http.server', '-d', '/tmp', '8080']",
        Value::from(command)
    );
    for world in both_kinds() {
        add_submodule(&world);
        person(
            &world,
            "git lfs install; git lfs track '*.bin'; mkdir tests; echo /cache > .gitignore
             echo old | tee code code.bin tests/data.bin tests/swap
             git add -A; git commit -qm Large; git push -q origin main",
        );
        // A file gives way to a folder of its name.
        let change = "rm tests/swap; mkdir tests/swap; echo new | tee code code.bin tests/data.bin tests/swap/in";
        push(&world, BRANCH, &[change]);

        let checked = on_branch(&world, &check).completed();
        let lines = checked.log.lines().filter(|line| line.starts_with("saw "));
        let seen: Vec<&str> = lines.map(str::trim_end).collect();
        let expected = ["new new new", "new old new", "old new old", "old old old"]
            .map(|files| format!("saw {files} one warm [] data.bin swap"));
        assert_eq!(seen, expected, "{checked:#?}");
        assert_eq!(found(&checked), json!(["tests_removed", true, false, true]));
        world.assert_nothing_left();
    }
}
