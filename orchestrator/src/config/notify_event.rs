//! Names the events that the `[notify]` webhook can be called for.

use std::collections::BTreeSet;

use serde::Deserialize;

/// One entry of `[notify]`'s `events`, and the `event` of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NotifyEvent {
    NeedsInput,
    RunFailed,
    DeviceLost,
    RunBudgetLow,
    EnvironmentBudgetLow,
}

impl NotifyEvent {
    /// Returns the events of a `[notify]` that lists none. Its receiver may take every call for
    /// a run that waits.
    pub(super) fn defaults() -> BTreeSet<Self> {
        BTreeSet::from([Self::NeedsInput])
    }

    /// Returns its name in the settings, in the database and in a call.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::NeedsInput => "needs_input",
            Self::RunFailed => "run_failed",
            Self::DeviceLost => "device_lost",
            Self::RunBudgetLow => "run_budget_low",
            Self::EnvironmentBudgetLow => "environment_budget_low",
        }
    }
}
