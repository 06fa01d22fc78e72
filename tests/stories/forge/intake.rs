//! Only the right webhooks start a run.

use connect_tests::fleet::http::send;
use connect_tests::fleet::{Orchestrator, step, text};
use ring::hmac;
use serde_json::{Value, json};

use super::support::{hook, labelled, rule, started};

const REPOSITORY: &str = "https://git.example.com/acme/app.git";
const SECRET: &str = Orchestrator::SECRET;

fn orchestrator() -> Orchestrator {
    let rule = rule("https://git.example.com/acme/*", "test");
    let orchestrator = Orchestrator::start(&format!(
        "[environments.team]\n{rule}base = 'develop'\nenvironment = 'team'"
    ));
    orchestrator.cli(&[
        "design",
        "save",
        orchestrator.design(&step("a", "true", "")),
    ]);
    orchestrator
}

fn with(mut payload: Value, pointer: &str, value: impl Into<Value>) -> Value {
    *payload.pointer_mut(pointer).unwrap() = value.into();
    payload
}

#[test]
fn only_a_signed_first_delivery_from_an_allowed_user_starts_a_run() {
    let orchestrator = orchestrator();
    let sound = labelled(REPOSITORY, "Fix it");
    let changed = |pointer, value: &str| {
        hook(
            &orchestrator,
            "issues",
            &with(sound.clone(), pointer, value),
            SECRET,
        )
    };
    assert_eq!(
        send(
            orchestrator
                .http
                .request("POST /api/v1/webhooks")
                .json(&sound)
        )
        .0,
        401
    );
    assert_eq!(
        hook(&orchestrator, "issues", &sound, "another secret").0,
        401
    );
    assert_eq!(
        changed(
            "/repository/clone_url",
            "https://git.example.com/other/app.git"
        )
        .0,
        401
    );
    assert_eq!(
        changed("/sender/login", "mallory"),
        (200, "ignored: `allow` does not list mallory".into())
    );
    assert_eq!(
        changed("/label/name", "bug"),
        (200, "ignored: no rule's label was added".into())
    );
    assert_eq!(
        [
            changed("/action", "opened").0,
            changed("/issue/state", "closed").0
        ],
        [200, 200]
    );
    assert_eq!(
        hook(&orchestrator, "ping", &json!({"zen": ""}), SECRET).0,
        200
    );
    assert_eq!(orchestrator.json(&["run", "list"]), json!([]));

    let run = started(&orchestrator, "issues", &sound);
    let shown = orchestrator.show(&run);
    assert_eq!(shown.title, "Fix it");
    assert_eq!(shown.base.as_ref().unwrap().as_str(), "develop");
    assert_eq!(shown.environment.as_ref().unwrap().as_str(), "team");
    assert_eq!(
        orchestrator.json(&["run", "history", &run])[0]["by"],
        "forge:alice"
    );
    assert_eq!(
        hook(&orchestrator, "issues", &sound, SECRET),
        (200, "ignored: this is a redelivery".into())
    );
    assert_ne!(
        started(
            &orchestrator,
            "issues",
            &with(sound, "/issue/body", "Labelled anew")
        ),
        run
    );
}

/// Forgejo, like older versions of Gitea, sends the labels without saying what changed.
#[test]
fn a_forge_that_names_no_new_label_starts_a_run_only_when_the_label_appears() {
    let orchestrator = orchestrator();
    let update = |sender: &str, names: &[&str]| {
        let labels: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
        let payload = with(
            with(labelled(REPOSITORY, "Fix it"), "/action", "label_updated"),
            "/label",
            Value::Null,
        );
        let payload = with(
            with(payload, "/issue/labels", labels),
            "/sender/login",
            sender,
        );
        let body = payload.to_string();
        let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes());
        let signature = hex::encode(hmac::sign(&key, body.as_bytes()));
        let request = orchestrator.http.request("POST /api/v1/webhooks");
        let request = request
            .header("x-forgejo-event", "issues")
            .header("x-forgejo-signature", signature);
        text(&send(request.body(body)).1).starts_with("started")
    };
    assert!(!update("mallory", &["agent"]));
    assert!(!update("alice", &["agent", "bug"]));
    assert!(!update("alice", &["bug"]));
    assert!(!update("alice", &[]));
    assert!(update("alice", &["bug", "agent"]));
    assert!(!update("alice", &["agent"]));

    // Replacing the labels clears them first.
    assert!(!update("alice", &[]));
    assert!(!update("alice", &["agent", "urgent"]));
    assert!(!update("alice", &["urgent"]));
    assert!(update("alice", &["urgent", "agent"]));
}
