//! The built-in agent's tools: what the model is offered, and how its calls become actions.
//!
//! To add a tool, add a variant to `Arguments` in `arguments.rs`, and its arm to `Action::new` in
//! `action.rs`. Its name, description, schema and grant all come from the variant.

mod action;
mod arguments;
mod definition;
mod rejection;
mod toolbox;

pub(super) use self::action::Action;
pub(super) use self::rejection::Rejection;
pub(super) use self::toolbox::{Offer, Toolbox};
