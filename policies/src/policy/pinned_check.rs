//! The policy's `[checks.NAME]` tables, which fix what each check runs.
//!
//! A command alone would fix little: a variable, a set-up command or a service can make any command
//! succeed. So a table covers each key of a phase that bears on what the command does.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::check::Check;
use crate::command::Command;
use crate::devcontainer::DevContainerChoice;
use crate::image::ImageRef;
use crate::names::{EnvName, PhaseName};
use crate::paths::PathPattern;
use crate::phase::Phase;
use crate::refusal::Refusal;
use crate::service::Service;
use crate::setup::Setup;

const RULE: &str = "checks";

/// What the check of one name must be. A phase has exactly these keys, unless one says otherwise.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PinnedCheck {
    /// Its command.
    pub run: String,
    /// Its `check.tests`. Left out, it may have any.
    pub tests: Option<Vec<PathPattern>>,
    /// Its image. Left out, it may have any of `images`.
    pub image: Option<ImageRef>,
    #[serde(default)]
    pub devcontainer: DevContainerChoice,
    #[serde(default)]
    pub env: BTreeMap<EnvName, String>,
    pub setup: Option<Setup>,
    #[serde(default)]
    pub services: Vec<Service>,
    pub commands: Option<Vec<Command>>,
}

/// Returns the check that `phase` is, if it is one. If the policy has `checks`, it must be as they pin it.
pub(super) fn admit_check(
    checks: Option<&BTreeMap<PhaseName, PinnedCheck>>,
    phase: &Phase,
) -> Result<Option<Check>, Refusal> {
    if phase.check.is_off() {
        return Ok(None);
    }
    // A phase was held against its table as it was written. What a dev container has added since
    // comes from a trusted commit.
    if let Some(checks) = checks
        && !phase.from_devcontainer.is_applied
    {
        let name = &phase.name;
        let Some(pinned) = checks.get(name) else {
            let fix = format!("add [checks.{name}] with its `run` to the policy");
            return Err(Refusal::new(RULE, format!("the check `{name}`"), fix));
        };
        if let Some(key) = pinned.first_difference(phase) {
            let subject = format!("the check `{name}` with this `{key}`");
            let fix = format!("make `{key}` the same in the phase and in [checks.{name}]");
            return Err(Refusal::new(RULE, subject, fix));
        }
    }
    Ok(Some(Check {
        tests: phase.check.tests().to_vec(),
        is_pinned: checks.is_some(),
    }))
}

impl PinnedCheck {
    /// Returns the first key in which `phase` departs from this table.
    fn first_difference(&self, phase: &Phase) -> Option<&'static str> {
        // The two files may break their lines differently around a script.
        let run = phase.run.as_deref().map(str::trim_ascii);
        let tests = self.tests.as_deref();
        let image = self.image.as_ref();
        let keys = [
            ("run", run == Some(self.run.trim_ascii())),
            (
                "tests",
                tests.is_none_or(|it| have_same_patterns(it, phase.check.tests())),
            ),
            ("image", image.is_none_or(|it| *it == phase.image)),
            ("devcontainer", self.devcontainer == phase.devcontainer),
            ("env", self.env == phase.env),
            ("setup", self.setup == phase.setup),
            ("services", self.services == phase.services),
            ("commands", self.commands == phase.commands),
        ];
        let (key, _) = keys.into_iter().find(|(_, is_same)| !is_same)?;
        Some(key)
    }
}

/// Tells whether two lists have the same patterns, in any order.
fn have_same_patterns(one: &[PathPattern], other: &[PathPattern]) -> bool {
    one.iter().all(|it| other.contains(it)) && other.iter().all(|it| one.contains(it))
}
