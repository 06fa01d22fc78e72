//! A phase's `devcontainer` key, and what a dev container adds to a phase that no other key can say.
//!
//! The daemon reads the files. It puts what they say into the phase's other keys, turns `devcontainer`
//! off, and has the policy admit the result like any other phase.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::{ArtefactPath, EnvName, Name};

/// Whether a phase takes its environment from the repository's dev container, and from which.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`devcontainer` takes true, false, or the path of a devcontainer.json from the repository's root"
)]
pub enum DevContainerChoice {
    /// With `true`, the file is looked for in the usual places.
    Usual(bool),
    /// The path of a `devcontainer.json`, from the repository's root.
    File(ArtefactPath),
}

impl DevContainerChoice {
    /// Tells whether the phase uses no dev container.
    pub fn is_off(&self) -> bool {
        *self == Self::Usual(false)
    }

    /// Returns the file, if the phase names one.
    pub fn file(&self) -> Option<&ArtefactPath> {
        match self {
            Self::File(path) => Some(path),
            Self::Usual(_) => None,
        }
    }
}

impl Default for DevContainerChoice {
    fn default() -> Self {
        Self::Usual(false)
    }
}

/// What a dev container adds to a phase beside its keys. Neither a file nor an orchestrator can set it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DevContainerExtras {
    /// Whether a dev container has been put into the phase.
    pub is_applied: bool,
    /// The variables of `env` whose values use the image's. They are filled in when a sandbox starts, so
    /// that no image is pulled before the phase is admitted.
    pub templates: BTreeMap<EnvName, Template>,
    /// More names for the loopback that the phase shares with its services.
    pub aliases: Vec<Name>,
}

/// A text that may use the variables of a container.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Template(pub Vec<TemplatePart>);

/// One piece of a [`Template`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TemplatePart {
    Text(String),
    /// The value of the variable `name`, or `default` if it is not set.
    Variable {
        name: EnvName,
        default: String,
    },
}

impl Template {
    /// Returns a template that uses no variable.
    pub fn of_text(text: impl Into<String>) -> Self {
        Self(vec![TemplatePart::Text(text.into())])
    }

    /// Tells whether any part is a variable.
    pub fn has_variables(&self) -> bool {
        let is_variable = |part| matches!(part, &TemplatePart::Variable { .. });
        self.0.iter().any(is_variable)
    }

    /// Returns the text with the values of `variables` filled in. A value is never searched for more.
    pub fn fill(&self, variables: &BTreeMap<&str, &str>) -> String {
        let mut filled = String::new();
        for part in &self.0 {
            filled.push_str(match part {
                TemplatePart::Text(text) => text,
                TemplatePart::Variable { name, default } => {
                    variables.get(name.as_str()).copied().unwrap_or(default)
                }
            });
        }
        filled
    }
}

/// Writes each variable as `devcontainer.json` would.
impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in &self.0 {
            match part {
                TemplatePart::Text(text) => f.write_str(text)?,
                TemplatePart::Variable { name, default } if default.is_empty() => {
                    write!(f, "${{containerEnv:{name}}}")?;
                }
                TemplatePart::Variable { name, default } => {
                    write!(f, "${{containerEnv:{name}:{default}}}")?;
                }
            }
        }
        Ok(())
    }
}
