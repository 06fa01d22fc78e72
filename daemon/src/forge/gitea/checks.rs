//! Reads the jobs of Gitea Actions, which report as commit statuses.
//!
//! A status links to its job's page, `…/actions/runs/RUN/jobs/JOB`. In Gitea 1.25 those two are counted
//! within the repository and the run, whereas the API wants ids, and lists runs only for the repository's
//! owners. So the id comes from a webhook if it can, and otherwise the log is looked for in three ways.

use serde::Deserialize;

use crate::forge::dialect::{Checked, Failure, RepoApi};
use crate::forge::error::{ForgeError, if_found};
use crate::forge::wire::Status;

/// What stands before the run's number in the address of a job's page.
const RUNS: &str = "/actions/runs/";

/// The most jobs from webhooks that are tried.
const MOST_JOBS: usize = 30;

/// A run or a job.
#[derive(Deserialize)]
struct Listed {
    id: u64,
    html_url: String,
}

/// Describes a failed status. It returns `None` for a job that was cancelled, which Gitea also calls failed.
pub(super) fn failure(status: Status) -> Option<Failure> {
    let summary = status.description.unwrap_or_default();
    let log = status.target_url.as_deref().and_then(job_of_page);
    if log.is_some() && summary == "Has been cancelled" {
        return None;
    }
    Some(Failure {
        key: without_event(&status.context).to_owned(),
        name: status.context,
        summary,
        log,
    })
}

/// Returns `RUN/jobs/JOB` from the address of a job's page. Anyone who may write a status chooses that
/// address, so only its two numbers are used.
fn job_of_page(address: &str) -> Option<String> {
    let (_, rest) = address.rsplit_once(RUNS)?;
    let (run, job) = rest.split_once("/jobs/")?;
    let run: u64 = run.parse().ok()?;
    let job: u64 = job.parse().ok()?;
    Some(format!("{run}/jobs/{job}"))
}

/// Returns a status's name without the event that started its job, as in `ci / test (push)`.
fn without_event(context: &str) -> &str {
    let events = [" (push)", " (pull_request)", " (pull_request_target)"];
    let stripped = events.iter().find_map(|event| context.strip_suffix(event));
    stripped.unwrap_or(context)
}

/// Returns the end of the log of `job`, which is `RUN/jobs/JOB`.
pub(super) async fn log(
    api: &RepoApi,
    checked: Checked<'_>,
    job: &str,
) -> Result<String, ForgeError> {
    let session = &api.session;
    if let Some(id) = find_job(api, checked, job).await? {
        let path = api.path(&format!("actions/jobs/{id}/logs"));
        return session.log_tail(&session.url(&path)).await;
    }
    // The page's own download takes no token, so it serves only a public repository's logs.
    let mut page = session.api.url().clone();
    let root = page
        .path()
        .trim_end_matches('/')
        .trim_end_matches("/api/v1");
    let path = format!("{root}/{}{RUNS}{job}/logs", api.full_name);
    page.set_path(&path);
    let downloaded = session.public_log_tail(&page).await;
    downloaded.map_err(|error| match error.status() {
        Some(_) => ForgeError::HiddenLog,
        None => error,
    })
}

/// Returns a job's id, if the account can find it out.
async fn find_job(
    api: &RepoApi,
    checked: Checked<'_>,
    job: &str,
) -> Result<Option<u64>, ForgeError> {
    for id in checked.failed_jobs.iter().take(MOST_JOBS) {
        let path = api.path(&format!("actions/jobs/{id}"));
        let reported: Option<Listed> = if_found(api.session.get(&path).await)?;
        if let Some(id) = id_of(reported.as_slice(), job) {
            return Ok(Some(id));
        }
    }

    let (run, _) = job.split_once('/').unwrap_or_default();
    let query = [("head_sha", checked.commit)];
    let runs = list(api, "actions/runs", &query, "/workflow_runs").await?;
    // With no list, the number may be the id all the same. The job's page then proves it.
    let run_id = id_of(&runs, run).map_or(run.to_owned(), |id| id.to_string());
    let jobs = list(api, &format!("actions/runs/{run_id}/jobs"), &[], "/jobs").await?;
    Ok(id_of(&jobs, job))
}

/// Returns the id of the run or the job whose page has this `ending`.
fn id_of(listed: &[Listed], ending: &str) -> Option<u64> {
    let ending = format!("{RUNS}{ending}");
    let found = listed.iter().find(|one| one.html_url.ends_with(&ending));
    found.map(|one| one.id)
}

/// Reads a list, and takes one that the account may not see for empty.
async fn list(
    api: &RepoApi,
    rest: &str,
    query: &[(&str, &str)],
    pointer: &str,
) -> Result<Vec<Listed>, ForgeError> {
    match api.session.list_at(&api.path(rest), query, pointer).await {
        Err(error) if error.is_hidden() => Ok(Vec::new()),
        listed => listed,
    }
}
