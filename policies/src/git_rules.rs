//! The policy's `[git]` table, which says what branches and paths a phase may write.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::checked::Invalid;
use crate::names::{BranchName, BranchPrefix, Id};
use crate::paths::{PathPattern, PathSet};
use crate::refusal::Refusal;

/// The key that every refusal of a branch names.
const PREFIX_RULE: &str = "git.branch_prefix";

/// Files that decide what a forge runs and who must review. A policy can add to them, never remove.
const ALWAYS_PROTECTED: &[&str] = &[
    // GitHub, Gitea and Forgejo
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".gitea/actions",
    ".forgejo/workflows",
    ".forgejo/actions",
    // GitLab
    "/.gitlab-ci",
    ".gitlab/ci",
    "*.gitlab-ci.{yml,yaml}",
    ".gitlab/CODEOWNERS",
    // Jenkins
    "Jenkinsfile",
    "Jenkinsfile[._-]*",
    "*.jenkinsfile",
    // Buildkite
    "/.buildkite",
    "/buildkite.{yml,yaml,json}",
    "/buildkite.*.{yml,yaml,json}",
    "buildkite/pipeline.{yml,yaml,json}",
    // Woodpecker, Drone and Harness
    "/.woodpecker",
    "/.woodpecker.*",
    "/.drone",
    "/.drone.*",
    "/.harness",
    // Azure Pipelines
    "azure-pipelines*.{yml,yaml}",
    "/.azure-pipelines*",
    "/azure-pipelines",
    "/.azuredevops",
    "/.pipelines",
    "/.vsts-ci.yml",
    // CircleCI, Bitbucket, Bamboo, Travis, AppVeyor, Cirrus, Semaphore and TeamCity
    "/.circleci",
    "/bitbucket-pipelines.yml",
    "/bamboo-specs",
    "/.travis.{yml,yaml}",
    "/{.appveyor,appveyor}.{yml,yaml}",
    "/.cirrus.*",
    "/.semaphore",
    "/.teamcity",
    // AWS CodeBuild, Google Cloud Build, Codefresh, Bitrise and Codemagic
    "buildspec.{yml,yaml}",
    "cloudbuild.{yml,yaml,json}",
    "*.cloudbuild.{yml,yaml,json}",
    "/codefresh.{yml,yaml}",
    "/bitrise.{yml,yaml,json}",
    "/codemagic.{yml,yaml}",
    // Tekton, Prow, Zuul and SourceHut
    "/.tekton",
    "/.prow",
    "/.prow.yaml",
    "/{.zuul,zuul}.{yaml,d}",
    "/.builds",
    "/.build.{yml,yaml}",
    // Every forge
    "CODEOWNERS",
    "/.gitmodules",
    // The design that `connectd do` reads
    "/.connectd",
];

/// The branches and paths that phases may write.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GitRules {
    /// Only branches that start with this are written.
    pub branch_prefix: BranchPrefix,
    /// Paths that no phase may change, beside CI files, CODEOWNERS and .gitmodules.
    pub protected_paths: Vec<PathPattern>,
    /// Paths where a phase may add private keys and tokens as test data. Never a configured secret.
    pub secret_fixtures: Vec<PathPattern>,
    /// Pushes no commit that holds CI, so that CI runs at once.
    pub run_ci: bool,
    /// Branches on which a `setup` command may run, beside the default branch.
    pub setup_bases: Vec<BranchName>,
}

impl Default for GitRules {
    fn default() -> Self {
        let branch_prefix = "agent/".parse().expect("a valid prefix");
        Self {
            branch_prefix,
            protected_paths: Vec::new(),
            secret_fixtures: Vec::new(),
            run_ci: false,
            setup_bases: Vec::new(),
        }
    }
}

impl GitRules {
    /// Returns the paths that no phase may change: the built-in ones, then `protected_paths`.
    pub fn protected(&self) -> PathSet {
        let mut patterns: Vec<PathPattern> = ALWAYS_PROTECTED
            .iter()
            .map(|pattern| pattern.parse().expect("a valid pattern"))
            .collect();
        patterns.extend_from_slice(&self.protected_paths);
        PathSet::guarding(&patterns)
    }

    /// Checks that the branch that was asked for is under the prefix, or else names one after the run.
    pub fn admit_branch(&self, asked: Option<&BranchName>, run: &Id) -> Result<RunBranch, Refusal> {
        let Some(name) = asked else {
            return self.branch_named_after(run);
        };
        let prefix = self.branch_prefix.as_str();
        if !name.as_str().starts_with(prefix) {
            let fix = format!("use a branch that starts with \"{prefix}\"");
            return Err(Refusal::new(
                PREFIX_RULE,
                format!("writing to \"{name}\""),
                fix,
            ));
        }
        Ok(RunBranch(name.clone()))
    }

    fn branch_named_after(&self, run: &Id) -> Result<RunBranch, Refusal> {
        match format!("{}{run}", self.branch_prefix).parse() {
            Ok(name) => Ok(RunBranch(name)),
            Err(Invalid(why)) => Err(Refusal::new(
                PREFIX_RULE,
                format!("a branch for run {run}"),
                why,
            )),
        }
    }
}

/// A branch under the policy's prefix: the only kind that is ever pushed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunBranch(BranchName);

impl RunBranch {
    /// Returns the branch's name.
    pub fn name(&self) -> &BranchName {
        &self.0
    }

    /// Checks that this branch is not `other`, which is the base or the repository's default branch.
    pub fn apart_from(&self, other: &BranchName) -> Result<(), Refusal> {
        // A server on a case-insensitive filesystem stores both spellings in one file.
        if self.0.as_str().to_lowercase() == other.as_str().to_lowercase() {
            let fix = "it is the base or the default branch; give the run a branch of its own";
            return Err(Refusal::new(
                PREFIX_RULE,
                format!("writing to \"{other}\""),
                fix,
            ));
        }
        Ok(())
    }
}
