//! What an attestation says, and which attempts leave one.

use std::fs;

use axum::Router;
use axum::routing::get;
use connect_tests::provider::{Api, MODEL, Provider, Reply, phase};
use connect_tests::repository::{edit, write_script};
use connect_tests::server::Authority;
use connect_tests::upstream::Upstream;
use connect_tests::{World, assert_has, succeed};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::support::{bundle_of, key_file, statement_in};

#[test]
fn a_push_leaves_a_statement_of_all_that_the_attempt_ran_under() {
    let authority = Authority::default();
    let router = Router::new().route("/", get(async || "hello"));
    let site = Upstream::tls(router, &authority.issue(&["site.test"]));
    let fetch = json!({"command": "curl -sSf https://site.test/ > fetched"});
    let provider = Provider::script([Reply::call("shell", fetch), Reply::finish("Fetch it")]);
    let world = World::new();
    world.write("ca.pem", authority.pem());
    let model = provider.config(&world, Api::Messages);
    world.config(&format!("ca_files = ['ca.pem']\n{model}"));
    let rule = "[[egress]]\nname = 'site'\nhost = 'site.test'";
    world.policy(&format!("{rule}\n{}", site.connect_to()));

    let ran = world.run(&phase(&["shell", "edit"], "egress = ['site']"));
    let ran = ran.completed();
    let (commit, receipt) = (ran.commit(), ran.receipt());
    let hash = |file| hex::encode(Sha256::digest(fs::read(file).unwrap()));
    let policy = hash(world.path("policy.toml"));
    let expected = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": world.remote_url(), "digest": {"gitCommit": commit}}],
        "predicateType": "urn:connectd:attestation:commit:v1",
        "predicate": {
            "commit": commit,
            "tree": world.git(&["rev-parse", &format!("{commit}^{{tree}}")]),
            "parents": [world.git(&["rev-parse", "main"])],
            "repository": world.remote_url(),
            "base": "main",
            "run": receipt.run,
            "attempt": receipt.attempt,
            "phase": receipt.phase,
            "policy_sha256": policy,
            "image": "localhost/connectd-base",
            "image_digest": receipt.image_digest.unwrap(),
            "model": MODEL,
            "hosts": ["site.test:443"],
            "more_hosts": false,
            "receipt_sha256": hash(ran.out.join("receipt.json")),
            "finished_at": receipt.finished_at,
            "connectd": receipt.connectd,
        },
    });
    assert_eq!(statement_in(&bundle_of(&ran)), expected);

    let trailer = world.git(&["log", "-1", "--format=%(trailers:key=Policy)", commit]);
    assert_eq!(trailer, format!("Policy: sha256:{policy}"));
}

#[test]
fn what_is_not_pushed_is_not_signed_and_keeps_no_earlier_attestation() {
    let world = World::new();
    let out = world.path("out");
    let run = |phase: &str| {
        let file = world.write("phase.toml", phase);
        let mut command = world.connectd();
        command.arg("run").arg(file).arg("--out").arg(&out);
        command.arg("--repo").arg(world.remote());
        command.output().unwrap().status.success()
    };
    assert!(run(&edit("one")));
    assert!(out.join("attestation.json").exists());

    write_script(&world, "remote.git/hooks/pre-receive", "exit 1");
    assert!(!run(&edit("two")));
    assert!(!out.join("attestation.json").exists());
    assert_eq!(world.state().files_with("dsseEnvelope").lines().count(), 1);
}

#[test]
fn the_key_is_made_once_and_a_damaged_one_stops_work_before_it_begins() {
    let world = World::new();
    let first = fs::read_to_string(key_file(&world)).unwrap();
    assert!(first.starts_with("-----BEGIN PUBLIC KEY-----\n"), "{first}");
    world.run(&edit("one")).completed();
    assert_eq!(succeed(world.connectd().arg("key")), first);

    fs::write(world.state().signing_key_file(), "").unwrap();
    let refused = world.run(&edit("two")).refused("signing.key is damaged");
    assert_has(refused.message(), "delete it to have a new one made");

    fs::remove_file(world.state().signing_key_file()).unwrap();
    world.run(&edit("three")).completed();
    assert_ne!(succeed(world.connectd().arg("key")), first);
}
