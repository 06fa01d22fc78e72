//! `connectd verify` proves what attestations say, and nothing else.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use connect_tests::repository::{edit, person};
use connect_tests::server::Server;
use connect_tests::{Ran, World, assert_has, git_server, succeed, sums};
use rcgen::{KeyPair, SigningKey};
use serde_json::{Value, json};

use super::support::{
    BRANCH, altered, bundle_of, green_world, key_file, not_verified, on_branch, plain_check, push,
    statement_in, verify,
};

const RANGE: &str = "main..agent/fix";

/// Returns a `verify` of [`RANGE`] that finds the `--out` folders of all the world's runs.
fn verify_all(world: &World) -> Command {
    let mut command = verify(world, RANGE, &key_file(world));
    command.arg("--attestations").arg(world.root());
    command
}

/// Returns a `verify` of [`RANGE`] that finds only this bundle.
fn verify_with(world: &World, bundle: &Value) -> Command {
    let mut command = verify(world, RANGE, &key_file(world));
    let file = world.write("only/bundle.json", bundle.to_string());
    command.arg("--attestations").arg(file.parent().unwrap());
    command
}

/// Returns `bundle` with a changed statement that the world's own key has signed.
fn signed_anew(world: &World, bundle: &Value, change: impl FnOnce(&mut Value)) -> Value {
    let mut bundle = altered(bundle, change);
    let payload = statement_in(&bundle).to_string();
    let length = payload.len();
    let message = format!("DSSEv1 28 application/vnd.in-toto+json {length} {payload}");
    let pem = fs::read_to_string(world.state().signing_key_file()).unwrap();
    let signature = KeyPair::from_pem(&pem).unwrap().sign(message.as_bytes());
    let signature = BASE64_STANDARD.encode(signature.unwrap());
    bundle["dsseEnvelope"]["signatures"] = json!([{"sig": signature}]);
    bundle
}

/// Sets the branch to a commit with these files and this parent, as a person could.
fn commit_by_hand(world: &World, tree: &str, parent: &str, message: &str) -> String {
    let tree = format!("{tree}^{{tree}}");
    let commit = world.git(&["commit-tree", &tree, "-p", parent, "-m", message]);
    world.git(&["update-ref", &format!("refs/heads/{BRANCH}"), &commit]);
    commit
}

#[test]
fn it_names_each_commit_that_no_sandbox_made() {
    let world = green_world();
    let first = push(&world, BRANCH, &[sums::FIX]);
    world.commit(&[("later.txt", "later\n")]);
    let merge = on_branch(&world, &World::script_phase("true", "merge_base = true")).completed();
    let printed = succeed(&mut verify_all(&world));
    let expected = format!(
        "ok       {:.12} probe: update files\nok       {:.12} probe: update files\nVerified.",
        first.commit(),
        merge.commit()
    );
    assert_eq!(printed, expected);

    // With no folder named, it takes the machine's own copies.
    let mut on_the_machine = world.connectd();
    on_the_machine.args(["verify", RANGE, "--repo", "remote.git", "--key", "key.pem"]);
    assert_eq!(succeed(&mut on_the_machine), expected);

    let persons = commit_by_hand(&world, "main", BRANCH, "Undo it \x1b[2J");
    push(&world, BRANCH, &["touch more"]);
    let printed = not_verified(&mut verify_all(&world));
    let named = format!("FAILED   {persons:.12} Undo it\n         it has no attestation\n");
    assert_has(&printed, &named);

    let json: Value =
        serde_json::from_str(&not_verified(verify_all(&world).arg("--json"))).unwrap();
    let commits = json["commits"].as_array().unwrap().iter();
    let states: Vec<_> = commits.map(|commit| &commit["state"]).collect();
    assert_eq!(states, ["ok", "ok", "failed", "ok"]);
    assert_eq!(json["verified"], false);
}

#[test]
fn a_changed_commit_another_bundle_and_an_unknown_key_each_fail() {
    let world = green_world();
    let other = bundle_of(&push(&world, "agent/other", &["touch other"]));
    let pushed = push(&world, BRANCH, &[sums::FIX]);
    let (bundle, commit) = (bundle_of(&pushed), pushed.commit());
    let of_check = bundle_of(&on_branch(&world, &sums::check()).completed());

    let to_this_commit = |it: &mut Value| it["subject"][0]["digest"]["gitCommit"] = commit.into();
    let of_other_type =
        |it: &mut Value| it["predicateType"] = "https://slsa.dev/provenance/v1".into();
    let mut unsigned = bundle.clone();
    unsigned["dsseEnvelope"]["signatures"] = json!([]);
    for (bundle, cause) in [
        (other.clone(), "it has no attestation"),
        (
            altered(&other, to_this_commit),
            "changed since it was signed",
        ),
        (
            signed_anew(&world, &other, to_this_commit),
            "about other files or parents",
        ),
        (
            signed_anew(&world, &bundle, of_other_type),
            "is of another type",
        ),
        (of_check, "no attestation says that a sandbox made it"),
        (unsigned, "changed since it was signed"),
    ] {
        assert_has(&not_verified(&mut verify_with(&world, &bundle)), cause);
    }
    // The controls.
    succeed(&mut verify_with(&world, &bundle));
    succeed(&mut verify_with(
        &world,
        &signed_anew(&world, &bundle, |_| ()),
    ));

    // The machine's own key is not trusted for being there.
    let stranger = World::new();
    let mut on_the_machine = world.connectd();
    on_the_machine.args(["verify", RANGE, "--repo", "remote.git", "--key"]);
    let printed = not_verified(on_the_machine.arg(key_file(&stranger)));
    assert_has(&printed, "a key that was not given with --key");
    succeed(on_the_machine.arg("--key").arg(key_file(&world)));

    // The same files and the same message, by another hand. git's own ways to swap a commit do not help.
    let message = world.git(&["log", "-1", "--format=%B", commit]);
    let copy = commit_by_hand(&world, commit, "main", &message);
    world.git(&["replace", &copy, commit]);
    assert_has(&not_verified(&mut verify_all(&world)), &copy[..12]);
}

#[test]
fn it_requires_the_policy_and_the_checks_that_it_is_given() {
    let world = green_world();
    push(&world, BRANCH, &[sums::FIX]);
    let fails = |arguments: &[&str], cause: &str| {
        assert_has(&not_verified(verify_all(&world).args(arguments)), cause);
    };
    fails(
        &["--check", "test"],
        "the check test\n         it has no attestation",
    );
    on_branch(&world, &plain_check("false", "")).failed("exit");
    fails(&["--check", "test"], "it did not pass");

    on_branch(&world, &plain_check("true", "")).completed();
    let printed = succeed(verify_all(&world).args(["--check", "test"]));
    assert_has(&printed, "it ran what the design says: true");
    fails(&["--check", "test", "--check", "lint"], "the check lint");
    let with_command = format!("test={}", sums::COMMAND);
    fails(&["--check", &with_command], "it ran another command");

    // A check under another policy does not count, though the commit's own policy does.
    let lax = world.write("lax.toml", fs::read(world.path("policy.toml")).unwrap());
    world.policy(&format!("[checks.test]\nrun = '{}'", sums::COMMAND));
    let checked = on_branch(&world, &sums::check()).completed();
    let strict = format!("sha256:{}", checked.receipt().policy_sha256.unwrap());
    let lax = lax.to_str().unwrap();
    fails(&["--policy", &strict], "which was not given with --policy");
    fails(&["--policy", lax, "--check", &with_command], "FAILED");
    let all = [
        "--policy",
        lax,
        "--policy",
        &strict,
        "--check",
        &with_command,
    ];
    let printed = succeed(verify_all(&world).args(all));
    assert_has(&printed, "it ran what the policy says");
    assert_has(
        &printed,
        "warning: No test was added or edited in: tests/**",
    );

    // A later commit needs its own.
    push(&world, BRANCH, &[sums::ADD_REAL_TEST]);
    fails(&["--check", "test"], "it has no attestation");
}

#[test]
fn no_second_run_of_a_check_hides_what_the_first_found() {
    let world = green_world();
    world.commit(&[sums::FAILING_TEST]);
    let first = push(&world, BRANCH, &[sums::DELETE_TEST]);
    push(&world, BRANCH, &[sums::FIX, sums::ADD_REAL_TEST]);

    // Against the branch's own first commit, all is well.
    let arguments = ["--branch", BRANCH, "--base", first.commit()];
    let partial = world.run_with(&sums::check(), &arguments).completed();
    assert_eq!(partial.json["verdict"], "approved");
    let printed = not_verified(verify_all(&world).args(["--check", "test"]));
    assert_has(&printed, "for its base, which is in the range");

    for check in [
        plain_check("true", ""),
        sums::check(),
        plain_check("true", ""),
    ] {
        on_branch(&world, &check).completed();
    }
    let printed = succeed(verify_all(&world).args(["--check", "test"]));
    assert_has(&printed, "warning: Test files were removed: tests/two.sh");
}

#[test]
fn it_skips_a_hold_but_no_change_that_is_dressed_as_one() {
    let world = World::new();
    let server = Server::plain(git_server::router(world.root(), None));
    let run = |phase: &str| {
        let repository = format!("http://{}/remote.git", server.address);
        let (mut command, out) = world.run_command(phase, &repository);
        Ran::new(command.args(["--branch", BRANCH]).output().unwrap(), out).completed()
    };
    let pushed = run(&edit("one"));
    let work = pushed.commit();
    let checked = run(&plain_check("true", ""));
    assert_eq!(checked.json["check"]["commit"], work);
    assert_has(
        &checked.log,
        "no commit status, because connectd.toml has no [forges.NAME]",
    );

    let hold = world.git(&["rev-parse", BRANCH]);
    let printed = succeed(verify_all(&world).args(["--check", "test"]));
    assert_has(&printed, &format!("skipped  {hold:.12} Hold CI"));
    assert_has(&printed, &format!("ok       {work:.12} the check test"));

    let message = world.git(&["log", "-1", "--format=%B", &hold]);
    let dressed = commit_by_hand(&world, "main", work, &message);
    let printed = not_verified(&mut verify_all(&world));
    assert_has(&printed, &format!("FAILED   {dressed:.12} Hold CI"));

    commit_by_hand(&world, "main", "main", &message);
    assert_has(&not_verified(&mut verify_all(&world)), "nothing but a hold");
}

#[test]
fn what_cannot_be_verified_fails_with_its_cause() {
    let world = green_world();
    push(&world, BRANCH, &["touch one"]);
    let last = push(&world, BRANCH, &["touch two"]);
    let key = key_file(&world);
    let fails = |range: &str, key: &PathBuf, more: &[&str], cause: &str| {
        let mut command = verify(&world, range, key);
        let printed = not_verified(command.args(["--attestations", "."]).args(more));
        assert_has(&printed, cause);
    };
    fails("agent/fix..main", &key, &[], "has no commits");
    fails("main...agent/fix", &key, &[], "with two dots");
    fails("agent/fix", &key, &[], "with two dots");
    fails("main..--all", &key, &[], "has no commit --all");
    fails(
        RANGE,
        &world.state().signing_key_file(),
        &[],
        "no public key",
    );
    fails(RANGE, &key, &["--policy", "1234abcd"], "all 64 digits");
    fails(RANGE, &key, &["--attestations", "missing"], "missing");

    // The tag would take the first commit out of the range.
    world.git(&["tag", "main", "agent/fix^"]);
    fails(
        RANGE,
        &key,
        &[],
        "main could be refs/tags/main or refs/heads/main",
    );
    world.git(&["tag", "--delete", "main"]);

    // A shallow clone hides the commits below its head.
    let clone = "git clone -q --depth 1 --no-single-branch $(git remote get-url origin) ../shallow";
    person(&world, clone);
    let mut in_shallow = world.connectd();
    in_shallow.args(["verify", "origin/main..origin/agent/fix"]);
    in_shallow.args(["--repo", "shallow", "--key", "key.pem"]);
    assert_has(&not_verified(&mut in_shallow), "this clone is shallow");

    let whole = bundle_of(&last).to_string();
    world.write("cut/half.json", &whole[..whole.len() / 2]);
    let printed = not_verified(verify(&world, RANGE, &key).args(["--attestations", "cut"]));
    assert_has(&printed, "half.json is not a whole attestation");
}
