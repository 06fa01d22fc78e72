//! Keeps an attempt's artefacts, log, receipt and attestation: in `--out`, or else in the state folder.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use connect_protocol::{Artefact, Outcome};

use super::arguments::Options;
use crate::attempt::Finished;
use crate::attestation;
use crate::cli::output::harmless;
use crate::journal::Journal;
use crate::journal::layout::{ARTEFACTS, LOG, RECEIPT};
use crate::outbox::SUMMARY;
use crate::store::{copy_into, folder};

const ATTESTATION: &str = "attestation.json";

/// The most artefacts that are named on the terminal.
const MAX_NAMED: usize = 10;

/// Makes the folder `out`, and checks before the attempt starts that its result can go there.
///
/// Only an earlier result is ever replaced, and the receipt beside it shows that it is one.
pub(super) fn prepare(out: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(out)?;
    let _proves_it_writable = tempfile::tempfile_in(out)?;
    let has = |name: &str| out.join(name).symlink_metadata().is_ok();
    let is_taken = has(ARTEFACTS) || has(LOG) || has(ATTESTATION);
    ensure!(
        !is_taken || out.join(RECEIPT).exists(),
        "it has an `artefacts`, `log` or `attestation.json` of its own; name another folder"
    );
    Ok(())
}

/// Moves the attempt's files out of its journal, and says where they are.
///
/// Without `--out`, they stay in the state folder if somebody may want them.
pub(in crate::cli) async fn save(
    arguments: &Options,
    journal: &Journal,
    finished: &Finished,
) -> anyhow::Result<()> {
    let out = match &arguments.out {
        Some(out) => out.clone(),
        None if is_worth_keeping(finished) => journal.result_folder()?,
        None => return Ok(()),
    };
    fs_err::create_dir_all(&out)?;
    let artefacts = out.join(ARTEFACTS);
    if artefacts
        .symlink_metadata()
        .is_ok_and(|earlier| earlier.is_dir())
    {
        folder::remove(&artefacts)?;
    }
    for name in [ARTEFACTS, LOG] {
        move_or_copy(&journal.folder().join(name), &out.join(name)).await?;
    }
    if journal.folder().join(RECEIPT).exists() {
        move_or_copy(&journal.folder().join(RECEIPT), &out.join(RECEIPT)).await?;
    } else {
        // The state folder's disk was too full for it.
        fs_err::write(out.join(RECEIPT), finished.receipt.to_file())?;
    }
    save_attestation(journal, finished, &out.join(ATTESTATION))?;
    if arguments.out.is_some() {
        crate::transcript::save_markdown(journal, &out)?;
    }
    if !arguments.json {
        announce(&artefacts, &finished.receipt.result.artefacts);
    }
    Ok(())
}

/// Writes the attempt's attestation. If it has none, an earlier result's must not pass for it.
fn save_attestation(journal: &Journal, finished: &Finished, path: &Path) -> io::Result<()> {
    match attestation::kept_or_new(journal.state_dir(), &finished.receipt) {
        Some(bundle) => fs_err::write(path, bundle.to_file()),
        None if path.exists() => fs_err::remove_file(path),
        None => Ok(()),
    }
}

/// Whether the attempt ran or asked something, and left more than a command's summary.
fn is_worth_keeping(finished: &Finished) -> bool {
    let receipt = &finished.receipt;
    if !finished.started && receipt.result.outcome != Outcome::NeedsInput {
        return false;
    }
    let is_not_summary = |artefact: &Artefact| artefact.path.as_str() != SUMMARY;
    receipt.model.is_some() || receipt.result.artefacts.iter().any(is_not_summary)
}

async fn move_or_copy(source: &Path, target: &Path) -> anyhow::Result<()> {
    if fs::rename(source, target).is_ok() {
        return Ok(());
    }
    // The target may be on another file system.
    copy_into(source, target)
        .await
        .with_context(|| format!("cannot write {}", target.display()))
}

fn announce(folder: &Path, artefacts: &[Artefact]) {
    let named = artefacts.iter().take(MAX_NAMED);
    let mut names: Vec<&str> = named.map(|artefact| artefact.path.as_str()).collect();
    if artefacts.len() > MAX_NAMED {
        names.push("…");
    }
    let line = format!("artefacts in {}: {}", folder.display(), names.join(", "));
    // A closed pipe must not stop the clean-up.
    let _ = writeln!(io::stdout(), "{}", harmless(&line));
}
