//! The run engine: a pure state machine that decides what a run does next.
//!
//! A [`Run`] is what its history of [`Event`]s adds up to. Each new event yields [`Command`]s,
//! which the store carries out in the same transaction. The engine does no I/O and reads no clock.
//!
//! Start reading at `apply`, which passes each event to the module that handles it:
//!
//! | module | handles |
//! |---|---|
//! | `control` | what a person does |
//! | `moves` | a restart under another design |
//! | `results` | an attempt's result, or the loss of its device |
//! | `devices` | the wait for a device |
//! | `flow` | the way from one phase to the next |

mod apply;
mod approvals;
mod artefacts;
mod control;
mod devices;
mod event;
mod flow;
mod moves;
mod results;
mod run;
#[cfg(test)]
mod tests;
mod transition;

pub(crate) use self::devices::WaitState;
pub(crate) use self::event::{Carried, Command, Event, Finish, Folder, Inputs, List, Move, Start};
pub(crate) use self::moves::{ListSources, describe_move};
pub(crate) use self::run::Run;
