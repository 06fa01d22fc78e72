//! Pairs the machine with the orchestrator of `[pairing]`, and says when it stops.

use std::time::Duration;

use anyhow::anyhow;
use connect_client::Client;
use connect_protocol::pairing::{Stopped, TokenApplicant};
use tokio::time::{sleep, timeout};

use super::claim_key;
use super::device::Device;
use super::error::brief;
use super::pairing::Pairing;
use super::retry::retry;
use super::service::Service;
use crate::config::SelfPairing;
use crate::journal::Journal;
use crate::store::blocking;

/// How long a stop waits for the orchestrator to hear of it. An upgrade may restart both at once.
const TIME_TO_SAY_STOPPED: Duration = Duration::from_secs(30);
/// How long it waits after a second signal.
const TIME_ONCE_CANCELLED: Duration = Duration::from_secs(2);

/// Shows the pairing token, and saves the pairing that it brings.
///
/// A machine that has an `earlier` pairing with this orchestrator stays the same device, if that is known there.
pub(super) async fn pair(
    service: &Service,
    settings: &SelfPairing,
    earlier: Option<&Pairing>,
) -> anyhow::Result<Pairing> {
    let config = &service.machine.config;
    let token = settings.token_source()?.read()?;
    let draft = Pairing::draft(&config.state_dir)?;
    let applicant = TokenApplicant {
        client_id: config.device.name_or_default(),
        device_token: earlier.map(|pairing| pairing.token.clone()),
    };
    let url = &settings.url;
    let client = Client::new(service.machine.net.http_client()?, url.clone(), Some(token))?;
    let paired = client.redeem_enrolment(&applicant).await;
    let paired = paired.map_err(|error| anyhow!("cannot pair with {url}: {}", brief(&error)))?;

    let pairing = Pairing::new(url.clone(), paired.device, paired.access_token)?;
    tokio::task::block_in_place(|| pairing.save(draft, &config.state_dir))?;
    Ok(pairing)
}

/// Tells the orchestrator that the device has stopped, unless it still has a result to deliver.
///
/// The machine may never start again, so an attempt that it was just being handed must go to another.
pub(super) async fn say_stopped(device: &Device) {
    let state_dir = device.state_dir().to_owned();
    if !blocking(move || Journal::owed(&state_dir)).await.is_empty() {
        return;
    }
    let stopped = Stopped {
        key: claim_key::load(device.state_dir()).await,
    };
    let what = "cannot say that this device has stopped";
    let call = retry(what, || device.client.say_stopped(&stopped));
    let out_of_patience = async {
        device.service.cancel.cancelled().await;
        sleep(TIME_ONCE_CANCELLED).await;
    };
    let why = tokio::select! {
        answer = call => match answer {
            Ok(()) => return,
            Err(error) => brief(&error),
        },
        _ = timeout(TIME_TO_SAY_STOPPED, out_of_patience) => "it did not answer".to_owned(),
    };
    tracing::warn!("the orchestrator was not told of this stop: {why}");
}
