//! Lists the devices, and lets an admin pair and change them.

mod narrowing;

use connect_policy::Id;
use connect_protocol::pairing::{Device, DeviceChange, NewEnrolment};
use connect_protocol::runs::{Page, Paging};
use connect_protocol::work::Allowance;

use self::narrowing::narrow;
use super::handle::{Access, Admin};
use crate::error::Result;
use crate::store::{PendingDevice, Presence};

impl Access {
    /// Lists the devices. All teams share them, but each sees only its own policies and attempts.
    pub(crate) async fn devices(
        &self,
        presence: Presence,
        paging: &Paging,
    ) -> Result<Page<Device>> {
        let config = self.app.config();
        let mut devices = self
            .app
            .store
            .devices(self.reach(), presence, paging)
            .await?;
        for device in &mut devices.items {
            if let Some(profile) = &mut device.profile {
                narrow(&mut profile.policies, self.reach(), &config);
            }
        }
        Ok(devices)
    }

    /// Lists the fleet's sets of policies, each with its devices' names. They are cut to what
    /// concerns the caller, so two may be alike.
    pub(crate) async fn policy_sets(&self) -> Result<Vec<(Vec<Allowance>, Vec<String>)>> {
        let config = self.app.config();
        let mut sets = self.app.store.policy_sets().await?;
        for (policies, _) in &mut sets {
            narrow(policies, self.reach(), &config);
        }
        Ok(sets)
    }
}

impl Admin {
    /// Changes a device's state, its name or both.
    pub(crate) async fn change_device(&self, id: &Id, change: &DeviceChange) -> Result<Device> {
        let store = &self.app.store;
        if let Some(state) = change.state {
            store.change_device(id, state, &self.actor()).await?;
        }
        if let Some(name) = &change.name {
            store.rename_device(id, name, &self.actor()).await?;
        }
        store.device(id).await
    }

    /// Makes a pairing token.
    pub(crate) async fn new_enrolment(&self, new: &NewEnrolment) -> Result<String> {
        let store = &self.app.store;
        store.new_enrolment(new, self.caller(), &self.actor()).await
    }

    /// Ends all the pairing tokens that admins have made, and returns how many there were.
    pub(crate) async fn revoke_enrolments(&self) -> Result<u64> {
        self.app.store.revoke_enrolments(&self.actor()).await
    }

    /// Finds the machine that waits with the code which a person has typed.
    pub(crate) async fn pending_device(&self, typed: &str) -> Result<PendingDevice> {
        self.app.store.applying(typed).await
    }

    /// Approves or refuses the machine that waits with that code.
    pub(crate) async fn decide_pairing(&self, typed: &str, approve: bool) -> Result<()> {
        self.app
            .store
            .decide_pairing(typed, approve, &self.actor())
            .await
    }
}
