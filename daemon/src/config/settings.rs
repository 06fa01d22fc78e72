//! Defines the top-level keys of `connectd.toml`, and their defaults.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use connect_policy::{ModelRef, Name, RepoUrl, Size, Span};
use serde::Deserialize;

use super::credentials::Credential;
use super::device::Device;
use super::error::InvalidTable;
use super::forges::Forge;
use super::git::{Committer, SshKey};
use super::harnesses::Harness;
use super::locations::default_state_dir;
use super::monitor::Monitor;
use super::pairing::SelfPairing;
use super::providers::Provider;
use super::proxy::Proxy;
use super::section::Section;
use crate::secrets::{SecretError, SecretSource};

/// This machine's settings.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub state_dir: PathBuf,
    /// A file, or a folder of files. `None` looks for `policy.toml` in the usual folder.
    pub policy: Option<PathBuf>,
    pub concurrency: NonZeroU16,
    /// Authorities trusted beside the system's, for every connection that the daemon or its git makes.
    pub ca_files: Vec<PathBuf>,
    /// Below this much free space no attempt starts, and the largest writer is ended.
    pub min_free_disk: Size,
    /// The most that mirrors, snapshots and caches may take together.
    pub cache_size: Size,
    pub workspaces: Workspaces,
    /// How old a pulled image may get before its tag is pulled again.
    pub refresh_images: Span,
    /// How long receipts, transcripts and results stay on the machine.
    pub keep_for: Span,
    /// Where `serve` answers health checks and gives its metrics.
    pub monitor: Monitor,
    pub credentials: BTreeMap<Name, Credential>,
    pub ssh: BTreeMap<Name, SshKey>,
    pub git: Committer,
    /// The model of `connectd do`, where neither `--model` nor a design names one.
    pub default_model: Option<ModelRef>,
    pub providers: BTreeMap<Name, Provider>,
    pub harnesses: BTreeMap<Name, Harness>,
    pub forges: BTreeMap<Name, Forge>,
    pub proxy: Option<Proxy>,
    pub device: Device,
    pub pairing: Option<SelfPairing>,
    /// The folder `secrets` beside the file. The systemd unit passes its files as credentials.
    #[serde(skip)]
    pub secrets_folder: Option<PathBuf>,
}

/// How an attempt gets its private view of files that attempts share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Workspaces {
    /// Overlays where the engine can mount them, and otherwise checkouts.
    Auto,
    Overlay,
    Checkout,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            state_dir: default_state_dir(),
            policy: None,
            concurrency: NonZeroU16::new(4).expect("not zero"),
            ca_files: Vec::new(),
            min_free_disk: Size::mib(1024),
            cache_size: Size::mib(20 * 1024),
            workspaces: Workspaces::Auto,
            refresh_images: Span(Duration::from_secs(86_400)),
            keep_for: Span(Duration::from_secs(30 * 86_400)),
            monitor: Monitor::Usual,
            credentials: BTreeMap::new(),
            ssh: BTreeMap::new(),
            git: Committer::default(),
            default_model: None,
            providers: BTreeMap::new(),
            harnesses: BTreeMap::new(),
            forges: BTreeMap::new(),
            proxy: None,
            device: Device::default(),
            pairing: None,
            secrets_folder: None,
        }
    }
}

/// A table with its name in the file, such as `credentials.github`.
type NamedSection<'a> = (String, &'a mut dyn Section);

impl Config {
    /// Returns the credential for `host` in an attempt on `repository`.
    ///
    /// One that lists its repositories is preferred to one that is open to all.
    pub(crate) fn credential_for(
        &self,
        host: &str,
        repository: &RepoUrl,
    ) -> Option<(&Name, &Credential)> {
        let host = host.parse().ok()?;
        self.credentials
            .iter()
            .filter(|(_, credential)| credential.host == host && credential.is_open_to(repository))
            .min_by_key(|(_, credential)| credential.repositories.is_none())
    }

    /// Checks the tables, and returns every secret that they name.
    pub(crate) fn secret_sources(&mut self) -> Result<Vec<SecretSource>, InvalidTable> {
        let mut sources = Vec::new();
        for (table, section) in self.sections() {
            match section.check() {
                Ok(named) => sources.extend(named),
                Err(mistake) => return Err(InvalidTable { table, mistake }),
            }
        }
        Ok(sources)
    }

    /// Fails unless every secret that a table names can be read now.
    pub(crate) fn read_every_secret(&mut self) -> Result<(), SecretError> {
        // A mistake in a table was reported when the file was loaded.
        for source in self.secret_sources().unwrap_or_default() {
            source.read()?;
        }
        Ok(())
    }

    /// Returns every table. A new kind of table must be added here.
    pub(super) fn sections(&mut self) -> Vec<NamedSection<'_>> {
        let mut sections: Vec<NamedSection<'_>> = vec![("device".to_owned(), &mut self.device)];
        if let Some(proxy) = &mut self.proxy {
            sections.push(("proxy".to_owned(), proxy));
        }
        if let Some(pairing) = &mut self.pairing {
            sections.push(("pairing".to_owned(), pairing));
        }
        sections.extend(named("credentials", &mut self.credentials));
        sections.extend(named("ssh", &mut self.ssh));
        sections.push(("git".to_owned(), &mut self.git));
        sections.extend(named("providers", &mut self.providers));
        sections.extend(named("harnesses", &mut self.harnesses));
        sections.extend(named("forges", &mut self.forges));
        sections
    }
}

/// Lists the tables `[{kind}.NAME]`.
fn named<'a>(kind: &str, tables: &'a mut BTreeMap<Name, impl Section>) -> Vec<NamedSection<'a>> {
    let mut sections: Vec<NamedSection<'a>> = Vec::new();
    for (name, table) in tables {
        sections.push((format!("{kind}.{name}"), table));
    }
    sections
}
