//! The rule that `[[egress]]` and `[[registry]]` tables both become.

use ipnet::IpNet;

use super::host::{Endpoint, HostName, HostPattern};
use super::path::Readings;
use super::protocol::Mode;
use super::registry_kind::RegistryKind;
use super::requests::RequestPattern;
use super::target::Request;
use crate::names::Name;

/// A permission to reach one port of some hosts.
#[derive(Debug, Clone)]
pub struct Rule {
    /// The name by which a phase asks for the rule. Several rules may share it.
    pub name: String,
    pub host: HostPattern,
    pub port: u16,
    pub mode: Mode,
    /// The credential that the gateway adds to requests.
    pub credential: Option<Name>,
    /// Where the gateway dials, instead of where the host resolves.
    pub connect_to: Option<Endpoint>,
    /// The special address ranges to which the host may resolve.
    pub private_ranges: Vec<IpNet>,
    /// The kind of registry, if the rule comes from a `[[registry]]`.
    pub registry: Option<RegistryKind>,
    /// The entry of that table's `urls` that the rule is for.
    pub registry_url: Option<String>,
    /// The requests that the rule allows, in a mode that reads them.
    pub(crate) requests: Vec<RequestPattern>,
}

impl Rule {
    /// Tells whether some requests to the host are outside this rule.
    pub fn is_narrowed(&self) -> bool {
        self.requests.iter().all(RequestPattern::is_narrowed)
    }

    /// Checks the keys that both kinds of table have against each other.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.connect_to.is_some() && !self.private_ranges.is_empty() {
            return Err(
                "`connect_to` already fixes the address, so `private_ranges` would do nothing; keep one",
            );
        }
        let dials_loopback = self
            .connect_to
            .as_ref()
            .is_some_and(|endpoint| endpoint.host.is_loopback());
        if self.credential.is_some() && self.mode == Mode::PlainHttp && !dials_loopback {
            return Err("the `credential` would cross the network unencrypted; use HTTPS");
        }
        Ok(())
    }

    /// Tells whether this rule is about `host:port`.
    pub(super) fn lists(&self, host: &HostName, port: u16) -> bool {
        self.port == port && self.host.matches(host)
    }

    /// Tells whether this rule allows `request`. `path` is its path, or `None` if that is unsafe to match.
    pub(super) fn allows(&self, request: &Request, path: Option<&Readings>) -> bool {
        self.requests
            .iter()
            .any(|pattern| pattern.matches(request, path))
    }

    /// Tells whether this rule of a reloaded policy takes the place of `earlier`.
    ///
    /// It does if it has the same name, leads to the same place, and adds the earlier rule's credential.
    /// Hosts and requests are not compared.
    pub(crate) fn succeeds(&self, earlier: &Rule) -> bool {
        let keeps_credential =
            earlier.credential.is_none() || self.credential == earlier.credential;
        let keeps_ranges = earlier.private_ranges.iter().all(|range| self.opens(range));
        self.name.eq_ignore_ascii_case(&earlier.name)
            && self.port == earlier.port
            && self.mode == earlier.mode
            && self.connect_to == earlier.connect_to
            && keeps_credential
            && keeps_ranges
    }

    fn opens(&self, range: &IpNet) -> bool {
        self.private_ranges
            .iter()
            .any(|wider| wider.contains(range))
    }
}
