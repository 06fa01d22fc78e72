//! What else happens on the way to a merge: an outage, a conflict, a person's push, a change of mind.
//!
//! The scenes share one project, because a forge is slow to start. Each issue's text is the script
//! that its run carries out.

use std::time::Instant;

use connect_tests::fleet::{HOLD, Run, step};
use connect_tests::{assert_has, wait_until};
use serde_json::json;

use super::forge::Forge;
use super::project::{DELIVER, Project, number_of};
use crate::forge::support::wait_until_clearly_after;

const DELIVERED: &str = "work:completed deliver:completed";
/// A script that asks once, and then commits the answer.
const ASK: &str = "cp /inbox/answer.md answer || echo Which one? > /outbox/question.md";

/// Plays all scenes, and returns the project as it is at the end.
pub(super) fn play<F: Forge>() -> Project<F> {
    let work = step("work", "sh /inbox/task.md", "");
    let repair = step(
        "repair",
        "cp /inbox/conflicts.md found; echo both > README.md",
        "on_event = ['review_comment', 'conflict']\nnext = { approved = 'deliver' }",
    );
    let mut project = Project::start(&format!("{work}{DELIVER}{repair}"), |_| String::new());

    closing_the_issue_stops_the_run(&project);
    let run = what_was_done_in_an_outage_counts_once(&mut project);
    a_hold_that_a_person_built_on_keeps_the_draft(&project, &run);
    closing_the_pull_request_is_final(&project, &run);
    a_conflict_is_repaired(&project);
    project
}

fn closing_the_issue_stops_the_run(project: &Project<impl Forge>) {
    let script = format!("touch unwanted; {HOLD}");
    let (run, issue) = project.starting_a_run(|| project.label_new_issue("bob", "Wait", &script));
    let started = project
        .orchestrator
        .until(&run, |run| !run.attempts.is_empty());
    project.daemon.holding(started.attempts[0].id.as_str());

    project.call(
        "alice",
        &format!("PATCH /issues/{issue}"),
        json!({"state": "closed"}),
    );
    assert_has(&project.status_with(issue, "Stopped"), "closed");
    project.daemon.idle();
    assert_eq!(
        project.orchestrator.show(&run).status.to_string(),
        "stopped"
    );
    assert_eq!(project.count_pull_requests(), 0);
}

/// Returns the run that was answered in the outage, which has delivered.
fn what_was_done_in_an_outage_counts_once<F: Forge>(project: &mut Project<F>) -> Run {
    let (run, issue) = project.starting_a_run(|| project.label_new_issue("alice", "Ask", ASK));
    project.status_with(issue, "Which one?");
    let asked = Instant::now();
    let earlier = project.runs().len();

    let (answer, missed) = during_an_outage(project, |project| {
        project.label_new_issue("mallory", "Not allowed", ASK);
        let missed = project.label_new_issue("alice", "Missed", ASK);
        wait_until_clearly_after(asked);
        let answer = project.comment("bob", issue, "/connect answer The first.");
        (answer, missed)
    });
    project.run_after(earlier);
    project.status_with(missed, "Which one?");
    project.await_thumbs_up(issue, answer);
    let path = format!("work:needs_input {DELIVERED}");
    let run = project.orchestrator.expect(&run, "shipped", &path);
    let file = project.in_clone(&format!("git show origin/{}:answer", run.branch()));
    assert_eq!(file.matches("The first.").count(), 1, "{file}");

    // Both issues change again, so the next catching up reads them again. The replies show that it has.
    during_an_outage(project, |project| {
        project.comment("alice", issue, "/connect");
        project.comment("alice", missed, "/connect");
    });
    for number in [issue, missed] {
        wait_until("a reply", || !project.replies(number).is_empty());
        let replies = project.replies(number);
        assert_eq!(replies.len(), 1, "{replies:?}");
        assert_has(&replies[0], "`answer TEXT`");
    }
    assert_eq!(project.runs().len(), earlier + 1);
    run
}

/// Does `act` while the orchestrator is down. No webhook tells of it, not even a late one.
fn during_an_outage<F: Forge, T>(
    project: &mut Project<F>,
    act: impl FnOnce(&Project<F>) -> T,
) -> T {
    project.orchestrator.kill();
    project.forge.send_webhooks(false);
    let result = act(project);
    project.forge.send_webhooks(true);
    project.orchestrator.revive();
    result
}

fn a_hold_that_a_person_built_on_keeps_the_draft(project: &Project<impl Forge>, run: &Run) {
    let number = number_of(run);
    let branch = run.branch();
    project.await_hold(run, run.commit(1));
    let theirs = project.in_clone(&format!(
        "git checkout -q {branch}; echo mine > mine; git add mine; git commit -qm Mine
         git push -q; git rev-parse HEAD"
    ));
    let status = project.status_with(number, "```sh\n");
    project.refused_command("alice", number, "/connect ci");
    wait_until("a held draft", || {
        project.is_marked(number, &theirs, true, "pending")
    });

    let (_, rest) = status.split_once("```sh\n").unwrap();
    let (command, _) = rest.split_once("```").unwrap();
    project.in_clone(command);
    let tip = project.in_clone(&format!("git rev-parse origin/{branch}"));
    assert_eq!(
        project.in_clone(&format!("git rev-parse {tip}^")),
        run.commit(1)
    );
    assert_eq!(project.in_clone(&format!("git show {tip}:mine")), "mine");
    project.await_release(number, &tip);
}

fn closing_the_pull_request_is_final(project: &Project<impl Forge>, run: &Run) {
    let number = number_of(run);
    let runs = project.runs();
    project.call(
        "alice",
        &format!("PATCH /pulls/{number}"),
        json!({"state": "closed"}),
    );
    project.await_recorded(run.id.as_str(), "closed");

    let refusal = project.refused_command("alice", number, "/connect Try again.");
    assert_has(&refusal, "closed");
    assert_eq!(project.runs(), runs);
    assert_eq!(project.count_pull_requests(), 1);
}

/// No forge sends an event for a conflict. There is only the one for the push to the base.
fn a_conflict_is_repaired(project: &Project<impl Forge>) {
    let label = || project.label_new_issue("alice", "Reword", "echo ours > README.md");
    let (first, _) = project.starting_a_run(label);
    let first = project.orchestrator.expect(&first, "shipped", DELIVERED);
    project.await_hold(&first, first.commit(0));

    let (repair, main) = project.starting_a_run(|| {
        project.in_clone(
            "git checkout -q main; echo theirs > README.md; git commit -qam Reword
             git push -q; git rev-parse HEAD",
        )
    });
    let path = "repair:completed deliver:completed";
    let repair = project.orchestrator.expect(&repair, "shipped", path);
    let merge = repair.commit(0);
    let parents = project.in_clone(&format!("git log -1 --format=%P {merge}"));
    assert_eq!(parents, format!("{} {main}", first.commit(0)));
    assert_has(
        &project.in_clone(&format!("git show {merge}:found")),
        "README.md",
    );
    project.await_hold(&repair, merge);
}
