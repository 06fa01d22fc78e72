//! Gives an attempt to exactly one device, or takes it back before it starts.
//!
//! A device sends a *key* with its poll, and keeps that key until it has an attempt on record. A
//! key wins one attempt at most, so a poll whose answer was lost finds the same attempt again.
//! A key's attempt is ignored if its run is in a newer format, so that the device can claim other work.

use connect_policy::Id;
use connect_protocol::runs::Status;
use sqlx::FromRow;

use super::actor::Actor;
use super::branches::note_change;
use super::budgets::funds::Cap;
use super::budgets::payer::update_payer;
use super::budgets::this_month;
use super::clock::now;
use super::columns::{Number, Text, to_text};
use super::devices::AuthenticatedDevice;
use super::funding::{Funding, Payers, SpendingLimits};
use super::handle::Store;
use super::lock::LockedRun;
use super::messages;
use super::queue::Queued;
use super::run_format::RUN_FORMAT;
use super::sql::{Tx, sql, sql_column, sql_rows};
use crate::engine::Event;
use crate::error::{Error, Result};

/// How a claim ended.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Claimed {
    /// The device has the attempt.
    Yes,
    /// The attempt has gone, or must wait for another on its branch.
    NotThisAttempt,
    /// The device is draining, revoked or gone.
    NotThisDevice,
    /// The device's key has already won this other attempt, through another replica.
    Already(Id),
    /// Running attempts have reserved the environment's money, and may leave some.
    NotThisEnvironment,
    /// The same, of the money of the device's pool.
    NotThisPool,
}

/// A device that takes work, and is locked.
#[derive(FromRow)]
struct LockedDevice {
    pool: Option<String>,
}

impl Store {
    /// Leases an attempt to a device, and reserves the money that it may spend.
    ///
    /// The settings in force now decide which environment pays, whatever they are when it reports.
    pub(crate) async fn claim(
        &self,
        attempt: &Queued,
        device: &Id,
        key: &Id,
        limits: SpendingLimits,
    ) -> Result<Claimed> {
        self.follow_teams().await?;
        let mut tx = self.pool.begin().await?;
        let mut locked = self.lock(&mut tx, &attempt.run).await?;
        if !is_due(&mut tx, &locked, &attempt.id).await? {
            return Ok(Claimed::NotThisAttempt);
        }
        let Some(LockedDevice { pool }) = lock_active_device(&mut tx, device).await? else {
            return Ok(Claimed::NotThisDevice);
        };
        if let Some(earlier) = running_attempt_of_key(&mut tx, device, key).await? {
            return Ok(Claimed::Already(earlier));
        }

        let config = self.config();
        update_payer(&mut tx, &mut locked, &config).await?;
        let month = this_month();
        let payers = Payers {
            run: &locked,
            month: &month,
            pool: pool.as_deref(),
        };
        let (cap, shortfall) = match payers.fund(&mut tx, &config, attempt, limits).await? {
            Funding::Granted(None) => (None, None),
            Funding::Granted(Some(Cap { amount, shortfall })) => (Some(amount), shortfall),
            Funding::EnvironmentIsReserved => return Ok(Claimed::NotThisEnvironment),
            Funding::PoolIsReserved => return Ok(Claimed::NotThisPool),
            Funding::Spent(why) => {
                let attempt = attempt.id.clone();
                self.commit_hold(tx, locked, Event::Stranded { attempt, why })
                    .await?;
                return Ok(Claimed::NotThisAttempt);
            }
        };

        let lease = sql!(
            "UPDATE attempts
             SET state = 'running', device = $1, claim_key = $2, claimed_at = $3, lease_until = $4,
                 month = $5, cap = $6, reserved = $6, shortfall = $7, stranded_at = NULL,
                 environment = $8, pool = $9
             WHERE id = $10",
            device.as_str(),
            key.as_str(),
            now(),
            self.lease_end(),
            month,
            to_text(cap.as_ref()),
            shortfall,
            to_text(locked.environment.as_ref()),
            pool,
            attempt.id.as_str()
        );
        lease.execute(&mut *tx).await?;
        if attempt.needs.provider.is_some() {
            messages::note_start(&mut tx, &attempt.run, &attempt.id).await?;
        }
        note_change(&mut tx, &locked).await?;
        tx.commit().await?;
        Ok(Claimed::Yes)
    }

    /// Finds the attempt that this key has won and not reported, if any.
    ///
    /// That may be one whose lease has run out: the device died as it claimed, and never heard of
    /// it. It then reports the attempt unstarted, which leaves a receipt and frees the reserved
    /// money.
    pub(crate) async fn claimed(&self, device: &Id, key: &Id) -> Result<Option<Id>> {
        // Each half has an index of its own.
        let select = sql_column!(
            Text<Id>,
            "SELECT id FROM attempts WHERE device = $1 AND state = 'running' AND claim_key = $2
               AND (SELECT format FROM runs WHERE runs.id = run) <= $3
             UNION ALL
             SELECT id FROM attempts
             WHERE device = $1 AND state = 'lost' AND finished_at IS NULL AND claim_key = $2
               AND (SELECT format FROM runs WHERE runs.id = run) <= $3",
            device.as_str(),
            key.as_str(),
            RUN_FORMAT
        );
        let attempt = select.fetch_optional(&self.pool).await?;
        Ok(attempt.map(Id::from))
    }

    /// Puts an attempt that its device refuses back on the queue, for other devices.
    pub(crate) async fn decline(
        &self,
        attempt: &Id,
        run: &Id,
        device: &Id,
        reason: &str,
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let mut locked = self.lock_for_device(&mut tx, run).await?;
        if !self.put_back(&mut tx, &mut locked, attempt, device).await? {
            let why = "the attempt has started; report its result instead".to_owned();
            return Err(Error::Conflict(why));
        }
        let insert = sql!(
            "INSERT INTO declines (attempt, device, reason) VALUES ($1, $2, $3)
             ON CONFLICT DO NOTHING",
            attempt.as_str(),
            device.as_str(),
            reason
        );
        insert.execute(&mut *tx).await?;
        self.commit_and_wake(tx).await
    }

    /// Puts back on the queue the attempt that this key has won, if any. Its device has stopped, and never
    /// heard of it.
    pub(crate) async fn release_claim(&self, device: &AuthenticatedDevice, key: &Id) -> Result<()> {
        let Some(attempt) = self.claimed(&device.id, key).await? else {
            return Ok(());
        };
        let run = self.held(&attempt, device).await?.run;
        let mut tx = self.pool.begin().await?;
        let mut locked = self.lock_for_device(&mut tx, &run).await?;
        self.put_back(&mut tx, &mut locked, &attempt, &device.id)
            .await?;
        self.commit_and_wake(tx).await
    }

    /// Ends the device's lease on an attempt, and frees its money. Returns `false` if it has started.
    async fn put_back(
        &self,
        tx: &mut Tx,
        locked: &mut LockedRun,
        attempt: &Id,
        device: &Id,
    ) -> Result<bool> {
        let release = sql_column!(
            Number,
            "UPDATE attempts
             SET state = CASE cancelled WHEN 0 THEN 'queued' ELSE 'withdrawn' END,
                 device = NULL, claim_key = NULL, claimed_at = NULL, lease_until = NULL,
                 cap = NULL, reserved = NULL, pool = NULL
             WHERE id = $1 AND device = $2 AND state = 'running' AND uploading = 0
             RETURNING cancelled",
            attempt.as_str(),
            device.as_str()
        );
        let Some(cancelled) = release.fetch_optional(&mut **tx).await? else {
            return Ok(false);
        };
        if bool::from(cancelled) {
            // If a revocation cancelled it, the run still waits for it.
            let lost = Event::LeaseLost {
                attempt: attempt.clone(),
            };
            self.apply(tx, locked, &lost, &Actor::orchestrator())
                .await?;
        }
        Ok(true)
    }

    /// Holds the attempt's run for want of a device, unless one has taken the attempt meanwhile.
    pub(crate) async fn strand(&self, attempt: &Queued, why: String) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let locked = self.lock(&mut tx, &attempt.run).await?;
        if is_due(&mut tx, &locked, &attempt.id).await? {
            let attempt = attempt.id.clone();
            self.commit_hold(tx, locked, Event::NoDevice { attempt, why })
                .await
        } else {
            self.commit_and_wake(tx).await
        }
    }

    async fn commit_hold(&self, mut tx: Tx, mut locked: LockedRun, event: Event) -> Result<()> {
        self.apply(&mut tx, &mut locked, &event, &Actor::orchestrator())
            .await?;
        self.commit_and_wake(tx).await
    }
}

/// Whether the run still wants the queued attempt, and nothing else is at work on its branch.
async fn is_due(tx: &mut Tx, locked: &LockedRun, attempt: &Id) -> Result<bool> {
    if locked.run.status() != Status::Running {
        return Ok(false);
    }
    let select = sql!(
        "SELECT COUNT(*) FROM attempts WHERE lineage = $2
         HAVING COUNT(*) FILTER (WHERE id = $1 AND state = 'queued') = 1
            AND COUNT(*) FILTER (WHERE state = 'running') = 0",
        attempt.as_str(),
        locked.lineage.as_str()
    );
    Ok(select.fetch_optional(&mut **tx).await?.is_some())
}

/// Locks the device, if it takes work.
async fn lock_active_device(tx: &mut Tx, device: &Id) -> Result<Option<LockedDevice>> {
    let lock = sql_rows!(
        LockedDevice,
        "UPDATE devices SET seen_at = $1 WHERE id = $2 AND state = 'active' AND left_at IS NULL
         RETURNING pool",
        now(),
        device.as_str()
    );
    Ok(lock.fetch_optional(&mut **tx).await?)
}

async fn running_attempt_of_key(tx: &mut Tx, device: &Id, key: &Id) -> Result<Option<Id>> {
    let select = sql_column!(
        Text<Id>,
        "SELECT id FROM attempts WHERE device = $1 AND state = 'running' AND claim_key = $2
           AND (SELECT format FROM runs WHERE runs.id = run) <= $3",
        device.as_str(),
        key.as_str(),
        RUN_FORMAT
    );
    let attempt = select.fetch_optional(&mut **tx).await?;
    Ok(attempt.map(Id::from))
}
