//! `[proxy]`: the company's proxy.

#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proxy {}

impl super::Section for Proxy {}
