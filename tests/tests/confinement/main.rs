//! The promises, tried from inside real containers. Each probe has a control that succeeds.

mod capture;
mod changes;
mod commands;
mod isolation;
mod limits;
mod outbox;
mod secrets;
mod shim;
