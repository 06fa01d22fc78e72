//! Words the failure of a sandbox that reaches a limit of the kernel's.

use connect_policy::{Grant, Limits};
use connect_shim::Resource;

use super::error::Error;
use super::role::Role;

/// The message for each limit that the kernel enforces on one sandbox.
#[derive(Debug, Clone)]
pub struct LimitReasons {
    memory: String,
    processes: String,
}

impl LimitReasons {
    /// Returns the messages of a phase that has the attempt's limits to itself.
    pub fn of_phase(limits: &Limits) -> Self {
        Self::without_services(&Role::Phase, limits)
    }

    /// Returns the messages of the sandbox in `role`. The limits in `grant` are that sandbox's own.
    pub(super) fn new(role: &Role, grant: &Grant) -> Self {
        if grant.is_service() {
            Self::of_service(role, &grant.limits)
        } else if grant.service_names.is_empty() && grant.other_containers().next().is_none() {
            Self::without_services(role, &grant.limits)
        } else {
            Self::beside_services(role, &grant.limits)
        }
    }

    /// Returns the error for having run out of `resource`.
    pub(super) fn exceeded(&self, resource: Resource) -> Error {
        match resource {
            Resource::Memory => Error::OutOfMemory(self.memory.clone()),
            Resource::Processes => Error::OutOfProcesses(self.processes.clone()),
        }
    }

    fn without_services(role: &Role, limits: &Limits) -> Self {
        let Limits {
            memory, processes, ..
        } = limits;
        Self {
            memory: format!("{role} needed more than {memory} of memory; raise `limits.memory`"),
            processes: format!(
                "{role} needed more than {processes} processes and threads; raise `limits.processes`"
            ),
        }
    }

    fn beside_services(role: &Role, limits: &Limits) -> Self {
        let Limits {
            memory, processes, ..
        } = limits;
        Self {
            memory: format!(
                "{role} needed more than the {memory} that its services leave of `limits.memory`; \
                 raise that limit, or lower their `memory`"
            ),
            processes: format!(
                "{role} needed more than the {processes} processes and threads that its services leave \
                 of `limits.processes`; raise that limit"
            ),
        }
    }

    fn of_service(role: &Role, limits: &Limits) -> Self {
        let Limits {
            memory, processes, ..
        } = limits;
        Self {
            memory: format!("{role} needed more than its {memory} of memory; raise its `memory`"),
            processes: format!(
                "{role} needed more than {processes} processes and threads, its share of \
                 `limits.processes`; raise that limit"
            ),
        }
    }
}
