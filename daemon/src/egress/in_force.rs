//! Tracks the egress rules in force for an attempt: those that it was granted, less what a reload of
//! the policy has closed since.

use std::sync::{Arc, Mutex, MutexGuard};

use connect_policy::egress::{Denied, HostName, Rule, Rules, Target};
use connect_policy::{Policy, RepoUrl, ServerName};
use tokio::sync::watch;

use crate::config::{Policies, PolicyFile};

type Reloads = watch::Receiver<Arc<Policies>>;

/// One attempt's egress rules, which a reload can narrow but never widen.
pub(crate) struct InForce {
    granted: Rules,
    repository: RepoUrl,
    /// The MCP server whose own rules these are, if they are not among those for phases.
    server: Option<ServerName>,
    /// The hash of the policy that admitted the attempt.
    admitted_by: String,
    /// `None` where the policy cannot be reloaded.
    latest: Option<Mutex<Latest>>,
}

struct Latest {
    reloads: Reloads,
    /// The rules of the policy in force, if that is not the one that admitted the attempt.
    rules: Option<Arc<Rules>>,
}

impl InForce {
    /// Starts with the rules that `policy` granted. `reloads` brings the policies that follow it.
    pub(crate) fn new(
        granted: &Rules,
        policy: &PolicyFile,
        repository: &RepoUrl,
        reloads: Option<Reloads>,
    ) -> Self {
        let latest = reloads.map(|mut reloads| {
            // One may have come since the attempt was admitted.
            reloads.mark_changed();
            Mutex::new(Latest {
                reloads,
                rules: None,
            })
        });
        Self {
            granted: granted.clone(),
            repository: repository.clone(),
            server: None,
            admitted_by: policy.sha256.clone(),
            latest,
        }
    }

    /// Makes these the rules of an MCP server, which a reload compares with that server's.
    pub(crate) fn of_server(self, name: &ServerName) -> Self {
        Self {
            server: Some(name.clone()),
            ..self
        }
    }

    /// Returns the rules as they were granted, whatever has been reloaded since.
    pub(super) fn granted(&self) -> &Rules {
        &self.granted
    }

    /// Returns the rule that allows `target`.
    pub(super) fn decide(&self, target: &Target) -> Result<&Rule, Denied> {
        let decided = match self.reloaded_rules() {
            Some(later) => self.granted.decide_within(&later, target),
            None => self.granted.decide(target),
        };
        match self.server {
            Some(_) => decided.map_err(Denied::of_mcp_server),
            None => decided,
        }
    }

    /// Whether all that the rule `name` was granted at `host:port` is still allowed.
    pub(super) fn keeps(&self, name: &str, host: &HostName, port: u16) -> bool {
        self.reloaded_rules()
            .is_none_or(|later| self.granted.is_kept_by(&later, name, host, port))
    }

    /// Returns a receiver that changes at each reload, or `None` if there can be none.
    pub(super) fn reloads(&self) -> Option<Reloads> {
        Some(self.latest()?.reloads.clone())
    }

    /// Returns the rules of the policy in force, if that is not the one that admitted the attempt.
    ///
    /// It looks for a reload at each call, so that no request is allowed by the old policy after
    /// `connectd reload` has returned.
    fn reloaded_rules(&self) -> Option<Arc<Rules>> {
        let mut latest = self.latest()?;
        if latest.reloads.has_changed().unwrap_or(false) {
            let policies = latest.reloads.borrow_and_update().clone();
            latest.rules = match policies.listing(&self.repository) {
                Ok(file) if file.sha256 == self.admitted_by => None,
                Ok(file) => Some(Arc::new(
                    self.rules_in(&file.policy).named_in(&self.granted),
                )),
                // No one file lists the repository now, so nothing is allowed.
                Err(_) => Some(Arc::default()),
            };
        }
        latest.rules.clone()
    }

    fn rules_in(&self, policy: &Policy) -> Rules {
        let Some(name) = &self.server else {
            return policy.rules();
        };
        let server = policy.mcp_server(name);
        let stdio = server.as_ref().and_then(|server| server.stdio());
        stdio.map(|it| it.egress.clone()).unwrap_or_default()
    }

    fn latest(&self) -> Option<MutexGuard<'_, Latest>> {
        let latest = self.latest.as_ref()?;
        Some(latest.lock().expect("no panic while the rules are held"))
    }
}
