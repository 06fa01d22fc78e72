//! Reads GitHub's check runs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::forge::dialect::{Failure, RepoApi};
use crate::forge::error::ForgeError;

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    #[serde(default)]
    output: Value,
    #[serde(default)]
    app: Value,
}

/// Lists the check runs that have failed on a commit, and that no later one of the same name replaces.
pub(super) async fn failed_runs(api: &RepoApi, commit: &str) -> Result<Vec<Failure>, ForgeError> {
    let path = api.path(&format!("commits/{commit}/check-runs"));
    let listing = api
        .session
        .list_at(&path, &[("filter", "latest")], "/check_runs");
    let mut runs: Vec<CheckRun> = match listing.await {
        // The rest of a pull request's state must not depend on the permission "Checks".
        Err(error) if error.is_hidden() => {
            (api.session.notes)(format!(
                "check runs are not read without the permission \"Checks: read\": {error}"
            ));
            Vec::new()
        }
        listed => listed?,
    };

    runs.sort_by_key(|run| run.id);
    let latest: BTreeMap<_, _> = runs.iter().map(|run| (&run.name, run)).collect();
    let has_failed = |run: &&CheckRun| {
        let conclusion = run.conclusion.as_deref();
        matches!(
            conclusion,
            Some("failure" | "timed_out" | "startup_failure")
        )
    };
    Ok(latest
        .into_values()
        .filter(has_failed)
        .map(failure)
        .collect())
}

fn failure(run: &CheckRun) -> Failure {
    let parts = ["title", "summary", "text"].map(|part| run.output[part].as_str());
    let parts: Vec<&str> = parts.into_iter().flatten().collect();
    // A job of GitHub Actions has the id of its check run.
    let is_job = run.app["slug"] == "github-actions";
    Failure {
        name: run.name.clone(),
        key: run.name.clone(),
        summary: parts.join("\n"),
        log: is_job.then(|| format!("actions/jobs/{}/logs", run.id)),
    }
}
