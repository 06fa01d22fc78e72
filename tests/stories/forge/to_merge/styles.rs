//! Under each of Gitea's merge styles, Actions waits for the release and then runs on `main` after the merge.

use connect_protocol::runs::Status;
use connect_tests::fleet::{Run, step, text};
use connect_tests::gitea::{WORKFLOW_FILE, workflow};
use connect_tests::{eventually, wait_until};
use serde_json::json;

use super::forge::Forge;
use super::on_gitea::{OnGitea, REPOSITORY};
use super::project::{DELIVER, Project, number_of};

/// A fast-forward comes first, because it needs a base that has not moved.
const STYLES: [&str; 5] = [
    "fast-forward-only",
    "merge",
    "rebase",
    "rebase-merge",
    "squash",
];

/// Writes a file of its own, and a summary that asks to skip CI.
const WORK: &str = "touch $(tail -1 /inbox/task.md); \
                    printf 'Add a file [skip ci]\\n\\nIt needs [no ci].' > /outbox/summary.md";

#[test]
fn no_merge_style_runs_ci_early_or_skips_it_on_main() {
    let design = step("work", WORK, "") + DELIVER;
    let project = Project::<OnGitea>::start(&design, |_| String::new());
    let triggers = project.daemon.world.path("clone").join(WORKFLOW_FILE);
    std::fs::write(triggers, workflow("[push, pull_request]")).unwrap();
    project.in_clone("git commit -qam 'Test every push'; git push -q");
    // The workflow's jobs stay queued here, so only the hold's status is required.
    let required = json!({"status_check_contexts": ["connectd/hold"]});
    project
        .forge
        .administer("PATCH /branch_protections/main", required);

    let started = STYLES.map(|style| {
        let label = || project.label_new_issue("alice", "Add a file [skip ci]", style);
        project.starting_a_run(label).0
    });
    let runs = started.map(|run| {
        let path = "work:completed deliver:completed";
        let run = project.orchestrator.expect(&run, "shipped", path);
        project.await_hold(&run, run.commit(0));
        run
    });
    assert_only_people_were_tested(&project);

    for run in &runs {
        project.comment("alice", number_of(run), "/connect ci");
    }
    for (run, style) in runs.iter().zip(STYLES) {
        project.await_release(number_of(run), run.commit(0));
        await_actions_run(&project, run.commit(0), "push");
        await_actions_run(&project, run.commit(0), "pull_request_sync");
        merge(&project, run, style);
    }

    let on_main = project.in_clone("git log --format=%B origin/main");
    assert!(!on_main.contains(" ci]"), "{on_main}");
    for run in &runs {
        project.await_recorded(run.id.as_str(), "merged");
        assert_eq!(
            project.orchestrator.show(run.id.as_str()).status,
            Status::Shipped
        );
    }
}

/// Asserts that no run is for an agent's branch or for a pull request.
fn assert_only_people_were_tested(project: &Project<OnGitea>) {
    // Gitea works through pushes in their order, so once this one has its run, all before it have theirs.
    let last = project.in_clone(
        "git checkout -qb last; git commit -q --allow-empty -m Last
         git push -q origin last; git rev-parse HEAD",
    );
    await_actions_run(project, &last, "push");
    for run in project.forge.gitea.actions_runs(REPOSITORY) {
        assert!(
            matches!(run.branch.as_deref(), Some("main" | "last")),
            "{run:?}"
        );
    }
}

/// Merges a run's pull request, and waits for exactly one run on the new `main`.
fn merge(project: &Project<OnGitea>, run: &Run, style: &str) {
    let number = number_of(run);
    // The page offers the description as a squash's message, and with a setting each commit's too.
    let description = &project.pull_request(number)["body"];
    let messages = project.in_clone(&format!(
        "git log --format=%B origin/main..{}",
        run.commit(0)
    ));
    let message = format!("{}\n\n{messages}", text(description));
    let order = json!({"Do": style, "MergeMessageField": message});
    let route = format!("POST /pulls/{number}/merge");
    // Gitea refuses while it checks for conflicts with a base that has moved.
    wait_until(style, || {
        project.forge.try_call("alice", &route, order.clone()).0 == 200
    });

    let main = project.in_clone(&format!(
        "git cat-file -e origin/main:{style}; git rev-parse origin/main"
    ));
    let count = eventually(&format!("a run on main after {style}"), || {
        let mut runs = project.forge.gitea.actions_runs(REPOSITORY);
        runs.retain(|run| run.commit == main && run.branch.as_deref() == Some("main"));
        Some(runs.len()).filter(|count| *count > 0)
    });
    assert_eq!(count, 1, "{style}");
}

#[track_caller]
fn await_actions_run(project: &Project<OnGitea>, commit: &str, event: &str) {
    wait_until(&format!("a run for the {event} of {commit}"), || {
        let runs = project.forge.gitea.actions_runs(REPOSITORY);
        runs.iter()
            .any(|run| run.commit == commit && run.event == event)
    });
}
