//! `[forges.NAME]`: where pull requests are opened.

#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forge {}

impl super::Section for Forge {}
