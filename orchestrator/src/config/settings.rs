//! Defines the keys of `orchestrator.toml` and their defaults.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use connect_client::BaseUrl;
use connect_policy::{Name, RepoUrl, Size, Span, Usd};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::intake::Intake;
use super::notify_event::NotifyEvent;
use super::oidc::Oidc;
use super::places::Finding;
use super::pools::{self, Pool};
use super::proxies::TrustedProxies;
use super::s3::S3;
use super::teams::{self, Team};
use super::tls::{Identity, Tls};

const DAY: Duration = Duration::from_secs(86_400);
const LONGEST_POLL: Duration = Duration::from_secs(20);

/// The whole of `orchestrator.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    /// Where people and devices reach this server; the listening address by default.
    pub public_url: Option<BaseUrl>,
    /// Without it, the server listens on loopback only, or for `trusted_proxies` only.
    pub tls: Option<Tls>,
    /// The proxies that may say whom they call for.
    pub trusted_proxies: TrustedProxies,
    /// How long a silent device keeps an attempt, and counts as online.
    pub lease: Span,
    /// How long a run waits when no online device can take its phase.
    pub device_wait: Span,
    /// Whether a run that is held for want of a device goes on by itself once one is back.
    pub continue_when_device_returns: bool,
    /// How often a forge is asked what has changed, in case a webhook was lost.
    pub forge_poll: Span,
    /// The size limit on one attempt's artefacts, and on its log.
    pub max_upload: Size,
    /// How long logs and artefacts are kept once all runs on their branch have ended.
    pub retention: Span,
    /// The same for receipts, which are kept for good by default.
    pub receipt_retention: Option<Span>,
    /// The age at which a device's token is replaced.
    pub token_rotation: Span,
    pub database: Database,
    /// Without it, logs and artefacts are kept in the data folder.
    pub s3: Option<S3>,
    pub notify: Option<Notify>,
    pub environments: BTreeMap<Name, Environment>,
    /// Without it, people sign in with tokens.
    pub oidc: Option<Oidc>,
    pub teams: BTreeMap<Name, Team>,
    pub pools: BTreeMap<Name, Pool>,
    pub intake: Vec<Intake>,

    /// The absolute path of the file that these settings were read from. The defaults have none.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// What the files of `[tls]` held when these settings were read.
    #[serde(skip)]
    pub identity: Option<Identity>,
    /// Tells these settings from others.
    #[serde(skip)]
    pub fingerprint: Fingerprint,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            public_url: None,
            tls: None,
            trusted_proxies: TrustedProxies::default(),
            lease: Span(Duration::from_secs(60)),
            device_wait: Span(Duration::from_secs(30)),
            continue_when_device_returns: false,
            forge_poll: Span(Duration::from_secs(300)),
            max_upload: Size::mib(2048),
            retention: Span(90 * DAY),
            receipt_retention: None,
            token_rotation: Span(30 * DAY),
            database: Database::default(),
            s3: None,
            notify: None,
            environments: BTreeMap::new(),
            oidc: None,
            teams: BTreeMap::new(),
            pools: BTreeMap::new(),
            intake: Vec::new(),
            file: None,
            identity: None,
            fingerprint: Fingerprint::default(),
        }
    }
}

impl Config {
    /// Whether a server on `address` would speak plain HTTP over a network, and so may serve only
    /// `trusted_proxies`.
    pub(crate) fn is_for_proxies_only(&self, address: IpAddr) -> bool {
        self.tls.is_none() && !address.to_canonical().is_loopback()
    }

    /// Lists the `[[intake]]` rules that would not find their design. `saved` has the team and the
    /// name of each saved design.
    pub(crate) fn unknown_designs(&self, saved: &[(Option<Name>, Name)]) -> Vec<Finding> {
        let rules = self.intake.iter();
        let unknown = rules.filter_map(|rule| rule.unknown_design(&self.teams, saved));
        unknown.collect()
    }

    /// Returns an environment's monthly budget, if it exists and has one.
    pub(crate) fn monthly_budget(&self, environment: &Name) -> Option<Usd> {
        self.environments.get(environment)?.monthly_budget_usd
    }

    /// Returns the team that owns a repository.
    pub(crate) fn team_of(&self, repository: &RepoUrl) -> Option<&Name> {
        teams::owner(self.teams.iter(), repository)
    }

    /// Returns the environment that all runs on a repository are charged to, if its team has one.
    pub(crate) fn team_environment(&self, repository: &RepoUrl) -> Option<&Name> {
        let team = &self.teams[self.team_of(repository)?];
        team.environment.as_ref()
    }

    /// Whether some team has this as its environment.
    pub(crate) fn is_a_teams_environment(&self, environment: &Name) -> bool {
        let mut teams = self.teams.values();
        teams.any(|team| team.environment.as_ref() == Some(environment))
    }

    /// Finds the pool whose token this is. It reads their files.
    pub(crate) fn pool_with_token(&self, token: &str) -> Option<(&Name, &Pool)> {
        pools::with_token(&self.pools, token)
    }

    /// Returns the labels of a device's pool, if that is in `[pools]`.
    pub(crate) fn pool_labels(&self, pool: &str) -> Option<&BTreeSet<Name>> {
        let name: Name = pool.parse().ok()?;
        Some(&self.pools.get(&name)?.labels)
    }

    /// Whether the `[notify]` webhook is to be called for this event.
    pub(crate) fn notifies(&self, event: NotifyEvent) -> bool {
        let notify = self.notify.as_ref();
        notify.is_some_and(|notify| notify.events.contains(&event))
    }

    /// Lists the `[[intake]]` rules for a repository, in their order.
    pub(crate) fn rules_for(&self, repository: &RepoUrl) -> Vec<Intake> {
        let rules = self.intake.iter();
        rules
            .filter(|rule| rule.repository.matches(repository))
            .cloned()
            .collect()
    }

    /// Returns how long a device's long poll is held open. It is short enough for a few polls to
    /// fail before a lease runs out.
    pub(crate) fn poll(&self) -> Duration {
        (self.lease.0 / 4).min(LONGEST_POLL)
    }
}

/// `[database]`: how to reach PostgreSQL.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Database {
    /// Without it or `--database`, the server uses SQLite in the data folder.
    pub url: Option<SecretString>,
    pub password_file: Option<PathBuf>,
    /// The most connections that one replica opens to PostgreSQL.
    pub connections: u16,
}

impl Database {
    /// Returns `--database` unless that is blank, or else `url`. With neither, it is SQLite.
    pub(crate) fn chosen_url<'a>(&'a self, flag: Option<&'a str>) -> Option<&'a str> {
        let flag = flag.filter(|url| !url.trim().is_empty());
        flag.or(self.url.as_ref().map(ExposeSecret::expose_secret))
    }
}

impl Default for Database {
    fn default() -> Self {
        Self {
            url: None,
            password_file: None,
            connections: 16,
        }
    }
}

/// `[notify]`: the webhook that is called when something needs a person.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Notify {
    pub url: BaseUrl,
    /// What it is called for.
    #[serde(default = "NotifyEvent::defaults")]
    pub events: BTreeSet<NotifyEvent>,
    /// The secret that calls are signed with.
    pub secret_file: Option<PathBuf>,
    /// CA certificates to trust beside the system's.
    #[serde(default)]
    pub ca_files: Vec<PathBuf>,
}

/// `[environments.NAME]`: an account that runs are charged to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Environment {
    pub monthly_budget_usd: Option<Usd>,
}
