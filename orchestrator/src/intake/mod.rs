//! Starts runs and follow-ups from a forge's webhooks.
//!
//! A webhook counts only under an `[[intake]]` rule whose secret signed it, whose pattern matches
//! its repository, and whose `allow` lists its sender. What people wrote on the forge is only ever
//! copied into the task.

pub(crate) mod payload;
pub(crate) mod visible;

use connect_policy::{Id, RepoUrl};
use connect_protocol::runs::NewRun;
use ring::hmac;

use self::payload::{ForgeEvent, Issue, Payload};
use crate::app::App;
use crate::config::{Intake, signing_key};
use crate::error::{Error, Result};
use crate::store::{Origin, Task};
use crate::text::one_line;
use crate::token;

/// Checks a webhook and acts on it. Returns a line for the forge's delivery log.
pub(crate) async fn receive(
    app: &App,
    event: &str,
    signature: &str,
    body: &[u8],
) -> Result<String> {
    let mut rules = rules_that_signed(&app.config.intake, signature, body);
    if rules.is_empty() {
        return Err(Error::Unauthenticated(
            "the signature matches the secret of no [[intake]] rule",
        ));
    }
    if !payload::EVENTS.contains(&event) {
        return Ok("ignored: not an event that starts runs".to_owned());
    }
    let payload: Payload = serde_json::from_slice(body).map_err(|error| {
        Error::Invalid(format!("the payload must be the forge's JSON: {error}"))
    })?;
    rules.retain(|rule| rule.repository.matches(&payload.repository.clone_url));
    if rules.is_empty() {
        return Err(Error::Unauthenticated(
            "no [[intake]] rule with this secret lists the repository",
        ));
    }
    rules.retain(|rule| allows(rule, &payload.sender.login));

    let sender = one_line(&payload.sender.login, 100);
    let origin = Origin {
        by: format!("forge:{sender}"),
        // The body is signed and the delivery's id is not, so the body is what counts as seen.
        delivery: Some(token::sha256(body)),
    };
    let delivery = Delivery {
        app,
        repository: &payload.repository.clone_url,
        sender,
        origin,
        rules,
    };
    let handled = match payload.forge_event(event) {
        Some(ForgeEvent::Labelled { issue, added }) => delivery.on_labels(issue, added).await,
        Some(ForgeEvent::Commented { pull_request, text }) => {
            delivery.on_comment(pull_request, &text).await
        }
        None => Err(ignored("not an action that starts runs")),
    };
    match handled {
        // A forge would show these as failed deliveries, which they are not.
        Err(Error::Conflict(why)) => Ok(format!("ignored: {why}")),
        handled => handled,
    }
}

/// Returns the rules whose secret gives `signature` for `body`.
fn rules_that_signed<'a>(rules: &'a [Intake], signature: &str, body: &[u8]) -> Vec<&'a Intake> {
    // One that is not hexadecimal becomes empty, and so matches nothing.
    let signature = hex::decode(signature.trim_start_matches("sha256=")).unwrap_or_default();
    let mut signers = Vec::new();
    for rule in rules {
        match signing_key(&rule.secret_file) {
            Ok(key) if hmac::verify(&key, body, &signature).is_ok() => signers.push(rule),
            Ok(_) => {}
            Err(error) => tracing::error!("{error}"),
        }
    }
    signers
}

fn allows(rule: &Intake, login: &str) -> bool {
    rule.allow.iter().any(|user| {
        let user = user.trim().trim_start_matches('@');
        user.eq_ignore_ascii_case(login)
    })
}

/// Returns the error for a genuine webhook that starts nothing. The store's own conflicts, such as
/// a repeated delivery, are reported in the same way.
fn ignored(why: &str) -> Error {
    Error::Conflict(why.to_owned())
}

/// A webhook whose signature and repository have been checked.
struct Delivery<'a> {
    app: &'a App,
    repository: &'a RepoUrl,
    /// The sender's login, safe to print.
    sender: String,
    origin: Origin,
    /// The rules for this secret and repository that allow the sender. There may be none.
    rules: Vec<&'a Intake>,
}

impl Delivery<'_> {
    /// Starts a run if a rule's label was added to the issue.
    ///
    /// `reported` has the labels that the forge says are new. Where it does not say, they are
    /// inferred from the labels that the issue had at its last webhook.
    async fn on_labels(&self, issue: &Issue, reported: Option<Vec<String>>) -> Result<String> {
        let store = &self.app.store;
        let key = format!("{}#{}", self.repository, issue.number);
        let labels = issue.label_names();
        // Remembered whoever the sender is. Otherwise a stranger's label would count as new in an
        // allowed user's next edit.
        let labels_before = store.swap_labels(&key, &labels).await?;
        self.require_allowed_sender()?;

        let is_inferred = reported.is_none();
        let added = reported.unwrap_or_else(|| new_labels(labels, &labels_before));
        let Some(rule) = self.rule_for(&added) else {
            return Err(ignored("no rule's label was added"));
        };
        // To replace an issue's labels, Gitea first reports that it has none. All then seem new.
        if is_inferred
            && added.len() > 1
            && store.issue_has_run(self.repository, issue.number).await?
        {
            return Err(ignored(
                "the issue has a run, and several labels seem new; \
                 for another run, remove the label and add it alone",
            ));
        }

        match self.start_run(rule, issue).await {
            Ok(run) => Ok(self.log_start(&run)),
            Err(conflict @ Error::Conflict(_)) => Err(conflict),
            Err(error) => {
                // The labels must be new again, so that a redelivery works once the cause is fixed.
                store.swap_labels(&key, &labels_before).await?;
                Err(error)
            }
        }
    }

    /// Starts a follow-up of the run that opened the pull request, or adds to one that exists.
    async fn on_comment(&self, pull_request: &str, text: &str) -> Result<String> {
        self.require_allowed_sender()?;
        let store = &self.app.store;
        let parent = store.run_of_pull_request(self.repository, pull_request);
        let Some(parent) = parent.await? else {
            return Err(ignored("no run opened this pull request"));
        };
        let (run, is_new) = store.follow_up(&parent, text, &self.origin).await?;
        if is_new {
            Ok(self.log_start(&run))
        } else {
            Ok(format!("added to run {run}"))
        }
    }

    fn require_allowed_sender(&self) -> Result<()> {
        if self.rules.is_empty() {
            return Err(ignored(&format!("`allow` does not list {}", self.sender)));
        }
        Ok(())
    }

    /// Returns the first rule whose label is among `labels`, which are in lower case.
    fn rule_for(&self, labels: &[String]) -> Option<&Intake> {
        let mut rules = self.rules.iter().copied();
        rules.find(|rule| labels.contains(&rule.label.trim().to_lowercase()))
    }

    async fn start_run(&self, rule: &Intake, issue: &Issue) -> Result<Id> {
        let new = NewRun {
            design: rule.design.clone(),
            version: None,
            repository: self.repository.clone(),
            base: rule.base.clone(),
            task: issue.task(),
            environment: rule.environment.clone(),
            budget_usd: rule.budget_usd,
        };
        let task = Task {
            issue: Some(issue.number),
            reviewers: rule.reviewers.clone(),
        };
        self.app.store.start_run(&new, &task, &self.origin).await
    }

    /// Logs that a run has started, and returns the line for the forge.
    fn log_start(&self, run: &Id) -> String {
        tracing::info!(%run, by = %self.origin.by, "started by a webhook");
        format!("started run {run}")
    }
}

fn new_labels(mut labels: Vec<String>, before: &[String]) -> Vec<String> {
    labels.retain(|label| !before.contains(label));
    labels
}
