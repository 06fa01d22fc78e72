//! Runs `run attestations`, which downloads a run's attestations with the receipts that they name.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use connect_client::{Client, Error};
use connect_policy::Id;
use reqwest::StatusCode;

use super::print::say;

/// The arguments of `run attestations`.
#[derive(clap::Args)]
pub(super) struct Arguments {
    id: Id,
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

/// Downloads the files, and prints where each was saved.
pub(super) async fn execute(client: &Client, arguments: &Arguments) -> anyhow::Result<()> {
    let out = &arguments.out;
    let mut has_any = false;
    for attempt in client.run(&arguments.id).await?.attempts {
        let id = &attempt.id;
        if attempt
            .result
            .is_none_or(|it| it.attested_commit().is_none())
        {
            continue;
        }
        // A daemon of 0.1.0 signs nothing.
        let Some(bundle) = if_found(client.attestation(id).await)? else {
            continue;
        };
        save(out, &format!("{id}.attestation.json"), &bundle.to_file())?;
        has_any = true;
        // It may be past `receipt_retention`.
        if let Some(receipt) = if_found(client.receipt(id).await)? {
            save(out, &format!("{id}.receipt.json"), &receipt.to_file())?;
        }
    }
    ensure!(
        has_any,
        "the run has no attestation; an attempt leaves one if it pushes or checks a commit"
    );
    Ok(())
}

fn if_found<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::Refused { status, .. }) if status == StatusCode::NOT_FOUND => Ok(None),
        answer => answer.map(Some),
    }
}

fn save(folder: &Path, name: &str, content: &[u8]) -> anyhow::Result<()> {
    let path = folder.join(name);
    let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, content));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    say!("{}", path.display())
}
