//! Holds what the commands share for printing and for their exit codes.

use std::io::{self, Write};
use std::process::ExitCode;

use connect_protocol::Reason;

use crate::journal::Printable;
use crate::secrets;

/// The exit code which says that nothing was started, because of a file, an argument or the policy.
pub(super) const REFUSED: u8 = 2;

/// Returns the exit code of a command that checks something: 0 if all is well, and otherwise 1.
pub(super) fn exit_code(is_ok: bool) -> ExitCode {
    if is_ok {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Prints an error for a person. It may quote anything, so it is made [`harmless`].
pub(super) fn complain(message: &str) {
    for line in harmless(message).lines() {
        eprintln!("connectd: {line}");
    }
}

/// Removes terminal escapes from `text`, and masks its secrets.
pub(super) fn harmless(text: &str) -> String {
    let printable = Printable::default().push(text.as_bytes());
    secrets::masker().text(&printable)
}

/// Turns anything that could fail an attempt into a command's error, with the same message.
pub(super) fn command_error(reason: impl Into<Reason>) -> anyhow::Error {
    anyhow::Error::msg(reason.into().message)
}

/// Shows the output of a container that an operator's command runs. Losing it is no reason to give up.
pub(super) fn show_output(output: &[u8]) {
    drop(io::stderr().write_all(output));
}
