//! Lists the runs of Gitea Actions, and lets a test play the runner that takes their jobs.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::server::Gitea;
use crate::fleet::http::{Http, ok};
use crate::process::eventually;
use crate::text::text;

/// Where a repository keeps its [`workflow`].
pub const WORKFLOW_FILE: &str = ".gitea/workflows/ci.yml";

/// The label by which a [`workflow`] asks for a [`Runner`].
const RUNNER_LABEL: &str = "played";

/// Returns a workflow with one job. `on` is YAML on one line, such as `[push, pull_request]`.
///
/// Its commit statuses are named `ci / test (EVENT)`.
pub fn workflow(on: &str) -> String {
    format!(
        "\
name: ci
on: {on}
jobs:
  test:
    runs-on: {RUNNER_LABEL}
    steps:
      - run: make test
"
    )
}

/// A run of a workflow.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ActionsRun {
    /// The commit that it is for.
    pub commit: String,
    /// The branch that was pushed. A run for a pull request has none.
    pub branch: Option<String>,
    /// What started it: `push`, `pull_request` for a new one, or `pull_request_sync` for a push to one.
    pub event: String,
}

/// A runner that runs nothing: the test says what each job printed, and how it ended.
///
/// It speaks the protocol of Gitea's own runner, which is Connect RPC, in its JSON encoding.
pub struct Runner {
    http: Http,
    uuid: String,
    token: String,
}

/// A job that a [`Runner`] has taken.
#[derive(Debug)]
pub struct Job {
    task: String,
    /// The commit that it is for.
    pub commit: String,
}

impl Gitea {
    /// Lists a repository's Actions runs, oldest first.
    ///
    /// Gitea makes a run a moment after the push. To show that a push made none, wait for a later run.
    #[track_caller]
    pub fn actions_runs(&self, repository: &str) -> Vec<ActionsRun> {
        let listed = self.get(&format!("/repos/{repository}/actions/runs?limit=50"));
        let newest_first = listed["workflow_runs"].as_array().unwrap();
        let read = |run: &Value| ActionsRun {
            commit: text(&run["head_sha"]).to_owned(),
            branch: run["head_branch"].as_str().map(str::to_owned),
            event: text(&run["event"]).to_owned(),
        };
        newest_first.iter().rev().map(read).collect()
    }

    /// Registers a runner for a repository.
    #[track_caller]
    pub fn runner(&self, repository: &str) -> Runner {
        let route = format!("POST /repos/{repository}/actions/runners/registration-token");
        let registration = self.call("alice", &route, json!({}));
        let wanted =
            json!({"name": "test", "token": registration["token"], "labels": [RUNNER_LABEL]});
        let answer = ok(procedure(&self.http, "Register").json(&wanted));
        Runner {
            http: self.http.clone(),
            uuid: text(&answer["runner"]["uuid"]).to_owned(),
            token: text(&answer["runner"]["token"]).to_owned(),
        }
    }
}

impl Runner {
    /// Waits for a job on `commit`, and takes it. Older jobs on other commits are taken too, and never end.
    #[track_caller]
    pub fn take(&self, commit: &str) -> Job {
        eventually("a job of Gitea Actions", || {
            self.take_next().filter(|job| job.commit == commit)
        })
    }

    /// Takes the oldest job that waits, if there is one.
    #[track_caller]
    pub fn take_next(&self) -> Option<Job> {
        let answer = self.call("FetchTask", json!({}));
        let task = answer.get("task")?;
        Some(Job {
            task: text(&task["id"]).to_owned(),
            commit: text(&task["context"]["sha"]).to_owned(),
        })
    }

    /// Uploads a job's log, and ends the job.
    #[track_caller]
    pub fn finish(&self, job: &Job, has_passed: bool, log: &str) {
        let now = Timestamp::now();
        let row = |line| json!({"time": now, "content": line});
        let rows: Vec<Value> = log.lines().map(row).collect();
        let upload = json!({"taskId": job.task, "index": 0, "rows": rows, "noMore": true});
        self.call("UpdateLog", upload);

        let result = if has_passed {
            "RESULT_SUCCESS"
        } else {
            "RESULT_FAILURE"
        };
        let step = json!({"id": 0, "result": result, "logIndex": 0, "logLength": rows.len()});
        let state = json!({"id": job.task, "result": result, "stoppedAt": now, "steps": [step]});
        self.call("UpdateTask", json!({"state": state}));
    }

    #[track_caller]
    fn call(&self, name: &str, message: Value) -> Value {
        let request = procedure(&self.http, name)
            .header("x-runner-uuid", &self.uuid)
            .header("x-runner-token", &self.token);
        ok(request.json(&message))
    }
}

fn procedure(http: &Http, name: &str) -> reqwest::RequestBuilder {
    http.request(&format!("POST /api/actions/runner.v1.RunnerService/{name}"))
}
