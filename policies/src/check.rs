//! A phase's `check` key, and the findings that a design can branch on.
//!
//! A *check* is a command phase whose outcome the daemon vouches for. It runs on one commit and can
//! publish nothing. Its outcome becomes a commit status and a signed statement.

use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::checked::require;
use crate::paths::PathPattern;

/// The name of the commit status that tells of a CI hold. No check may take it.
pub(crate) const HOLD: &str = "hold";

const MAX_TEST_PATTERNS: usize = 100;

/// Whether a phase is a check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum CheckChoice {
    Plain(bool),
    /// It also compares the change's tests with the base's.
    WithTests(CheckTable),
}

/// The table of a check that compares tests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckTable {
    /// The files that are tests, from the repository's root.
    pub tests: Vec<PathPattern>,
}

impl CheckChoice {
    /// Tells whether the phase is no check.
    pub fn is_off(&self) -> bool {
        *self == Self::Plain(false)
    }

    /// Returns the patterns of the test files. There are none unless the check compares tests.
    pub fn tests(&self) -> &[PathPattern] {
        match self {
            Self::Plain(_) => &[],
            Self::WithTests(table) => &table.tests,
        }
    }

    /// Checks the length of `tests`.
    pub(crate) fn check_tests(&self) -> Result<(), &'static str> {
        let Self::WithTests(table) = self else {
            return Ok(());
        };
        require(
            (1..=MAX_TEST_PATTERNS).contains(&table.tests.len()),
            "`check.tests` takes 1 to 100 patterns; for none, write `check = true`",
        )
    }
}

impl Default for CheckChoice {
    fn default() -> Self {
        Self::Plain(false)
    }
}

/// Written by hand, because an untagged enum would hide what is wrong inside the table.
impl<'de> Deserialize<'de> for CheckChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ChoiceVisitor)
    }
}

struct ChoiceVisitor;

impl<'de> Visitor<'de> for ChoiceVisitor {
    type Value = CheckChoice;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("true, false, or a table such as { tests = [\"tests/**\"] }")
    }

    fn visit_bool<E>(self, is_on: bool) -> Result<CheckChoice, E> {
        Ok(CheckChoice::Plain(is_on))
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<CheckChoice, A::Error> {
        CheckTable::deserialize(MapAccessDeserializer::new(keys)).map(CheckChoice::WithTests)
    }
}

/// A check that a policy has admitted.
#[derive(Debug, Clone)]
pub struct Check {
    /// The patterns of the test files. There are none unless it compares tests.
    pub tests: Vec<PathPattern>,
    /// Whether the policy has fixed what it runs.
    pub is_pinned: bool,
}

/// Something about a change's tests that a reviewer should know, though the check has passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    /// The change removes test files.
    TestsRemoved,
    /// The base's own tests fail on the change.
    BaseTestsFail,
    /// The new and changed tests pass without the rest of the change.
    PassesOnBase,
    /// The change adds and changes no test file.
    NoNewTests,
    /// The new tests fail on the base, but so does the base by itself.
    BaseFails,
}

impl Finding {
    /// Every finding, the gravest first.
    pub const ALL: [Self; 5] = [
        Self::TestsRemoved,
        Self::BaseTestsFail,
        Self::PassesOnBase,
        Self::NoNewTests,
        Self::BaseFails,
    ];

    /// Returns its name as a verdict.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::TestsRemoved => "tests_removed",
            Self::BaseTestsFail => "base_tests_fail",
            Self::PassesOnBase => "passes_on_base",
            Self::NoNewTests => "no_new_tests",
            Self::BaseFails => "base_fails",
        }
    }

    /// Tells whether `verdict` is its name, in either case.
    pub fn is_named(self, verdict: &str) -> bool {
        verdict.eq_ignore_ascii_case(self.as_str())
    }
}
