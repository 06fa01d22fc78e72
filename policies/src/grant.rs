//! The grant of an admitted phase, and the grants of the attempt's other containers.
//!
//! An attempt can have containers for set-up, prerequisites, services and MCP servers beside the phase's own.
//! Memory and processes are divided among those that run at once, so that naming services never takes an attempt
//! above the policy's limits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::check::Check;
use crate::command::Command;
use crate::context::Context;
use crate::devcontainer::Template;
use crate::egress::Rules;
use crate::git_rules::GitRules;
use crate::image::ImageRef;
use crate::limits::{Limits, MIN_MEMORY, MIN_PROCESSES};
use crate::mcp::{McpGrant, StdioServer};
use crate::model::Feature;
use crate::names::{ArtefactPath, EnvName, Name, PhaseName};
use crate::paths::PathPattern;
use crate::quantities::Size;
use crate::refusal::Refusal;
use crate::requirement::Requirement;
use crate::sdd::SddRole;
use crate::service::Service;
use crate::setup::Setup;
use crate::stop_point::StopPoint;
use crate::tool::Tool;
use crate::work::Work;

/// The services and MCP servers together get one part in this many of the processes, and by default of the memory.
const SERVICES_DIVISOR: u32 = 4;

/// A phase that a policy has admitted. Only `Policy::admit` makes one.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Grant {
    pub phase: PhaseName,
    pub work: Work,
    /// `None` unless the phase is a check.
    pub check: Option<Check>,
    /// The image to run, with the digest that the policy pins, if any.
    pub image: ImageRef,
    /// The OCI runtime. `None` is the engine's default.
    pub runtime: Option<Name>,
    pub tools: BTreeSet<Tool>,
    /// The programs that may run. `None` leaves programs unrestricted.
    pub commands: Option<Vec<Command>>,
    pub egress: Rules,
    pub mcp: Vec<McpGrant>,
    pub provider_features: Vec<Feature>,
    pub env: BTreeMap<EnvName, String>,
    /// Those of `env` whose values are filled in from the image's variables.
    pub env_templates: BTreeMap<EnvName, Template>,
    /// The only paths that the phase may change.
    pub scope: Option<Vec<PathPattern>>,
    /// The field of the current `for_each` item that lists more paths for `scope`.
    pub scope_from: Option<Name>,
    pub requires: Vec<Requirement>,
    pub stop_points: Vec<StopPoint>,
    pub context: Context,
    /// The most tokens that the prompt may have at the start.
    pub context_budget: u32,
    pub sdd: Option<SddRole>,
    pub services: Vec<Service>,
    /// The names that resolve to the sandbox's loopback: those of the services that share it.
    pub service_names: Vec<String>,
    /// The service that this grant is for, if it is for one.
    pub as_service: Option<Service>,
    /// The command that changes the image as root, before anything else runs.
    pub as_root: Option<String>,
    /// The rest of the set-up. `None` unless it has `run`.
    pub setup: Option<Setup>,
    /// The egress rules of the set-up commands.
    pub(crate) setup_egress: Rules,
    /// The policy's own `commands`, which the phase may have narrowed.
    pub(crate) policy_commands: Option<Vec<Command>>,
    /// Whether the base is merged into the run's branch first.
    pub merge_base: bool,
    /// Files to put in the home folder: the path there, and the file on this machine.
    pub home_files: BTreeMap<ArtefactPath, PathBuf>,
    /// The folder on this machine that has the policy's skills.
    pub skills: Option<PathBuf>,
    pub git: GitRules,
    pub limits: Limits,
}

impl Grant {
    /// Returns whether the phase follows a method of working, which can add rules of its own.
    pub fn has_method(&self) -> bool {
        self.sdd.is_some()
    }

    /// Returns the patterns of the test files. There are none unless the phase is a check that compares tests.
    pub fn compared_tests(&self) -> &[PathPattern] {
        self.check.as_ref().map_or(&[], |check| &check.tests)
    }

    /// Returns the grant for the phase's own container, with the limits that its services and MCP servers leave.
    pub fn beside_services(&self) -> Self {
        let mut grant = self.clone();
        for service in self.other_containers() {
            let taken = self.service_limits(service);
            grant.limits.memory = Size(grant.limits.memory.0.saturating_sub(taken.memory.0));
            grant.limits.processes -= taken.processes;
        }
        grant
    }

    /// Returns the grant for the container of `service`, which must be one of this grant's services.
    pub fn for_service(&self, service: &Service) -> Self {
        Self {
            env: service.env.clone(),
            env_templates: BTreeMap::new(),
            as_service: Some(service.clone()),
            as_root: None,
            setup: None,
            home_files: BTreeMap::new(),
            limits: self.service_limits(service),
            ..self.for_design_commands()
        }
    }

    /// Returns the grant for the container of `server`, which must be one of this grant's.
    ///
    /// The policy's authors chose its program, so no list of `commands` applies.
    pub fn for_mcp_server(&self, server: &StdioServer) -> Self {
        Self {
            egress: server.egress.clone(),
            commands: None,
            services: Vec::new(),
            service_names: Vec::new(),
            ..self.for_service(&server.container)
        }
    }

    /// Lists the containers that run beside the phase's own: those of its services, and then of its MCP servers.
    pub fn other_containers(&self) -> impl Iterator<Item = &Service> {
        let servers = self.mcp.iter().filter_map(|grant| grant.server.stdio());
        let servers = servers.map(|server| &server.container);
        self.services.iter().chain(servers)
    }

    /// Tells whether this grant is for a service's container.
    pub fn is_service(&self) -> bool {
        self.as_service.is_some()
    }

    /// Returns the grant for the container that runs the set-up command.
    pub fn for_setup(&self) -> Self {
        Self {
            egress: self.setup_egress.clone(),
            services: Vec::new(),
            service_names: Vec::new(),
            ..self.for_design_commands()
        }
    }

    /// Returns the grant for the container that runs `as_root`. It gets no file of the machine's, because all
    /// of its files become an image.
    pub fn for_root_setup(&self) -> Self {
        Self {
            setup: None,
            home_files: BTreeMap::new(),
            ..self.for_setup()
        }
    }

    /// Returns the grant for the container that runs the commands in `requires`. Nothing of it is kept.
    pub fn for_prerequisites(&self) -> Self {
        Self {
            services: Vec::new(),
            ..self.for_design_commands()
        }
    }

    /// Checks that each service, and the phase beside them, gets enough memory and processes to run.
    pub(crate) fn check_shares(&self) -> Result<(), Refusal> {
        for service in self.other_containers() {
            check_share(&self.service_limits(service))?;
        }
        check_share(&self.beside_services().limits)
    }

    /// Returns the grant for commands that the design chose and not a model.
    ///
    /// The phase's `commands` is meant for its model, so these get the policy's list of programs.
    fn for_design_commands(&self) -> Self {
        Self {
            tools: BTreeSet::from([Tool::Shell]),
            commands: self.policy_commands.clone(),
            mcp: Vec::new(),
            ..self.clone()
        }
    }

    fn service_limits(&self, service: &Service) -> Limits {
        let count = self.other_containers().count();
        let count = u32::try_from(count).expect("a phase has only a few services");
        let divisor = SERVICES_DIVISOR * count;
        let default_memory = Size(self.limits.memory.0 / u64::from(divisor));
        Limits {
            memory: service.memory.unwrap_or(default_memory),
            processes: self.limits.processes / divisor,
            ..self.limits.clone()
        }
    }
}

fn check_share(share: &Limits) -> Result<(), Refusal> {
    let too_small = |rule| {
        let fix = "they share it with the phase, and it is too small for all; raise it";
        Refusal::new(rule, "these services or MCP servers", fix)
    };
    if share.memory < MIN_MEMORY {
        return Err(too_small("limits.memory"));
    }
    if share.processes < MIN_PROCESSES {
        return Err(too_small("limits.processes"));
    }
    Ok(())
}
