//! Handles people's calls about designs, runs and attempts.

use axum::Json;
use axum::extract::{Path, Query, State};
use bytes::Bytes;
use connect_policy::{Id, Name};
use connect_protocol::Receipt;
use connect_protocol::runs::{
    Control, DesignSource, DesignVersion, Environment, FollowUp, HistoryEntry, Page, Paging,
    ReleaseRequest, RunDetail, RunFilter, RunRequest, RunSummary,
};
use connect_protocol::work::{LOG_CHUNK, LogOffset};

use super::auth::{Admin, Viewer};
use super::tar::Tar;
use crate::app::AppState;
use crate::error::Result;
use crate::steer;
use crate::store::{Origin, Task};

/// Checks a design, and saves it as its next version.
pub(super) async fn save_design(
    admin: Admin,
    State(app): AppState,
    Json(design): Json<DesignSource>,
) -> Result<Json<DesignVersion>> {
    let saved = app.store.save_design(design.source, &admin.name).await?;
    Ok(Json(saved))
}

/// Lists the versions of all designs.
pub(super) async fn designs(
    _: Viewer,
    State(app): AppState,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<DesignVersion>>> {
    app.store.designs(&paging).await.map(Json)
}

/// Returns the source of one version of a design.
pub(super) async fn design(
    _: Viewer,
    State(app): AppState,
    Path((name, version)): Path<(Name, u32)>,
) -> Result<Json<DesignSource>> {
    let key = app.store.resolve_design(&name, Some(version)).await?;
    let source = app.store.design_source(&key).await?;
    Ok(Json(DesignSource { source }))
}

/// Shows what each environment has spent this month.
pub(super) async fn environments(
    _: Viewer,
    State(app): AppState,
) -> Result<Json<Vec<Environment>>> {
    app.store.environments().await.map(Json)
}

/// Starts a run of a saved design, or a trial of a design that comes with the request.
pub(super) async fn start(
    admin: Admin,
    State(app): AppState,
    Json(request): Json<RunRequest>,
) -> Result<Json<RunSummary>> {
    let RunRequest { run: new, source } = request;
    let origin = Origin::named(&admin.name);
    let run = match source {
        Some(source) => app.store.start_trial(&new, source, &origin).await?,
        None => app.store.start_run(&new, &Task::default(), &origin).await?,
    };
    app.store.summary(&run).await.map(Json)
}

/// Starts a follow-up on a run's branch, or adds the comment to a follow-up that exists.
pub(super) async fn follow_up(
    admin: Admin,
    State(app): AppState,
    Path(parent): Path<Id>,
    Json(FollowUp { comment }): Json<FollowUp>,
) -> Result<Json<RunSummary>> {
    let origin = Origin::named(&admin.name);
    let (run, _is_new) = app.store.follow_up(&parent, &comment, &origin).await?;
    app.store.summary(&run).await.map(Json)
}

/// Asks a device to let the forge's CI run on a run's branch. The run's `ci` shows what comes of it.
pub(super) async fn release(
    admin: Admin,
    State(app): AppState,
    Path(run): Path<Id>,
    Json(ReleaseRequest { commit }): Json<ReleaseRequest>,
) -> Result<Json<RunSummary>> {
    let origin = Origin::named(&admin.name);
    let seen = commit.as_deref();
    app.store.release(&run, seen, None, &origin).await?;
    app.store.summary(&run).await.map(Json)
}

/// Lists runs, newest first.
pub(super) async fn list(
    _: Viewer,
    State(app): AppState,
    Query(filter): Query<RunFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<RunSummary>>> {
    app.store.runs(&filter, &paging).await.map(Json)
}

/// Shows a run with its attempts.
pub(super) async fn show(
    _: Viewer,
    State(app): AppState,
    Path(run): Path<Id>,
) -> Result<Json<RunDetail>> {
    app.store.run(&run).await.map(Json)
}

/// Lists a run's events, and who caused them.
pub(super) async fn history(
    _: Viewer,
    State(app): AppState,
    Path(run): Path<Id>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<HistoryEntry>>> {
    app.store.history(&run, &paging).await.map(Json)
}

/// Answers, approves, rejects, pauses, resumes, stops or restarts a run.
pub(super) async fn control(
    admin: Admin,
    State(app): AppState,
    Path(run): Path<Id>,
    Json(control): Json<Control>,
) -> Result<Json<RunSummary>> {
    steer::control(&app, &run, control, &admin.name).await?;
    app.store.summary(&run).await.map(Json)
}

/// Returns up to [`LOG_CHUNK`] bytes of an attempt's log.
pub(super) async fn log(
    _: Viewer,
    State(app): AppState,
    Path(attempt): Path<Id>,
    Query(LogOffset { offset }): Query<LogOffset>,
) -> Result<Bytes> {
    app.store.check_attempt(&attempt).await?;
    let bytes = app.blobs.read_log(&attempt, offset, LOG_CHUNK).await?;
    Ok(Bytes::from(bytes))
}

/// Returns all of an attempt's artefacts.
pub(super) async fn artefacts(
    _: Viewer,
    State(app): AppState,
    Path(attempt): Path<Id>,
) -> Result<Tar> {
    app.store.check_attempt(&attempt).await?;
    app.blobs.sources(&attempt, "").await.map(Tar)
}

/// Returns an attempt's receipt.
pub(super) async fn receipt(
    _: Viewer,
    State(app): AppState,
    Path(attempt): Path<Id>,
) -> Result<Json<Receipt>> {
    app.store.receipt(&attempt).await.map(Json)
}
