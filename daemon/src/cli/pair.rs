//! `connectd pair` and `connectd unpair`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};
use connect_client::{BaseUrl, Client, Error};
use connect_policy::Name;
use connect_protocol::pairing::{Applicant, Paired};

use crate::config::Config;
use crate::journal::one_line;
use crate::net::Net;
use crate::secrets::SecretSource;
use crate::serve::pairing::Pairing;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The orchestrator's address
    url: String,
    /// Pair unattended, with a token from `connect-orchestrator enrol`
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub async fn run(config: Config, arguments: Arguments) -> anyhow::Result<ExitCode> {
    // People paste the address of the page that they were told to open.
    let url = arguments.url.trim().trim_end_matches('/');
    let url: BaseUrl =
        url.strip_suffix("/connect").unwrap_or(url).parse().map_err(|why| anyhow!("URL: {why}"))?;
    if let Some(pairing) = Pairing::load(&config.state_dir)? {
        bail!("this machine is already paired with {}; run `connectd unpair` first", pairing.url);
    }
    let draft = Pairing::draft(&config.state_dir)?;
    let token = arguments.token_file.map(|file| SecretSource::File(file).read()).transpose()?;
    let applicant = Applicant { client_id: config.device.name.clone().unwrap_or_else(host_name) };
    let unattended = token.is_some();
    let client = Client::new(Net::new(&config)?.http_client()?, url.clone(), token)?;
    let paired = if unattended {
        client.redeem_enrolment(&applicant).await
    } else {
        by_code(&client, &applicant).await
    };
    let Paired { access_token: token, device, .. } =
        paired.map_err(|error| anyhow!(one_line(&error.to_string(), 500)))?;
    // The token is masked wherever it appears, so a short one would blot out ordinary text.
    let sound = (32..=512).contains(&token.len()) && token.bytes().all(|b| b.is_ascii_graphic());
    ensure!(sound, "the orchestrator's answer holds no usable token");
    let pairing = Pairing { url, device, token };
    pairing.save(draft, &config.state_dir)?;
    println!(
        "Paired with {} as {} (device {}). Next: connectd serve",
        pairing.url, applicant.client_id, pairing.device
    );
    Ok(ExitCode::SUCCESS)
}

async fn by_code(client: &Client, applicant: &Applicant) -> Result<Paired, Error> {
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
            Err(error) if error.code() == Some("authorization_pending") || error.is_transient() => {}
            ended => return ended,
        }
        if Instant::now() > deadline {
            return Err(Error::Protocol("the code has expired; run `connectd pair` again".to_owned()));
        }
    }
}

fn host_name() -> Name {
    let name = nix::unistd::gethostname().ok().and_then(|name| name.to_str()?.parse().ok());
    name.unwrap_or_else(|| "device".parse().expect("a valid name"))
}

pub async fn unpair(config: Config) -> anyhow::Result<ExitCode> {
    let Some(pairing) = Pairing::load(&config.state_dir)? else {
        println!("This machine is not paired.");
        return Ok(ExitCode::SUCCESS);
    };
    let revoked = pairing.client(&Net::new(&config)?)?.unpair().await;
    Pairing::forget(&config.state_dir)?;
    println!("Unpaired from {}.", pairing.url);
    if let Some(error) = revoked.err().filter(|error| error.code() != Some("unauthenticated")) {
        let (why, device) = (one_line(&error.to_string(), 500), pairing.device);
        eprintln!(
            "The orchestrator was not told ({why}). Run `connect-orchestrator device revoke {device}`."
        );
    }
    Ok(ExitCode::SUCCESS)
}
