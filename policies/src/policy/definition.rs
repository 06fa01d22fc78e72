//! The keys of a policy file, which is the most that any grant may have on this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use toml::Spanned;

use super::pinned_check::PinnedCheck;
use crate::command::Command;
use crate::egress::{EgressTable, RegistryTable, Rule, Rules};
use crate::git_rules::GitRules;
use crate::image::ImagePattern;
use crate::limits::Limits;
use crate::mcp::{McpServer, McpTable, ServerName};
use crate::model::{Feature, ModelPattern};
use crate::names::{ArtefactPath, Name, PhaseName};
use crate::question::Examples;
use crate::repository::RepoPattern;
use crate::tool::Tool;

/// The policy that `connectd run` enforces on a machine that has no policy file.
pub const STARTER_POLICY: &str = include_str!("../../starter.toml");

/// The ceiling for every phase on this machine. A list left out allows nothing, unless it says otherwise.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The repositories that an orchestrator may name.
    pub repositories: Vec<RepoPattern>,
    /// The images that phases may run in.
    pub images: Vec<ImagePattern>,
    /// The models that phases may use.
    pub models: Vec<ModelPattern>,
    /// The tools that phases may be granted.
    pub tools: BTreeSet<Tool>,
    /// Narrows `shell` to these programs. Left out, any program in the image may run.
    pub commands: Option<Vec<Command>>,
    /// Narrows agent phases to these harnesses. Left out, any that the machine knows may run.
    pub harnesses: Option<Vec<Name>>,
    /// The only checks that may run, by their phases' names. Left out, a design chooses its checks.
    pub checks: Option<BTreeMap<PhaseName, PinnedCheck>>,
    /// What a model's provider may do on a phase's behalf, such as `web_search`.
    pub provider_features: Vec<Feature>,
    /// An OCI runtime that the engine knows. Left out, the engine's default.
    pub runtime: Option<Name>,
    /// Whether a phase's `setup.as_root` may run, to install system packages.
    pub root_setup: bool,
    /// Whether the orchestrator gets an agent's conversation: the model's text, and each call's output.
    pub share_conversation: bool,
    /// Files to put in each phase's home folder: the path there, and the file on this machine.
    pub home_files: BTreeMap<ArtefactPath, PathBuf>,
    /// A folder on this machine with a folder for each skill. Every agent gets them, beside its repository's.
    pub skills: Option<PathBuf>,
    #[schemars(with = "Vec<EgressTable>")]
    egress: Vec<Spanned<EgressTable>>,
    #[schemars(with = "Vec<RegistryTable>")]
    registry: Vec<Spanned<RegistryTable>>,
    #[schemars(with = "Vec<McpTable>")]
    pub(super) mcp: Vec<Spanned<McpTable>>,
    pub git: GitRules,
    pub limits: Limits,
    pub examples: Examples,
}

/// One `[[egress]]` or `[[registry]]` table, turned into rules.
pub(super) struct ExpandedTable {
    /// Where the table is in the file.
    pub(super) span: Range<usize>,
    /// The table's rules, or its mistake.
    pub(super) rules: Result<Vec<Rule>, &'static str>,
}

impl Policy {
    /// Returns every egress rule, with the registries expanded.
    pub fn rules(&self) -> Rules {
        let mut rules = Vec::new();
        for table in self.expanded_tables() {
            // A table with a mistake allows nothing.
            rules.extend(table.rules.unwrap_or_default());
        }
        Rules::new(rules)
    }

    /// Returns every MCP server. A table with a mistake gives none.
    pub fn mcp_servers(&self) -> Vec<McpServer> {
        let tables = self.mcp.iter().map(Spanned::get_ref);
        tables.filter_map(|table| table.server().ok()).collect()
    }

    /// Returns the MCP server that has this name.
    pub fn mcp_server(&self, name: &ServerName) -> Option<McpServer> {
        let mut tables = self.mcp.iter().map(Spanned::get_ref);
        tables.find(|table| table.name == *name)?.server().ok()
    }

    /// Expands each `[[egress]]` table, then each `[[registry]]` table.
    pub(super) fn expanded_tables(&self) -> Vec<ExpandedTable> {
        let mut tables = Vec::new();
        for table in &self.egress {
            tables.push(ExpandedTable {
                span: table.span(),
                rules: table.get_ref().rule().map(|rule| vec![rule]),
            });
        }
        for table in &self.registry {
            tables.push(ExpandedTable {
                span: table.span(),
                rules: table.get_ref().rules(),
            });
        }
        tables
    }

    /// Returns a JSON Schema of the policy file, for editors.
    pub fn schema() -> String {
        let generator = SchemaSettings::draft07().into_generator();
        let schema = generator.into_root_schema_for::<Self>();
        format!("{:#}\n", schema.as_value())
    }
}
