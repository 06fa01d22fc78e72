//! Fuzzes the payloads of forges' webhooks.

use connect_orchestrator::parsers::{FORGES, ForgeEvent};
use serde_json::{Value, json};

use crate::target::Target;

/// This file's target.
pub(crate) const TARGET: Target = Target {
    name: "webhooks",
    check,
    seeds,
    sources: &[
        "orchestrator/src/intake/forges/payload.rs",
        "orchestrator/src/intake/forges/gitea.rs",
        "orchestrator/src/intake/forges/github.rs",
        "fuzz/src/webhooks.rs",
    ],
};

fn seeds() -> Vec<Vec<u8>> {
    let pull_request = json!({"number": 8, "title": "T", "user": {"login": "bot"}, "merged": true});
    let issue = json!({
        "number": 7, "title": "T", "body": "B\0", "state": "open", "labels": [{"name": "Agent"}],
        "updated_at": "2026-01-01T00:00:00+01:00",
    });
    let payloads = [
        json!({"action": "labeled", "issue": issue, "label": {"name": "Agent"}}),
        json!({"action": "label_updated", "issue": issue, "changes": {"added_labels": [{"name": "Agent"}]}}),
        json!({"action": "created", "issue": issue, "comment": {"id": 1, "body": "/connect ci"}}),
        json!({"action": "closed", "issue": issue, "pull_request": pull_request}),
        json!({"action": "edited", "pull_request": pull_request, "changes": {"title": {"from": "WIP: T"}}}),
        json!({"action": "submitted", "pull_request": pull_request, "review": {"state": "changes_requested"}}),
        json!({"action": "completed", "check_run": {"head_sha": "a", "conclusion": "failure"}}),
        json!({"sha": "a", "state": "failure", "ref": "refs/heads/main"}),
    ];
    let complete = |mut payload: Value| {
        payload["repository"] = json!({"clone_url": "https://a/b.git"});
        payload["sender"] = json!({"login": "alice", "id": 1});
        payload.to_string().into_bytes()
    };
    payloads.map(complete).into()
}

fn check(input: &[u8]) -> bool {
    let mut has_event = false;
    for forge in FORGES {
        for name in forge.events {
            let Ok(webhook) = (forge.parse)(name, input) else {
                continue;
            };
            match &webhook.event {
                // Nobody acts in another's name.
                Some(ForgeEvent::Acted { activity, .. }) => assert_eq!(activity.by, webhook.sender),
                Some(ForgeEvent::Labelled { .. }) => assert_eq!(*name, "issues"),
                Some(_) => {}
                None => continue,
            }
            has_event = true;
        }
    }
    has_event
}
