//! Gathers what a pull request says: what changed, what tested it, what a review found, and the cost.

use connect_policy::{Design, Id, Phase, PhaseName, Tool, Usd, is_approval};
use connect_protocol::runs::{Attempt, RunSummary};
use connect_protocol::work::{Delivery, Review, TestRun};
use connect_protocol::{AttemptResult, Outcome};
use rust_decimal::Decimal;

use crate::app::App;
use crate::checks::{self, LatestCheck};
use crate::error::Result;
use crate::text::shortened;

/// The most characters of one attempt's summary in a pull request.
const SUMMARY_LENGTH: usize = 4000;
/// A pull request has the summaries of this many commits: the first, and the latest ones.
const MAX_SUMMARIES: usize = 10;
/// A longer command is a script, and only its phase is named.
const COMMAND_LENGTH: usize = 200;

/// An attempt that has a result.
struct Finished<'a> {
    id: &'a Id,
    phase: &'a PhaseName,
    result: &'a AttemptResult,
}

/// The summary of an attempt that committed.
struct Change<'a> {
    phase: &'a PhaseName,
    summary: String,
}

/// Describes the whole branch, because a follow-up rewrites the pull request of the run before it.
pub(super) async fn describe_pull_request(
    app: &App,
    run: &RunSummary,
    design: &Design,
    lineage: &Id,
) -> Result<Delivery> {
    let reported = app.store.lineage(lineage).await?;
    let attempts: Vec<Finished<'_>> = reported.iter().filter_map(Finished::of).collect();
    let changes = changes(app, &attempts).await?;
    let under_phase = |change: &Change<'_>| format!("{}:\n{}", change.phase, change.summary);
    let labelled: Vec<String> = changes.iter().map(under_phase).collect();
    let branch = app.store.branch(lineage).await?;
    let checks = checks::latest(&reported, branch.ci.as_ref());
    let mut tests: Vec<TestRun> = checks.iter().map(test_of_check).collect();
    tests.extend(other_tests(design, &attempts));
    Ok(Delivery {
        title: run.title.clone(),
        summary: labelled.join("\n\n"),
        changes: changes.into_iter().map(|change| change.summary).collect(),
        tests,
        review: review(app, design, &attempts).await?,
        cost_usd: cost(&attempts),
        issue: run.issue,
        run_url: app.run_url(&run.id),
        pull_request: branch.pull_request.map(|known| known.number),
    })
}

/// Returns the summaries of the attempts that committed, oldest first.
///
/// One that starts with the same line as an earlier one of its phase rewrites it, and takes its place.
async fn changes<'a>(app: &App, attempts: &[Finished<'a>]) -> Result<Vec<Change<'a>>> {
    let mut committers: Vec<_> = attempts.iter().filter(|each| each.committed()).collect();
    // The first says why the branch exists.
    if committers.len() > MAX_SUMMARIES {
        committers.drain(1..=committers.len() - MAX_SUMMARIES);
    }

    let mut changes: Vec<Change<'a>> = Vec::new();
    for attempt in committers {
        let change = Change {
            phase: attempt.phase,
            summary: summary_of(app, attempt.id).await?,
        };
        match changes.iter_mut().find(|old| change.supersedes(old)) {
            Some(old) => *old = change,
            None => changes.push(change),
        }
    }
    Ok(changes)
}

fn test_of_check(latest: &LatestCheck<'_>) -> TestRun {
    TestRun {
        phase: latest.attempt.phase.to_string(),
        command: if_short(&latest.check.command),
        passed: latest.check.passed,
        check: Some(latest.check.clone()),
        evidence: latest.evidence.cloned(),
        is_outdated: latest.is_outdated,
    }
}

/// Returns how each other command last ended since the last commit. One that has made a commit is no test.
fn other_tests(design: &Design, attempts: &[Finished<'_>]) -> Vec<TestRun> {
    let last_commit = attempts.iter().rposition(Finished::committed);
    let since = &attempts[last_commit.map_or(0, |index| index + 1)..];
    let test_run = |phase: &Phase| {
        let command = phase.run.as_deref()?;
        let is_of_phase = |attempt: &&Finished<'_>| *attempt.phase == phase.name;
        let attempt = since.iter().rfind(is_of_phase)?;
        let has_committed = attempts.iter().filter(is_of_phase).any(Finished::committed);
        if has_committed || attempt.result.check.is_some() {
            return None;
        }
        let verdict = attempt.result.verdict.as_deref();
        let has_approved = verdict.is_none_or(is_approval);
        Some(TestRun {
            phase: phase.name.to_string(),
            command: if_short(command),
            passed: attempt.completed() && (has_approved || phase.next.is_none()),
            check: None,
            evidence: None,
            is_outdated: false,
        })
    };
    design.phases.iter().filter_map(test_run).collect()
}

/// Returns a command if it is one short line.
fn if_short(command: &str) -> Option<String> {
    let command = command.trim();
    let is_short = command.len() <= COMMAND_LENGTH && !command.contains('\n');
    is_short.then(|| command.to_owned())
}

/// Returns what the latest reviewing phase found. An agent that ran before the first commit reviewed nothing.
async fn review(app: &App, design: &Design, attempts: &[Finished<'_>]) -> Result<Option<Review>> {
    let mut is_outdated = false;
    let since_first_commit = attempts.iter().skip_while(|each| !each.committed());
    let candidates: Vec<_> = since_first_commit.collect();
    for attempt in candidates.into_iter().rev() {
        let phase = design.phase(attempt.phase);
        if attempt.committed() {
            is_outdated = true;
        } else if attempt.completed() && phase.is_some_and(|phase| reviews(phase, attempt)) {
            return Ok(Some(Review {
                phase: attempt.phase.to_string(),
                verdict: attempt.result.verdict.clone(),
                findings: summary_of(app, attempt.id).await?,
                is_outdated,
            }));
        }
    }
    Ok(None)
}

/// Whether an agent gave a verdict, in a phase that is there to judge and not to edit.
fn reviews(phase: &Phase, attempt: &Finished<'_>) -> bool {
    let is_judge = phase.next.is_some() || !phase.tools.contains(&Tool::Edit);
    phase.model.is_some() && is_judge && attempt.result.verdict.is_some()
}

fn cost(attempts: &[Finished<'_>]) -> Decimal {
    let costs = attempts.iter().map(|each| each.result.usage.cost_usd);
    let valid = costs.filter_map(|cost| Usd::try_from(cost).ok());
    valid.map(|cost| cost.get()).sum::<Decimal>().normalize()
}

/// Returns the start of an attempt's `summary.md`.
async fn summary_of(app: &App, attempt: &Id) -> Result<String> {
    // A character takes up to four bytes.
    let max_bytes = 4 * SUMMARY_LENGTH;
    let blobs = &app.blobs;
    let bytes = blobs
        .read_artefact(attempt, "summary.md", max_bytes)
        .await?;
    let bytes = bytes.unwrap_or_default();
    Ok(shortened(&String::from_utf8_lossy(&bytes), SUMMARY_LENGTH))
}

impl<'a> Finished<'a> {
    fn of(attempt: &'a Attempt) -> Option<Self> {
        Some(Self {
            id: &attempt.id,
            phase: &attempt.phase,
            result: attempt.result.as_ref()?,
        })
    }

    fn committed(&self) -> bool {
        self.result.commit.is_some()
    }

    fn completed(&self) -> bool {
        self.result.outcome == Outcome::Completed
    }
}

impl Change<'_> {
    fn supersedes(&self, old: &Self) -> bool {
        self.phase == old.phase && self.headline() == old.headline()
    }

    /// Returns the first line that is no heading. Unrelated summaries share headings such as "Summary".
    fn headline(&self) -> &str {
        let is_heading = |line: &str| line.starts_with('#') || line.ends_with([':', '*']);
        let mut lines = self.summary.lines().map(str::trim);
        let headline = lines.find(|line| !line.is_empty() && !is_heading(line));
        headline.unwrap_or(&self.summary)
    }
}
