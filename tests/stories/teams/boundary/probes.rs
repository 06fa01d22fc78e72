//! Lists, for each route, the requests that aim at the things of the team `payments`.
//!
//! The API's routes for admins and machines need none here, because its document says who may call
//! them.

use std::fmt;

use self::Kind::{Changes, Closed, Neutral, Reads};

/// What a request does for a member of the team.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It shows them something of the team's.
    Reads,
    /// It changes something of the team's, or at its cost.
    Changes,
    /// It is not for teams' members at all.
    Closed,
    /// It goes the same way for them as for an outsider.
    Neutral,
}

/// One request.
pub(super) struct Probe {
    /// The method and the path, as the program lists them.
    pub(super) route: String,
    pub(super) kind: Kind,
    /// The path and the query.
    pub(super) target: String,
    /// JSON for the API, and `NAME=VALUE&…` for a page.
    pub(super) body: &'static str,
}

/// A route, what it does, and its requests: the query of each `GET`, or else the body.
type Row = (&'static str, Kind, &'static [&'static str]);

const PLAIN: &[&str] = &[""];
const SEARCHES: &[&str] = &[
    "",
    "status=running",
    "design=<design>",
    "team=payments",
    "by=pavel",
    "repository=<repository>",
    "search=zebra",
    "search=pavel",
    "search=<run>",
    "search=agent/<run>",
    "search=<commit>",
    "search=<repository>/pulls/4711",
];
const SUMMARY: &[&str] = &["path=summary.md"];

#[rustfmt::skip]
const API: &[Row] = &[
    ("GET /api/v1/runs", Reads, SEARCHES),
    ("GET /api/v1/runs/{id}", Reads, PLAIN),
    ("GET /api/v1/runs/{id}/history", Reads, PLAIN),
    ("GET /api/v1/attempts/{id}/log", Reads, PLAIN),
    ("GET /api/v1/attempts/{id}/conversation", Reads, PLAIN),
    ("GET /api/v1/attempts/{id}/artefacts", Reads, PLAIN),
    ("GET /api/v1/attempts/{id}/receipt", Reads, PLAIN),
    ("GET /api/v1/attempts/{id}/attestation", Reads, PLAIN),
    ("GET /api/v1/commits/{commit}/attestations", Reads, PLAIN),
    ("GET /api/v1/designs", Reads, PLAIN),
    ("GET /api/v1/designs/{name}/{version}", Reads, &["", "team=payments"]),
    ("GET /api/v1/environments", Reads, PLAIN),
    ("GET /api/v1/devices", Reads, PLAIN),
    ("GET /api/v1/devices/left", Neutral, PLAIN),
    ("POST /api/v1/sign-in-links", Changes, &[r#"{"run": "<run>"}"#]),
    ("POST /api/v1/designs", Changes, &[r#"{"team": "payments", "source": "name = '<design>'\n[[phase]]\nname = 'a'\ntools = ['shell']\nrun = 'true'"}"#]),
    ("POST /api/v1/runs", Changes, &[
        r#"{"design": "<design>", "repository": "<repository>", "task": "Mine"}"#,
        r#"{"design": "<design>", "repository": "ssh://git@git.example.com/Payments/ledger.git", "task": "Mine"}"#,
    ]),
    ("POST /api/v1/runs/{id}/control", Changes, &[r#"{"action": "pause"}"#, r#"{"action": "restart", "design": "<design>"}"#]),
    ("POST /api/v1/runs/{id}/messages", Changes, &[r#"{"text": "Mine"}"#]),
    ("POST /api/v1/runs/{id}/follow-ups", Changes, &[r#"{"comment": "Mine"}"#]),
    ("POST /api/v1/runs/{id}/release", Changes, &["{}"]),
    ("GET /api/v1/whoami", Neutral, PLAIN),
    ("DELETE /api/v1/login", Neutral, PLAIN),
    ("POST /api/v1/login/code", Neutral, PLAIN),
    ("POST /api/v1/login/token", Neutral, PLAIN),
    ("POST /api/v1/pairing/code", Neutral, PLAIN),
    ("POST /api/v1/pairing/token", Neutral, PLAIN),
];

#[rustfmt::skip]
const PAGES: &[Row] = &[
    ("GET /runs", Reads, SEARCHES),
    ("GET /runs/new", Reads, &["", "design=<design>"]),
    ("GET /runs/{id}", Reads, &["", "attempt=<attempt>"]),
    ("GET /runs/{id}/task", Reads, PLAIN),
    ("GET /attempts/{id}/artefact", Reads, SUMMARY),
    ("GET /attempts/{id}/artefact/download", Reads, SUMMARY),
    ("GET /attempts/{id}/conversation", Reads, &["offset=0"]),
    ("GET /attempts/{id}/conversation/more", Reads, &["offset=0"]),
    ("GET /attempts/{id}/log", Reads, &["offset=0"]),
    ("GET /attempts/{id}/log/more", Reads, &["offset=0"]),
    ("GET /attempts/{id}/log/download", Reads, PLAIN),
    ("GET /attempts/{id}/receipt", Reads, PLAIN),
    ("GET /attempts/{id}/receipt/download", Reads, PLAIN),
    ("GET /attempts/{id}/attestation", Reads, PLAIN),
    ("GET /designs", Reads, PLAIN),
    ("GET /designs/{name}", Reads, &["", "team=payments&version=1", "run=<run>"]),
    ("GET /designs/{name}/compare", Reads, &["", "from=payments/1&to=payments/2"]),
    ("GET /design-editor", Reads, &["", "design=<design>&team=payments", "design=<design>&run=<run>", "design=<design>&team=payments&copy=true"]),
    ("GET /runtime", Reads, PLAIN),
    ("GET /spend", Reads, PLAIN),
    ("GET /spend/download", Reads, PLAIN),
    ("POST /runs/new", Changes, &["design=<design>&repository=<repository>&task=Mine"]),
    ("POST /runs/{id}", Changes, &["action=tell&message=Mine", "action=stop"]),
    ("POST /design-editor", Changes, &["team=payments&source=name = '<design>'\n[[phase]]\nname = 'b'\ntools = ['shell']\nrun = 'true'"]),
    ("POST /design-editor/check", Neutral, &["team=payments&source=name = '<design>'\n[[phase]]\nname = 'b'\ntools = ['shell']\nrun = 'true'"]),
    ("GET /people", Closed, PLAIN),
    ("POST /people", Closed, PLAIN),
    ("GET /terminal", Neutral, PLAIN),
    ("POST /terminal", Neutral, PLAIN),
    ("GET /sign-in/start", Neutral, PLAIN),
    ("GET /sign-in/callback", Neutral, PLAIN),
    ("GET /audit", Closed, PLAIN),
    ("GET /connect", Closed, PLAIN),
    ("POST /connect", Closed, PLAIN),
    ("POST /runtime", Closed, PLAIN),
    ("GET /tokens", Closed, PLAIN),
    ("POST /tokens", Closed, &["name=mine&role=developer&team=payments", "revoke=pavel"]),
    ("GET /", Neutral, PLAIN),
    ("GET /assets/{name}", Neutral, PLAIN),
    ("GET /sign-in", Neutral, &["to=/runs/<run>"]),
    ("POST /sign-in", Neutral, PLAIN),
    ("POST /sign-out", Neutral, PLAIN),
];

/// Requests that name the team's things within the outsider's own: the route, the target and the body.
#[rustfmt::skip]
const THROUGH_OWN: &[(&str, &str, &str)] = &[
    ("GET /runs/{id}", "/runs/<own-run>?attempt=<attempt>", ""),
    ("POST /api/v1/runs/{id}/control", "/api/v1/runs/<own-run>/control", r#"{"action": "restart", "design": "<design>"}"#),
];

/// Returns all requests. Those that only read come first.
pub(super) fn all() -> Vec<Probe> {
    let mut probes = Vec::new();
    for &(route, kind, requests) in API.iter().chain(PAGES) {
        probes.extend(
            requests
                .iter()
                .map(|request| Probe::new(route, kind, request)),
        );
    }
    for &(route, target, body) in THROUGH_OWN {
        probes.push(Probe {
            route: route.to_owned(),
            kind: Neutral,
            target: target.to_owned(),
            body,
        });
    }
    probes.sort_by_key(|probe| probe.kind != Reads);
    probes
}

impl Probe {
    /// Returns a request for a route that is not for teams' members.
    pub(super) fn closed(route: &str) -> Self {
        // The body is that of the one such route which reads it before it checks the token.
        Self::new(route, Closed, r#"{"client_id": "m"}"#)
    }

    fn new(route: &str, kind: Kind, request: &'static str) -> Self {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path
            .replace("/runs/{id}", "/runs/<run>")
            .replace("/attempts/{id}", "/attempts/<attempt>")
            .replace("/designs/{name}", "/designs/<design>")
            .replace("/tokens/{name}", "/tokens/pavel")
            .replace("{version}", "1")
            .replace("{commit}", "<commit>")
            .replace(['{', '}'], "");
        let (target, body) = match method {
            "GET" if kind == Closed => (path, ""),
            "GET" => (format!("{path}?{request}"), ""),
            _ => (path, request),
        };
        Self {
            route: route.to_owned(),
            kind,
            target,
            body,
        }
    }

    pub(super) fn method(&self) -> &str {
        self.route.split(' ').next().unwrap()
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} {}", self.method(), self.target, self.body)
    }
}
