//! Acts on what happens on a forge: labels, `/connect` comments, reviews, merges and red CI.
//!
//! News comes in two ways. A [`webhook`] brings it at once, and may be lost. A device also reads
//! the forge, and [`readings`] takes what it found. Either way, what a person did becomes a `Heard`
//! and goes through [`hearing`], where it counts once, and only if `allow` has that person.
//!
//! What people wrote is only ever copied into a task, an answer or a message, and only as far as
//! the forge showed it.

mod command;
pub(crate) mod forges;
mod hearing;
mod keys;
mod labels;
mod offers;
mod orders;
mod readings;
mod repairs;
mod reviews;
pub(crate) mod visible;
mod webhook;

pub(crate) use self::hearing::{hear_of_failure, hear_with_teams};
pub(crate) use self::offers::offered_commands;
pub(crate) use self::readings::{note_changes, note_issue, note_pull_request, watch};
pub(crate) use self::repairs::commit_to_check;
pub(crate) use self::webhook::receive;
