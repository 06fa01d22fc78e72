//! Designs: graphs of phases, and the routes that lead from one phase to the next.

mod check;
mod choose;
mod defaults;
mod definition;
mod graph;

pub use self::definition::{APPROVED, Design, Route, is_approval};
