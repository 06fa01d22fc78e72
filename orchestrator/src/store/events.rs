//! Applies events to runs.
//!
//! An event, the state that follows from it and the effects of the engine's commands are stored in
//! one transaction: together or not at all.

mod audit;

use connect_policy::Id;

use super::actor::Actor;
use super::branches::note_change;
use super::clock::now;
use super::columns::{to_json, to_text};
use super::decisions;
use super::device_wait_rows::set_device_wait;
use super::handle::Store;
use super::lock::LockedRun;
use super::queue::Needs;
use super::run_format::RUN_FORMAT;
use super::sql::{Tx, sql};
use crate::config::NotifyEvent;
use crate::engine::{Command, Event, Inputs};
use crate::error::{Error, Result};

impl Store {
    /// Gives an event to the engine, and stores what follows. `by` names its author.
    pub(super) async fn apply(
        &self,
        tx: &mut Tx,
        locked: &mut LockedRun,
        event: &Event,
        by: &Actor,
    ) -> Result<()> {
        decisions::note_event(tx, locked, event).await?;
        match locked.run.apply(&locked.design, event) {
            Ok(commands) => self.record(tx, locked, event, by, commands).await,
            Err(refused) => Err(Error::Conflict(refused.to_string())),
        }
    }

    /// Stores an event that the engine has applied, and the run, and carries out the commands.
    pub(super) async fn record(
        &self,
        tx: &mut Tx,
        locked: &LockedRun,
        event: &Event,
        by: &Actor,
        commands: Vec<Command>,
    ) -> Result<()> {
        let run = &locked.run;
        let append = sql!(
            "INSERT INTO history (run, number, happened_at, actor, event)
             SELECT $1, COALESCE(MAX(number), 0) + 1, $2, $3, $4 FROM history WHERE run = $1",
            run.id.as_str(),
            now(),
            by.name.as_str(),
            to_json(event)?
        );
        append.execute(&mut **tx).await?;
        self.audit_run_event(tx, locked, event, by).await?;

        let update = sql!(
            "UPDATE runs SET status = $1, pull_request = $2, state = $3, format = $4 WHERE id = $5",
            run.status().to_string(),
            run.carried.pull_request.clone(),
            to_json(run)?,
            RUN_FORMAT,
            run.id.as_str()
        );
        update.execute(&mut **tx).await?;

        for command in commands {
            self.carry_out(tx, locked, command).await?;
        }
        note_change(tx, locked).await
    }

    async fn carry_out(&self, tx: &mut Tx, locked: &LockedRun, command: Command) -> Result<()> {
        let run = &locked.run;
        let statement = match command {
            Command::Queue {
                attempt,
                number,
                phase,
                inputs,
            } => return insert_attempt(tx, locked, &attempt, number, phase, &inputs).await,
            Command::Notify => return self.add_run_notice(tx, NotifyEvent::NeedsInput, run).await,
            Command::NotifyFailure => {
                return self.add_run_notice(tx, NotifyEvent::RunFailed, run).await;
            }
            Command::TrackDeviceWait => {
                return set_device_wait(tx, &run.id, run.device_wait()).await;
            }
            Command::Withdraw(attempt) => sql!(
                "UPDATE attempts
                 SET cancelled = 1, state = CASE state WHEN 'queued' THEN 'withdrawn' ELSE state END
                 WHERE id = $1",
                attempt.as_str()
            ),
            Command::DropNotices => sql!(
                "DELETE FROM notices WHERE run = $1 AND event = $2",
                run.id.as_str(),
                NotifyEvent::NeedsInput.as_str()
            ),
            Command::CountLate(attempt) => sql!(
                "UPDATE attempts SET state = 'finished' WHERE id = $1",
                attempt.as_str()
            ),
            Command::ConfirmCommit(attempt) => sql!(
                "UPDATE attempts SET commit_required = 1 WHERE id = $1",
                attempt.as_str()
            ),
            // Another run on the branch may have pushed since then. Its commits are still required.
            Command::WaiveCommits { before } => sql!(
                "UPDATE attempts SET commit_required = 0
                 WHERE lineage = $1 AND commit_required = 1
                   AND claimed_at <= (SELECT claimed_at FROM attempts WHERE id = $2)",
                locked.lineage.as_str(),
                before.as_str()
            ),
        };
        statement.execute(&mut **tx).await?;
        Ok(())
    }
}

async fn insert_attempt(
    tx: &mut Tx,
    locked: &LockedRun,
    attempt: &Id,
    number: u32,
    phase_index: usize,
    inputs: &Inputs,
) -> Result<()> {
    let phase = &locked.design.phases[phase_index];
    let insert = sql!(
        "INSERT INTO attempts
             (id, run, lineage, number, phase, state, needs, queued_at, environment, inputs)
         VALUES ($1, $2, $3, $4, $5, 'queued', $6, $7, $8, $9)",
        attempt.as_str(),
        locked.run.id.as_str(),
        locked.lineage.as_str(),
        i64::from(number),
        phase.name.as_str(),
        to_json(&Needs::of(phase, &locked.design))?,
        now(),
        to_text(locked.environment.as_ref()),
        to_json(inputs)?
    );
    insert.execute(&mut **tx).await?;
    Ok(())
}
