//! Readings of pull requests, their marks, and deliveries to one that has ended.

use connect_tests::fleet::text;
use connect_tests::gitea::{WORKFLOW_FILE, workflow};
use connect_tests::{assert_has, eventually, wait_until};
use serde_json::{Value, json};

use super::played::{Played, with};
use super::project::{LONG_AGO, Project, REPO, each};

const HOLD: &str = "git commit --allow-empty -m 'Hold CI until a person releases it [skip ci]'";
const WORK: &str = "git switch -c agent/x; seq 200 > README.md; git commit -am Work";

fn open(project: &Project, user: &str, head: &str) {
    let new = json!({"title": "Count", "head": head, "base": "main"});
    let route = format!("POST {REPO}/pulls");
    // Gitea answers 404 until its queue has got to a new repository's first push.
    wait_until("the pull request", || {
        project.gitea.try_call(user, &route, new.clone()).0 == 201
    });
}

/// Returns the errand that reads pull request 1.
fn read(project: &Project) -> Value {
    json!({
        "kind": "read_pull_request", "repository": project.repository, "number": 1, "branch": "agent/x",
        "since": LONG_AGO,
    })
}

/// Lists the states that `connectd/hold` has been given on a commit.
fn hold_states(project: &Project, commit: &str) -> Vec<Value> {
    let mut statuses = project.get(&format!("statuses/{commit}"));
    statuses
        .as_array_mut()
        .unwrap()
        .retain(|status| status["context"] == "connectd/hold");
    each(&statuses, "/status")
}

#[test]
fn a_pull_request_is_marked_to_match_its_branch_and_no_other_is() {
    let project = Project::start();
    let played = Played::start(&project.token, &[&project.repository]);
    let read = read(&project);
    let reading = || played.expect(&read, "pull_request");
    let title = || project.get("pulls/1")["title"].clone();
    let work = project.push(WORK);
    let hold = project.push(HOLD);
    open(&project, "bot", "agent/x");

    // A person's branch, and a fork's of the same name.
    project.push("git switch -c feature");
    open(&project, "alice", "feature");
    project.call("alice", "POST forks", json!({}));
    open(&project, "alice", "alice:agent/x");
    for number in [2, 3] {
        let why = played.why(&with(&read, json!({"number": number})), "refused");
        assert_has(&why, "is not from this repository's branch agent/x");
    }
    let persons = with(&read, json!({"number": 2, "branch": "feature"}));
    assert_has(&played.why(&persons, "failed"), "`git.branch_prefix`");
    assert_eq!(each(&project.get("pulls"), "/draft"), [false; 3]);
    assert_eq!(hold_states(&project, &hold), [""; 0]);

    for _ in 0..2 {
        let held = reading();
        assert_eq!(held["hold"], json!({"at": "tip"}));
        assert_eq!(held["commit"], work);
        assert_eq!(held["has_conflicts"], false);
    }
    assert_eq!(title(), "WIP: Count");
    assert_eq!(hold_states(&project, &hold), ["pending"]);

    let on_top = project.push("git switch agent/x; touch mine; git add mine; git commit -m Mine");
    project.call("alice", "PATCH pulls/1", json!({"title": "Count"}));
    let built_on = reading();
    assert_eq!(built_on["hold"], json!({"at": "built_on", "holds": [hold]}));
    assert_eq!(each(&built_on["activities"], "/act/kind"), ["marked_ready"]);
    assert_eq!(title(), "WIP: Count");
    assert_eq!(hold_states(&project, &on_top), ["pending"]);

    // Only a release ends the draft.
    project.push(&format!("git reset --hard {work}"));
    assert_eq!(reading()["hold"], json!({"at": "nowhere"}));
    assert_eq!(title(), "WIP: Count");
    let release = with(
        &read,
        json!({"kind": "release", "commit": work, "pull_request": 1}),
    );
    played.expect(&release, "done");
    assert_eq!(title(), "Count");
    assert_eq!(hold_states(&project, &work), ["success"]);

    // A delivery marks it too, and does not ask a reviewer again.
    let deliver = || {
        let output = played.delivery(&project.repository).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    project.push(HOLD);
    assert_has(&deliver(), "/acme/app/pulls/1");
    assert_eq!(title(), "WIP: Count");
    project.call(
        "alice",
        "POST pulls/1/reviews",
        json!({"event": "APPROVED"}),
    );
    assert_has(&deliver(), "/acme/app/pulls/1");
    let mut entries = each(&project.get("issues/1/timeline"), "/type");
    entries.retain(|entry| entry == "review_request");
    assert_eq!(entries.len(), 1);

    // A hold that is merged all the same is found, also once the branch is gone.
    project.call("alice", "PATCH pulls/1", json!({"title": "Count"}));
    let merge = json!({"Do": "merge", "delete_branch_after_merge": true});
    eventually("the merge", || {
        let route = "POST /repos/acme/app/pulls/1/merge";
        let (status, _) = project.gitea.try_call("alice", route, merge.clone());
        (status == 200).then_some(())
    });
    let merged = reading();
    assert_eq!(merged["state"], "merged");
    assert_eq!(merged["hold"], json!({"at": "tip"}));

    assert_has(
        &deliver(),
        "#1 of agent/x was merged, so no other is opened",
    );
}

#[test]
fn a_reading_has_the_review_the_red_checks_and_only_real_conflicts() {
    let project = Project::start();
    let played = Played::start(&project.token, &[&project.repository]);
    let ci = workflow("[push, pull_request]");
    let base = project.push(&format!(
        "mkdir -p .gitea/workflows; echo '{ci}' > {WORKFLOW_FILE}; git add -A; git commit -m CI"
    ));
    let runner = project.gitea.runner("acme/app");
    let work = project.push(WORK);
    runner.finish(&runner.take(&work), true, "fine");
    open(&project, "bot", "agent/x");
    let log = format!("{}the sum is wrong", "a line of the log\n".repeat(2000));
    runner.finish(&runner.take(&work), false, &log);
    // The last state of each name counts.
    for state in ["failure", "success"] {
        let status = json!({"context": "lint", "state": state});
        project.call("alice", &format!("POST statuses/{work}"), status);
    }

    // So many line comments leave an empty page in the timeline.
    let on_line = |line| json!({"path": "README.md", "new_position": line, "body": "Why?"});
    let mut comments: Vec<Value> = (1..=100).map(on_line).collect();
    comments.push(json!({"path": "README.md", "old_position": 1, "body": "Keep this."}));
    let review = json!({"event": "REQUEST_CHANGES", "body": "Not yet.", "comments": comments});
    project.call("alice", "POST pulls/1/reviews", review);

    let read = with(&read(&project), json!({"checks_of": work}));
    let reading = played.expect(&read, "pull_request");
    let review = &reading["activities"][0];
    assert_eq!(review["by"]["email"], "alice@noreply.localhost");
    assert_eq!(review["act"]["text"], "Not yet.");
    let line_comments = &review["act"]["line_comments"];
    let lines: Vec<u64> = (1..=100).chain([1]).collect();
    assert_eq!(each(line_comments, "/line"), lines);
    assert_eq!(line_comments[100]["is_on_removed_line"], true);

    let checks = &reading["failed_checks"];
    assert_eq!(each(checks, "/name"), ["ci / test (pull_request)"]);
    assert_eq!(checks[0]["fails_on_base"], false);
    let output = text(&checks[0]["output"]);
    assert!(output.ends_with("the sum is wrong"), "{output}");
    assert!((15_000..17_000).contains(&output.len()));

    let on_push = json!({"context": "ci / test (push)", "state": "failure"});
    project.call("alice", &format!("POST statuses/{base}"), on_push);
    let read = with(&read, json!({"since": "2100-01-01T00:00:00Z"}));
    let checks = |read: &Value| played.expect(read, "pull_request")["failed_checks"].clone();
    assert_eq!(checks(&read)[0]["fails_on_base"], true);
    let read = with(&read, json!({"checks_of": base}));
    assert_eq!(checks(&read), json!([]));

    // Gitea calls a draft "not mergeable", whatever its base has.
    project.call("alice", "PATCH pulls/1", json!({"title": "WIP: Count"}));
    let has_conflicts = || played.expect(&read, "pull_request")["has_conflicts"].clone();
    project.push("git switch main; touch other; git add other; git commit -m Other");
    assert_eq!(has_conflicts(), false);
    project.push("echo changed > README.md; git commit -am Clash");
    assert_eq!(has_conflicts(), true);
    assert!(played.daemon.world.state().journals().is_empty());
}
