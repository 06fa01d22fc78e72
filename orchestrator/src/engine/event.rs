//! The events that go into the engine, and the commands that come out.
//!
//! The store keeps events and inputs as JSON, so their names are part of the stored format.

use std::collections::{BTreeMap, BTreeSet};

use connect_policy::{ArtefactPath, BranchName, Id, Phase, PhaseName, Usd};
use connect_protocol::runs::{Control, DesignVersion};
use connect_protocol::{Outcome, Reason, StopReached};
use serde::{Deserialize, Serialize};

/// The items of a `for_each` artefact, or why it has none.
pub(crate) type List = Result<Vec<String>, String>;

/// Something that happened to a run: one entry of its history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Event {
    /// The run was created.
    Started(Start),
    /// A device reported an attempt's result.
    Finished(Finish),
    /// An attempt's lease ran out.
    LeaseLost { attempt: Id },
    /// A queued attempt has no money. Version 0.1.0 also stored this for one that had no device.
    Stranded { attempt: Id, why: String },
    /// No online device can take a queued attempt.
    NoDevice { attempt: Id, why: String },
    /// A device is online that could take the attempt which had none.
    DeviceBack { attempt: Id, goes_on: bool },
    /// No such device is online any more.
    DeviceGone { attempt: Id },
    /// A review comment was added to the task before the run began.
    Commented { text: String },
    /// A person sent a message to the run's agent.
    Told { text: String },
    /// A person let the forge's CI run on this commit.
    Released { commit: String },
    /// The run's issue or pull request was closed or merged, which ends the run.
    Closed { why: String },
    /// A person steered the run.
    Control(Control),
    /// A person restarted the run under another design.
    Moved(Move),
}

/// A restart under another design.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Move {
    pub design: DesignVersion,
    pub previous: DesignVersion,
    /// The store's number for `previous`, which also tells trials apart.
    pub previous_number: i64,
    /// `None` is the phase with the name of the one that the run is at.
    pub from: Option<PhaseName>,
    pub budget_usd: Option<Usd>,
    /// The lists that only the new design repeats over, as the run's artefacts have them.
    pub lists: BTreeMap<ArtefactPath, List>,
}

/// What a run begins with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Start {
    pub run: Id,
    /// The index of the first phase.
    pub phase: usize,
    pub budget: Option<Usd>,
    pub carried: Carried,
}

/// All that passes from one attempt to the next, and from a run to its follow-up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Carried {
    pub base: Option<BranchName>,
    pub branch: Option<BranchName>,
    pub pull_request: Option<String>,
    /// The latest artefacts of each phase.
    pub artefacts: BTreeMap<PhaseName, Folder>,
    /// For phases with `for_each`, also the artefacts of each item, by their name in the inbox.
    pub item_artefacts: BTreeMap<PhaseName, BTreeMap<String, Folder>>,
    /// The lists that phases repeat over.
    pub lists: BTreeMap<ArtefactPath, List>,
}

/// The attempts whose artefacts make up one folder of an inbox.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Folder {
    /// The latest attempt to complete.
    pub completed: Option<Id>,
    /// The latest attempt of all, if it did not complete.
    pub unfinished: Option<Id>,
    /// Whether the latest attempt is a command that approved by succeeding without a verdict.
    pub tacit_approval: bool,
}

impl Folder {
    /// Records `finish` as the latest attempt of `phase`.
    pub(super) fn add(&mut self, finish: &Finish, phase: &Phase) {
        let is_complete = finish.outcome == Outcome::Completed;
        if is_complete {
            self.completed = Some(finish.attempt.clone());
            self.unfinished = None;
        } else {
            self.unfinished = Some(finish.attempt.clone());
        }
        let is_command = phase.model.is_none();
        self.tacit_approval = is_complete && is_command && finish.verdict.is_none();
    }
}

/// What the engine needs of a device's report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finish {
    pub attempt: Id,
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    /// Whether the device cut the attempt short. That counts as a loss, and not as a failure.
    pub interrupted: bool,
    /// Whether a server has the attempt's push, and has not answered.
    #[serde(default)]
    pub may_have_pushed: bool,
    /// Whether it failed because an upload was refused for good.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undelivered: bool,
    /// Whether the receipt shows that nothing ran: no set-up, no check and no phase.
    #[serde(default)]
    pub never_started: bool,
    /// Whether a later attempt of the run may have run, or the device has been revoked. A late
    /// result then does not count.
    #[serde(default)]
    pub superseded: bool,
    pub verdict: Option<String>,
    pub question: Option<String>,
    /// The stop points that hold the attempt. Empty if it has a question of its own.
    pub stop_points: Vec<StopReached>,
    /// Whether it left its work so far for the next attempt.
    pub resumable: bool,
    pub cost: Usd,
    /// Which budget, other than the phase's own, limited it, and how to mend that.
    pub shortfall: Option<String>,
    pub base: Option<BranchName>,
    pub branch: Option<BranchName>,
    pub pull_request: Option<String>,
    /// The `for_each` lists among its artefacts.
    pub lists: BTreeMap<ArtefactPath, List>,
}

impl Finish {
    /// Returns whether an upload was refused. A result that an earlier version stored says so only in its reason.
    pub(super) fn is_undelivered(&self) -> bool {
        let named = self
            .reason
            .as_ref()
            .and_then(connect_protocol::Undelivered::named_by);
        self.undelivered || named.is_some()
    }
}

/// What the store must do because of an event.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Command {
    /// Puts a new attempt on the queue.
    Queue {
        attempt: Id,
        /// Counts the run's attempts from 1.
        number: u32,
        /// An index into the design's phases.
        phase: usize,
        inputs: Inputs,
    },
    /// Takes an attempt off the queue, or has its device cancel it.
    Withdraw(Id),
    /// Tells people that the run waits.
    Notify,
    /// Tells people that the run has failed.
    NotifyFailure,
    /// Drops the notices of a hold that have not been sent, because it has ended.
    DropNotices,
    /// Records that the run's wait for a device has begun, changed or ended.
    TrackDeviceWait,
    /// Marks an attempt as finished, though its lease had run out.
    CountLate(Id),
    /// Has later attempts require this one's unconfirmed commit.
    ConfirmCommit(Id),
    /// Lets the branch lack the commits that were pushed before this attempt.
    WaiveCommits { before: Id },
}

/// What an attempt gets in its inbox, beside the task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inputs {
    /// Earlier attempts' artefacts, by their names in the inbox.
    pub artefacts: BTreeMap<String, Folder>,
    /// The current item of the phase's `for_each` list.
    pub item: Option<String>,
    /// What people have answered.
    pub answer: Option<String>,
    /// The attempt whose failure led to this one.
    pub failure: Option<Id>,
    /// The attempts that may have left unfinished work. This one continues the last that did.
    ///
    /// An attempt that was lost or cut short may report after this one is queued, so the choice
    /// is made only when the inbox is packed.
    pub resume: Vec<Id>,
    /// The stop points that it may pass.
    pub approved_stops: BTreeSet<Id>,
}
