//! Writes a check's `summary.md`, which people and later phases read.

use connect_protocol::Reason;
use connect_protocol::check::{CheckResult, Evidence, on_one_line};

use crate::attempt::listing;
use crate::journal::one_line;

/// The most characters of a command.
const COMMAND_LENGTH: usize = 200;
/// The most characters of a failure's cause.
const CAUSE_LENGTH: usize = 1500;

/// Says what ran on which commit, how that ended, and what the evidence shows.
pub(super) fn of(
    check: &CheckResult,
    failure: Option<&Reason>,
    evidence: Option<&Evidence>,
) -> String {
    let command = one_line(&on_one_line(&check.command), COMMAND_LENGTH);
    let command = format!("`{}`", command.replace('`', "'"));
    let commit = &check.commit;
    let mut text = match failure {
        None => format!("{command} passed on {commit:.12}.\n"),
        Some(Reason { message, .. }) => {
            let cause = one_line(message, CAUSE_LENGTH);
            format!("{command} failed on {commit:.12}: {cause}.\n")
        }
    };
    let Some(evidence) = evidence else {
        return text;
    };
    text.push('\n');
    if check.commit == check.merge_base {
        return text + "That commit is on the base, so there is no change to compare.\n";
    }
    for remark in evidence.remarks() {
        let warning = if remark.is_warning { "Warning: " } else { "" };
        let paths = listing::in_a_sentence(remark.paths);
        text += format!("- {warning}{} {paths}", remark.text).trim_end();
        text.push('\n');
    }
    text
}
