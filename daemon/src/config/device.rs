//! `[device]`: how this machine presents itself to its orchestrator.

#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {}

impl super::Section for Device {}
