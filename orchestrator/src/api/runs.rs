//! Handles people's calls about designs, runs and attempts.

use axum::Json;
use axum::extract::{Path, Query};
use bytes::Bytes;
use connect_policy::{Id, Name};
use connect_protocol::Receipt;
use connect_protocol::bundle::Bundle;
use connect_protocol::runs::{
    Control, DesignOwner, DesignSource, DesignVersion, Environment, FollowUp, HistoryEntry,
    NewDesign, Page, Paging, ReleaseRequest, RunDetail, RunFilter, RunRequest, RunSummary,
};
use connect_protocol::work::{LOG_CHUNK, LogOffset};

use super::tar::Tar;
use crate::access::{Access, Developer};
use crate::error::Result;

/// Checks a design, and saves it as its next version.
pub(super) async fn save_design(
    developer: Developer,
    Json(design): Json<NewDesign>,
) -> Result<Json<DesignVersion>> {
    developer.save_design(design).await.map(Json)
}

/// Lists the versions of all designs.
pub(super) async fn designs(
    access: Access,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<DesignVersion>>> {
    access.designs(&paging).await.map(Json)
}

/// Returns the source of one version of a design.
pub(super) async fn design(
    access: Access,
    Path((name, version)): Path<(Name, u32)>,
    Query(owner): Query<DesignOwner>,
) -> Result<Json<DesignSource>> {
    let design = access.design(&name, Some(version), &owner).await?;
    let source = design.source().await?;
    Ok(Json(DesignSource { source }))
}

/// Shows what each environment has spent this month.
pub(super) async fn environments(access: Access) -> Result<Json<Vec<Environment>>> {
    access.environments().await.map(Json)
}

/// Starts a run of a saved design, or a trial of a design that comes with the request.
pub(super) async fn start(
    developer: Developer,
    Json(RunRequest { run, source }): Json<RunRequest>,
) -> Result<Json<RunSummary>> {
    developer.start_run(run, source).await.map(Json)
}

/// Starts a follow-up on a run's branch, or adds the comment to a follow-up that exists.
pub(super) async fn follow_up(
    developer: Developer,
    Path(parent): Path<Id>,
    Json(FollowUp { comment }): Json<FollowUp>,
) -> Result<Json<RunSummary>> {
    let steering = developer.steering(&parent).await?;
    steering.follow_up(&comment).await.map(Json)
}

/// Asks a device to let the forge's CI run on a run's branch. The run's `ci` shows what comes of it.
pub(super) async fn release(
    developer: Developer,
    Path(run): Path<Id>,
    Json(ReleaseRequest { commit }): Json<ReleaseRequest>,
) -> Result<Json<RunSummary>> {
    let steering = developer.steering(&run).await?;
    steering.release(commit.as_deref()).await?;
    steering.run().summary().await.map(Json)
}

/// Lists runs, newest first.
pub(super) async fn list(
    access: Access,
    Query(filter): Query<RunFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<RunSummary>>> {
    access.runs(&filter, &paging).await.map(Json)
}

/// Shows a run with its attempts.
pub(super) async fn show(access: Access, Path(run): Path<Id>) -> Result<Json<RunDetail>> {
    access.run(&run).await?.detail().await.map(Json)
}

/// Lists a run's events, and who caused them.
pub(super) async fn history(
    access: Access,
    Path(run): Path<Id>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<HistoryEntry>>> {
    access.run(&run).await?.history(&paging).await.map(Json)
}

/// Answers, approves, rejects, pauses, resumes, stops or restarts a run.
pub(super) async fn control(
    developer: Developer,
    Path(run): Path<Id>,
    Json(control): Json<Control>,
) -> Result<Json<RunSummary>> {
    let steering = developer.steering(&run).await?;
    steering.control(control).await?;
    steering.run().summary().await.map(Json)
}

/// Returns up to [`LOG_CHUNK`] bytes of an attempt's log.
pub(super) async fn log(
    access: Access,
    Path(attempt): Path<Id>,
    Query(LogOffset { offset }): Query<LogOffset>,
) -> Result<Bytes> {
    let attempt = access.attempt(&attempt).await?;
    attempt.read_log(offset, LOG_CHUNK).await.map(Bytes::from)
}

/// Returns all of an attempt's artefacts.
pub(super) async fn artefacts(access: Access, Path(attempt): Path<Id>) -> Result<Tar> {
    access.attempt(&attempt).await?.artefacts().await.map(Tar)
}

/// Returns an attempt's receipt.
pub(super) async fn receipt(access: Access, Path(attempt): Path<Id>) -> Result<Json<Receipt>> {
    access.attempt(&attempt).await?.receipt().await.map(Json)
}

/// Returns an attempt's attestation.
pub(super) async fn attestation(access: Access, Path(attempt): Path<Id>) -> Result<Json<Bundle>> {
    let attempt = access.attempt(&attempt).await?;
    attempt.attestation().await.map(Json)
}

/// Lists the attestations of a commit.
pub(super) async fn attestations(
    access: Access,
    Path(commit): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Bundle>>> {
    access.attestations(&commit, &paging).await.map(Json)
}
