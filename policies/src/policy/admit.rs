//! Admission: compares a phase with the policy, and returns the grant that every later step requires.

use std::fmt;
use std::num::NonZeroU32;

use super::definition::Policy;
use super::pinned_check::admit_check;
use crate::command::Command;
use crate::context::DEFAULT_CONTEXT_BUDGET;
use crate::egress::Rules;
use crate::grant::Grant;
use crate::image::{ImageRef, ROOT_SETUP_IMAGE};
use crate::mcp;
use crate::model::ModelRef;
use crate::names::Name;
use crate::phase::Phase;
use crate::refusal::Refusal;
use crate::repository::RepoUrl;
use crate::service::Service;
use crate::setup::Setup;
use crate::tool::Tool;
use crate::work::{BUILTIN_HARNESS, Work};

impl Policy {
    /// Returns the grant for `phase`, or a refusal that names the first rule which it exceeds.
    pub fn admit(&self, phase: &Phase) -> Result<Grant, Refusal> {
        let work = self.admit_work(phase)?;
        let check = admit_check(self.checks.as_ref(), phase)?;
        for tool in &phase.tools {
            self.admit_tool(*tool)?;
        }
        for command in phase.commands.iter().flatten() {
            self.admit_command(command)?;
        }
        let egress = self.rules().narrowed(&phase.egress)?;
        // A dev container's image is judged when the phase comes back with it.
        let image = if work.needs_sandbox() && !phase.awaits_image() {
            self.admit_image(&phase.image)?
        } else {
            phase.image.clone()
        };
        if runs_design_commands(phase) {
            self.admit_tool(Tool::Shell)?;
        }
        let services = self.admit_services(&phase.services)?;
        let mut setup = setup_with_egress(phase);
        let as_root = setup.as_mut().and_then(|setup| setup.as_root.take());
        if as_root.is_some() {
            self.admit_root_setup()?;
        }
        let setup_egress = match setup.as_ref().and_then(|setup| setup.egress.as_ref()) {
            Some(names) => self.rules().narrowed(names)?,
            None => Rules::default(),
        };
        let mcp = mcp::admit(&self.mcp_servers(), &phase.mcp)?;
        let limits = self.limits.lowered(&phase.limits)?;

        let grant = Grant {
            phase: phase.name.clone(),
            work,
            check,
            image,
            runtime: self.runtime.clone(),
            tools: phase.tools.clone(),
            commands: phase.commands.clone().or_else(|| self.commands.clone()),
            egress,
            mcp,
            provider_features: self.provider_features.clone(),
            env: phase.env.clone(),
            env_templates: phase.from_devcontainer.templates.clone(),
            scope: phase.scope.clone(),
            scope_from: phase.scope_from.clone(),
            requires: phase.requires.clone(),
            stop_points: phase.stop_points.clone(),
            context: phase.context.clone().unwrap_or_default(),
            context_budget: phase
                .context_budget
                .map_or(DEFAULT_CONTEXT_BUDGET, NonZeroU32::get),
            sdd: phase.sdd,
            services,
            service_names: phase.service_names(),
            as_service: None,
            as_root,
            setup: setup.filter(|setup| setup.run.is_some()),
            setup_egress,
            policy_commands: self.commands.clone(),
            merge_base: phase.merge_base,
            home_files: self.home_files.clone(),
            skills: self.skills.clone(),
            git: self.git.clone(),
            limits,
        };
        grant.check_shares()?;
        Ok(grant)
    }

    /// Checks that `repositories` lists `repository`.
    pub fn admit_repository(&self, repository: &RepoUrl) -> Result<(), Refusal> {
        let is_listed = self
            .repositories
            .iter()
            .any(|pattern| pattern.matches(repository));
        require_listed(is_listed, "repositories", repository)
    }

    /// Checks that `images` lists `image`, and returns it with the digest that the policy pins, if any.
    pub fn admit_image(&self, image: &ImageRef) -> Result<ImageRef, Refusal> {
        if image.is_id() {
            let fix = "an id alone has no name to judge; write NAME@sha256:ID";
            return Err(Refusal::new("images", format!("\"{image}\""), fix));
        }
        if image.name() == ROOT_SETUP_IMAGE {
            let fix = "the result of a `setup.as_root` cannot be named; use the same `setup`";
            return Err(Refusal::new("images", format!("\"{image}\""), fix));
        }
        let resolved = self
            .images
            .iter()
            .find_map(|pattern| pattern.resolve(image));
        resolved.ok_or_else(|| Refusal::unlisted("images", image))
    }

    /// Checks that `models` lists `model`.
    pub fn admit_model(&self, model: &ModelRef) -> Result<(), Refusal> {
        let is_listed = self.models.iter().any(|pattern| pattern.matches(model));
        require_listed(is_listed, "models", model)
    }

    /// Checks that `tools` lists `tool`.
    pub fn admit_tool(&self, tool: Tool) -> Result<(), Refusal> {
        require_listed(self.tools.contains(&tool), "tools", tool)
    }

    /// Checks that `commands` covers `command`, if the policy has that list.
    pub fn admit_command(&self, command: &Command) -> Result<(), Refusal> {
        let Some(commands) = &self.commands else {
            return Ok(());
        };
        let is_listed = commands.iter().any(|entry| entry.covers(command));
        require_listed(is_listed, "commands", command)
    }

    /// Checks that a phase may have `setup.as_root`.
    pub fn admit_root_setup(&self) -> Result<(), Refusal> {
        let subject = "`setup.as_root`";
        // This comes first, because `root_setup` would not help.
        if self.commands.is_some() {
            let fix = "root could replace any program on that list; \
                       put the packages in the image with `connectd image build --include`";
            return Err(Refusal::new("commands", subject, fix));
        }
        if !self.root_setup {
            let fix = "set `root_setup = true` in the policy, \
                       or put the packages in the image with `connectd image build --include`";
            return Err(Refusal::new("root_setup", subject, fix));
        }
        self.admit_tool(Tool::Shell)
    }

    fn admit_work(&self, phase: &Phase) -> Result<Work, Refusal> {
        let work = phase
            .work()
            .map_err(|mistake| Refusal::new("phase", "a phase that contradicts itself", mistake))?;
        if let Work::Agent { model, harness, .. } = &work {
            self.admit_model(model)?;
            self.admit_harness(harness.as_ref().map_or(BUILTIN_HARNESS, Name::as_str))?;
        }
        Ok(work)
    }

    fn admit_harness(&self, harness: &str) -> Result<(), Refusal> {
        let Some(harnesses) = &self.harnesses else {
            return Ok(());
        };
        let is_listed = harnesses.iter().any(|name| name.as_str() == harness);
        require_listed(is_listed, "harnesses", harness)
    }

    fn admit_services(&self, services: &[Service]) -> Result<Vec<Service>, Refusal> {
        let mut admitted = Vec::new();
        for service in services {
            admitted.push(Service {
                image: self.admit_image(&service.image)?,
                ..service.clone()
            });
        }
        Ok(admitted)
    }
}

/// Tells whether the phase has prerequisites, set-up or services, each of which runs a command of the design's choosing.
fn runs_design_commands(phase: &Phase) -> bool {
    let has_prerequisites = phase
        .requires
        .iter()
        .any(|requirement| requirement.run.is_some());
    has_prerequisites || phase.setup.is_some() || !phase.services.is_empty()
}

/// Returns the phase's set-up, which takes the phase's `egress` if it has none of its own.
fn setup_with_egress(phase: &Phase) -> Option<Setup> {
    let mut setup = phase.setup.clone()?;
    if setup.egress.is_none() {
        setup.egress = Some(phase.egress.clone());
    }
    Some(setup)
}

fn require_listed(
    is_listed: bool,
    rule: &'static str,
    subject: impl fmt::Display,
) -> Result<(), Refusal> {
    if is_listed {
        Ok(())
    } else {
        Err(Refusal::unlisted(rule, subject))
    }
}
