//! The attempt's gateway.

use connect_policy::{Grant, RepoUrl};
use connect_protocol::Reason;

use super::Machine;
use crate::journal::Events;
use crate::sandbox::{Provision, Shim};

pub struct Egress {}

impl Egress {
    pub fn prepare(
        _machine: &Machine,
        _grant: &Grant,
        _repository: &RepoUrl,
        _events: &Events,
        _provision: &mut Provision,
    ) -> Result<Self, Reason> {
        Ok(Self {})
    }

    pub async fn serve(&mut self, _shim: &Shim) -> Result<(), Reason> {
        Ok(())
    }

    /// Called once the container is dead.
    pub async fn finish(self) {}
}
