//! A check's status guards the merge, and the pull request shows what agents have done to the tests.

use connect_tests::fleet::{HOLD, Run, step, text};
use connect_tests::provider::{Api, MODEL, Provider, Reply};
use connect_tests::sums::{self, ADD_IDLE_TEST, ADD_REAL_TEST, FIX};
use connect_tests::{assert_has, eventually, succeed, wait_until};
use serde_json::{Value, json};

use super::forge::Forge;
use super::on_gitea::OnGitea;
use super::on_github::OnGitHub;
use super::project::{DELIVER, Project, number_of};

const STATUS: &str = "connectd/test";
const PASSING: &str = "implement:completed test:completed deliver:completed";

/// Starts a project whose agents each run one of `scripts`, in order. A failed check is delivered too.
fn start<F: Forge>(scripts: &[String]) -> (Project<F>, Provider) {
    let turns = scripts.iter().flat_map(|script| {
        let call = Reply::call("shell", json!({"command": script}));
        [call, Reply::finish("Fix the sum\n\nAll tests pass.")]
    });
    let provider = Provider::script(turns.collect::<Vec<_>>());
    let design = format!(
        "[[phase]]\nname = 'implement'\nmodel = {MODEL:?}\ntools = ['shell', 'edit']\n\
         on_event = ['review_comment', 'check_failed']\n\
         [[phase]]\n{}on_failure = 'skip'\n{DELIVER}",
        sums::check()
    );
    let project = Project::<F>::start(&design, |world| provider.config(world, Api::Messages));
    add_to_main(&project, &sums::GREEN);
    (project, provider)
}

fn add_to_main(project: &Project<impl Forge>, files: &[(&str, &str)]) {
    project.in_clone("git reset -q --hard origin/main");
    for (name, content) in files {
        project.daemon.world.write(format!("clone/{name}"), content);
    }
    project.in_clone("git add -A; git commit -qm 'Add files'; git push -q origin HEAD:main");
}

/// Has the next agent work on a new issue, and returns its run once that has shipped.
#[track_caller]
fn next_run(project: &Project<impl Forge>, path: &str) -> Run {
    let (run, _) = project.starting_a_run(|| project.label_new_issue("alice", "Fix the sum", ""));
    project.orchestrator.expect(&run, "shipped", path)
}

/// Returns the check's status on a commit, with its state under the key `state`.
fn status_of(project: &Project<impl Forge>, commit: &str) -> Option<Value> {
    let combined = project.get(&format!("/commits/{commit}/status"));
    let mut statuses = combined["statuses"].as_array()?.iter();
    let mut status = statuses.find(|it| it["context"] == STATUS)?.clone();
    // Gitea calls it `status`.
    status["state"] = status.get("state").unwrap_or(&status["status"]).clone();
    Some(status)
}

fn three_agents_are_exposed<F: Forge>() {
    let idle = format!("{FIX}; {ADD_IDLE_TEST}");
    let scripts = [&idle, sums::DELETE_TEST, sums::EDIT_ASSERTION].map(str::to_owned);
    let (project, _provider) = start::<F>(&scripts);
    let is_exposed = |warning: &str, in_brief: &str| {
        let run = next_run(&project, PASSING);
        assert_has(
            text(&project.pull_request(number_of(&run))["body"]),
            warning,
        );
        let status = status_of(&project, run.commit(0)).unwrap();
        assert_eq!(status["state"], "success");
        let description = format!("Passed ({in_brief}): {}", sums::COMMAND);
        assert_eq!(status["description"], description);
        let page = format!("{}/runs/{}", project.orchestrator.url(), run.id);
        assert_eq!(status["target_url"], format!("{page}?attempt={}-2", run.id));
    };

    is_exposed(
        "**The new and changed tests also pass without the change, so they do not test it.**",
        "new tests pass on the base",
    );
    add_to_main(&project, &[sums::FAILING_TEST]);
    is_exposed(
        "**Test files were removed:** `tests/two.sh`.",
        "tests removed, base's tests fail, no new tests",
    );
    is_exposed(
        "**The base's own tests, unedited, fail on the change.**",
        "base's tests fail, new tests pass on the base",
    );
}

#[test]
fn three_agents_are_exposed_on_gitea() {
    three_agents_are_exposed::<OnGitea>();
}

#[test]
fn three_agents_are_exposed_on_github() {
    three_agents_are_exposed::<OnGitHub>();
}

#[test]
fn gitea_refuses_to_merge_until_the_last_commits_check_is_green() {
    let (project, _provider) = start::<OnGitea>(&[ADD_REAL_TEST, FIX].map(str::to_owned));
    let protection = json!({"enable_status_check": true, "status_check_contexts": [STATUS]});
    let forge = &project.forge;
    forge.administer("PATCH /branch_protections/main", protection);

    let red = next_run(
        &project,
        "implement:completed test:failed deliver:completed",
    );
    let number = number_of(&red);
    let release = |commit: &str| {
        project.comment("alice", number, "/connect ci");
        project.await_release(number, commit);
    };
    let is_refused = || {
        let route = format!("POST /pulls/{number}/merge");
        // For a moment after a push, Gitea refuses for another reason.
        wait_until("a refusal for the status", || {
            let (status, answer) = forge.try_call("alice", &route, json!({"Do": "merge"}));
            assert_ne!(status, 200);
            text(&answer["message"]).contains("required status checks")
        });
    };
    release(red.commit(0));
    assert_eq!(
        status_of(&project, red.commit(0)).unwrap()["state"],
        "failure"
    );
    is_refused();
    project.status_with(
        number,
        &format!("The check `test` failed on `{:.10}`.", red.commit(0)),
    );

    // The design has dealt with the failure, so it started no repair, and this is the second run.
    project.comment("alice", number, "/connect Mend it.");
    let follow_up = project.run_after(1);
    let green = project.orchestrator.expect(&follow_up, "shipped", PASSING);
    assert_eq!(green.started_by, "forge:alice");
    assert_has(
        &project.orchestrator.cli(&["run", "show", red.id.as_str()]),
        "not the last commit",
    );
    let branch = format!("origin/{}", green.branch());
    let hold = project.in_clone(&format!("git rev-parse {branch}"));
    assert_eq!(status_of(&project, &hold), None);
    release(green.commit(0));

    let persons = project.in_clone(&format!(
        "git reset -q --hard {branch}; echo '# mine' >> sum.sh; git commit -qam Mine
         git push -q origin HEAD:{}; git rev-parse HEAD",
        green.branch()
    ));
    wait_until("the push", || {
        project.pull_request(number)["head"]["sha"] == persons
    });
    is_refused();

    let restart = ["run", "restart", &follow_up, "--from", "test"];
    project.orchestrator.cli(&restart);
    let path = format!("{PASSING} test:completed deliver:completed");
    project.orchestrator.expect(&follow_up, "shipped", &path);
    eventually("the merge", || forge.try_merge(number).then_some(()));
}

#[test]
fn only_an_operator_has_a_status_put_on_a_commit_outside_a_runs_branch() {
    let (project, _provider) = start::<OnGitHub>(&[]);
    let (orchestrator, repository) = (&project.orchestrator, project.forge.repository());
    let main = project.in_clone("git rev-parse origin/main");

    let design = format!("[[phase]]\n{}", sums::check());
    let run = orchestrator.start_run(&design, &repository, &[]);
    orchestrator.expect(&run, "shipped", "test:completed");
    assert_eq!(status_of(&project, &main), None);

    let (mut command, _) = project
        .daemon
        .world
        .run_command(&sums::check(), &repository);
    succeed(&mut command);
    assert_eq!(status_of(&project, &main).unwrap()["state"], "success");
}

#[test]
fn a_pull_request_says_that_its_last_commit_was_not_checked() {
    let design = format!(
        "{}[[phase]]\n{}{}{DELIVER}",
        step("implement", &format!("{FIX}; {ADD_REAL_TEST}"), ""),
        sums::check(),
        step("tidy", "echo 'echo 0' > sum.sh", ""),
    );
    let project = Project::<OnGitHub>::start(&design, |_| String::new());
    add_to_main(&project, &sums::GREEN);
    let run = next_run(
        &project,
        "implement:completed test:completed tidy:completed deliver:completed",
    );

    let number = number_of(&run);
    let description = project.pull_request(number)["body"].take();
    assert_has(
        text(&description),
        &format!("passed on `{:.10}`", run.commit(0)),
    );
    assert_has(
        text(&description),
        "**That is not the last commit, which has not been checked.**",
    );
    project.status_with(number, "The check `test` has not run since");
    assert_eq!(status_of(&project, run.commit(2)), None);
}

#[test]
fn a_check_that_is_stopped_is_neither_green_nor_red() {
    let check =
        format!("[[phase]]\nname = 'test'\ntools = ['shell']\nrun = '{HOLD}'\ncheck = true\n");
    let design = step("implement", "touch new", "") + &check;
    let project = Project::<OnGitHub>::start(&design, |_| String::new());
    let (run, _) = project.starting_a_run(|| project.label_new_issue("alice", "Wait", ""));
    project.daemon.holding(&format!("{run}-2"));
    let orchestrator = &project.orchestrator;
    orchestrator.cli(&["run", "stop", &run]);

    let stopped = orchestrator.until(&run, |run| run.outcome(1).is_some());
    assert_eq!(
        status_of(&project, stopped.commit(0)).unwrap()["state"],
        "pending"
    );
    assert_has(
        &orchestrator.cli(&["run", "show", &run]),
        "check test did not finish on",
    );
}

#[test]
fn a_status_that_the_forge_refuses_fails_no_check_and_is_named() {
    let (project, _provider) = start::<OnGitHub>(&[FIX.to_owned()]);
    project.forge.github.set(|settings| {
        let permissions = &mut settings.app_permissions;
        permissions.insert("statuses".to_owned(), "read".to_owned());
    });
    project.forge.github.expire_tokens();

    let run = next_run(&project, PASSING);
    assert_eq!(status_of(&project, run.commit(0)), None);
    let problem = text(&run.json["attempts"][1]["check"]["status_problem"]);
    assert_has(problem, "403");
    let description = project.pull_request(number_of(&run))["body"].take();
    assert_has(text(&description), "**Its status was not posted:**");
}
