//! A policy file: the most that any grant may have on this machine.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{self, Mistakes};
use crate::{
    BranchPrefix, Command, ImagePattern, Limits, ModelPattern, Name, PathPattern, PathSet, RepoPattern, Tool,
};

/// What `connectd run` enforces on a machine that has no policy file.
pub const STARTER_POLICY: &str = include_str!("../starter.toml");

/// Files that decide what a forge runs and who must review. A policy can add to them, never remove.
const ALWAYS_PROTECTED: &[&str] = &[
    ".github/workflows",
    ".github/actions",
    ".gitlab-ci.yml",
    ".gitlab-ci",
    ".gitlab/ci",
    "**/*.gitlab-ci.yml",
    ".gitea/workflows",
    ".gitea/actions",
    ".forgejo/workflows",
    ".forgejo/actions",
    "**/Jenkinsfile",
    "**/Jenkinsfile[._-]*",
    "**/*.jenkinsfile",
    ".buildkite",
    "buildkite.{yml,yaml,json}",
    "buildkite/pipeline.{yml,yaml,json}",
    "**/CODEOWNERS",
    ".gitlab/CODEOWNERS",
    ".gitmodules",
];

/// The ceiling for every phase on this machine. A list left out allows nothing, unless it says otherwise.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub repositories: Vec<RepoPattern>,
    pub images: Vec<ImagePattern>,
    pub models: Vec<ModelPattern>,
    pub tools: BTreeSet<Tool>,
    /// Narrows `shell` to these programs. Left out, any program in the image may run.
    pub commands: Option<Vec<Command>>,
    /// Narrows agent phases to these harnesses. Left out, any that the machine knows may run.
    pub harnesses: Option<Vec<Name>>,
    /// What a model's provider may do on a phase's behalf, such as `web_search`.
    pub provider_features: Vec<Name>,
    /// An OCI runtime that the engine knows. Left out, the engine's default.
    pub runtime: Option<Name>,
    pub git: GitRules,
    pub limits: Limits,
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, Mistakes> {
        document::parse(text)
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GitRules {
    /// Only branches that start with this are written.
    pub branch_prefix: BranchPrefix,
    /// Paths that no phase may change, beside CI files, CODEOWNERS and .gitmodules.
    pub protected_paths: Vec<PathPattern>,
    /// Leaves `[skip ci]` out of commit messages.
    pub run_ci: bool,
}

impl Default for GitRules {
    fn default() -> Self {
        let branch_prefix = "agent/".parse().expect("a valid prefix");
        Self { branch_prefix, protected_paths: Vec::new(), run_ci: false }
    }
}

impl GitRules {
    pub fn protected(&self) -> PathSet {
        let always = ALWAYS_PROTECTED.iter().map(|pattern| pattern.parse().expect("a valid pattern"));
        PathSet::guarding(&always.chain(self.protected_paths.iter().cloned()).collect::<Vec<_>>())
    }
}
