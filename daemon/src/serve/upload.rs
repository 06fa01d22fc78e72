//! From the journal to the orchestrator. A journal stays on disk until its result is acknowledged.

use std::io::{self, SeekFrom};
use std::path::Path;

use connect_client::archive::Source;
use connect_client::{Client, Error};
use connect_policy::{Id, Size};
use connect_protocol::work::{LOG_CHUNK, Report};
use connect_protocol::{AttemptResult, Outcome, Reason, ReasonCode, Receipt, Usage};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use super::Device;
use super::retry::persist;
use crate::attempt::report::interruption;
use crate::journal::{Journal, one_line};

/// Says that a journal is owed to an orchestrator.
#[derive(Serialize, Deserialize)]
pub struct Debt {
    /// The pairing under which it was claimed. Another orchestrator must not receive it.
    pub device: Id,
    pub run: Id,
    pub max_upload: Size,
}

pub async fn settle(device: &Device, journal: Journal, debt: &Debt, receipt: Option<Receipt>) {
    let _undelivered = super::metrics::Counted::new(&device.service.metrics.undelivered);
    match send(&device.client, &journal, debt, receipt).await {
        Ok(()) => {
            if let Ok(Err(error)) = tokio::task::spawn_blocking(move || journal.remove()).await {
                tracing::warn!("cannot remove the journal: {error}");
            }
        }
        Err(error) => set_aside(journal, &error.to_string()),
    }
}

/// An error means that the orchestrator does not have all of it.
async fn send(
    client: &Client,
    journal: &Journal,
    debt: &Debt,
    receipt: Option<Receipt>,
) -> Result<(), Error> {
    let unknown = || {
        let usage = Usage { estimated: true, ..Usage::default() };
        AttemptResult { usage, ..AttemptResult::failed(interruption()) }
    };
    let mut result = receipt.as_ref().map_or_else(unknown, |receipt| receipt.result.clone());
    let interrupted = result.reason.as_ref().is_some_and(|reason| reason.code == ReasonCode::Cancelled);
    let (id, log) = (journal.id(), journal.log());
    let rest_of_log = async {
        let known = persist("cannot upload a log", || client.append_log(id, 0, Vec::new())).await?;
        send_log(client, id, &log, known).await
    };
    let (log, artefacts) = tokio::join!(rest_of_log, send_artefacts(client, journal, debt, &result));
    if let Err(error) = &artefacts {
        let message =
            one_line(&format!("the artefacts were not delivered and stay on the device: {error}"), 500);
        let reason = Some(Reason::new(ReasonCode::Host, message));
        result = AttemptResult { outcome: Outcome::Failed, reason, artefacts: Vec::new(), ..result };
    }
    let report = Report { result, receipt, interrupted };
    persist("cannot report a result", || client.report(id, &report)).await?;
    log.and(artefacts)
}

async fn send_artefacts(
    client: &Client,
    journal: &Journal,
    debt: &Debt,
    result: &AttemptResult,
) -> Result<(), Error> {
    // Checked here: a refusal in mid-upload can look like a broken connection, and be tried for ever.
    if result.artefacts.iter().map(|artefact| artefact.bytes).sum::<u64>() > debt.max_upload.0 {
        return Err(Error::Protocol(format!(
            "they exceed the orchestrator's `max_upload` of {}",
            debt.max_upload
        )));
    }
    let paths = || {
        result
            .artefacts
            .iter()
            .map(|file| (file.path.to_string(), journal.artefacts().join(file.path.as_str())))
    };
    paths().try_for_each(|(_, path)| std::fs::File::open(path).map(drop)).map_err(Error::Archive)?;
    let files = || paths().map(|(name, path)| (name, Source::File(path))).collect();
    persist("cannot upload artefacts", || client.upload_artefacts(journal.id(), files())).await
}

/// Sends the log from `offset` to its present end, and returns that end.
pub async fn send_log(client: &Client, attempt: &Id, log: &Path, mut offset: u64) -> Result<u64, Error> {
    let mut rewound = false;
    loop {
        let piece = read_piece(log, offset).await.map_err(Error::Archive)?;
        if piece.is_empty() {
            return Ok(offset);
        }
        let known =
            persist("cannot upload a log", || client.append_log(attempt, offset, piece.clone())).await?;
        // An orchestrator that was restored from a backup has less than it acknowledged, but only once.
        if known <= offset && std::mem::replace(&mut rewound, true) {
            return Err(Error::Protocol("the orchestrator does not take the log".to_owned()));
        }
        offset = known.min(offset + piece.len() as u64);
    }
}

async fn read_piece(log: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut piece) = (tokio::fs::File::open(log).await?, Vec::new());
    file.seek(SeekFrom::Start(offset)).await?;
    file.take(LOG_CHUNK as u64).read_to_end(&mut piece).await?;
    Ok(piece)
}

/// Keeps what the orchestrator will not take, for the operator to find.
pub fn set_aside(journal: Journal, why: &str) {
    let why = one_line(why, 500);
    match journal.set_aside() {
        Ok(kept) => tracing::warn!("not delivered in full, and kept in {}: {why}", kept.display()),
        Err(error) => tracing::error!("not delivered ({why}), and cannot be moved: {error}"),
    }
}
