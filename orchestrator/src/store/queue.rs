//! Reads the queue: the attempts that wait for a device.

use std::collections::{BTreeMap, BTreeSet};

use connect_policy::{Design, Id, Name, Phase, RepoUrl, Usd};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use super::budgets::payer::Choice;
use super::columns::{Text, from_json};
use super::handle::Store;
use super::run_format::RUN_FORMAT;
use super::sql::{sql, sql_column, sql_rows};
use crate::error::Result;

/// The length of a full page of [`Store::queue`].
///
/// The statement has this number in its text, because a parameter would have PostgreSQL plan it
/// anew each time.
pub(crate) const QUEUE_PAGE: usize = 100;

/// What a phase needs of a device. It is stored with each attempt, as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Needs {
    pub labels: BTreeSet<Name>,
    /// Whether the device must have a credential for the repository's forge.
    pub forge: bool,
    /// The provider of the phase's model. A command has none, and spends no money.
    pub provider: Option<Name>,
    pub budget_usd: Option<Usd>,
}

impl Needs {
    /// Returns what `phase` of `design` needs.
    pub(super) fn of(phase: &Phase, design: &Design) -> Self {
        // A check's status is for the pull request, so it must be posted if there will be one.
        let delivers = design.phases.iter().any(|each| each.deliver.is_some());
        let posts_status = !phase.check.is_off() && delivers;
        Self {
            labels: phase.labels.clone().unwrap_or_default(),
            forge: phase.deliver.is_some() || posts_status,
            provider: phase.model.as_ref().map(|model| model.provider().clone()),
            budget_usd: phase.limits.budget_usd,
        }
    }
}

/// An attempt that waits for a device.
pub(crate) struct Queued {
    pub id: Id,
    pub run: Id,
    /// The first run on its branch.
    pub lineage: Id,
    pub repository: RepoUrl,
    /// What would pay for it if it were claimed now.
    pub environment: Option<Name>,
    pub needs: Needs,
    pub queued_at: i64,
    /// Since when no online device could take it.
    pub stranded_at: Option<i64>,
    /// The devices that refused it, and why.
    pub declines: BTreeMap<Id, String>,
    /// The run's earlier attempts that a device took and has not reported.
    pub unreported: BTreeSet<Id>,
}

#[derive(FromRow)]
struct QueuedRow {
    #[sqlx(try_from = "Text<Id>")]
    id: Id,
    #[sqlx(try_from = "Text<Id>")]
    run: Id,
    #[sqlx(try_from = "Text<Id>")]
    lineage: Id,
    #[sqlx(try_from = "Text<RepoUrl>")]
    repository: RepoUrl,
    #[sqlx(flatten)]
    choice: Choice,
    needs: String,
    queued_at: i64,
    stranded_at: Option<i64>,
    decline_count: i64,
    /// Attempts' ids, between spaces.
    unreported: String,
}

#[derive(FromRow)]
struct DeclineRow {
    #[sqlx(try_from = "Text<Id>")]
    device: Id,
    reason: String,
}

impl Store {
    /// Returns a page of the attempts that running runs wait for, oldest first.
    pub(crate) async fn queue(&self, after: Option<&Queued>) -> Result<Vec<Queued>> {
        let (after_time, after_id) = match after {
            Some(last) => (last.queued_at, last.id.as_str()),
            None => (0, ""),
        };
        // These are subqueries and not a join. With the statistics of a quiet hour, PostgreSQL
        // would walk the queue once for each run. And the status is compared inside its subquery.
        // Otherwise PostgreSQL expects hardly any match, and reads and sorts the whole queue.
        let select = sql_rows!(
            QueuedRow,
            "SELECT id, run, lineage, needs, queued_at, stranded_at,
                    (SELECT environment FROM chosen_environments WHERE lineage = a.lineage
                    ) AS environment,
                    (SELECT was_a_teams FROM chosen_environments WHERE lineage = a.lineage
                    ) AS was_a_teams,
                    (SELECT repository FROM runs WHERE runs.id = a.run) AS repository,
                    (SELECT COUNT(*) FROM declines WHERE attempt = a.id) AS decline_count,
                    (SELECT COALESCE(string_agg(id, ' '), '') FROM attempts
                     WHERE run = a.run AND claimed_at IS NOT NULL AND finished_at IS NULL
                    ) AS unreported
             FROM attempts a
             WHERE state = 'queued' AND (queued_at, id) > ($1, $2)
               AND (SELECT status = 'running' AND format <= $3 FROM runs WHERE runs.id = a.run)
             ORDER BY queued_at, id LIMIT 100",
            after_time,
            after_id,
            RUN_FORMAT
        );
        let mut page = Vec::new();
        for row in select.fetch_all(&self.pool).await? {
            page.push(self.queued_from(row).await?);
        }
        Ok(page)
    }

    async fn queued_from(&self, row: QueuedRow) -> Result<Queued> {
        let declines = if row.decline_count > 0 {
            self.declines(&row.id).await?
        } else {
            BTreeMap::new()
        };
        let unreported = row.unreported.split_whitespace();
        Ok(Queued {
            id: row.id,
            run: row.run,
            lineage: row.lineage,
            environment: row.choice.payer(&self.config(), &row.repository),
            repository: row.repository,
            needs: from_json(&row.needs)?,
            queued_at: row.queued_at,
            stranded_at: row.stranded_at,
            declines,
            unreported: unreported.filter_map(|id| id.parse().ok()).collect(),
        })
    }

    async fn declines(&self, attempt: &Id) -> Result<BTreeMap<Id, String>> {
        let select = sql_rows!(
            DeclineRow,
            "SELECT device, reason FROM declines WHERE attempt = $1",
            attempt.as_str()
        );
        let mut declines = BTreeMap::new();
        for row in select.fetch_all(&self.pool).await? {
            declines.insert(row.device, row.reason);
        }
        Ok(declines)
    }

    /// Returns the ids of the devices that have fetched `repository`, between spaces.
    ///
    /// A row for each device of a fleet would cost more than the claim itself.
    pub(crate) async fn fetched_by(&self, repository: &RepoUrl) -> Result<String> {
        let select = sql_column!(
            String,
            "SELECT COALESCE(string_agg(device, ' '), '') FROM mirrors WHERE repository = $1",
            repository.to_string()
        );
        Ok(select.fetch_one(&self.pool).await?)
    }

    /// Records since when no online device could take the attempt, or with `None` that one can.
    pub(crate) async fn mark_stranded(&self, attempt: &Id, since: Option<i64>) -> Result<()> {
        let update = sql!(
            "UPDATE attempts SET stranded_at = $1 WHERE id = $2",
            since,
            attempt.as_str()
        );
        update.execute(&self.pool).await?;
        Ok(())
    }
}
