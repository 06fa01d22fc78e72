//! The second step: fetches the repository, and works out the rules and the prompt. It starts nothing.

pub(super) mod requirements;
pub(super) mod resume;
mod scope;

use connect_policy::{Grant, Tool};
use connect_protocol::Reason;

use self::resume::EarlierAttempt;
use super::admit::Admitted;
use super::context::AttemptContext;
use crate::agent::briefing::{self, Sources};
use crate::agent::prompt::Briefing;
use crate::amendments::Amendments;
use crate::deadline::Deadline;
use crate::inbox::Inbox;
use crate::repo::Repo;
use crate::sdd;
use crate::skills::Skills;
use crate::store::StateError;
use crate::write_rules::WriteRules;

/// An admitted request, with all that the repository and the inbox say about it.
pub(super) struct Resolved<'a> {
    pub(super) admitted: &'a Admitted<'a>,
    pub(super) repo: Repo,
    pub(super) write_rules: WriteRules,
    pub(super) amendments: Amendments,
    pub(super) earlier: EarlierAttempt,
    pub(super) skills: Skills,
    /// `None` for a phase without a model.
    pub(super) briefing: Option<Briefing>,
}

impl Resolved<'_> {
    /// Returns the grant as it was admitted.
    pub(super) fn grant(&self) -> &Grant {
        self.admitted.grant()
    }
}

/// Resolves a request. Fails unless its prerequisites hold, apart from those that are commands.
pub(super) async fn resolve<'a>(
    attempt: &AttemptContext<'_>,
    admitted: &'a Admitted<'a>,
) -> Result<Resolved<'a>, Reason> {
    attempt.create_scratch()?;
    let deadline = Deadline::of_fetching();
    deadline
        .abandon(attempt.events, work_out(attempt, admitted))
        .await
}

async fn work_out<'a>(
    attempt: &AttemptContext<'_>,
    admitted: &'a Admitted<'a>,
) -> Result<Resolved<'a>, Reason> {
    let grant = admitted.grant();
    let inbox = &attempt.inbox;
    let mut repo = fetch(attempt, admitted).await?;

    let amendments = sdd::before(grant, &repo, inbox).await?;
    requirements::check(&grant.requires, &repo, inbox).await?;
    let write_rules = WriteRules {
        git: grant.git.clone(),
        scope: scope::of(grant, inbox)?,
        stop_points: [grant.stop_points.as_slice(), &amendments.stop_points].concat(),
        reserved_folder: amendments.reserved_folder,
    };
    if let Some(base) = repo.base_branch() {
        attempt.draft.record_base(base);
    }
    attempt.draft.record_start_commit(repo.start());
    note_missing_branch(attempt, grant, &repo);

    let earlier = Box::pin(resume::take_up(attempt, admitted, &write_rules, &mut repo)).await?;
    let account = earlier.account();
    let context = admitted.repo_context(attempt);
    let loading = Skills::load(
        grant,
        &admitted.policy().folder,
        &repo,
        context,
        attempt.events,
    );
    let skills = Box::pin(loading).await?;
    let sources = Sources {
        grant,
        write_rules: &write_rules,
        amendments: &amendments,
        repo: &repo,
        inbox,
        skills: &skills,
        resumed: account.as_deref(),
    };
    let briefing = briefing::brief(sources).await?;
    Ok(Resolved {
        admitted,
        repo,
        write_rules,
        amendments,
        earlier,
        skills,
        briefing,
    })
}

/// Says so if an operator has named a branch that is not there, for a phase that cannot make it.
fn note_missing_branch(attempt: &AttemptContext<'_>, grant: &Grant, repo: &Repo) {
    let request = attempt.request;
    let starts_at_base = request
        .start
        .as_ref()
        .is_some_and(|start| start.branch_from.is_none());
    if let Some(branch) = &request.branch
        && starts_at_base
        && !repo.is_branch_on_remote()
        && !grant.tools.contains(&Tool::Edit)
    {
        let note = format!("there is no branch {branch}, so the phase runs on the base");
        attempt.events.note(note);
    }
}

/// Fetches the base and the run's branch, merges them if the phase asks, and tells the inbox of both.
async fn fetch(attempt: &AttemptContext<'_>, admitted: &Admitted<'_>) -> Result<Repo, Reason> {
    let request = attempt.request;
    let context = admitted.repo_context(attempt);
    let branch = admitted.branch();
    let mut repo = match &request.start {
        Some(start) => Repo::fetch_at(context, start, branch).await?,
        None => {
            let mut repo = Repo::find(context, request.base.as_ref(), branch).await?;
            repo.fetch().await?;
            repo
        }
    };
    if let Some(commit) = &request.must_contain {
        repo.require(commit).await?;
    }
    repo.write_branch_patch(attempt.inbox.folder()).await?;
    if admitted.grant().merge_base {
        repo.merge_in_base(context).await?;
        tell_of_conflicts(&repo, &attempt.inbox)?;
    }
    Ok(repo)
}

fn tell_of_conflicts(repo: &Repo, inbox: &Inbox) -> Result<(), StateError> {
    let conflicts = repo.conflicts().into_iter().flatten();
    let list: String = conflicts
        .map(|path| format!("- {}\n", path.display()))
        .collect();
    if list.is_empty() {
        return Ok(());
    }
    let text = format!(
        "Merging origin/{} left conflicts in these files. Resolve each, and remove its markers. \
         Some have none, such as a binary file or one that a side deleted: `git status` tells which. \
         To keep a file as it is, `git add` it. Do not abort, reset or stash the merge: \
         the base would then not be merged.\n\n{list}",
        repo.base
    );
    Ok(inbox.write_conflicts(&text)?)
}
