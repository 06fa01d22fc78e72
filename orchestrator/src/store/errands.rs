//! Keeps the queue of errands.
//!
//! An errand is *due*, or *out* with a device. One that is asked for while it is out is done once
//! more afterwards, so a change is never missed. It is deleted only once its result has been acted
//! on.

use std::time::Duration;

use connect_policy::Id;
use connect_protocol::errands::ERRAND_SECONDS;
use sqlx::{AnyConnection, FromRow};

use super::clock::{millis, now};
use super::columns::{Text, from_json, to_json};
use super::handle::Store;
use super::sql::{sql, sql_column, sql_rows};
use super::wishes::{ErrandPlace, Wish};
use crate::error::Result;
use crate::token;

/// How long an errand is tried after it was last asked for.
pub(super) const ERRAND_KEPT_MS: i64 = 7 * 24 * 3600 * 1000;
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// How often that pause doubles.
const MAX_DOUBLINGS: u32 = 9;
/// The longest that a device can put an errand off.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// How long other devices have a failed errand to themselves.
const HEAD_START_MS: i64 = 1000;

/// An errand that is out with a device.
pub(crate) struct TakenErrand {
    pub id: Id,
    pub wish: Wish,
    pub taken_at: i64,
    /// How often in a row it has failed.
    pub failures: u32,
}

#[derive(FromRow)]
struct TakenRow {
    #[sqlx(try_from = "Text<Id>")]
    id: Id,
    wish: String,
    taken_at: i64,
    #[sqlx(try_from = "i64")]
    failures: u32,
}

impl TakenRow {
    fn parse(self) -> Result<TakenErrand> {
        Ok(TakenErrand {
            id: self.id,
            wish: from_json(&self.wish)?,
            taken_at: self.taken_at,
            failures: self.failures,
        })
    }
}

impl Store {
    /// Asks for an errand now.
    pub(crate) async fn ask(&self, wish: &Wish) -> Result<()> {
        self.ask_after(wish, Duration::ZERO).await
    }

    /// Asks for an errand after a pause, unless it is due sooner.
    pub(crate) async fn ask_after(&self, wish: &Wish, pause: Duration) -> Result<()> {
        let mut db = self.pool.acquire().await?;
        ask_at(&mut db, wish, now() + millis(pause)).await
    }

    /// Asks for an errand now, unless there is one with its purpose.
    pub(crate) async fn ask_unless_asked(&self, wish: &Wish) -> Result<()> {
        let select = sql!("SELECT 1 FROM errands WHERE purpose = $1", wish.purpose());
        if select.fetch_optional(&self.pool).await?.is_none() {
            self.ask(wish).await?;
        }
        Ok(())
    }

    /// Makes all recurring errands due, so that what happened during an outage is caught up on.
    pub(crate) async fn hasten_recurring_errands(&self) -> Result<()> {
        let update = sql!("UPDATE errands SET due_at = $1 WHERE recurs = 1", now());
        update.execute(&self.pool).await?;
        Ok(())
    }

    /// Lists the places that have errands due, the longest waiting first.
    pub(crate) async fn places_with_errands(&self) -> Result<Vec<ErrandPlace>> {
        let select = sql_column!(
            String,
            "SELECT place FROM errands AS due
             WHERE id IS NULL AND due_at <= $1
               AND NOT EXISTS (SELECT 1 FROM errands WHERE lane = due.lane AND id IS NOT NULL)
             GROUP BY place ORDER BY MIN(recurs), MIN(due_at)",
            now()
        );
        let places = select.fetch_all(&self.pool).await?;
        places.iter().map(|place| from_json(place)).collect()
    }

    /// Gives a device the place's next errand, if one is due and its lane is free.
    pub(crate) async fn take_errand(
        &self,
        place: &ErrandPlace,
        device: &Id,
    ) -> Result<Option<TakenErrand>> {
        let take = sql_rows!(
            TakenRow,
            "UPDATE errands SET id = $1, device = $2, taken_at = $3, due_at = NULL
             WHERE id IS NULL AND purpose = (
                 SELECT purpose FROM errands AS due
                 WHERE place = $4 AND id IS NULL AND due_at <= $3
                   AND (failures = 0 OR device <> $2 OR due_at <= $5)
                   AND NOT EXISTS (SELECT 1 FROM errands WHERE lane = due.lane AND id IS NOT NULL)
                 ORDER BY recurs, due_at LIMIT 1)
             RETURNING id, wish, taken_at, failures",
            token::new_id().to_string(),
            device.as_str(),
            now(),
            to_json(place)?,
            now() - HEAD_START_MS
        );
        match take.fetch_optional(&self.pool).await {
            // Another device has just taken an errand in the same lane.
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(None),
            taken => taken?.map(TakenRow::parse).transpose(),
        }
    }

    /// Lists the errands that are out with a device.
    pub(crate) async fn errands_of(&self, device: &Id) -> Result<Vec<TakenErrand>> {
        let select = sql_rows!(
            TakenRow,
            "SELECT id, wish, taken_at, failures FROM errands WHERE id IS NOT NULL AND device = $1",
            device.as_str()
        );
        let rows = select.fetch_all(&self.pool).await?;
        rows.into_iter().map(TakenRow::parse).collect()
    }

    /// Deletes an errand that is done, unless it has been asked for again.
    pub(crate) async fn finish_errand(&self, errand: &Id) -> Result<()> {
        let delete = sql!(
            "DELETE FROM errands WHERE id = $1 AND due_at IS NULL",
            errand.as_str()
        );
        if delete.execute(&self.pool).await?.rows_affected() == 0 {
            let put_back = sql!(
                "UPDATE errands SET id = NULL, taken_at = NULL, failures = 0 WHERE id = $1",
                errand.as_str()
            );
            put_back.execute(&self.pool).await?;
        }
        Ok(())
    }

    /// Puts a failed errand back, to fall due after `pause`, or after one that grows each time.
    pub(crate) async fn retry_errand(
        &self,
        errand: &TakenErrand,
        pause: Option<Duration>,
    ) -> Result<()> {
        let growing = FIRST_RETRY * 2_u32.pow(errand.failures.min(MAX_DOUBLINGS));
        let pause = pause.unwrap_or(growing).min(LONGEST_PAUSE);
        self.put_back_failed(&errand.id, now() + millis(pause))
            .await
    }

    /// Takes back the errands whose devices have had their time.
    pub(crate) async fn take_back_overdue_errands(&self) -> Result<()> {
        let taken_before = now() - millis(Duration::from_secs(ERRAND_SECONDS));
        // Read first, because on SQLite even an update of nothing waits for the one writer.
        let select = sql_column!(
            Text<Id>,
            "SELECT id FROM errands WHERE id IS NOT NULL AND taken_at < $1",
            taken_before
        );
        for Text(overdue) in select.fetch_all(&self.pool).await? {
            self.take_back_errand(&overdue).await?;
        }
        Ok(())
    }

    /// Makes an errand due again that its device will not report on.
    pub(crate) async fn take_back_errand(&self, errand: &Id) -> Result<()> {
        self.put_back_failed(errand, now()).await
    }

    async fn put_back_failed(&self, errand: &Id, due_at: i64) -> Result<()> {
        let update = sql!(
            "UPDATE errands SET id = NULL, taken_at = NULL, failures = failures + 1, due_at = $1
             WHERE id = $2",
            due_at,
            errand.as_str()
        );
        update.execute(&self.pool).await?;
        Ok(())
    }
}

/// Asks for an errand now, on a connection that may be in a transaction.
pub(super) async fn ask(db: &mut AnyConnection, wish: &Wish) -> Result<()> {
    ask_at(db, wish, now()).await
}

async fn ask_at(db: &mut AnyConnection, wish: &Wish, due_at: i64) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO errands (purpose, lane, place, wish, recurs, asked_at, due_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (purpose) DO UPDATE
         SET wish = excluded.wish, asked_at = excluded.asked_at,
             due_at = CASE WHEN errands.due_at < excluded.due_at
                           THEN errands.due_at ELSE excluded.due_at END",
        wish.purpose(),
        wish.lane(),
        to_json(&wish.place())?,
        to_json(wish)?,
        i64::from(wish.recurs()),
        now(),
        due_at
    );
    upsert.execute(db).await?;
    Ok(())
}

/// Whether something has happened since the errand was taken that calls for it again at once.
pub(super) async fn is_asked_again(db: &mut AnyConnection, errand: &Id) -> Result<bool> {
    let select = sql!(
        "SELECT 1 FROM errands WHERE id = $1 AND due_at <= $2",
        errand.as_str(),
        now()
    );
    Ok(select.fetch_optional(db).await?.is_some())
}
