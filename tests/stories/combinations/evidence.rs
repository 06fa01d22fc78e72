//! What must hold for a run's closing check, and for the attestations of its branch.

use connect_protocol::check::CheckResult;
use connect_protocol::runs::Attempt;
use connect_tests::fleet::text;
use connect_tests::succeed;
use serde_json::Value;

use super::design::CHECK;
use super::machines::Machines;

/// Checks the evidence of a run that has shipped, and what `connectd verify` makes of its branch.
pub(super) fn check(machines: &Machines, branch: &str, attempts: &[Attempt]) {
    let world = machines.world();
    let result = attempts.last().unwrap().result.as_ref().unwrap();
    let CheckResult {
        commit, merge_base, ..
    } = result.check.as_ref().unwrap();
    assert!(!machines.is_hold(commit));

    let evidence = result.evidence.as_ref().unwrap();
    assert_eq!(*merge_base, world.git(&["merge-base", "main", commit]));
    for (kind, listed) in [("A", &evidence.tests_added), ("D", &evidence.tests_removed)] {
        let filter = format!("--diff-filter={kind}");
        let diff = ["diff", "--name-only", "--no-renames", &filter];
        let range = [merge_base, commit, "--", "work"];
        assert_eq!(listed.join("\n"), world.git(&[diff, range].concat()));
    }
    assert_ne!(
        evidence.base_tests_pass,
        Some(false),
        "a trial's sandbox differs"
    );
    assert_ne!(
        evidence.fails_on_base,
        Some(true),
        "a trial's sandbox differs"
    );

    if commit == merge_base {
        return;
    }
    let findings = verify(machines, branch);
    for found in findings["commits"].as_array().unwrap() {
        let commit = text(&found["commit"]);
        let mut results = attempts.iter().filter_map(|it| it.result.as_ref());
        let expected = if results.any(|result| result.commit.as_deref() == Some(commit)) {
            "ok"
        } else if machines.is_hold(commit) {
            "skipped"
        } else {
            "failed"
        };
        assert_eq!(found["state"], expected, "{findings:#}");
    }
    assert_eq!(findings["checks"][0]["state"], "ok", "{findings:#}");
}

/// Returns what `connectd verify` finds, with the orchestrator's attestations and under the machine's policy.
fn verify(machines: &Machines, branch: &str) -> Value {
    let (world, fleet) = (machines.world(), &machines.fleet);
    world.write("key.pem", succeed(world.connectd().arg("key")));
    let mut command = world.connectd();
    command.args(["verify", &format!("main..{branch}"), "--repo", "remote.git"]);
    command.args([
        "--key",
        "key.pem",
        "--policy",
        "policy.toml",
        "--check",
        CHECK,
    ]);
    command.args(["--orchestrator", fleet.url(), "--json"]);
    command.env("CONNECT_CA_FILE", fleet.path("ca.pem"));
    let output = command.env("CONNECT_TOKEN", &fleet.token).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}
