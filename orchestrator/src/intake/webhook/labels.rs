//! Finds out from a webhook whether a rule's label is new on an issue.

use connect_protocol::forge::{Act, Activity, Issue};

use super::delivery::{Delivery, time_of};
use crate::error::Result;
use crate::intake::hearing::{hear, hear_of_failure};
use crate::store::Heard;
use crate::token;

/// How far apart a forge may put the time of a label and that of the change to its issue.
const SAME_MOMENT_MS: i64 = 2000;

impl Delivery<'_> {
    /// Starts a run if a rule's label was added to the issue.
    ///
    /// `reported` has the labels that the forge says are new. Where it does not say, they are
    /// inferred from the labels that the issue had at its last webhook.
    pub(super) async fn on_labels(
        &self,
        issue: Issue,
        reported: Option<Vec<String>>,
    ) -> Result<String> {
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
}

fn in_lower_case(labels: &[String]) -> Vec<String> {
    labels.iter().map(|label| label.to_lowercase()).collect()
}
