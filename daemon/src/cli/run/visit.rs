//! Points an attempt that will push nothing, a shell or a check, at any branch or commit.

use super::request::Prepared;
use crate::repo::LocalRepo;

/// Has the attempt start at `revision`, which must exist. With `None` it starts at the base.
pub(in crate::cli) async fn start_at(prepared: &mut Prepared, revision: Option<String>) {
    if !could_be_the_runs_branch(prepared).await {
        prepared.request.branch = None;
    }
    let start = prepared.request.start.get_or_insert_default();
    start.is_visit = true;
    start.branch_from = revision;
}

/// Whether a run could have the request's branch as its own. Any other branch only says which commit to open.
async fn could_be_the_runs_branch(prepared: &Prepared) -> bool {
    let request = &prepared.request;
    let Some(branch) = &request.branch else {
        return false;
    };
    if let Some(local) = LocalRepo::working_copy(&request.repository)
        && local.has_checked_out(branch).await.unwrap_or(true)
    {
        return false;
    }
    let policy = prepared.policies.for_operator(&request.repository);
    policy.is_ok_and(|file| {
        file.policy
            .git
            .admit_branch(Some(branch), &request.run)
            .is_ok()
    })
}
