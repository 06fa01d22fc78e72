//! Keeps *notices*, the messages that a run waits for a person, until they are sent or the hold
//! ends.

use connect_policy::{Id, RepoUrl};
use sqlx::FromRow;

use super::clock::now;
use super::columns::{Number, Text};
use super::handle::Store;
use super::lock::LockedRun;
use super::run_format::RUN_FORMAT;
use super::sql::{Tx, sql, sql_rows};
use crate::error::Result;
use crate::token;

/// How long a notice is tried.
pub(super) const GIVE_UP_MS: i64 = 24 * 3600 * 1000;
/// The pause after a first try. It is longer than a sender takes, so that no notice is out with
/// two senders at once.
const FIRST_RETRY_MS: i64 = 60 * 1000;
/// How often that pause doubles.
const MAX_DOUBLINGS: i64 = 6;

/// A way to send a notice.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    /// A comment on the run's issue. A device posts it, because only devices hold a forge's
    /// credential.
    Comment,
    /// A call of the `[notify]` webhook.
    Webhook,
}

impl Channel {
    fn as_str(self) -> &'static str {
        match self {
            Self::Comment => "comment",
            Self::Webhook => "webhook",
        }
    }
}

/// A notice that has not been sent yet.
#[derive(FromRow)]
pub(crate) struct Notice {
    #[sqlx(try_from = "Text<Id>")]
    pub id: Id,
    #[sqlx(try_from = "Text<Id>")]
    pub run: Id,
    #[sqlx(try_from = "Text<RepoUrl>")]
    pub repository: RepoUrl,
    #[sqlx(try_from = "Number")]
    pub issue: Option<u64>,
    /// Why the run waits.
    pub reason: String,
    tries: i64,
}

impl Store {
    /// Adds a notice of the run's hold, for each channel that the run has.
    pub(super) async fn add_notices(&self, tx: &mut Tx, locked: &LockedRun) -> Result<()> {
        if self.config.notify.is_some() {
            insert_notice(tx, locked, Channel::Webhook).await?;
        }
        Ok(())
    }

    /// Lists the channel's notices that are due, the most overdue first.
    pub(crate) async fn due_notices(&self, channel: Channel) -> Result<Vec<Notice>> {
        let select = sql_rows!(
            Notice,
            "SELECT notices.id, run, repository, issue, reason, tries
             FROM notices JOIN runs ON runs.id = run
             WHERE channel = $1 AND due_at <= $2 AND notices.created_at > $3 AND format <= $4
             ORDER BY due_at",
            channel.as_str(),
            now(),
            now() - GIVE_UP_MS,
            RUN_FORMAT
        );
        Ok(select.fetch_all(&self.pool).await?)
    }

    /// Reserves a notice for `sender`, and returns whether no other sender was quicker.
    ///
    /// The notice falls due again unless the sender calls [`Self::notice_sent`].
    pub(crate) async fn take_notice(&self, notice: &Notice, sender: &str) -> Result<bool> {
        let pause = FIRST_RETRY_MS << notice.tries.min(MAX_DOUBLINGS);
        let take = sql!(
            "UPDATE notices SET taken_by = $1, tries = tries + 1, due_at = $2
             WHERE id = $3 AND tries = $4",
            sender,
            now() + pause,
            notice.id.as_str(),
            notice.tries
        );
        Ok(take.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Deletes a notice that `sender` took and has sent.
    pub(crate) async fn notice_sent(&self, notice: &Id, sender: &str) -> Result<()> {
        let delete = sql!(
            "DELETE FROM notices WHERE id = $1 AND taken_by = $2",
            notice.as_str(),
            sender
        );
        delete.execute(&self.pool).await?;
        Ok(())
    }
}

async fn insert_notice(tx: &mut Tx, locked: &LockedRun, channel: Channel) -> Result<()> {
    let insert = sql!(
        "INSERT INTO notices (id, channel, run, reason, due_at, created_at)
         VALUES ($1, $2, $3, $4, $5, $5)",
        token::new_id().to_string(),
        channel.as_str(),
        locked.run.id.as_str(),
        locked.run.reason().unwrap_or_default(),
        now()
    );
    insert.execute(&mut **tx).await?;
    Ok(())
}
