//! Stores an attempt's result, charges its cost, and moves its run on.

use connect_policy::{Id, Name};
use connect_protocol::runs::Status;
use connect_protocol::work::Report;
use sqlx::FromRow;

use super::attempts::DeviceAttempt;
use super::attestations::store_attestation;
use super::budgets::charge_environment;
use super::budgets::pool::charge_pool;
use super::clock::now;
use super::columns::{Number, Text, to_json};
use super::devices::AuthenticatedDevice;
use super::handle::Store;
use super::messages;
use super::pull_requests::note_push;
use super::search::commits::note_commits;
use super::spend::Reported;
use super::sql::{Tx, sql, sql_column, sql_rows};
use crate::engine::{Event, Finish, Run};
use crate::error::Result;

/// An attempt whose result has just been stored.
#[derive(FromRow)]
struct ReportedRow {
    #[sqlx(flatten)]
    attempt: Reported,
    /// What was to pay for it when it was claimed, and so holds its reservation.
    #[sqlx(try_from = "Text<Option<Name>>")]
    environment: Option<Name>,
    /// The month in which it started.
    month: String,
    /// The pool that its device was in when it was claimed.
    pool: Option<String>,
    state: String,
    #[sqlx(try_from = "Number")]
    cancelled: bool,
}

impl Store {
    /// Stores and charges a result once, however often it arrives.
    ///
    /// Its cost replaces the reservation. A device that is unsure reports the most that it may
    /// have spent.
    pub(crate) async fn report(
        &self,
        attempt: &DeviceAttempt,
        device: &AuthenticatedDevice,
        report: &Report,
        mut finish: Finish,
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let mut locked = self.lock_for_device(&mut tx, &attempt.run).await?;
        let Some(stored) = store_result(&mut tx, &attempt.id, device, report).await? else {
            return Ok(());
        };
        store_attestation(&mut tx, &attempt.id, report).await?;
        messages::note_end(&mut tx, &locked.design, attempt, report).await?;
        let is_late = stored.state == "lost" || stored.cancelled;
        finish.superseded =
            is_late && is_superseded(&mut tx, &locked.run, &attempt.id, device).await?;

        if let Some(environment) = &stored.environment {
            let spent =
                charge_environment(&mut tx, environment, &stored.month, finish.cost).await?;
            self.check_monthly_budget(&mut tx, environment, &stored.month, spent)
                .await?;
        }
        if let Some(pool) = &stored.pool
            && !finish.cost.get().is_zero()
        {
            charge_pool(&mut tx, pool, finish.cost).await?;
        }
        let model = report.receipt.as_ref().and_then(|it| it.model.clone());
        self.add_charge(&mut tx, &locked, &stored.attempt, model, finish.cost)
            .await?;

        if let Some(receipt) = &report.receipt
            && receipt.start_commit.is_some()
        {
            remember_mirror(&mut tx, &attempt.run, device).await?;
        }
        if finish.superseded {
            note_commits(&mut tx, &attempt.run, &report.result).await?;
        } else {
            note_push(&mut tx, &locked, &report.result).await?;
        }
        let was_live = !locked.run.status().has_ended();
        let finished = Event::Finished(finish);
        self.apply(&mut tx, &mut locked, &finished, &device.actor())
            .await?;
        if was_live && locked.run.status() == Status::Shipped && locked.is_on_forge() {
            self.follow_up_on_late_messages(&mut tx, &locked).await?;
        }
        self.check_run_budget(&mut tx, &locked.run).await?;
        self.commit_and_wake(tx).await
    }
}

/// Stores the result and frees the reserved money. Returns `None` if the attempt has a result
/// already.
async fn store_result(
    tx: &mut Tx,
    attempt: &Id,
    device: &AuthenticatedDevice,
    report: &Report,
) -> Result<Option<ReportedRow>> {
    let update = sql_rows!(
        ReportedRow,
        "UPDATE attempts
         SET state = CASE state WHEN 'running' THEN 'finished' ELSE state END,
             finished_at = $1, result = $2, receipt = $3, commit_required = $4, reserved = NULL
         WHERE id = $5 AND device = $6 AND finished_at IS NULL
         RETURNING id, number, phase, claimed_at, environment, month, pool, state, cancelled",
        now(),
        to_json(&report.result)?,
        report.receipt.as_ref().map(to_json).transpose()?,
        i64::from(report.result.commit.is_some()),
        attempt.as_str(),
        device.id.as_str()
    );
    Ok(update.fetch_optional(&mut **tx).await?)
}

/// Whether a later attempt of the same run may have run, or the device has been revoked.
///
/// A claim takes the run's lock too, so none can begin while the caller holds it.
async fn is_superseded(
    tx: &mut Tx,
    run: &Run,
    attempt: &Id,
    device: &AuthenticatedDevice,
) -> Result<bool> {
    let select_later = sql_column!(
        Text<Id>,
        "SELECT id FROM attempts
         WHERE run = $1 AND claimed_at IS NOT NULL
           AND number > (SELECT number FROM attempts WHERE id = $2)",
        run.id.as_str(),
        attempt.as_str()
    );
    for Text(later) in select_later.fetch_all(&mut **tx).await? {
        if !run.ran_nothing(&later) {
            return Ok(true);
        }
    }
    let select_revoked = sql!(
        "SELECT id FROM devices WHERE id = $1 AND state = 'revoked'",
        device.id.as_str()
    );
    Ok(select_revoked.fetch_optional(&mut **tx).await?.is_some())
}

/// Records that the device has fetched the run's repository, so that it is preferred next time.
async fn remember_mirror(tx: &mut Tx, run: &Id, device: &AuthenticatedDevice) -> Result<()> {
    let insert = sql!(
        "INSERT INTO mirrors (repository, device) SELECT repository, $1 FROM runs WHERE id = $2
         ON CONFLICT DO NOTHING",
        device.id.as_str(),
        run.as_str()
    );
    insert.execute(&mut **tx).await?;
    Ok(())
}
