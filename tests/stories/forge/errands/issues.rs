//! Comments, readings of issues, teams and repositories, also for a hostile orchestrator.

use connect_tests::assert_has;
use connect_tests::fleet::text;
use serde_json::{Value, json};

use super::played::{Played, with};
use super::project::{LONG_AGO, Project, REPO, each};

fn post_status(project: &Project, phase: &str) -> Value {
    let status = json!({
        "run": "run-1", "run_url": "https://connect.example.com/runs/run-1", "status": "running",
        "is_queued": false, "phase": phase, "cost_usd": "0", "remarks": [], "commands": ["stop"],
    });
    json!({"kind": "post_status", "repository": project.repository, "number": 1, "status": status})
}

#[test]
fn only_its_own_comments_are_rewritten_and_none_is_doubled() {
    let project = Project::start();
    // It cannot even ask whose it is.
    let scopes = json!({"name": "narrow", "scopes": ["write:repository", "write:issue"]});
    let token = project.gitea.call("bot", "POST /users/bot/tokens", scopes);
    let token = text(&token["sha1"]);
    let played = Played::start(token, &[&project.repository]);
    project.call("alice", "POST issues", json!({"title": "Fix the sum"}));
    let comments = || project.get("issues/1/comments");
    let comment = |user: &str, body: &Value| {
        project.call(user, "POST issues/1/comments", json!({"body": body}))
    };

    // Several at once leave one, and so does a device that died before it could look again.
    let planning = post_status(&project, "plan");
    for id in [(); 4].map(|()| played.give(&planning)) {
        assert_eq!(played.result(&id), json!({"kind": "done"}));
    }
    let first = comments();
    assert_eq!(each(&first, "/user/login"), ["bot"]);
    comment("bot", &first[0]["body"]);
    played.expect(&planning, "done");
    assert_eq!(comments(), first);
    assert_eq!(project.get("issues/1/reactions"), Value::Null);

    // Someone pastes the marker, and deletes the real one.
    let pasted = comment("alice", &first[0]["body"]);
    project.call(
        "alice",
        &format!("DELETE issues/comments/{}", first[0]["id"]),
        json!({}),
    );
    played.expect(&planning, "done");
    played.expect(&post_status(&project, "implement"), "done");
    let rewritten = comments();
    assert_eq!(each(&rewritten, "/user/login"), ["alice", "bot"]);
    assert_eq!(rewritten[0]["body"], pasted["body"]);
    assert_has(text(&rewritten[1]["body"]), "implement");

    let about = json!({"repository": project.repository, "number": 1});
    let reply = with(
        &about,
        json!({"kind": "post_reply", "key": "one", "text": "No."}),
    );
    for key in ["one", "one", "one-more"] {
        played.expect(&with(&reply, json!({"key": key})), "done");
    }
    assert_eq!(
        each(&comments(), "/user/login"),
        ["alice", "bot", "bot", "bot"]
    );
    assert_has(
        &played.why(&with(&reply, json!({"number": 9})), "refused"),
        "#9",
    );

    let command = comment("alice", &json!(format!("/connect use {token}")));
    let acknowledge = with(
        &about,
        json!({"kind": "acknowledge", "comment": command["id"]}),
    );
    played.expect(&acknowledge, "done");
    played.expect(&acknowledge, "done");
    let reactions = project.get(&format!("issues/comments/{}/reactions", command["id"]));
    assert_eq!(each(&reactions, "/content"), ["+1"]);

    // A reading has what others did, with no secret and no private address.
    let label = project.call(
        "alice",
        "POST labels",
        json!({"name": "agent", "color": "#00aabb"}),
    );
    project.call(
        "alice",
        "POST issues/1/labels",
        json!({"labels": [label["id"]]}),
    );
    let read = with(&about, json!({"kind": "read_issue", "since": LONG_AGO}));
    let reading = played.expect(&read, "issue");
    let activities = &reading["activities"];
    let alice = json!({"login": "alice", "email": "alice@noreply.localhost"});
    assert_eq!(each(activities, "/by"), vec![alice; 3]);
    assert!(each(activities, "/act/label").contains(&json!("agent")));
    let masked = format!("/connect use {}", "*".repeat(token.len()));
    assert!(each(activities, "/act/text").contains(&json!(masked)));
    assert_eq!(reading["issue"]["labels"], json!(["agent"]));
    let later = with(&read, json!({"since": "2100-01-01T00:00:00Z"}));
    assert_eq!(played.expect(&later, "issue")["activities"], json!([]));
}

#[test]
fn an_orchestrator_reaches_only_what_the_policy_lists() {
    let project = Project::start();
    let Project {
        gitea,
        origin,
        repository,
        ..
    } = &project;
    gitea.call(
        "alice",
        "POST /orgs/acme/repos",
        json!({"name": "secret", "private": true}),
    );
    let secret = "/repos/acme/secret";
    gitea.call(
        "alice",
        &format!("PUT {secret}/collaborators/bot"),
        json!({"permission": "write"}),
    );
    for path in [REPO, secret] {
        gitea.call(
            "alice",
            &format!("POST {path}/issues"),
            json!({"title": "One"}),
        );
    }
    let played = Played::start(&project.token, &[repository]);

    let find = |pattern: String| json!({"kind": "find_repositories", "pattern": pattern});
    for pattern in [format!("{origin}/acme/*"), format!("{origin}/**")] {
        let found = played.expect(&find(pattern), "repositories");
        assert_eq!(found["repositories"], json!([format!("{repository}.git")]));
    }
    let elsewhere = find(format!("{origin}/other/*"));
    assert_has(
        &played.why(&elsewhere, "failed"),
        "the policy lists no repository",
    );

    let list = json!({"kind": "list_changed", "repository": repository, "since": LONG_AGO});
    let changed = json!([{"number": 1, "is_pull_request": false, "labels": []}]);
    assert_eq!(played.expect(&list, "changed")["changed"], changed);
    let all_keys = json!({
        "repository": format!("{origin}/acme/secret"), "since": LONG_AGO, "comment": 1, "key": "k", "text": "x",
        "branch": "agent/x", "commit": "0".repeat(40), "login": "alice", "teams": ["acme/Owners"],
    });
    let unlisted = with(&post_status(&project, "plan"), all_keys);
    let kinds = "list_changed read_issue read_pull_request find_teams post_status post_reply acknowledge release";
    for kind in kinds.split(' ') {
        let why = played.why(&with(&unlisted, json!({"kind": kind})), "failed");
        assert_has(&why, "`repositories`");
    }
    assert_eq!(gitea.get(&format!("{secret}/issues/1/comments")), json!([]));

    // Gitea tells only a team's members who else is in it.
    let core = json!({"name": "Core", "permission": "read", "units": ["repo.code"]});
    let core = gitea.call("alice", "POST /orgs/acme/teams", core);
    let join = |user: &str| {
        gitea.call(
            "alice",
            &format!("PUT /teams/{}/members/{user}", core["id"]),
            json!({}),
        )
    };
    let teams = json!({"kind": "find_teams", "repository": repository, "login": "alice", "teams": ["acme/core"]});
    assert_has(
        &played.why(&teams, "refused"),
        "add the device's account to the team",
    );
    join("bot");
    assert_eq!(played.expect(&teams, "teams")["teams"], json!([]));
    join("alice");
    assert_eq!(
        played.expect(&teams, "teams")["teams"],
        json!(["acme/core"])
    );
    for login in ["..", "", "alice/../bot"] {
        played.expect(&with(&teams, json!({"login": login})), "refused");
    }

    gitea.call("alice", &format!("PATCH {REPO}"), json!({"name": "shop"}));
    assert_has(&played.why(&list, "refused"), "moved to acme/shop;");
    gitea.call("alice", "PATCH /repos/acme/shop", json!({"name": "app"}));
    gitea.call(
        "alice",
        "POST /orgs/acme/rename",
        json!({"new_name": "apex"}),
    );
    assert_has(&played.why(&list, "refused"), "moved to apex/app;");
}
