//! Plays a device through the API, so that a test decides what it claims and what it reports.
//!
//! It sends and returns plain JSON. That pins the wire format apart from the types that both programs
//! share, and lets a test send what no sound device would.

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::http::{Http, ok, send};
use super::orchestrator::Orchestrator;
use crate::process::eventually;
use crate::text::text;

/// A paired device that runs nothing.
#[derive(Clone)]
pub struct Puppet {
    orchestrator: Http,
    /// The device's id.
    pub id: String,
    /// The device's token.
    pub token: String,
    /// What it says of itself in each claim.
    pub profile: Value,
}

impl Puppet {
    /// The repository that its policy lists. Nothing ever fetches it.
    pub const REPOSITORY: &str = "https://git.example.com/acme/app";

    /// Pairs a new device.
    pub fn pair(orchestrator: &Orchestrator) -> Self {
        Self::pair_with(orchestrator, &orchestrator.cli(&["enrol"]))
    }

    /// Pairs a new device with this pairing token.
    pub fn pair_with(orchestrator: &Orchestrator, token: &str) -> Self {
        let request = orchestrator.api("POST /pairing/enrol", token);
        let paired = ok(request.json(&json!({"client_id": "puppet"})));
        Self {
            orchestrator: orchestrator.http.clone(),
            id: text(&paired["device"]).to_owned(),
            token: text(&paired["access_token"]).to_owned(),
            profile: Self::profile(),
        }
    }

    /// Returns the profile that a new one has: eight slots, and five dollars for an attempt.
    pub fn profile() -> Value {
        let policy = json!({
            "sha256": "0",
            "repositories": [Self::REPOSITORY],
            "images": [],
            "models": [],
            "tools": [],
            "budget_usd": "5",
        });
        json!({
            "version": "0",
            "labels": [],
            "slots": 8,
            "policies": [policy],
            "forges": [],
            "providers": ["main"],
        })
    }

    /// Returns the same device, talking to another replica.
    pub fn at(&self, replica: &Orchestrator) -> Self {
        Self {
            orchestrator: replica.http.clone(),
            ..self.clone()
        }
    }

    /// Returns a request with the device's token. `route` is a method and a path below `/api/v1`.
    pub fn api(&self, route: &str) -> RequestBuilder {
        self.orchestrator.api(route, &self.token)
    }

    /// Returns the request for one long poll, with this key for its claim.
    pub fn poll(&self, key: &str) -> RequestBuilder {
        let claim = json!({"key": key, "free_slots": 1, "profile": self.profile});
        let request = self.orchestrator.api("POST /device/claim", &self.token);
        request.json(&claim)
    }

    /// Polls until it is given an attempt, and returns that job.
    pub fn claim(&self) -> Value {
        let key = rand::random::<u64>().to_string();
        eventually("an attempt", || {
            let job = ok(self.poll(&key));
            (job["kind"] == "attempt").then_some(job)
        })
    }

    /// Returns a request about a job. `route` is a method and the end of the attempt's path, such as `PUT log`.
    pub fn on(&self, job: &Value, route: &str) -> RequestBuilder {
        let (method, ending) = route.split_once(' ').unwrap();
        let attempt = text(&job["attempt"]);
        let route = format!("{method} /device/attempts/{attempt}/{ending}");
        self.orchestrator.api(&route, &self.token)
    }

    /// Reports a completed attempt that cost this many dollars. The report must be accepted.
    #[track_caller]
    pub fn complete(&self, job: &Value, cost: &str) {
        let answer = self.report(job, &[], json!({"usage": Self::usage(cost)}));
        assert_eq!(answer, (200, Value::Null));
    }

    /// Uploads `files`, and reports a completed attempt with `changes` laid over its result.
    pub fn report(&self, job: &Value, files: &[(&str, &str)], changes: Value) -> (u16, Value) {
        let artefacts = self.upload(job, files);
        let mut result = json!({
            "outcome": "completed",
            "artefacts": artefacts,
            "usage": Self::usage("0"),
            "denials": [],
            "discarded": [],
        });
        lay_over(&mut result, &changes);
        let report = Self::report_of(job, &result);
        send(self.on(job, "PUT result").json(&report))
    }

    /// Uploads `files` as a job's artefacts, and returns their entries for its result.
    fn upload(&self, job: &Value, files: &[(&str, &str)]) -> Vec<Value> {
        let mut archive = tar::Builder::new(Vec::new());
        let mut entries = Vec::new();
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive
                .append_data(&mut header, path, content.as_bytes())
                .unwrap();
            let hash = hex::encode(Sha256::digest(content));
            entries.push(json!({"path": path, "bytes": content.len(), "sha256": hash}));
        }
        let archive = archive.into_inner().unwrap();
        ok(self.on(job, "PUT artefacts").body(archive));
        entries
    }

    /// Returns the body that reports `result` for a job, with a receipt to match.
    ///
    /// A commit gets an attestation, which nobody has signed.
    pub fn report_of(job: &Value, result: &Value) -> Value {
        let mut receipt = json!({
            "connectd": "0",
            "attempt": job["attempt"],
            "run": job["run"],
            "phase": job["phase"]["name"],
            "repository": job["repository"],
            "image": job["phase"]["image"],
            "start_commit": "0",
            "started_at": "2026-01-01T00:00:00Z",
            "finished_at": "2026-01-01T00:00:01Z",
            "layers": [],
            "tool_calls": [],
            "connections": [],
            "omitted": 0,
        });
        lay_over(&mut receipt, result);
        let mut report = json!({"result": result, "receipt": receipt, "interrupted": false});
        if let Some(commit) = result["commit"].as_str() {
            report["attestation"] = json!({
                "mediaType": "",
                "verificationMaterial": {"publicKey": {"hint": ""}},
                "dsseEnvelope": {"payload": commit, "payloadType": "", "signatures": []},
            });
        }
        report
    }

    /// Returns the usage of an attempt that cost this many dollars.
    pub fn usage(cost: &str) -> Value {
        json!({
            "input_tokens": 1,
            "output_tokens": 1,
            "cache_read_tokens": 0,
            "cache_write_tokens": 0,
            "cost_usd": cost,
        })
    }
}

/// Sets each key of the object `changes` in `object`.
fn lay_over(object: &mut Value, changes: &Value) {
    for (key, value) in changes.as_object().unwrap() {
        object[key] = value.clone();
    }
}
