//! Decides which of a harness's own tools a grant allows.

use std::collections::{BTreeMap, BTreeSet};

use connect_policy::Grant;

use crate::config::harnesses::Need;
use crate::mcp;

/// The names of a harness's tools.
pub(super) struct ToolMap {
    /// Its own, each with the rule that refuses it, if one does.
    own: BTreeMap<String, Option<String>>,
    /// Those that it gives the granted tools of MCP servers.
    of_servers: BTreeSet<String>,
}

impl ToolMap {
    /// Checks what each tool needs against the grant.
    pub(super) fn new(
        tools: &BTreeMap<String, Vec<Need>>,
        grant: &Grant,
        of_servers: BTreeSet<String>,
    ) -> Self {
        let mut rules = BTreeMap::new();
        for (name, needs) in tools {
            let lacking = needs.iter().find(|need| !has(grant, need));
            rules.insert(name.clone(), lacking.map(rule_for));
        }
        Self {
            own: rules,
            of_servers,
        }
    }

    /// Returns the rule that refuses a tool, or `None` if it is granted. An unknown name is refused.
    pub(super) fn refusal(&self, name: &str) -> Option<&str> {
        match self.own.get(name) {
            Some(rule) => rule.as_deref(),
            None if self.is_of_a_server(name) => None,
            None if name.starts_with(mcp::PREFIX) => Some(mcp::NOT_GRANTED),
            None => Some("the harness's `tools` do not map this name"),
        }
    }

    /// Returns whether a tool is granted.
    pub(super) fn is_granted(&self, name: &str) -> bool {
        self.refusal(name).is_none()
    }

    /// Returns whether a tool is a granted one of an MCP server.
    pub(super) fn is_of_a_server(&self, name: &str) -> bool {
        self.of_servers.contains(name)
    }

    /// Lists the names of those of its own tools that are granted.
    pub(super) fn granted(&self) -> Vec<&str> {
        let names = self.own.keys().map(String::as_str);
        names.filter(|name| self.is_granted(name)).collect()
    }
}

/// Returns whether the grant has a tool or a provider feature.
pub(super) fn has(grant: &Grant, need: &Need) -> bool {
    match need {
        Need::Tool(tool) => grant.tools.contains(tool),
        Need::Feature(feature) => grant.provider_features.contains(feature),
    }
}

fn rule_for(lacking: &Need) -> String {
    match lacking {
        Need::Tool(tool) => format!("the phase's `tools` lack \"{tool}\""),
        Need::Feature(feature) => format!("the policy's `provider_features` lacks \"{feature}\""),
    }
}
