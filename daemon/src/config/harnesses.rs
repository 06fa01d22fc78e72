//! `[harnesses.NAME]`: a coding agent that runs in the container.

#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Harness {}

impl super::Section for Harness {}
