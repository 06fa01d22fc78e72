//! Lists what is measured: at least one visit to each page.

use std::collections::BTreeSet;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::company::{Run, month};
use crate::examples::{ATTEMPTS, Examples};

/// One request, which is repeated.
pub(crate) struct Visit {
    pub name: &'static str,
    /// The route's path, as `page-routes` lists it.
    route: &'static str,
    pub path: String,
    /// How many of the visitors make it: one of the three constants below.
    pub visitors: usize,
    pub answer: Answer,
}

const ADMIN: usize = 1;
/// The admin, and the team that has the runs which are looked at.
const OWNERS: usize = 2;
const EVERYONE: usize = usize::MAX;

/// What a visit must get.
pub(crate) enum Answer {
    /// This status.
    Status(u16),
    /// A page that has this text, if the visitor is an admin.
    Text(String),
    /// A file that may be of any size, so that its first bytes are what is timed.
    Download,
}

impl Visit {
    /// Describes a visit to a route whose path has no parameter.
    fn to(name: &'static str, route: &'static str, visitors: usize) -> Self {
        Self {
            name,
            route,
            path: route.to_owned(),
            visitors,
            answer: Answer::Status(200),
        }
    }

    /// Fills in the route's parameter.
    fn of(mut self, value: &str) -> Self {
        self.path = self.path.replace("{id}", value).replace("{name}", value);
        self
    }

    /// Adds a field to the query.
    fn with(mut self, name: &str, value: impl ToString) -> Self {
        let value = value.to_string();
        let separator = if self.path.contains('?') { '&' } else { '?' };
        let encoded = utf8_percent_encode(&value, NON_ALPHANUMERIC);
        self.path += &format!("{separator}{name}={encoded}");
        self
    }

    fn gets(self, answer: Answer) -> Self {
        Self { answer, ..self }
    }

    fn shows(self, text: &str) -> Self {
        self.gets(Answer::Text(text.to_owned()))
    }
}

/// Lists all visits. `run` is one from the middle of the list.
pub(crate) fn all(examples: &Examples, run: &Run) -> Vec<Visit> {
    let groups = [lists(run), searches(run), runs(examples, run), others(run)];
    groups.into_iter().flatten().collect()
}

/// Fails unless the visits cover each `GET` among `routes`, which `page-routes` has printed.
pub(crate) fn assert_complete(visits: &[Visit], routes: &str) {
    let visited: BTreeSet<_> = visits.iter().map(|visit| visit.route).collect();
    let pages = routes.lines().filter_map(|line| line.strip_prefix("GET "));
    let missing: Vec<_> = pages.filter(|page| !visited.contains(page)).collect();
    assert!(missing.is_empty(), "add a visit to each of {missing:?}");
}

const NO_MATCH: &str = "No run matches";

#[rustfmt::skip]
fn lists(run: &Run) -> Vec<Visit> {
    let list = |name| Visit::to(name, "/runs", EVERYONE);
    let person = format!("person:{}", run.person);
    let cursor = format!("{}.z", run.created_at.as_millisecond());
    vec![
        list("runs").shows("Older runs"),
        list("runs, an older page").with("after", cursor).shows(&run.id),
        list("runs that wait").with("status", "waiting"),
        list("runs that have shipped").with("status", "shipped"),
        list("runs of the largest team").with("team", &run.team).shows("Older runs"),
        list("runs of a repository").with("repository", &run.repository).shows(&run.repository),
        list("runs of a person").with("by", &person).shows("?team=team-0"),
        list("runs of an unused design").with("design", "unused").shows(NO_MATCH),
    ]
}

#[rustfmt::skip]
fn searches(run: &Run) -> Vec<Visit> {
    let search = |name, text: &str| Visit::to(name, "/runs", EVERYONE).with("search", text);
    let pull_request = format!("{}/pull/{}/files", run.repository, run.issue + 1);
    vec![
        search("search: nothing matches", "nowhere").shows(NO_MATCH),
        search("search: the same, among the shipped", "nowhere").with("status", "shipped").shows(NO_MATCH),
        search("search: a common word", "invoice").shows("Older runs"),
        search("search: a title", &run.title).shows(&run.id),
        search("search: an issue's number", &format!("#{}", run.issue)).shows(&run.id),
        search("search: a pull request's address", &pull_request).shows(&run.id),
        search("search: a branch", &format!("agent/{}", run.lineage)).shows(&run.id),
        search("search: a short commit", &run.commit[..7]).shows(&run.id),
        search("search: a person", &format!("@{}", run.person)).shows(&format!("person:{}", run.person)),
    ]
}

#[rustfmt::skip]
fn runs(examples: &Examples, run: &Run) -> Vec<Visit> {
    let page = |name, route| Visit::to(name, route, OWNERS);
    let large = &examples.large_run;
    let first = &format!("{large}-1");
    let last = &format!("{large}-{ATTEMPTS}");
    let log_bytes = examples.log_bytes;
    vec![
        page("a run", "/runs/{id}").of(&run.id).shows(&run.commit),
        page("its task", "/runs/{id}/task").of(&run.id),
        page("a run of 20 attempts, at the large log", "/runs/{id}").of(large),
        page("the same, at a diff of 5,000 lines", "/runs/{id}").of(large).with("attempt", first),
        page("that diff", "/attempts/{id}/artefact").of(first).with("path", "diff.patch"),
        page("its download", "/attempts/{id}/artefact/download").of(first).with("path", "diff.patch"),
        page("a conversation of 100 turns", "/attempts/{id}/conversation").of(first).shows("make test"),
        page("a piece of it", "/attempts/{id}/conversation/more").of(first).with("offset", 0),
        page("a receipt", "/attempts/{id}/receipt").of(first),
        page("its download", "/attempts/{id}/receipt/download").of(first),
        page("its attestation", "/attempts/{id}/attestation").of(first),
        page("the middle of the large log", "/attempts/{id}/log").of(last).with("offset", log_bytes / 2),
        page("its live end", "/attempts/{id}/log/more").of(last).with("offset", log_bytes - 4096),
        page("its download", "/attempts/{id}/log/download").of(last).gets(Answer::Download),
    ]
}

#[rustfmt::skip]
fn others(run: &Run) -> Vec<Visit> {
    let month = month().strftime("%Y-%m").to_string();
    let design = |name, route| Visit::to(name, route, OWNERS).of(run.design).with("team", &run.team);
    let audit = |name| Visit::to(name, "/audit", ADMIN);
    vec![
        Visit::to("home", "/", OWNERS).gets(Answer::Status(303)),
        Visit::to("start a run", "/runs/new", EVERYONE),
        Visit::to("designs", "/designs", EVERYONE),
        design("a design", "/designs/{name}"),
        design("two of its versions", "/designs/{name}/compare"),
        design("its editor", "/design-editor").with("design", run.design),
        Visit::to("runtime, with 1,000 devices", "/runtime", EVERYONE).shows("device-"),
        Visit::to("spend", "/spend", EVERYONE),
        Visit::to("spend, in the month of all runs", "/spend", EVERYONE).with("month", &month).shows("model-3"),
        Visit::to("its CSV", "/spend/download", EVERYONE).with("month", &month).gets(Answer::Download),
        audit("audit"),
        audit("audit of a person").with("actor", format!("person:{}", run.person)).shows("run.release"),
        audit("audit of a run").with("subject", format!("run:{}", run.id)).shows("run.release"),
        audit("audit: nothing matches").with("action", "nothing.happens"),
        Visit::to("people", "/people", ADMIN).shows("dev-0-"),
        Visit::to("tokens", "/tokens", ADMIN).shows("ci-dev-0-"),
        Visit::to("connect", "/connect", ADMIN),
        Visit::to("terminal", "/terminal", OWNERS),
        Visit::to("sign-in", "/sign-in", ADMIN),
        Visit::to("the way to the provider", "/sign-in/start", ADMIN).gets(Answer::Status(303)),
        Visit::to("the way back, refused", "/sign-in/callback", ADMIN).gets(Answer::Status(401)),
        Visit::to("a style sheet", "/assets/{name}", ADMIN).of("base.css"),
    ]
}
