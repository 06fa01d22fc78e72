//! The Helm chart renders what both programs take, and refuses wrong values. `tests/cluster` installs it.

mod monitoring;
mod rendering;
mod schema;
mod support;
