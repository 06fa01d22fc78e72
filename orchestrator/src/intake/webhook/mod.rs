//! Checks a webhook, and acts on its event.
//!
//! A webhook counts only under the `[[intake]]` rules whose secret signed it and whose pattern
//! matches its repository.

use std::time::Duration;

use connect_policy::{RepoUrl, Trigger};
use connect_protocol::forge::{Act, Activity, Issue, Person, PullRequestState};
use jiff::Timestamp;
use ring::hmac;

use super::forges::{Forge, ForgeEvent};
use super::hearing::{hear, hear_of_failure};
use super::keys::key_of;
use super::labels::SAME_MOMENT_MS;
use super::readings::watch;
use crate::app::App;
use crate::config::{Intake, signing_key};
use crate::error::{Error, Result};
use crate::store::{Heard, Thread, Wish, now};
use crate::text::one_line;
use crate::token;

/// How far a forge's clock may be behind ours. A webhook that seems older than this has been delayed.
const CLOCK_TOLERANCE_MS: i64 = 10_000;
/// How long a forge gets to find the conflicts that a push has made, or to send all webhooks of a
/// failed job.
const SETTLING: Duration = Duration::from_secs(2);
/// How long a pull request that was marked as ready may stay so without a release.
const TIME_TO_RELEASE: Duration = Duration::from_secs(5);

/// Checks a webhook and acts on it. Returns a line for the forge's delivery log.
pub(crate) async fn receive(
    app: &App,
    forge: &Forge,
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
    if !forge.events.contains(&event) {
        return Ok("ignored: not an event that concerns runs".to_owned());
    }
    let webhook = (forge.parse)(event, body).map_err(|error| {
        Error::Invalid(format!("the payload must be the forge's JSON: {error}"))
    })?;
    let repository = &webhook.repository;
    rules.retain(|rule| rule.repository.matches(repository));
    if rules.is_empty() {
        tracing::warn!(
            "a signed webhook is for {repository}, which no [[intake]] rule with its secret lists"
        );
        return Err(Error::Unauthenticated(
            "no [[intake]] rule with this secret lists the repository; \
             if it has been renamed, correct `repository`",
        ));
    }
    watch(app, repository).await?;

    let delivery = Delivery {
        app,
        repository,
        sender: &webhook.sender,
        body,
        rules,
    };
    match webhook.event {
        Some(event) => delivery.handle(event).await,
        None => Ok("ignored: not an action that concerns runs".to_owned()),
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

/// A webhook whose signature and repository have been checked.
struct Delivery<'a> {
    app: &'a App,
    repository: &'a RepoUrl,
    sender: &'a Person,
    body: &'a [u8],
    /// The rules for this secret and repository.
    rules: Vec<&'a Intake>,
}

impl Delivery<'_> {
    async fn handle(&self, event: ForgeEvent) -> Result<String> {
        match event {
            ForgeEvent::Labelled { issue, added } => self.on_labels(issue, added).await,
            ForgeEvent::Acted { number, activity } => self.on_activity(number, activity).await,
            ForgeEvent::IssueState {
                number,
                is_open,
                at,
            } => {
                let (store, issue) = (&self.app.store, self.thread(number));
                let by = self.by();
                store
                    .set_issue_state(&issue, is_open, time_of(at), &by)
                    .await?;
                Ok("noted the issue's state".to_owned())
            }
            ForgeEvent::PullRequestState { number, state } => self.read(number, Some(state)).await,
            ForgeEvent::PullRequestChanged { number } => self.read(number, None).await,
            ForgeEvent::CheckFailed { commit, job } => self.on_failed_check(&commit, job).await,
            ForgeEvent::Pushed { branch } => self.on_push(&branch).await,
        }
    }

    /// Starts a run if a rule's label was added to the issue.
    ///
    /// `reported` has the labels that the forge says are new. Where it does not say, they are
    /// inferred from the labels that the issue had at its last webhook.
    async fn on_labels(&self, issue: Issue, reported: Option<Vec<String>>) -> Result<String> {
        let store = &self.app.store;
        let key = format!("{}#{}", self.repository, issue.number);
        let labels = in_lower_case(&issue.labels);
        // Remembered whoever the sender is. Otherwise a stranger's label would count as new in an
        // allowed user's next edit.
        let before = store.swap_labels(&key, &labels).await?;
        let added = match &reported {
            Some(reported) => in_lower_case(reported),
            None => labels
                .into_iter()
                .filter(|it| !before.contains(it))
                .collect(),
        };
        // To replace an issue's labels, Gitea first reports that it has none. All then seem new.
        let may_be_replacement = reported.is_none() && added.len() > 1;

        let handled = self.on_added(issue, &added, may_be_replacement).await;
        if handled.is_err() {
            // The labels must be new again, so that a redelivery works once the cause is fixed.
            store.swap_labels(&key, &before).await?;
        }
        handled
    }

    async fn on_added(
        &self,
        issue: Issue,
        added: &[String],
        may_be_replacement: bool,
    ) -> Result<String> {
        let store = &self.app.store;
        let mut rules = self.rules.clone();
        rules.retain(|rule| added.contains(&rule.plain_label()));
        let Some(label) = rules.first().map(|rule| rule.plain_label()) else {
            return Ok("ignored: no rule's label was added".to_owned());
        };
        let thread = self.thread(issue.number);
        let labelling = store.labelling(&thread, &label).await?;
        let caught_up_at = labelling.and_then(|earlier| earlier.caught_up_at);
        let changed_at = issue.updated_at.as_millisecond();
        if caught_up_at.is_some_and(|at| changed_at <= at + SAME_MOMENT_MS) {
            return Ok("ignored: this label has been caught up on".to_owned());
        }

        let heard = Heard {
            thread: thread.clone(),
            // The body is signed and the delivery's id is not, so the body is what counts as seen.
            key: token::sha256(self.body),
            done_at: time_of(issue.updated_at),
            was_read: false,
            rules: rules.iter().map(|rule| rule.name()).collect(),
            activity: Activity {
                by: self.sender.clone(),
                at: issue.updated_at,
                act: Act::Labelled { label },
            },
            issue: Some(issue),
        };
        let line = if may_be_replacement && store.current_run(&thread).await?.is_some() {
            let why = "the issue has a run, and several labels seem new; \
                       for another run, remove the label and add it alone";
            hear_of_failure(self.app, &heard, why).await?
        } else {
            hear(self.app, heard).await?
        };
        for rule in rules {
            store
                .note_labelling(&thread, &rule.plain_label(), None)
                .await?;
        }
        Ok(line)
    }

    async fn on_activity(&self, number: u64, activity: Activity) -> Result<String> {
        let thread = self.thread(number);
        let lineage = self.app.store.lineage_of_pull_request(&thread).await?;
        let is_marked_ready = activity.act == Act::MarkedReady;
        let heard = Heard {
            key: key_of(&thread, &activity),
            done_at: time_of(activity.at),
            thread: thread.clone(),
            activity,
            was_read: false,
            rules: self.rules.iter().map(|rule| rule.name()).collect(),
            issue: None,
        };
        let line = hear(self.app, heard).await?;
        if is_marked_ready && let Some(lineage) = lineage {
            // If CI is still held by then, this makes it a draft again.
            let read = Wish::read_pull_request(thread, lineage);
            self.app.store.ask_after(&read, TIME_TO_RELEASE).await?;
        }
        Ok(line)
    }

    /// Records a pull request's new state if it has one, and has a device read the rest.
    async fn read(&self, number: u64, state: Option<PullRequestState>) -> Result<String> {
        let store = &self.app.store;
        let thread = self.thread(number);
        let Some(lineage) = store.lineage_of_pull_request(&thread).await? else {
            return Ok("ignored: no run opened this pull request".to_owned());
        };
        // Asked for first, so that a reading which is under way cannot undo the new state.
        store
            .ask(&Wish::read_pull_request(thread, lineage.clone()))
            .await?;
        if let Some(state) = state {
            store
                .set_pull_request_state(&lineage, state, &self.by())
                .await?;
        }
        Ok("a device will read the pull request".to_owned())
    }

    async fn on_failed_check(&self, commit: &str, job: Option<u64>) -> Result<String> {
        let store = &self.app.store;
        for open in store.open_pull_requests(self.repository).await? {
            let ci = store.branch(&open.lineage).await?.ci;
            if ci.is_none_or(|ci| ci.commit != commit) {
                continue;
            }
            if let Some(job) = job {
                store.note_failed_job(&open.lineage, job).await?;
            }
            let read = Wish::read_pull_request(self.thread(open.number), open.lineage);
            store.ask_after(&read, SETTLING).await?;
            return Ok("a device will read the checks".to_owned());
        }
        Ok("ignored: not the last commit of a run's pull request".to_owned())
    }

    /// Has the pull requests into a branch read, whose designs repair conflicts. No forge sends an
    /// event for a conflict.
    async fn on_push(&self, branch: &str) -> Result<String> {
        let store = &self.app.store;
        let mut count = 0;
        for open in store.open_pull_requests(self.repository).await? {
            let (run, design) = store.newest_state(&open.lineage).await?;
            let base = run.carried.base.as_ref();
            let is_into_branch = base.is_some_and(|base| base.as_str() == branch);
            if is_into_branch && design.entry_for(Trigger::Conflict).is_some() {
                let read = Wish::read_pull_request(self.thread(open.number), open.lineage);
                store.ask_after(&read, SETTLING).await?;
                count += 1;
            }
        }
        Ok(format!("pull requests to check for conflicts: {count}"))
    }

    fn thread(&self, number: u64) -> Thread {
        Thread {
            repository: self.repository.clone(),
            number,
        }
    }

    fn by(&self) -> String {
        format!("forge:{}", one_line(&self.sender.login, 100))
    }
}

/// Returns when something happened by our clock: now, unless its webhook has been delayed.
fn time_of(forge_time: Timestamp) -> i64 {
    now().min(forge_time.as_millisecond() + CLOCK_TOLERANCE_MS)
}

fn in_lower_case(labels: &[String]) -> Vec<String> {
    labels.iter().map(|label| label.to_lowercase()).collect()
}
