//! Describes what a check found, and puts that into words for the pull request, the page and the log.

use connect_policy::Finding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a check ran, on which commit, and how that ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    /// The work commit that it ran on.
    pub commit: String,
    /// The commit at which the branch left its base. All up to there counts as people's work.
    pub merge_base: String,
    pub command: String,
    /// Whether the policy has fixed the command, and all else that bears on what it does.
    pub pinned: bool,
    pub passed: bool,
    /// Why the forge did not get its commit status, if it should have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status_problem: Option<String>,
}

/// Joins a script's lines, and shortens its runs of white space, which could push its end out of sight.
pub fn on_one_line(script: &str) -> String {
    let mut lines = Vec::new();
    for line in script.lines().filter(|line| !line.trim().is_empty()) {
        let words: Vec<&str> = line.split_whitespace().collect();
        lines.push(words.join(" "));
    }
    lines.join(" ⏎ ")
}

/// How a change's tests compare with those of the check's merge base. A long list of files ends with a count of the rest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// The check's patterns of test files.
    pub tests: Vec<String>,
    /// Whether any file of the base matches them.
    pub base_has_tests: bool,
    /// Whether the command fails on the base with the change's test files. Null if none is new or
    /// changed, or the check failed.
    pub fails_on_base: Option<bool>,
    /// Whether the command passes on the change with the base's test files. Null if the base has none,
    /// or the check failed.
    pub base_tests_pass: Option<bool>,
    /// Whether the command passes on the base as it is. Null unless `fails_on_base` is true.
    pub base_passes: Option<bool>,
    /// The names of the trials that ran out of time, and so count as failing.
    pub timed_out: Vec<String>,
    pub tests_added: Vec<String>,
    pub tests_changed: Vec<String>,
    pub tests_removed: Vec<String>,
}

/// One sentence about evidence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remark<'a> {
    pub text: &'static str,
    /// The files, patterns or trials that it is about. An agent may have chosen their names.
    pub paths: &'a [String],
    /// Whether a reviewer should look closer.
    pub is_warning: bool,
}

impl Evidence {
    /// Returns what a reviewer should know, the gravest first.
    pub fn findings(&self) -> Vec<Finding> {
        let holds = |finding: &Finding| match finding {
            Finding::TestsRemoved => !self.tests_removed.is_empty(),
            Finding::BaseTestsFail => self.base_tests_pass == Some(false),
            Finding::PassesOnBase => self.fails_on_base == Some(false),
            Finding::NoNewTests => self.tests_added.is_empty() && self.tests_changed.is_empty(),
            Finding::BaseFails => self.base_passes == Some(false),
        };
        Finding::ALL.into_iter().filter(holds).collect()
    }

    /// Returns all that it shows, the warnings first.
    pub fn remarks(&self) -> Vec<Remark<'_>> {
        let findings = self.findings().into_iter();
        let mut remarks: Vec<_> = findings.map(|finding| self.warning(finding)).collect();
        if !self.timed_out.is_empty() {
            remarks.push(Remark {
                text: "These trials ran out of time, and count as failing:",
                paths: &self.timed_out,
                is_warning: true,
            });
        }
        let mut note = |text, paths| {
            remarks.push(Remark {
                text,
                paths,
                is_warning: false,
            });
        };
        if self.fails_on_base == Some(true) && self.base_passes != Some(false) {
            note("The new and changed tests fail without the change.", &[]);
        }
        if self.base_tests_pass == Some(true) {
            note("The base's own tests pass on the change.", &[]);
        }
        if !self.tests_changed.is_empty() {
            note("Test files were edited:", &self.tests_changed);
        }
        if !self.tests_added.is_empty() {
            note("Test files were added:", &self.tests_added);
        }
        remarks
    }

    fn warning(&self, finding: Finding) -> Remark<'_> {
        let (text, paths): (_, &[String]) = match finding {
            Finding::TestsRemoved => ("Test files were removed:", &self.tests_removed),
            Finding::BaseTestsFail => ("The base's own tests, unedited, fail on the change.", &[]),
            Finding::PassesOnBase => (
                "The new and changed tests also pass without the change, so they do not test it.",
                &[],
            ),
            Finding::NoNewTests if self.base_has_tests => {
                ("No test was added or edited in:", &self.tests)
            }
            Finding::NoNewTests => (
                "No test was compared, because no file matches:",
                &self.tests,
            ),
            Finding::BaseFails => (
                "The new and changed tests fail without the change, but the base fails anyway.",
                &[],
            ),
        };
        Remark {
            text,
            paths,
            is_warning: true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The evidence of a fix with a new test, on a base whose tests pass.
    fn sound() -> Evidence {
        Evidence {
            tests: vec!["tests".to_owned()],
            base_has_tests: true,
            timed_out: Vec::new(),
            fails_on_base: Some(true),
            base_tests_pass: Some(true),
            base_passes: Some(true),
            tests_added: vec!["tests/new".to_owned()],
            tests_changed: Vec::new(),
            tests_removed: Vec::new(),
        }
    }

    fn texts(evidence: &Evidence) -> Vec<&'static str> {
        let remarks = evidence.remarks();
        remarks.iter().map(|remark| remark.text).collect()
    }

    #[test]
    fn a_fix_with_a_test_of_it_has_no_finding() {
        assert_eq!(sound().findings(), []);
        assert!(sound().remarks().iter().all(|remark| !remark.is_warning));
    }

    #[test]
    fn a_base_that_fails_anyway_gives_new_tests_no_credit() {
        let credit = "The new and changed tests fail without the change.";
        assert!(texts(&sound()).contains(&credit));

        let on_a_red_base = Evidence {
            base_passes: Some(false),
            ..sound()
        };
        assert_eq!(on_a_red_base.findings(), [Finding::BaseFails]);
        assert!(!texts(&on_a_red_base).contains(&credit));
    }

    #[test]
    fn what_was_not_run_is_neither_a_finding_nor_credit() {
        let of_a_failed_check = Evidence {
            fails_on_base: None,
            base_tests_pass: None,
            base_passes: None,
            ..sound()
        };
        assert_eq!(texts(&of_a_failed_check), ["Test files were added:"]);
    }
}
