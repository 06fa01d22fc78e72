//! The keys of a design file, and where each verdict or failure of a phase leads.
//!
//! Phases are named by their index in the design. A *group* is a row of neighbouring phases that have the
//! same `for_each`; a run passes through the whole group once for each item of that list.

use std::marker::PhantomData;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::flow::{OnFailure, Trigger};
use crate::names::{Name, PhaseName};
use crate::phase::Phase;
use crate::quantities::Usd;
use crate::setup::Setup;

/// The verdict that continues in order, unless `next` sends it elsewhere.
pub const APPROVED: &str = "approved";

/// The target that ends a run as shipped. No phase may have this name.
pub(super) const END: &str = "end";

/// The retries of a phase that has `on_failure = "retry"` and no `retries`.
const DEFAULT_RETRIES: u8 = 2;

const DEFAULT_MAX_REPAIRS: u8 = 2;

/// The phases that a run passes through, and the limits of the whole run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Design {
    pub name: Name,
    /// The most that one run may spend on models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_usd: Option<Usd>,
    /// A run whose work is sent back to a model more often than this is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_reprompts: Option<u8>,
    /// How often red CI is repaired on one pull request, and how often a conflict. 2 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_repairs: Option<u8>,
    /// For each phase that has `shell` and no `setup` of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// Only here so that a mistyped key's message offers it. The parser has put its keys into the phases.
    #[serde(default, skip_serializing, rename = "defaults")]
    #[schemars(skip)]
    _defaults: PhantomData<Phase>,
    #[serde(rename = "phase")]
    pub phases: Vec<Phase>,
}

/// Where a run goes after a phase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// To the next phase, or to a group's next item.
    InOrder,
    /// To the phase with this index.
    To(usize),
    /// To the end of the run.
    End,
}

impl Design {
    /// Returns the word for what a run of this design works on, for advice to a person.
    pub fn name_of_work(&self) -> &'static str {
        let has_method = self.phases.iter().any(|phase| phase.sdd.is_some());
        if has_method {
            crate::sdd::NAME_OF_WORK
        } else {
            "task"
        }
    }

    /// Returns the index of the phase called `name`.
    pub fn index(&self, name: &str) -> Option<usize> {
        self.phases
            .iter()
            .position(|phase| phase.name.as_str() == name)
    }

    /// Returns the phase called `name`.
    pub fn phase(&self, name: &PhaseName) -> Option<&Phase> {
        self.index(name.as_str()).map(|at| &self.phases[at])
    }

    /// Returns the names of the phases, in order.
    pub fn phase_names(&self) -> Vec<&str> {
        let names = self.phases.iter().map(|phase| phase.name.as_str());
        names.collect()
    }

    /// Returns the phase at which `trigger` starts a follow-up run.
    pub fn entry_for(&self, trigger: Trigger) -> Option<usize> {
        self.phases
            .iter()
            .position(|phase| phase.triggers().contains(&trigger))
    }

    /// Returns how many repairs of one kind a pull request gets.
    pub fn most_repairs(&self) -> u8 {
        self.max_repairs.unwrap_or(DEFAULT_MAX_REPAIRS)
    }

    /// Returns the phase that comes after `at` in order, if any.
    ///
    /// A phase with `on_event` that comes right after a delivery is for follow-up runs, so the first run
    /// ends before it.
    pub fn following(&self, at: usize) -> Option<usize> {
        let next = self.phases.get(at + 1)?;
        if next.on_event.is_some() && self.phases[at].deliver.is_some() {
            return None;
        }
        Some(at + 1)
    }

    /// Returns the phases that repeat together with `at`, or `None` if it has no `for_each`.
    pub fn group(&self, at: usize) -> Option<Range<usize>> {
        let list = self.phases[at].for_each.as_ref()?;
        let is_member = |phase: &&Phase| phase.for_each.as_ref() == Some(list);
        let (earlier, rest) = self.phases.split_at(at);
        let start = at - earlier.iter().rev().take_while(is_member).count();
        let end = at + rest.iter().take_while(is_member).count();
        Some(start..end)
    }

    /// Returns where `verdict` leads from the phase `at`, or `None` if the design does not know the verdict.
    pub fn on_verdict(&self, at: usize, verdict: Option<&str>) -> Option<Route> {
        let phase = &self.phases[at];
        let Some(next) = &phase.next else {
            return Some(Route::InOrder);
        };
        let verdict = match verdict {
            Some(verdict) => verdict,
            // A command that succeeds has approved. A model that gives no verdict has not.
            None if phase.model.is_none() => APPROVED,
            None => return None,
        };
        for (known, target) in next {
            if known.as_str().eq_ignore_ascii_case(verdict) {
                return self.route(at, target);
            }
        }
        if is_approval(verdict) {
            return Some(Route::InOrder);
        }
        None
    }

    /// Returns where a failure of the phase `at` leads once its retries are used up. `None` halts the run.
    pub fn on_failure(&self, at: usize) -> Option<Route> {
        match self.phases[at].on_failure.as_ref()? {
            OnFailure::Halt | OnFailure::Retry => None,
            OnFailure::Skip => Some(Route::InOrder),
            OnFailure::Goto(target) => self.route(at, target),
        }
    }

    /// Returns how many further attempts the phase `at` gets after a failure.
    pub fn retries(&self, at: usize) -> u8 {
        let phase = &self.phases[at];
        match phase.retries {
            Some(retries) => retries,
            None if phase.on_failure == Some(OnFailure::Retry) => DEFAULT_RETRIES,
            None => 0,
        }
    }

    /// Returns every route out of the phase `at`. The same route may come more than once.
    pub fn routes(&self, at: usize) -> impl Iterator<Item = Route> {
        let next = self.phases[at].next.iter().flatten();
        let listed = next.filter_map(move |(_, target)| self.route(at, target));
        let on_approval = self.on_verdict(at, Some(APPROVED));
        listed.chain(on_approval).chain(self.on_failure(at))
    }

    /// Returns the route from the phase `from` to `target`, or `None` if no phase has that name.
    pub(super) fn route(&self, from: usize, target: &PhaseName) -> Option<Route> {
        if target.as_str() == END {
            return Some(Route::End);
        }
        let to = self.index(target.as_str())?;
        // Naming the phase after a group means to go on in order, and skips none of the group's items.
        // That does not hold if an approval leads elsewhere.
        let mut next = self.phases[from].next.iter().flatten();
        let approves_elsewhere =
            next.any(|(verdict, other)| is_approval(verdict.as_str()) && other != target);
        if self.following(from) == Some(to) && !approves_elsewhere {
            return Some(Route::InOrder);
        }
        Some(Route::To(to))
    }
}

/// Tells whether `verdict` is [`APPROVED`], in either case.
pub fn is_approval(verdict: &str) -> bool {
    verdict.eq_ignore_ascii_case(APPROVED)
}
