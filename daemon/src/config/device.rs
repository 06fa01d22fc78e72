//! Defines `[device]`: how this machine presents itself to its orchestrator.

use std::collections::BTreeSet;

use connect_policy::{Name, Size};

use super::section::Section;

/// The table `[device]`.
#[derive(Debug, Clone, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    /// The name that is given at pairing. By default it is the host's name.
    pub name: Option<Name>,
    /// A phase with `labels` runs only on a device that has them all.
    pub labels: BTreeSet<Name>,
    /// The most that the orchestrator may put in one attempt's inbox.
    pub max_inbox: Size,
}

impl Default for Device {
    fn default() -> Self {
        Self {
            name: None,
            labels: BTreeSet::new(),
            max_inbox: Size::mib(2048),
        }
    }
}

impl Section for Device {}

impl Device {
    /// Returns the name to pair under: `name`, or the host's, or `device` if that is not a valid name.
    pub(crate) fn name_or_default(&self) -> Name {
        let of_host = || nix::unistd::gethostname().ok()?.to_str()?.parse().ok();
        let name = self.name.clone().or_else(of_host);
        name.unwrap_or_else(|| "device".parse().expect("a valid name"))
    }
}
