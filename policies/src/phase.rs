//! A phase as its author wrote it. Nothing in it is allowed until a policy has admitted it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ArtefactPath, Command, EnvName, ImageRef, LimitRequest, ModelRef, Name, PathPattern, PhaseName};

/// The agent loop in the daemon, as opposed to a program in the container.
pub const BUILTIN_HARNESS: &str = "builtin";

/// The kernel refuses a longer argument or variable.
const MAX_ARGUMENT: usize = 128 * 1024 - 256;

/// One step of a design: a command or a model, and what it asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    pub name: PhaseName,
    #[serde(default)]
    pub image: ImageRef,
    /// A shell command. Needs the `shell` tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// `builtin` by default, `claude-code`, `codex`, or one that the machine describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harness: Option<Name>,
    #[serde(default)]
    pub tools: BTreeSet<Tool>,
    /// Narrows `shell` to these programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<Vec<Command>>,
    /// The policy's egress rules and registries, by name.
    #[serde(default)]
    pub egress: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<EnvName, String>,
    /// The only paths that the phase may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<PathPattern>>,
    #[serde(default)]
    pub requires: Vec<Requirement>,
    #[serde(default)]
    pub limits: LimitRequest,
}

/// A file that must be in the repository, or among earlier phases' artefacts, before a phase starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub file: ArtefactPath,
    /// What to tell people when it is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    Read,
    Search,
    Edit,
    Shell,
    Delegate,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Work {
    Command(String),
    Agent {
        model: ModelRef,
        system_prompt: String,
        /// `None` is the built-in loop.
        harness: Option<Name>,
    },
    /// Opens or updates a pull request, on the host.
    Deliver,
}

impl Work {
    pub fn needs_sandbox(&self) -> bool {
        *self != Self::Deliver
    }
}

impl Phase {
    /// What the phase does, or why its keys contradict each other.
    pub fn work(&self) -> Result<Work, String> {
        let mistake = |text: &str| Err(format!("phase `{}`: {text}", self.name));
        let mut arguments = self.run.iter().chain(self.env.values());
        if arguments.any(|text| text.contains('\0') || text.len() > MAX_ARGUMENT) {
            return mistake("`run` and `env` values must be under 127 KiB and have no NUL character");
        }
        match (&self.run, &self.model) {
            (Some(_), Some(_)) => mistake("it has both `run` and `model`; keep one"),
            (None, None) => mistake("it needs `run = \"COMMAND\"` or `model = \"PROVIDER/MODEL\"`"),
            (Some(run), None) if run.trim().is_empty() => mistake("`run` is empty"),
            (Some(_), None) if self.system_prompt.is_some() || self.harness.is_some() => {
                mistake("`system_prompt` and `harness` go with `model`, not with `run`")
            }
            (Some(_), None) if !self.tools.contains(&Tool::Shell) => {
                mistake("`run` needs \"shell\" in `tools`")
            }
            (Some(run), None) => Ok(Work::Command(run.clone())),
            (None, Some(model)) => Ok(Work::Agent {
                model: model.clone(),
                system_prompt: self.system_prompt.clone().unwrap_or_default(),
                harness: self.harness.clone().filter(|name| name.as_str() != BUILTIN_HARNESS),
            }),
        }
    }

    pub fn parse(text: &str) -> Result<Self, crate::document::Mistakes> {
        let phase: Self = crate::document::parse(text)?;
        phase.work()?;
        Ok(phase)
    }
}
