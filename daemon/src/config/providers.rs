//! `[providers.NAME]`: a model API, its key and its prices.

#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {}

impl super::Section for Provider {}
