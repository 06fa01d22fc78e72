//! The stand-in for GitHub, and the daemon's calls to it, keep to GitHub's published description.
//!
//! `check.py` holds each call, answer and webhook of the stories against the models that
//! tests/setup/githubkit.sh installs. It does not check GraphQL.

use std::collections::BTreeSet;
use std::process::Command;

use connect_tests::assert_has;
use connect_tests::github::{self, GitHub, Transcript};
use serde_json::{Value, json};

use crate::forge::to_merge::transcripts_on_github;

const PYTHON: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../target/test-tools/githubkit/bin/python"
);
const SCRIPT: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/stories/github_description/check.py"
);

/// Returns what the script printed: a count of what it checked, or as the error each departure.
///
/// The transcript stays in `target/tmp/NAME.json`, for a look at what failed.
fn check(name: &str, transcript: &Value) -> Result<String, String> {
    let file = format!("{}/{name}.json", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, transcript.to_string()).unwrap();
    let output = Command::new(PYTHON).args([SCRIPT, &file]).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() {
        Ok(printed)
    } else {
        Err(printed)
    }
}

/// Makes the calls that the stories do not.
fn tour() -> Transcript {
    let github = GitHub::start();
    let call =
        |route: &str, body| github.call("alice", &route.replace("REPO", "/repos/acme/app"), body);
    let commit = github.git(&["commit-tree", "-p", "main", "-m", "Nothing", "main^{tree}"]);
    github.git(&["branch", "topic", &commit]);

    call("GET /user", Value::Null);
    call("GET /user/repos", Value::Null);
    call("GET REPO", Value::Null);
    call("GET REPO/branches/topic", Value::Null);
    call(
        "POST REPO/pulls",
        json!({"title": "Nothing", "head": "topic", "base": "main"}),
    );
    let reviewers = json!({"reviewers": ["bob"], "team_reviewers": ["core"]});
    call("POST REPO/pulls/1/requested_reviewers", reviewers);
    let comment = call("POST REPO/issues/1/comments", json!({"body": "Oops."}));
    call(
        &format!("DELETE REPO/issues/comments/{}", comment["id"]),
        Value::Null,
    );
    call("GET /orgs/acme/teams/core", Value::Null);
    github.transcript()
}

#[test]
#[ignore = "needs githubkit; run `tests/run github_description`"]
fn every_call_answer_and_webhook_keeps_to_the_description() {
    let mut all = tour();
    for transcript in transcripts_on_github() {
        all.exchanges.extend(transcript.exchanges);
        all.webhooks.extend(transcript.webhooks);
    }
    let succeeded = all.exchanges.iter().filter(|call| call.status < 400);
    let seen: BTreeSet<_> = succeeded.filter_map(|call| call.operation).collect();
    let mut unseen = github::operations();
    unseen.retain(|operation| !seen.contains(operation));
    assert_eq!(unseen, [""; 0], "add these to the tour");

    println!("{}", check("github-stories", &json!(all)).unwrap());
}

#[test]
#[ignore = "needs githubkit; run `tests/run github_description`"]
fn each_kind_of_departure_is_found() {
    let mut transcript = json!(tour());
    check("github-tour", &transcript).unwrap();

    let calls = &mut transcript["exchanges"];
    calls[0]["answer"]["id"] = "1".into();
    calls[1]["query"] = json!([["limit", "5"]]);
    calls[2]["answer"]
        .as_object_mut()
        .unwrap()
        .remove("clone_url");
    calls[3]["operation"] = "PUT /repos/{owner}/{repo}/branches/{branch}".into();
    calls[4]["body"]["is_draft"] = true.into();
    calls[5]["answer"]["invented"] = true.into();
    transcript["webhooks"][0]["payload"]["pull_request"]["state"] = "ajar".into();

    let printed = check("github-spoiled", &transcript).unwrap_err();
    for part in [
        "PublicUser.id",
        "limit",
        "clone_url",
        "PUT /repos",
        "is_draft",
        "invented",
        "pull_request.state",
    ] {
        assert_has(&printed, part);
    }
}
