//! Chooses the agent phase of `connectd do`, or builds one on the environment of a design.

use std::path::Path;

use anyhow::{Context, ensure};
use connect_policy::document::Mistakes;
use connect_policy::{CheckChoice, Design, ModelRef, Phase, Policy, Tool, Usd};

use crate::config::read_toml;

const NAME: &str = "do";
const INSTRUCTIONS: &str = "Do the task in this repository. Read the code before you change it, keep to its \
    conventions, and change no more than the task needs. Check your work by running it, where you can.";
const NO_MODEL: &str = "there is no model to use; run `connectd init` to choose one, \
    give --model PROVIDER/MODEL, or set `default_model` in connectd.toml";

/// What a design gives a task.
#[derive(Default)]
pub(super) struct Chosen {
    /// `None` if no phase has a sandbox to offer.
    phase: Option<Phase>,
    /// Whether `--phase` has named it.
    is_named: bool,
    /// The most that all attempts together may spend.
    pub(super) budget: Option<Usd>,
}

/// The models that the command line and the settings name.
pub(super) struct Models<'a> {
    pub(super) asked: Option<&'a ModelRef>,
    pub(super) default: Option<&'a ModelRef>,
}

impl Chosen {
    /// Reads a design or a lone phase, and takes the phase called `name`, or else the one that suits best.
    pub(super) fn read(file: &Path, name: Option<&str>) -> anyhow::Result<Self> {
        let (chosen, _) = read_toml(file, |text| Self::parse(text, name))?;
        Ok(chosen)
    }

    fn parse(text: &str, name: Option<&str>) -> Result<Self, Mistakes> {
        let design = match Design::parse(text) {
            Ok(design) => design,
            // This gives the same mistakes if the text is meant as a design.
            Err(_) => {
                return Ok(Self {
                    phase: Some(Phase::parse_one_of(text, name)?),
                    is_named: true,
                    budget: None,
                });
            }
        };
        let best = best_of(&design.phases).map(|phase| phase.name.as_str());
        let phase = name.or(best).map(|name| design.lone_phase(Some(name)));
        Ok(Self {
            phase: phase.transpose()?,
            is_named: name.is_some(),
            budget: design.budget_usd,
        })
    }

    /// Gives `phase` the chosen one's limits and scope.
    pub(super) fn give_limits_to(self, phase: &mut Phase) {
        if let Some(chosen) = self.phase {
            phase.limits = chosen.limits;
            phase.scope = chosen.scope;
            phase.context_budget = chosen.context_budget;
        }
    }

    /// Returns the phase to run. One that is built gets all the tools that `policy` allows.
    pub(super) fn into_agent(self, models: &Models<'_>, policy: &Policy) -> anyhow::Result<Phase> {
        let mut phase = match self.phase {
            Some(phase) if is_editing_agent(&phase) => phase,
            Some(phase) if self.is_named && phase.model.is_some() => phase,
            Some(phase) => {
                ensure!(
                    phase.deliver.is_none(),
                    "phase `{}` has no sandbox to work in; give --phase another",
                    phase.name
                );
                agent_on(phase, policy)
            }
            None => agent_on(plain(), policy),
        };
        let model = models.asked.or(phase.model.as_ref()).or(models.default);
        phase.model = Some(model.context(NO_MODEL)?.clone());
        Ok(phase)
    }
}

/// Returns the first agent that may edit, or else the first phase with a shell, or with any sandbox.
fn best_of(phases: &[Phase]) -> Option<&Phase> {
    let first = |suits: fn(&Phase) -> bool| phases.iter().find(|phase| suits(phase));
    first(is_editing_agent)
        .or_else(|| first(|phase| phase.tools.contains(&Tool::Shell)))
        .or_else(|| first(|phase| phase.deliver.is_none()))
}

fn is_editing_agent(phase: &Phase) -> bool {
    phase.model.is_some() && phase.tools.contains(&Tool::Edit)
}

/// Returns a phase with the default image and no network.
fn plain() -> Phase {
    Phase::parse("name = 'plain'\ntools = ['shell']\nrun = 'true'")
        .map(|phase| Phase { run: None, ..phase })
        .expect("a valid phase")
}

/// Returns an agent phase with the environment of `other`, and with its scope and stop points.
///
/// It keeps every key but those that say what `other` itself is for. Its model may still be missing.
fn agent_on(other: Phase, policy: &Policy) -> Phase {
    let mut instructions = INSTRUCTIONS.to_owned();
    if let Some(command) = &other.run {
        instructions += &format!(
            "\n\nThe project's `{}` phase runs the command below in this same environment. \
             If it tests or checks the code, run it before you finish.\n\n{}",
            other.name,
            block(command.trim())
        );
    }
    Phase {
        name: NAME.parse().expect("a valid name"),
        run: None,
        system_prompt: Some(instructions),
        check: CheckChoice::default(),
        tools: policy.tools.clone(),
        requires: Vec::new(),
        scope_from: None,
        sdd: None,
        merge_base: false,
        ..other
    }
}

/// Writes a command as a block of code in Markdown, in which no character has another meaning.
fn block(command: &str) -> String {
    let lines: Vec<_> = command.lines().map(|line| format!("    {line}")).collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use connect_policy::STARTER_POLICY;

    use super::*;

    const REVIEW: &str = "[[phase]]\nname = 'review'\nmodel = 'a/review'\ntools = ['read']\n";
    const TEST: &str = "[[phase]]\nname = 'test'\nrun = 'make check'\ntools = ['shell']\nretries = 1\n\
        image = 'rust'\negress = ['crates']\nenv = { CI = '1' }\nrequires = [{ file = 'x' }]\n\
        stop_points = [{ action = 'Reach the registry' }]\n";
    const FIX: &str = "[[phase]]\nname = 'fix'\nmodel = 'a/fix'\ntools = ['edit']\n";
    const SHIP: &str = "[[phase]]\nname = 'ship'\ndeliver = 'pull_request'\n";

    fn agent(phases: &[&str], name: Option<&str>, asked: Option<&str>) -> anyhow::Result<Phase> {
        let chosen = Chosen::parse(&format!("name = 'd'\n{}", phases.concat()), name).unwrap();
        let asked = asked.map(|model| model.parse().unwrap());
        let default = "a/default".parse().unwrap();
        let models = Models {
            asked: asked.as_ref(),
            default: Some(&default),
        };
        chosen.into_agent(&models, &Policy::parse(STARTER_POLICY).unwrap())
    }

    #[test]
    fn the_phase_and_the_model_are_chosen_in_order() {
        let all = [REVIEW, TEST, FIX, SHIP];
        for (phases, name, asked, expected) in [
            (&all[..], None, None, "fix a/fix 1"),
            (&all, None, Some("b/asked"), "fix b/asked 1"),
            (&all, Some("review"), None, "review a/review 1"),
            (&all, Some("test"), None, "do a/default 5"),
            (&[REVIEW, TEST], None, None, "do a/default 5"),
            (&[REVIEW], None, None, "do a/review 5"),
        ] {
            let phase = agent(phases, name, asked).unwrap();
            let model = phase.model.as_ref().unwrap();
            let found = format!("{} {model} {}", phase.name, phase.tools.len());
            assert_eq!(found, expected);
            phase.work().unwrap();
        }
        let refused = agent(&all, Some("ship"), None).unwrap_err();
        assert!(refused.to_string().contains("no sandbox"));
    }

    #[test]
    fn a_built_phase_keeps_the_environment_and_its_guards() {
        let phase = agent(&[TEST], None, None).unwrap();
        assert_eq!(phase.image, "rust".parse().unwrap());
        assert_eq!(phase.egress, ["crates"]);
        assert_eq!((phase.env.len(), phase.stop_points.len()), (1, 1));
        assert!(phase.requires.is_empty() && phase.retries.is_none());
        assert!(phase.system_prompt.unwrap().ends_with("\n    make check"));
    }
}
