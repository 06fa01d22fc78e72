//! Acts on how an errand ended.

use std::time::Duration;

use connect_policy::Id;
use connect_protocol::errands::ErrandResult;
use connect_protocol::forge::{HoldPosition, PullRequestReading};

use super::watching::{pause_after, read_again};
use crate::app::App;
use crate::assignment::is_commit_hash;
use crate::error::{Error, Result};
use crate::intake;
use crate::store::{ReleaseOutcome, TakenErrand, Wish};
use crate::text::one_line;

/// The most characters that are kept of a device's reason.
const REASON_LENGTH: usize = 1000;
/// How often a look at teams that was refused is tried again, before the person is told.
const TEAM_RETRIES: u32 = 3;
/// How far a list of changes reaches back into the one before. A forge may show a change late.
const OVERLAP: Duration = Duration::from_secs(5);

/// Acts on an errand's result, and then takes it off the queue. One that the device no longer has
/// is ignored, because another try follows.
pub(crate) async fn report(app: &App, device: &Id, id: &Id, result: ErrandResult) -> Result<()> {
    let errands = app.store.errands_of(device).await?;
    let Some(errand) = errands.into_iter().find(|errand| errand.id == *id) else {
        return Ok(());
    };
    match result {
        ErrandResult::Failed { why, retry_after } => {
            let why = one_line(&why, REASON_LENGTH);
            tracing::warn!(%device, "cannot {} yet: {why}", errand.wish.purpose());
            note_failure(app, &errand.wish, why).await?;
            let pause = retry_after.map(|span| span.0);
            return app.store.retry_errand(&errand, pause).await;
        }
        // Another device's token may see the teams.
        ErrandResult::Refused { .. }
            if matches!(errand.wish, Wish::FindTeams { .. }) && errand.failures < TEAM_RETRIES =>
        {
            return app.store.retry_errand(&errand, None).await;
        }
        ErrandResult::Refused { why } => {
            let why = one_line(&why, REASON_LENGTH);
            tracing::warn!(%device, "cannot {}: {why}", errand.wish.purpose());
            note_refusal(app, &errand, why).await?;
        }
        result => note_success(app, &errand, result).await?,
    }
    app.store.finish_errand(id).await
}

async fn note_success(app: &App, errand: &TakenErrand, result: ErrandResult) -> Result<()> {
    let store = &app.store;
    match (&errand.wish, result) {
        (Wish::FindRepositories { pattern }, ErrandResult::Repositories { repositories }) => {
            for repository in repositories.iter().filter(|it| pattern.matches(it)) {
                intake::watch(app, repository).await?;
            }
            store
                .ask_after(&errand.wish, pause_after(app, u32::MAX))
                .await
        }
        (
            Wish::ListChanged {
                repository,
                quiet_rounds,
                ..
            },
            ErrandResult::Changed { changed, read_at },
        ) => {
            intake::note_changes(app, repository, &changed).await?;
            let quiet_rounds = if changed.is_empty() {
                quiet_rounds.saturating_add(1)
            } else {
                0
            };
            let next = Wish::ListChanged {
                repository: repository.clone(),
                since: read_at.checked_sub(OVERLAP).unwrap_or(read_at),
                quiet_rounds,
            };
            store.ask_after(&next, pause_after(app, quiet_rounds)).await
        }
        (Wish::ReadIssue(thread), ErrandResult::Issue(reading))
            if reading.issue.number == thread.number =>
        {
            intake::note_issue(app, errand, thread, &reading).await
        }
        (
            Wish::ReadPullRequest {
                thread,
                lineage,
                undecided,
            },
            ErrandResult::PullRequest(reading),
        ) if names_commits(&reading) => {
            store.set_forge_problem(lineage, None).await?;
            intake::note_pull_request(app, errand, thread, lineage, &reading).await?;
            read_again(app, thread, lineage, *undecided, &reading).await
        }
        (Wish::FindTeams { heard, .. }, ErrandResult::Teams { teams }) => {
            intake::hear_with_teams(app, heard, &teams).await.map(drop)
        }
        (
            Wish::Release {
                lineage, release, ..
            },
            ErrandResult::Done,
        ) => {
            let noted = store.note_release(lineage, &release.commit, ReleaseOutcome::Done);
            noted.await
        }
        (Wish::PostStatus(_), ErrandResult::Done) => set_problem(app, &errand.wish, None).await,
        (Wish::PostReply { .. } | Wish::Acknowledge { .. }, ErrandResult::Done) => Ok(()),
        _ => Err(Error::Invalid(
            "this is no result of that errand".to_owned(),
        )),
    }
}

/// Whether all that stands for a commit in the reading is a hash.
fn names_commits(reading: &PullRequestReading) -> bool {
    let holds = match &reading.hold {
        HoldPosition::BuiltOn { holds } => holds.as_slice(),
        HoldPosition::Nowhere | HoldPosition::Tip => &[],
    };
    is_commit_hash(&reading.commit) && holds.iter().all(|hold| is_commit_hash(hold))
}

/// Shows on the run why an errand that will be tried again has not worked.
async fn note_failure(app: &App, wish: &Wish, why: String) -> Result<()> {
    let Wish::Release {
        lineage, release, ..
    } = wish
    else {
        return set_problem(app, wish, Some(why)).await;
    };
    let delayed = ReleaseOutcome::Delayed(why);
    app.store
        .note_release(lineage, &release.commit, delayed)
        .await
}

/// Tells whoever waits for an errand that it cannot be done.
async fn note_refusal(app: &App, errand: &TakenErrand, why: String) -> Result<()> {
    let store = &app.store;
    match &errand.wish {
        Wish::Release {
            lineage,
            release,
            asked_on,
        } => {
            let is_open = store.branch(lineage).await?.why_finished().is_none();
            if let Some(thread) = asked_on.as_ref().filter(|_| is_open) {
                let text = format!("CI is still held: {why}.");
                store
                    .ask(&Wish::reply(thread, errand.id.as_str(), text))
                    .await?;
            }
            let refused = ReleaseOutcome::Refused(why);
            store.note_release(lineage, &release.commit, refused).await
        }
        Wish::FindTeams { heard, .. } => {
            let why = format!("the teams in `allow` cannot be read: {why}; then try again");
            intake::hear_of_failure(app, heard, &why).await.map(drop)
        }
        // A credential or a name may be mended, and nothing else would start these again.
        wish @ (Wish::FindRepositories { .. } | Wish::ListChanged { .. }) => {
            store.ask_after(wish, pause_after(app, u32::MAX)).await
        }
        wish => set_problem(app, wish, Some(why)).await,
    }
}

/// Records why the thread of a wish cannot be kept up to date, or that it can.
async fn set_problem(app: &App, wish: &Wish, why: Option<String>) -> Result<()> {
    let (Wish::PostStatus(thread) | Wish::ReadPullRequest { thread, .. }) = wish else {
        return Ok(());
    };
    match app.store.current_run(thread).await? {
        Some(run) => app.store.set_forge_problem(&run.lineage, why).await,
        None => Ok(()),
    }
}
