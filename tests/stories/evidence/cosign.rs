//! Sigstore's own program verifies a bundle, with no network.

use std::path::Path;
use std::process::Command;

use connect_tests::{World, sums, test_tool};
use serde_json::Value;

use super::support::{BRANCH, altered, bundle_of, green_world, key_file, on_branch, push};

const COMMIT_TYPE: &str = "urn:connectd:attestation:commit:v1";
const CHECK_TYPE: &str = "urn:connectd:attestation:check:v1";

/// Runs the manual's command in a network namespace of its own, and returns whether it succeeds.
fn cosign_accepts(world: &World, bundle: &Value, key: &Path, kind: &str, commit: &str) -> bool {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net"]);
    command.arg(test_tool("cosign/bin/cosign"));
    command.args(["verify-blob-attestation", "--insecure-ignore-tlog"]);
    command.args([
        "--type",
        kind,
        "--digestAlg",
        "gitCommit",
        "--digest",
        commit,
    ]);
    command.arg("--key").arg(key);
    command.arg("--bundle");
    command.arg(world.write("bundle.json", bundle.to_string()));
    let output = command.env("HOME", world.root()).output().unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    output.status.success()
}

#[test]
fn cosign_verifies_a_push_and_a_check_offline() {
    let world = green_world();
    let pushed = push(&world, BRANCH, &[sums::FIX]);
    let checked = on_branch(&world, &sums::check()).completed();
    let (key, commit) = (key_file(&world), pushed.commit());
    let bundle = bundle_of(&pushed);
    assert!(cosign_accepts(&world, &bundle, &key, COMMIT_TYPE, commit));
    let of_check = bundle_of(&checked);
    assert!(cosign_accepts(&world, &of_check, &key, CHECK_TYPE, commit));

    let main = world.git(&["rev-parse", "main"]);
    assert!(!cosign_accepts(&world, &bundle, &key, COMMIT_TYPE, &main));
    let forged = altered(&bundle, |it| it["predicate"]["model"] = "other".into());
    assert!(!cosign_accepts(&world, &forged, &key, COMMIT_TYPE, commit));
    let stranger = World::new();
    let key = key_file(&stranger);
    assert!(!cosign_accepts(&world, &bundle, &key, COMMIT_TYPE, commit));
}
