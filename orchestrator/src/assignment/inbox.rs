//! Gathers the files of an attempt's inbox.
//!
//! The run's own files are at the top, and each earlier phase has a folder. They cannot clash, because
//! only a number can follow a dot in a folder's name.

use std::collections::BTreeSet;

use connect_client::archive::Source;
use connect_policy::{APPROVED, Id};
use connect_protocol::inbox::{ANSWER, APPROVED_STOPS, FAILURE, ITEM, TASK, verdict_of};
use connect_protocol::messages::Message;

use super::resume::unfinished_work;
use crate::app::App;
use crate::engine::Folder;
use crate::error::{Error, Result};
use crate::store::DeviceAttempt;

/// How much of a failed attempt's log is passed on. It is taken from the end, where the errors are.
const FAILURE_TAIL_BYTES: usize = 64 << 10;

/// Lists the files of an attempt's inbox, each under its path.
pub(crate) async fn inbox(app: &App, attempt: &DeviceAttempt) -> Result<Vec<(String, Source)>> {
    let (task, inputs) = app.store.inputs(&attempt.id).await?;

    let mut files = vec![text_file(TASK, task)];
    // Messages go with the answer, which a daemon of any version puts in the prompt and never cuts.
    let messages = app
        .store
        .give_first_messages(&attempt.run, &attempt.id)
        .await?;
    let mut from_people = Vec::from_iter(inputs.answer);
    from_people.extend(messages.iter().map(Message::for_model));
    if !from_people.is_empty() {
        files.push(text_file(ANSWER, from_people.join("\n\n")));
    }
    if let Some(item) = inputs.item {
        files.push(text_file(ITEM, item));
    }
    if let Some(failed) = &inputs.failure {
        let failure = describe_failure(app, &attempt.run, failed).await?;
        files.push(text_file(FAILURE, failure));
    } else if let Some(failed_checks) = app.store.failure_before(&attempt.run).await? {
        files.push(text_file(FAILURE, failed_checks));
    }
    if !inputs.approved_stops.is_empty() {
        let lines = inputs.approved_stops.iter().map(|id| format!("{id}\n"));
        files.push(text_file(APPROVED_STOPS, lines.collect()));
    }
    for (name, folder) in &inputs.artefacts {
        files.extend(phase_folder(app, name, folder).await?);
    }
    files.extend(unfinished_work(app, &inputs.resume).await?);
    Ok(files)
}

fn text_file(path: &str, text: String) -> (String, Source) {
    (path.to_owned(), Source::Text(text))
}

/// Says why an attempt failed, and quotes the end of its log.
async fn describe_failure(app: &App, run: &Id, failed: &Id) -> Result<String> {
    let attempts = app.store.run(run).await?.attempts;
    let Some(attempt) = attempts.into_iter().find(|each| each.id == *failed) else {
        return Err(Error::no_such("attempt", failed));
    };
    let message = match attempt.result.and_then(|result| result.reason) {
        Some(reason) => reason.message,
        None => String::new(),
    };

    let log_length = app.blobs.log_length(failed).await?;
    let start = log_length.saturating_sub(FAILURE_TAIL_BYTES as u64);
    let tail = app
        .blobs
        .read_log(failed, start, FAILURE_TAIL_BYTES)
        .await?;
    Ok(format!(
        "Phase `{}` failed: {message}\n\nThe end of its log:\n\n{}",
        attempt.phase,
        String::from_utf8_lossy(&tail)
    ))
}

/// Lists an earlier phase's artefacts: those of its latest attempt, and then any others of its last
/// completed attempt.
async fn phase_folder(app: &App, name: &str, folder: &Folder) -> Result<Vec<(String, Source)>> {
    let prefix = format!("{name}/");
    let verdict = verdict_of(name);

    let mut files = Vec::new();
    if folder.tacit_approval {
        files.push(text_file(&verdict, APPROVED.to_owned()));
    }
    for attempt in folder.unfinished.iter().chain(&folder.completed) {
        let taken: BTreeSet<_> = files.iter().map(|(path, _)| path.clone()).collect();
        let mut artefacts = app.blobs.sources(attempt, &prefix).await?;
        artefacts.retain(|(path, _)| !clashes(path, &taken));
        files.extend(artefacts);
    }
    // A later phase may require the verdict. If the latest attempt did not complete, neither its
    // verdict nor an older one may satisfy that.
    if folder.unfinished.is_some() {
        files.retain(|(path, _)| *path != verdict);
    }
    Ok(files)
}

/// Whether `path` is one of the files `taken`, lies below one or is a folder of one.
fn clashes(path: &str, taken: &BTreeSet<String>) -> bool {
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    let is_below_a_file = folders.any(|folder| taken.contains(folder));

    // The set is sorted, so if any path has this prefix, the first one from the prefix on does.
    let prefix = format!("{path}/");
    let next = taken.range(prefix.clone()..).next();
    let is_a_folder = next.is_some_and(|next| next.starts_with(&prefix));

    taken.contains(path) || is_below_a_file || is_a_folder
}
