//! Finds the description of a harness, and checks it against the grant and the model.

use connect_policy::{Grant, ModelRef, Name};

use super::error::HarnessError;
use crate::config::Config;
use crate::config::harnesses::EffortWays;
pub(super) use crate::config::harnesses::Harness as Description;

/// Returns the description, if it has an `api` and a `command` and suits the grant and the model.
pub(crate) fn describe(
    name: &Name,
    config: &Config,
    grant: &Grant,
    model: &ModelRef,
) -> Result<Description, HarnessError> {
    let unknown = || HarnessError::Unknown(name.clone());
    let description = Description::find(name, &config.harnesses).ok_or_else(unknown)?;
    let api = description.api.ok_or_else(unknown)?;
    if description.command.is_none() {
        return Err(unknown());
    }
    if let Some(provider) = config.providers.get(model.provider())
        && provider.api != api
    {
        return Err(HarnessError::WrongApi {
            name: name.clone(),
            api,
            model: model.clone(),
            provider_api: provider.api,
        });
    }
    for tool in description.needs.iter().flatten() {
        if !grant.tools.contains(tool) {
            return Err(HarnessError::NeedsTool {
                name: name.clone(),
                tool: *tool,
            });
        }
    }
    let takes_effort = description
        .effort
        .as_ref()
        .is_some_and(EffortWays::pass_it_on);
    if grant.work.effort().is_some() && !takes_effort {
        return Err(HarnessError::NoEffort(name.clone()));
    }
    if !grant.mcp.is_empty() && description.mcp.is_none() {
        return Err(HarnessError::NoMcp(name.clone()));
    }
    Ok(description)
}
