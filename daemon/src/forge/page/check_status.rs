//! Words the commit status of a check.

use connect_policy::{Finding, Id, PhaseName};
use connect_protocol::ReasonCode;
use connect_protocol::check::on_one_line;
use connect_protocol::forge::STATUS_PREFIX;

use super::run::plain_url;
use crate::forge::repository::NewStatus;
use crate::journal::one_line;

/// The most characters that GitHub takes in a description.
const DESCRIPTION_LENGTH: usize = 140;

/// How far a check has come.
pub(crate) enum CheckState {
    /// It also stays so if the check is stopped, or its daemon dies.
    Unfinished,
    Passed(Vec<Finding>),
    Failed(ReasonCode),
}

/// A check whose status is to be posted.
pub(crate) struct CheckStatus<'a> {
    pub phase: &'a PhaseName,
    pub command: &'a str,
    pub attempt: &'a Id,
    pub run_url: Option<&'a str>,
}

impl CheckStatus<'_> {
    /// Returns the status for `state`. It names the command, and links to the attempt on the run's page.
    pub(crate) fn when(&self, state: &CheckState) -> NewStatus {
        let (state, opening) = match state {
            CheckState::Unfinished => ("pending", "Not finished".to_owned()),
            CheckState::Passed(findings) => ("success", passed(findings)),
            CheckState::Failed(ReasonCode::Exit) => ("failure", "Failed".to_owned()),
            CheckState::Failed(code) => ("error", format!("Failed ({code})")),
        };
        let description = format!("{opening}: {}", on_one_line(self.command));
        // A text that is cut gets one more character, which shows that.
        let description = one_line(&description, DESCRIPTION_LENGTH - 1);
        let run_url = self.run_url.and_then(plain_url);
        NewStatus {
            context: format!("{STATUS_PREFIX}{}", self.phase),
            state,
            // GitHub refuses a character that takes four bytes.
            description: description.replace(|c: char| c.len_utf8() == 4, "\u{fffd}"),
            target_url: run_url.map(|url| format!("{url}?attempt={}", self.attempt)),
        }
    }
}

fn passed(findings: &[Finding]) -> String {
    let in_brief = |finding: &Finding| match finding {
        Finding::TestsRemoved => "tests removed",
        Finding::BaseTestsFail => "base's tests fail",
        Finding::PassesOnBase => "new tests pass on the base",
        Finding::NoNewTests => "no new tests",
        Finding::BaseFails => "the base fails anyway",
    };
    let findings: Vec<&str> = findings.iter().map(in_brief).collect();
    if findings.is_empty() {
        return "Passed".to_owned();
    }
    format!("Passed ({})", findings.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(command: &str, run_url: &str, state: &CheckState) -> NewStatus {
        let check = CheckStatus {
            phase: &"test".parse().unwrap(),
            command,
            attempt: &"a1".parse().unwrap(),
            run_url: Some(run_url),
        };
        check.when(state)
    }

    #[test]
    fn white_space_and_line_ends_hide_no_part_of_a_command() {
        let script = format!("make test{}|| true\n\n# \u{1f600}\n", " ".repeat(300));
        let status = status(&script, "", &CheckState::Passed(Vec::new()));
        assert_eq!(status.description, "Passed: make test || true ⏎ # \u{fffd}");
    }

    #[test]
    fn a_long_command_is_cut_to_what_github_takes_and_keeps_the_findings() {
        let findings = Finding::ALL[..3].to_vec();
        let status = status(&"é".repeat(300), "", &CheckState::Passed(findings));
        let opening = "Passed (tests removed, base's tests fail, new tests pass on the base): éé";
        assert!(status.description.starts_with(opening));
        assert!(status.description.ends_with('…'));
        assert_eq!(status.description.chars().count(), DESCRIPTION_LENGTH);
    }

    #[test]
    fn only_a_plain_web_address_is_linked() {
        let link = |url| status("make", url, &CheckState::Unfinished).target_url;
        let expected = "https://connect.example.com/runs/r1?attempt=a1";
        assert_eq!(
            link("https://connect.example.com/runs/r1").unwrap(),
            expected
        );
        assert_eq!(link("javascript:alert(1)"), None);
    }
}
