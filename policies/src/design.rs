//! A design: phases that run in order.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::{self, Mistakes};
use crate::{Name, Phase};

const MAX_PHASES: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Design {
    pub name: Name,
    #[serde(rename = "phase")]
    pub phases: Vec<Phase>,
}

impl Design {
    pub fn parse(text: &str) -> Result<Self, Mistakes> {
        let design: Self = document::parse(text)?;
        if !(1..=MAX_PHASES).contains(&design.phases.len()) {
            return Err(format!("a design needs 1 to {MAX_PHASES} [[phase]] tables").into());
        }
        let mut names = HashSet::new();
        for phase in &design.phases {
            phase.work()?;
            if !names.insert(&phase.name) {
                return Err(format!("two phases are named `{}`; rename one", phase.name).into());
            }
        }
        Ok(design)
    }
}
