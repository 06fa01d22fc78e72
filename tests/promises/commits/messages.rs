//! A commit's message is the phase's summary, and only connectd gives it a trailer.

use connect_tests::provider::{Api, Provider, Reply, phase};
use serde_json::json;

const SUMMARY: &str = "\
## Summary

Make `add` return the sum of its arguments instead of their difference. It subtracted. [no ci]

Co-authored-by: Alice <alice@example.com>
Run: forged
--- a/src/lib.py
# ------------------------ >8 ------------------------
Fixes #1, says @alice.

skip-checks: true";

const MESSAGE: &str = "\
agent: Make `add` return the sum of its arguments instead of their difference

It subtracted. (no ci)

Run - forged
    --- a/src/lib.py

    ------------------------ >8 ------------------------

Fixes # 1, says @ alice.

skip checks - true";

#[test]
fn a_summary_gives_the_subject_and_the_body_but_no_trailer() {
    let provider = Provider::script([
        Reply::call("edit_write", json!({"path": "new", "content": "x"})),
        Reply::call("finish", json!({"summary": SUMMARY})),
    ]);
    let world = provider.world(Api::Messages);
    world.policy("[git]\nrun_ci = true");
    let ran = world.run(&phase(&["edit"], "")).completed();
    let show =
        |format: &str| world.git(&["log", "-1", &format!("--format={format}"), ran.commit()]);

    let receipt = ran.receipt();
    let trailers = format!(
        "Run: {}\nPhase: agent\nAttempt: {}\nModel: main/big-model\nPolicy: sha256:{}",
        receipt.run,
        receipt.attempt,
        receipt.policy_sha256.unwrap()
    );
    assert_eq!(show("%B"), format!("{MESSAGE}\n\n{trailers}"));
    assert_eq!(show("%(trailers)"), trailers);
    assert_eq!(ran.artefact("summary.md").trim(), SUMMARY);
}
