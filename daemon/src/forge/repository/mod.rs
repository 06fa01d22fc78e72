//! Does all that the daemon does in one repository on its forge.

mod checks;
mod comments;
mod delivery;
mod history;
mod issues;
mod marks;
mod opened;
mod pull_requests;
mod reading;
mod statuses;

pub(crate) use self::delivery::NewPullRequest;
pub(crate) use self::history::Tip;
pub(crate) use self::opened::Repository;
pub(crate) use self::reading::PossibleConflict;
pub(crate) use self::statuses::NewStatus;
