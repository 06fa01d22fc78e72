//! An attempt from its claim to its result.

use std::collections::BTreeSet;

use connect_policy::{Design, Id, PhaseName, Reviewer, Usd};
use connect_protocol::work::{Lease, Report};

use super::runs::lock;
use super::{Columns, Member, ORCHESTRATOR, Store, budgets, json, now};
use crate::engine::{Event, Finish, Inputs};
use crate::error::{Error, Result};

/// An attempt, as the device that holds or held it may know it.
pub struct Held {
    pub id: Id,
    pub run: Id,
    pub lineage: Id,
    pub phase: PhaseName,
    pub cap: Option<Usd>,
    /// Why the cap is less than the phase wanted, if it is.
    pub shortfall: Option<String>,
    pub running: bool,
    pub reported: bool,
    uploading: bool,
}

impl Store {
    /// Another device's attempt is as unknown as one that does not exist.
    pub async fn held(&self, attempt: &Id, device: &Member) -> Result<Held> {
        let row = sql!(
            "SELECT run, lineage, phase, cap, shortfall, state, finished_at, uploading FROM attempts
             WHERE id = $1 AND device = $2",
            attempt.as_str(),
            device.id.as_str()
        );
        let row = row.fetch_optional(&self.pool).await?.ok_or_else(|| not_held(attempt))?;
        Ok(Held {
            id: attempt.clone(),
            run: row.word("run")?,
            lineage: row.word("lineage")?,
            phase: row.word("phase")?,
            cap: row.word("cap")?,
            shortfall: row.word("shortfall")?,
            running: row.word::<String>("state")? == "running",
            reported: row.time("finished_at")?.is_some(),
            uploading: row.number::<i64>("uploading")? == 1,
        })
    }

    /// As [`Self::held`], and from now on the attempt stays with this device, so that what it uploads
    /// can never pass for another device's work.
    pub async fn held_for_upload(&self, attempt: &Id, device: &Member) -> Result<Held> {
        let held = self.held(attempt, device).await?;
        if held.uploading {
            return Ok(held);
        }
        let pin = sql!(
            "UPDATE attempts SET uploading = 1 WHERE id = $1 AND device = $2",
            attempt.as_str(),
            device.id.as_str()
        );
        if pin.execute(&self.pool).await?.rows_affected() == 1 { Ok(held) } else { Err(not_held(attempt)) }
    }

    /// The run's design, and the reviewers that its intake rule named.
    pub async fn design_of(&self, run: &Id) -> Result<(Design, Vec<Reviewer>)> {
        let row = sql!(
            "SELECT definition, reviewers FROM runs
             JOIN designs ON designs.name = runs.design AND designs.version = runs.version WHERE id = $1",
            run.as_str()
        );
        let row = row.fetch_one(&self.pool).await?;
        Ok((row.json("definition")?, row.json("reviewers")?))
    }

    /// The task, and the rest of the inbox.
    pub async fn inputs(&self, attempt: &Id) -> Result<(String, Inputs)> {
        let row = sql!(
            "SELECT task, inputs FROM attempts JOIN runs ON runs.id = run WHERE attempts.id = $1",
            attempt.as_str()
        );
        let row = row.fetch_one(&self.pool).await?;
        Ok((row.word("task")?, row.json("inputs")?))
    }

    pub async fn renew(&self, attempt: &Id, device: &Member) -> Result<Lease> {
        let renew = sql!(
            "UPDATE attempts SET lease_until = CASE cancelled WHEN 0 THEN $1 ELSE lease_until END
             WHERE id = $2 AND device = $3 AND state = 'running' RETURNING cancelled",
            self.lease_end(),
            attempt.as_str(),
            device.id.as_str()
        );
        let cancelled =
            renew.fetch_all(&self.pool).await?.first().map(|row| row.number("cancelled")).transpose()?;
        Ok(match cancelled {
            Some(0_i64) => Lease::Held { length: self.config.lease },
            Some(_) => Lease::Cancelled,
            None => self.held(attempt, device).await.map(|_| Lease::Lost)?,
        })
    }

    /// Stores and charges a result once, however often it arrives.
    /// Its cost replaces the reservation: a device that is unsure reports the most that it may have spent.
    pub async fn report(
        &self,
        attempt: &Held,
        device: &Member,
        report: &Report,
        finish: Finish,
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let mut locked = lock(&mut tx, &attempt.run).await?;
        let store = sql!(
            "UPDATE attempts SET state = CASE state WHEN 'running' THEN 'finished' ELSE state END, finished_at = $1,
                    result = $2, receipt = $3, reserved = NULL
             WHERE id = $4 AND device = $5 AND finished_at IS NULL RETURNING month",
            now(),
            json(&report.result)?,
            report.receipt.as_ref().map(json).transpose()?,
            attempt.id.as_str(),
            device.id.as_str()
        );
        let Some(row) = store.fetch_optional(&mut *tx).await? else { return Ok(()) };
        if let Some(environment) = &locked.environment {
            budgets::charge(&mut tx, environment, &row.word::<String>("month")?, finish.cost).await?;
        }
        super::spend::add(&mut tx, &attempt.id, finish.cost).await?;
        if report.receipt.as_ref().is_some_and(|receipt| receipt.start_commit.is_some()) {
            let remember = sql!(
                "INSERT INTO mirrors (repository, device) SELECT repository, $1 FROM runs WHERE id = $2
                 ON CONFLICT DO NOTHING",
                device.id.as_str(),
                attempt.run.as_str()
            );
            remember.execute(&mut *tx).await?;
        }
        self.apply(&mut tx, &mut locked, &Event::Finished(finish), &device.actor()).await?;
        self.commit(tx).await
    }

    /// The running attempts that their devices must end.
    pub async fn cancelled(&self) -> Result<BTreeSet<Id>> {
        let rows = sql!("SELECT id FROM attempts WHERE state = 'running' AND cancelled = 1");
        rows.fetch_all(&self.pool).await?.iter().map(|row| row.word("id")).collect()
    }

    /// Ends the leases that had run out by `time`, and returns how many.
    pub async fn expire_leases(&self, time: i64) -> Result<u64> {
        let rows = sql!("SELECT id, run FROM attempts WHERE state = 'running' AND lease_until < $1", time);
        let mut lost = 0;
        for row in rows.fetch_all(&self.pool).await? {
            let (attempt, run): (Id, Id) = (row.word("id")?, row.word("run")?);
            let mut tx = self.pool.begin().await?;
            let mut locked = lock(&mut tx, &run).await?;
            let lose = sql!(
                "UPDATE attempts SET state = 'lost' WHERE id = $1 AND state = 'running' AND lease_until < $2",
                attempt.as_str(),
                time
            );
            if lose.execute(&mut *tx).await?.rows_affected() == 1 {
                tracing::warn!(%run, %attempt, "the lease ran out");
                self.apply(&mut tx, &mut locked, &Event::LeaseLost { attempt }, ORCHESTRATOR).await?;
                lost += 1;
            }
            self.commit(tx).await?;
        }
        Ok(lost)
    }
}

fn not_held(attempt: &Id) -> Error {
    Error::NotFound(format!("this device has no attempt `{attempt}`"))
}
