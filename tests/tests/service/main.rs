//! Operating the daemon: by hand, and from its package under systemd.
#![allow(clippy::unwrap_used, reason = "a helper that fails, fails its test")]

mod booted;
mod observe;
mod operate;
mod packaged;

use std::process::Command;

/// What a command that must fail printed.
#[track_caller]
fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?} succeeded");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}
