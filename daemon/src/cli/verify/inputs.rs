//! Reads what the arguments of `connectd verify` name: the repository, the keys, the policies and the bundles.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use connect_client::{BaseUrl, Client};

use super::arguments::Arguments;
use crate::attestation::{PublicKey, kept_folder};
use crate::cli::output::complain;
use crate::cli::run::request;
use crate::config::{Config, FileError, Policies, read_text};
use crate::repo::LocalRepo;
use crate::secrets;
use crate::verify::{Bundles, Range, Requirements};

const SHA256_DIGITS: usize = 64;

/// Opens the repository that `path` is in.
pub(super) fn repository(path: &Path) -> anyhow::Result<LocalRepo> {
    let url = request::repository(&path.to_string_lossy()).ok();
    let repository = url.as_ref().and_then(LocalRepo::at);
    repository
        .filter(|repository| request::is_repository(repository.root()))
        .with_context(|| {
            format!(
                "{} is in no repository; give --repo a clone",
                path.display()
            )
        })
}

/// Reads the keys and the policies that are to be trusted.
pub(super) fn requirements(arguments: &Arguments) -> anyhow::Result<Requirements> {
    let mut keys = Vec::new();
    for path in &arguments.key {
        let in_file = PublicKey::all_in(&read_text(path)?);
        keys.extend(in_file.with_context(|| format!("cannot use {}", path.display()))?);
    }
    let mut policies = Vec::new();
    for text in &arguments.policy {
        policies.extend(policy_hashes(text)?);
    }
    Ok(Requirements { keys, policies })
}

/// Finds the bundles of the range's commits. The settings are needed only if no source is named.
pub(super) async fn bundles(
    arguments: &Arguments,
    config: Result<Config, FileError>,
    range: &Range,
) -> anyhow::Result<Bundles> {
    let commits = range.work().map(|listed| listed.commit.id.as_str());
    let mut bundles = Bundles::for_commits(commits);
    for folder in &arguments.attestations {
        let added = bundles.add_folder(folder);
        added.context("cannot read --attestations")?;
    }
    if let Some(url) = &arguments.orchestrator {
        if bundles.add_from(&client(url)?).await? == 0 {
            complain(
                "the orchestrator has no attestation of these commits that this token's teams may see",
            );
        }
    } else if arguments.attestations.is_empty() {
        let added = bundles.add_folder(&kept_folder(&config?.state_dir));
        added.context(
            "give --attestations or --orchestrator, because this machine's own cannot be read",
        )?;
    }
    Ok(bundles)
}

/// Returns the hashes that `text` names: one as a commit's trailer has it or bare, or those of a file or a folder.
fn policy_hashes(text: &str) -> anyhow::Result<Vec<String>> {
    let digits = text.trim().trim_start_matches("sha256:");
    let is_hexadecimal = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hexadecimal && digits.len() == SHA256_DIGITS {
        return Ok(vec![digits.to_ascii_lowercase()]);
    }
    let path = Path::new(text);
    ensure!(
        path.exists(),
        "--policy takes a file, a folder or all {SHA256_DIGITS} digits of a SHA-256, and {text:?} is none of those"
    );
    let Policies(files) = Policies::load(Some(path))?;
    Ok(files.into_iter().map(|file| file.sha256).collect())
}

/// Makes a client with the variables that the orchestrator's own commands use.
fn client(url: &str) -> anyhow::Result<Client> {
    // This is not left to clap, which would quote a mistaken URL with a token in it.
    let url = url.parse::<BaseUrl>();
    let url = url.map_err(|why| anyhow!("--orchestrator: {why}"))?;
    let token = variable("CONNECT_TOKEN")
        .context("--orchestrator needs a token in CONNECT_TOKEN; a viewer's will do")?;
    secrets::register(&token);

    let ca_file = variable("CONNECT_CA_FILE").map(PathBuf::from);
    let http = connect_client::trusting(ca_file.as_slice()).context("CONNECT_CA_FILE")?;
    Ok(Client::new(http, url, Some(token.into()))?)
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}
