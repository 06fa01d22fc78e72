//! Parses a phase, and checks that its keys agree with each other.
//!
//! A phase is only a request. Nothing in it is allowed until a policy has admitted it.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU8, NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::{self, CheckChoice, Finding};
use crate::checked::require;
use crate::command::Command;
use crate::context::Context;
use crate::delivery::{Deliver, Reviewer};
use crate::devcontainer::{DevContainerChoice, DevContainerExtras};
use crate::document::{self, Mistakes};
use crate::effort::Effort;
use crate::flow::{Approval, OnFailure, Trigger, Triggers};
use crate::image::ImageRef;
use crate::limits::LimitRequest;
use crate::mcp::McpRequest;
use crate::model::ModelRef;
use crate::names::{ArtefactPath, EnvName, Name, PhaseName};
use crate::paths::PathPattern;
use crate::requirement::Requirement;
use crate::sdd::{self, SddRole};
use crate::service::{MAX_SERVICES, Service};
use crate::setup::Setup;
use crate::stop_point::StopPoint;
use crate::tool::Tool;
use crate::work::{BUILTIN_HARNESS, Work};

/// The most bytes in a command or a variable's value. The kernel refuses a longer one.
const MAX_ARGUMENT: usize = 128 * 1024 - 256;

/// The most entries of each list in `requires`, `stop_points` and `context`.
const MAX_ENTRIES: usize = 100;

/// One step of a design: a command or a model, and what it asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    pub name: PhaseName,
    #[serde(default)]
    pub image: ImageRef,
    /// Takes the image, variables, set-up and services that the phase leaves open from the repository's
    /// dev container.
    #[serde(default, skip_serializing_if = "DevContainerChoice::is_off")]
    pub devcontainer: DevContainerChoice,
    #[serde(skip)]
    pub from_devcontainer: DevContainerExtras,
    /// A shell command. Needs the `shell` tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// Makes the command a check, whose outcome becomes a commit status and a signed statement.
    #[serde(default, skip_serializing_if = "CheckChoice::is_off")]
    pub check: CheckChoice,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// `builtin` by default, `claude-code`, `codex`, or one that the machine describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harness: Option<Name>,
    /// How much the model should reason. By default the harness or the provider decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    #[serde(default)]
    pub tools: BTreeSet<Tool>,
    /// Narrows `shell` to these programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<Vec<Command>>,
    /// The policy's egress rules and registries, by name.
    #[serde(default)]
    pub egress: Vec<String>,
    /// The policy's MCP servers, each as `SERVER` or as `SERVER/TOOL`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mcp: Vec<McpRequest>,
    #[serde(default)]
    pub env: BTreeMap<EnvName, String>,
    /// The only paths that the phase may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<PathPattern>>,
    /// The field of the current `for_each` item that lists more paths for `scope`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_from: Option<Name>,
    #[serde(default)]
    pub requires: Vec<Requirement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stop_points: Vec<StopPoint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    /// The most tokens that the prompt may have at the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_budget: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sdd: Option<SddRole>,
    #[serde(default)]
    pub limits: LimitRequest,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// Merges the base into the run's branch first, if it has moved. Needs the `edit` tool.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub merge_base: bool,
    /// Has the daemon open or update a pull request. No container starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliver: Option<Deliver>,
    /// Who is asked to review the pull request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reviewers: Vec<Reviewer>,

    /// In a design only: the labels that a device needs to be given this phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeSet<Name>>,
    /// In a design only: what follows a failure, once `retries` are used up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// In a design only: further attempts after a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u8>,
    /// In a design only: holds the run for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// In a design only: the phase, or `end`, that each verdict leads to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<BTreeMap<Name, PhaseName>>,
    /// In a design only: how often a loop may pass through this phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_visits: Option<NonZeroU8>,
    /// In a design only: `PHASE/FILE`, a list to repeat over. Neighbours with the same list repeat together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub for_each: Option<ArtefactPath>,
    /// In a design only: the events that start a follow-up run at this phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_event: Option<Triggers>,
}

impl Phase {
    /// Parses a file that holds a single phase, outside any design.
    pub fn parse(text: &str) -> Result<Self, Mistakes> {
        let mut phase: Self = document::parse(text)?;
        if let Some(key) = phase.take_flow() {
            let fix = "remove it, or start the design with `connect-orchestrator run start`";
            return Err(format!("`{key}` belongs in a design, not in a lone phase; {fix}").into());
        }
        phase.work()?;
        Ok(phase)
    }

    /// Returns the events that start a follow-up run at this phase.
    pub fn triggers(&self) -> &[Trigger] {
        self.on_event.as_ref().map_or(&[], Triggers::as_slice)
    }

    /// Returns the first of a check's `findings` that `next` lists. The others do not steer a run.
    pub fn first_listed(&self, findings: &[Finding]) -> Option<Finding> {
        let next = self.next.as_ref()?;
        let is_listed = |finding: &Finding| next.keys().any(|it| finding.is_named(it.as_str()));
        findings.iter().copied().find(is_listed)
    }

    /// Removes the keys that only an orchestrator acts on, and names the first that was set.
    pub fn take_flow(&mut self) -> Option<&'static str> {
        first_set([
            ("on_failure", self.on_failure.take().is_some()),
            ("retries", self.retries.take().is_some()),
            ("approval", self.approval.take().is_some()),
            ("next", self.next.take().is_some()),
            ("max_visits", self.max_visits.take().is_some()),
            ("for_each", self.for_each.take().is_some()),
            ("on_event", self.on_event.take().is_some()),
            ("labels", self.labels.take().is_some()),
        ])
    }

    /// Tells whether the phase's image is still to be read from a dev container.
    pub fn awaits_image(&self) -> bool {
        !self.devcontainer.is_off() && self.image == ImageRef::default()
    }

    /// Returns every host name by which the phase reaches a service.
    pub(crate) fn service_names(&self) -> Vec<String> {
        let aliases = self.from_devcontainer.aliases.iter().map(Name::to_string);
        let names = self.services.iter().map(Service::name);
        names.chain(aliases).collect()
    }

    /// Returns what the phase does, or a message that says which of its keys contradict each other.
    pub fn work(&self) -> Result<Work, String> {
        self.checked_work()
            .map_err(|mistake| format!("phase `{}`: {mistake}", self.name))
    }

    fn checked_work(&self) -> Result<Work, String> {
        self.check_arguments()?;
        if self.deliver.is_some() {
            self.check_delivery()?;
            return Ok(Work::Deliver);
        }
        require(
            self.reviewers.is_empty(),
            "`reviewers` goes with `deliver = \"pull_request\"`",
        )?;
        self.check_list_lengths()?;
        self.check_requirements()?;
        self.check_stop_points()?;
        self.check_context()?;
        self.check_as_check()?;
        if let Some(role) = self.sdd {
            role.check(sdd::PhaseAbilities {
                runs_command: self.run.is_some(),
                may_edit: self.may_edit(),
            })?;
        }
        if self.merge_base {
            require(self.may_edit(), "`merge_base` needs \"edit\" in `tools`")?;
        }
        if self.services.len() > MAX_SERVICES {
            return Err(format!("it has more than {MAX_SERVICES} services"));
        }
        // A dev container may supply the command. The whole set-up is checked once that is known.
        if let Some(setup) = &self.setup
            && (setup.run.is_some() || self.devcontainer.is_off())
        {
            setup.check()?;
        }
        Ok(self.command_or_agent()?)
    }

    /// Checks that each command and variable can be passed to a program.
    fn check_arguments(&self) -> Result<(), &'static str> {
        let mut arguments: Vec<&String> = self.run.iter().collect();
        arguments.extend(self.env.values());
        for service in &self.services {
            arguments.extend(service.env.values());
            arguments.extend(service.command.iter().flatten());
            arguments.extend(&service.ready);
            arguments.extend(&service.health_check);
        }
        for requirement in &self.requires {
            if let Some(run) = &requirement.run {
                arguments.push(run);
            }
        }
        if let Some(setup) = &self.setup {
            arguments.extend(&setup.as_root);
            arguments.extend(&setup.run);
        }

        let can_be_passed = |text: &String| text.len() <= MAX_ARGUMENT && !text.contains('\0');
        require(
            arguments.into_iter().all(can_be_passed),
            "commands and `env` values must be under 127 KiB and have no NUL character",
        )
    }

    /// Checks that a phase with `deliver` has none of the keys that are about a container.
    fn check_delivery(&self) -> Result<(), String> {
        let sandbox_key = first_set([
            ("run", self.run.is_some()),
            ("check", !self.check.is_off()),
            ("model", self.model.is_some()),
            ("system_prompt", self.system_prompt.is_some()),
            ("harness", self.harness.is_some()),
            ("effort", self.effort.is_some()),
            ("image", self.image != ImageRef::default()),
            ("devcontainer", !self.devcontainer.is_off()),
            ("tools", !self.tools.is_empty()),
            ("commands", self.commands.is_some()),
            ("egress", !self.egress.is_empty()),
            ("mcp", !self.mcp.is_empty()),
            ("env", !self.env.is_empty()),
            ("scope", self.scope.is_some()),
            ("requires", !self.requires.is_empty()),
            ("scope_from", self.scope_from.is_some()),
            ("stop_points", !self.stop_points.is_empty()),
            ("context", self.context.is_some()),
            ("context_budget", self.context_budget.is_some()),
            (sdd::KEY, self.sdd.is_some()),
            ("services", !self.services.is_empty()),
            ("setup", self.setup.is_some()),
            ("merge_base", self.merge_base),
            ("limits", self.limits != LimitRequest::default()),
        ]);
        match sandbox_key {
            Some(key) => Err(format!(
                "`deliver` starts no container, so `{key}` has no effect; remove it"
            )),
            None => Ok(()),
        }
    }

    fn check_list_lengths(&self) -> Result<(), &'static str> {
        let mut lengths = vec![self.requires.len(), self.stop_points.len(), self.mcp.len()];
        if let Some(context) = &self.context {
            lengths.extend([
                context.task.len(),
                context.files.len(),
                context.standing.len(),
            ]);
        }
        for point in &self.stop_points {
            lengths.push(point.paths.len());
        }
        require(
            lengths.into_iter().all(|length| length <= MAX_ENTRIES),
            "a list in `requires`, `stop_points`, `mcp` or `context` has more than 100 entries",
        )
    }

    fn check_requirements(&self) -> Result<(), &'static str> {
        require(
            self.requires.iter().all(Requirement::is_well_formed),
            "each of `requires` takes one of `file`, `run`, or `phase` with its `verdict`",
        )
    }

    fn check_stop_points(&self) -> Result<(), &'static str> {
        let points = &self.stop_points;
        if points.iter().any(|point| point.action.trim().is_empty()) {
            return Err("a stop point's `action` is empty; say what a person is to decide");
        }
        let guards_paths = points.iter().any(|point| !point.paths.is_empty());
        if guards_paths && !self.may_edit() {
            return Err("a stop point with `paths` needs \"edit\" in `tools`");
        }
        Ok(())
    }

    fn check_context(&self) -> Result<(), &'static str> {
        let has_context = self.context.is_some() || self.context_budget.is_some();
        if has_context && self.model.is_none() {
            return Err("`context` and `context_budget` go with `model`");
        }
        Ok(())
    }

    /// Checks that a phase with `check` is a command, and that it cannot publish.
    fn check_as_check(&self) -> Result<(), &'static str> {
        if self.check.is_off() {
            return Ok(());
        }
        require(self.run.is_some(), "`check` goes with `run`")?;
        require(
            !self.may_edit(),
            "a check publishes nothing, so it cannot have \"edit\"; write `tools = [\"shell\"]`",
        )?;
        require(
            !self.name.as_str().eq_ignore_ascii_case(check::HOLD),
            "the status `connectd/hold` tells of a CI hold; give the check another name",
        )?;
        self.check.check_tests()
    }

    fn command_or_agent(&self) -> Result<Work, &'static str> {
        match (&self.run, &self.model) {
            (Some(run), None) => self.command_work(run),
            (None, Some(model)) => Ok(self.agent_work(model)),
            (Some(_), Some(_)) => Err("it has both `run` and `model`; keep one"),
            (None, None) => {
                Err("it needs `run = \"COMMAND\"`, `model = \"PROVIDER/MODEL\"` or `deliver`")
            }
        }
    }

    fn command_work(&self, run: &str) -> Result<Work, &'static str> {
        require(!run.trim().is_empty(), "`run` is empty")?;
        require(
            self.system_prompt.is_none() && self.harness.is_none(),
            "`system_prompt` and `harness` go with `model`, not with `run`",
        )?;
        require(
            self.effort.is_none(),
            "`effort` goes with `model`, not with `run`",
        )?;
        require(
            self.mcp.is_empty(),
            "`mcp` goes with `model`, not with `run`",
        )?;
        require(
            self.tools.contains(&Tool::Shell),
            "`run` needs \"shell\" in `tools`",
        )?;
        Ok(Work::Command(run.to_owned()))
    }

    fn agent_work(&self, model: &ModelRef) -> Work {
        let harness = self.harness.clone();
        Work::Agent {
            model: model.clone(),
            system_prompt: self.system_prompt.clone().unwrap_or_default(),
            harness: harness.filter(|name| name.as_str() != BUILTIN_HARNESS),
            effort: self.effort,
        }
    }

    pub(crate) fn may_edit(&self) -> bool {
        self.tools.contains(&Tool::Edit)
    }
}

/// Returns the first of `keys` that is set. Each comes with whether it is.
fn first_set<const N: usize>(keys: [(&'static str, bool); N]) -> Option<&'static str> {
    let (key, _) = keys.into_iter().find(|(_, is_set)| *is_set)?;
    Some(key)
}
