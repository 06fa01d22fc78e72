//! Pushes to a branch and checks it, and reads and verifies the attestations.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use base64::prelude::{BASE64_STANDARD, Engine};
use connect_tests::fleet::text;
use connect_tests::state::read_json;
use connect_tests::{Ran, World, binary, succeed, sums};
use serde_json::Value;

pub(super) const BRANCH: &str = "agent/fix";

/// Returns a world whose `main` has the project with the bug, and tests that pass.
pub(super) fn green_world() -> World {
    let world = World::new();
    world.commit(&sums::GREEN);
    world
}

/// Has a phase run these commands and push the result to `branch`.
#[track_caller]
pub(super) fn push(world: &World, branch: &str, commands: &[&str]) -> Ran {
    let phase = World::script_phase(&commands.join(" && "), "");
    world.run_with(&phase, &["--branch", branch]).completed()
}

/// Runs a phase on [`BRANCH`].
pub(super) fn on_branch(world: &World, phase: &str) -> Ran {
    world.run_with(phase, &["--branch", BRANCH])
}

/// Returns the check `test`, which runs `command` and compares no tests. `more` follows its other keys.
pub(super) fn plain_check(command: &str, more: &str) -> String {
    let command = Value::from(command);
    format!("name = 'test'\ntools = ['shell']\nrun = {command}\ncheck = true\n{more}")
}

/// Saves the world's public key, and returns its file.
pub(super) fn key_file(world: &World) -> PathBuf {
    world.write("key.pem", succeed(world.connectd().arg("key")))
}

pub(super) fn bundle_of(ran: &Ran) -> Value {
    read_json(&ran.out.join("attestation.json"))
}

/// Decodes a bundle's statement, and verifies nothing.
pub(super) fn statement_in(bundle: &Value) -> Value {
    let payload = BASE64_STANDARD.decode(text(&bundle["dsseEnvelope"]["payload"]));
    serde_json::from_slice(&payload.unwrap()).unwrap()
}

/// Returns `bundle` with a changed statement, and its signature as it was.
pub(super) fn altered(bundle: &Value, change: impl FnOnce(&mut Value)) -> Value {
    let mut statement = statement_in(bundle);
    change(&mut statement);
    let mut bundle = bundle.clone();
    bundle["dsseEnvelope"]["payload"] = BASE64_STANDARD.encode(statement.to_string()).into();
    bundle
}

/// Returns `connectd verify` for a range of the world's remote, as a machine with no settings runs it.
pub(super) fn verify(world: &World, range: &str, key: &Path) -> Command {
    let mut command = Command::new(binary("connectd"));
    command.current_dir(world.root());
    command.env("CONNECTD_CONFIG", world.path("no-such-settings.toml"));
    command.args(["verify", range, "--key"]).arg(key);
    command.arg("--repo").arg(world.remote());
    command
}

/// Runs a [`verify`] that must exit 1, and returns all that it printed.
#[track_caller]
pub(super) fn not_verified(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let Output { stdout, stderr, .. } = output;
    String::from_utf8([stdout, stderr].concat()).unwrap()
}
