//! Runs `connectd pair` and `connectd unpair`, which make and end the pairing with an orchestrator.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use connect_client::{BaseUrl, Client, Error};
use connect_policy::{Policy, RepoPattern};
use connect_protocol::pairing::{Applicant, Paired, TokenApplicant};

use super::owner;
use crate::config::{Config, Policies, read_toml};
use crate::journal::one_line;
use crate::net::Net;
use crate::secrets::SecretSource;
use crate::serve::control::{self, Request};
use crate::serve::pairing::Pairing;

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The orchestrator's address
    url: String,
    /// Pair unattended, with a token from `connect-orchestrator enrol`
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Write these as the `repositories` of a policy that has none yet
    #[arg(long, value_name = "PATTERN", num_args = 1..)]
    repositories: Vec<RepoPattern>,
}

/// Pairs this machine, by a code that a person enters or by an enrolment token.
pub(super) async fn run(config: Config, arguments: Arguments) -> anyhow::Result<ExitCode> {
    let url = parse_address(&arguments.url)?;
    if let Some(pairing) = Pairing::load(&config.state_dir)? {
        bail!(
            "this machine is already paired with {}; run `connectd unpair` first",
            pairing.url
        );
    }
    // The token and the policy come before the change of user, because both may be root's alone.
    let enrolment_token = match arguments.token_file {
        Some(file) => Some(SecretSource::File(file).read()?),
        None => None,
    };
    if !arguments.repositories.is_empty() {
        list_repositories(config.policy.as_deref(), &arguments.repositories)?;
    }
    let config = owner::act_as(config)?;
    let draft = Pairing::draft(&config.state_dir)?;

    let name = config.device.name_or_default();
    let is_unattended = enrolment_token.is_some();
    let http = Net::new(&config)?.http_client()?;
    let client = Client::new(http, url.clone(), enrolment_token)?;
    let client_id = name.clone();
    let paired = if is_unattended {
        let applicant = TokenApplicant {
            client_id,
            device_token: None,
        };
        client.redeem_enrolment(&applicant).await
    } else {
        pair_by_code(&client, &Applicant { client_id }).await
    };
    let paired = paired.map_err(|error| anyhow!(one_line(&error.to_string(), 500)))?;
    let pairing = Pairing::new(url, paired.device, paired.access_token)?;

    // The reload comes before the pairing is saved, so that a service which waits for the pairing asks
    // for work under the present policy.
    let reloaded = control::ask(&config.state_dir, Request::Reload).await;
    pairing.save(draft, &config.state_dir)?;
    let is_serving = matches!(reloaded, Ok(Some(_)));
    let next = if is_serving { "status" } else { "serve" };
    println!(
        "Paired with {} as {name} (device {}). Next: connectd {next}",
        pairing.url, pairing.device
    );
    Ok(ExitCode::SUCCESS)
}

/// Parses the orchestrator's address. People also paste that of the page which they were told to open.
fn parse_address(text: &str) -> anyhow::Result<BaseUrl> {
    let text = text.trim().trim_end_matches('/');
    let text = text.strip_suffix("/connect").unwrap_or(text);
    text.parse().map_err(|why| anyhow!("URL: {why}"))
}

/// Writes `patterns` as the policy's `repositories`. It never changes a list that is there.
fn list_repositories(policy: Option<&Path>, patterns: &[RepoPattern]) -> anyhow::Result<()> {
    let files = Policies::files(policy)?;
    let [file] = files.as_slice() else {
        bail!("the policy has several files; list the repositories in one")
    };
    let (policy, text) = read_toml(file, Policy::parse)?;
    let wanted = serde_json::to_string(patterns)?;
    if serde_json::to_string(&policy.repositories)? == wanted {
        return Ok(());
    }
    let text = format!(
        "repositories = {wanted}\n\n{}",
        text.trim_start_matches('\u{feff}')
    );
    ensure!(
        Policy::parse(&text).is_ok(),
        "{} already has `repositories`; edit the list there",
        file.display()
    );
    std::fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}

/// Shows a code, and polls until a person has entered it at the orchestrator.
async fn pair_by_code(client: &Client, applicant: &Applicant) -> Result<Paired, Error> {
    let code = client.pairing_code(applicant).await?;
    // The address that the operator typed, not one that the server chose.
    println!(
        "Open {}/connect and enter this code:\n\n    {}\n",
        client.base(),
        one_line(&code.user_code, 20)
    );
    let deadline = Instant::now() + Duration::from_secs(code.expires_in.min(3600).into());
    let mut interval = Duration::from_secs(code.interval.clamp(1, 60).into());
    loop {
        tokio::time::sleep(interval).await;
        match client.pairing_token(&code).await {
            Err(error) if error.code() == Some("slow_down") => interval += Duration::from_secs(5),
            Err(error) if error.code() == Some("authorization_pending") || error.is_transient() => {
            }
            ended => return ended,
        }
        if Instant::now() > deadline {
            return Err(Error::Protocol(
                "the code has expired; run `connectd pair` again".to_owned(),
            ));
        }
    }
}

/// Forgets the pairing, even if the orchestrator cannot be told.
pub(super) async fn unpair(config: Config) -> anyhow::Result<ExitCode> {
    let Some(pairing) = Pairing::load(&config.state_dir)? else {
        println!("This machine is not paired.");
        return Ok(ExitCode::SUCCESS);
    };
    let client = pairing.client(&Net::new(&config)?)?;
    let revoked = client.unpair().await;
    Pairing::forget(&config.state_dir)?;
    println!("Unpaired from {}.", pairing.url);
    // An orchestrator that does not know the token has revoked it already.
    if let Err(error) = revoked
        && error.code() != Some("unauthenticated")
    {
        let why = one_line(&error.to_string(), 500);
        let device = pairing.device;
        eprintln!(
            "The orchestrator was not told ({why}). Run `connect-orchestrator device revoke {device}`."
        );
    }
    Ok(ExitCode::SUCCESS)
}
