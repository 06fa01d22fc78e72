//! A phase that a model drives.

use connect_policy::Grant;
use connect_protocol::{Reason, ReasonCode};

use super::Machine;
use crate::journal::{Events, Journal};
use crate::sandbox::{Provision, Shim};

pub struct Agent {}

impl Agent {
    pub fn prepare(
        _machine: &Machine,
        _grant: &Grant,
        _journal: &Journal,
        _events: &Events,
        _provision: &mut Provision,
    ) -> Result<Self, Reason> {
        Err(Reason::new(ReasonCode::Provider, "no provider is configured"))
    }

    pub async fn drive(&mut self, _shim: &Shim) -> Result<(), Reason> {
        Ok(())
    }

    /// Called once the container is dead.
    pub async fn finish(self) {}
}
