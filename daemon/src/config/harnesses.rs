//! Defines `[harnesses.NAME]`: a coding agent that runs in the container, described as data.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use connect_policy::{Command, EnvName, Feature, Name, Tool};
use serde::Deserialize;

use super::error::TableError;
use super::providers::Api;
use super::section::Section;
use crate::secrets::SecretSource;

/// One table `[harnesses.NAME]`. Its keys override those of a shipped description of that name.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Harness {
    /// A folder to mount read-only, for images that lack the harness.
    pub folder: Option<PathBuf>,
    pub api: Option<Api>,
    /// The program and its arguments. It reads its task from standard input and prints its last message.
    pub command: Option<Vec<String>>,
    /// Arguments that are added when the grant lacks something.
    pub without: BTreeMap<Need, Vec<String>>,
    pub env: BTreeMap<EnvName, String>,
    /// What it runs for itself, allowed beside the phase's `commands`.
    pub programs: Option<Vec<Command>>,
    /// Tools that it cannot be kept from, or cannot work without.
    pub needs: Option<BTreeSet<Tool>>,
    /// Each of its tools, with all that a grant must have for it.
    pub tools: BTreeMap<String, Vec<Need>>,
    /// How it gets a phase's `effort`. Without a way, it refuses a phase that has one.
    pub effort: Option<EffortWays>,
    /// How it gets a phase's MCP servers. Without a way, it refuses a phase that has any.
    pub mcp: Option<McpWays>,
}

/// The table `[harnesses.NAME.mcp]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpWays {
    /// Arguments to add for each server, with `{server}` for its name and `{url}` for its address.
    pub each_server: Vec<String>,
    /// The name that the harness gives a tool, with `{server}` and `{tool}`.
    pub tool: String,
    /// Whether it writes each `-` in that name as `_`.
    #[serde(default)]
    pub underscores: bool,
    /// Arguments to add once, for a phase that has servers.
    #[serde(default)]
    pub with: Vec<String>,
    /// Arguments to add for a phase that has none.
    #[serde(default)]
    pub without: Vec<String>,
    /// Variables to add for a phase that has servers.
    #[serde(default)]
    pub env: BTreeMap<EnvName, String>,
}

impl McpWays {
    /// Returns the name that the harness gives a server's tool.
    pub(crate) fn name_of(&self, server: &str, tool: &str) -> String {
        let name = self
            .tool
            .replace("{server}", server)
            .replace("{tool}", tool);
        if self.underscores {
            return name.replace('-', "_");
        }
        name
    }
}

/// The table `[harnesses.NAME.effort]`, which is used only for a phase that has an `effort`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EffortWays {
    /// Arguments to add, with `{effort}` for the value.
    pub arguments: Vec<String>,
    /// Variables to add, with `{effort}` for the value.
    pub env: BTreeMap<EnvName, String>,
    /// The field that the gateway sets in each request, such as `reasoning.effort`.
    pub field: Option<String>,
}

impl EffortWays {
    /// What stands for the value in `arguments` and `env`.
    pub(crate) const PLACEHOLDER: &str = "{effort}";

    /// Returns whether any of the ways carries the value.
    pub(crate) fn pass_it_on(&self) -> bool {
        let mut texts = self.arguments.iter().chain(self.env.values());
        self.field.is_some() || texts.any(|text| text.contains(Self::PLACEHOLDER))
    }
}

/// A tool or a provider's feature that a grant can have.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum Need {
    Tool(Tool),
    Feature(Feature),
}

impl TryFrom<String> for Need {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let no_tool = match serde_json::from_value(word.as_str().into()) {
            Ok(tool) => return Ok(Self::Tool(tool)),
            Err(error) => error,
        };
        let no_feature = match serde_json::from_value(word.into()) {
            Ok(feature) => return Ok(Self::Feature(feature)),
            Err(error) => error.to_string(),
        };
        // serde gives the names of an enum's variants only at the end of its message.
        let features = no_feature.rsplit("one of ").next().unwrap_or_default();
        Err(format!("{no_tool}, or a provider feature: {features}"))
    }
}

impl Section for Harness {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.folder.iter_mut().collect()
    }

    fn check(&self) -> Result<Vec<SecretSource>, TableError> {
        if self.command.as_ref().is_some_and(Vec::is_empty) {
            return Err(TableError::EmptyCommand);
        }
        Ok(Vec::new())
    }
}

impl Harness {
    /// Returns the description of `name`: the machine's table, the shipped one, or both merged.
    pub(crate) fn find(name: &Name, configured: &BTreeMap<Name, Self>) -> Option<Self> {
        let mut shipped: BTreeMap<Name, Self> =
            toml::from_str(include_str!("../harness/shipped.toml"))
                .expect("the shipped descriptions are valid");
        match (shipped.remove(name), configured.get(name).cloned()) {
            (Some(shipped), Some(own)) => Some(shipped.overridden_by(own)),
            (shipped, own) => shipped.or(own),
        }
    }

    /// Replaces each key that `own` sets. `without`, `env` and `tools` are merged entry by entry.
    fn overridden_by(self, own: Self) -> Self {
        let mut mcp = self.mcp;
        // Those arguments are the rest of the shipped command, and an operator's own is whole without them.
        if let (Some(ways), Some(_)) = (&mut mcp, &own.command) {
            ways.without.clear();
        }
        Self {
            folder: own.folder,
            api: own.api.or(self.api),
            command: own.command.or(self.command),
            without: self.without.into_iter().chain(own.without).collect(),
            env: self.env.into_iter().chain(own.env).collect(),
            programs: own.programs.or(self.programs),
            needs: own.needs.or(self.needs),
            tools: self.tools.into_iter().chain(own.tools).collect(),
            effort: own.effort.or(self.effort),
            mcp: own.mcp.or(mcp),
        }
    }
}
