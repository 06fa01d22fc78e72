//! Keeps the attestations that devices send, and finds them by attempt and by commit.
//!
//! Nothing here verifies one. Whoever relies on it does that, with keys that they trust.

use connect_policy::Id;
use connect_protocol::bundle::Bundle;
use connect_protocol::runs::{Page, Paging};
use connect_protocol::work::Report;
use sqlx::{AssertSqlSafe, FromRow};

use super::clock::now;
use super::columns::{from_json, from_optional_json, to_json};
use super::handle::Store;
use super::paging::{Cursor, Listed, PageRequest};
use super::reach::Reach;
use super::sql::{Tx, sql, sql_column, sql_rows};
use crate::error::Result;

#[derive(FromRow)]
struct AttestationRow {
    attempt: String,
    stored_at: i64,
    bundle: String,
}

impl Listed for AttestationRow {
    fn cursor(&self) -> Cursor {
        Cursor::new(self.stored_at, &self.attempt)
    }
}

/// Stores the attestation in a report, if it has one.
pub(super) async fn store_attestation(tx: &mut Tx, attempt: &Id, report: &Report) -> Result<()> {
    let (Some(bundle), Some(commit)) = (&report.attestation, report.result.attested_commit())
    else {
        return Ok(());
    };
    let insert = sql!(
        "INSERT INTO attestations (attempt, commit_hash, stored_at, bundle) VALUES ($1, $2, $3, $4)",
        attempt.as_str(),
        commit.to_ascii_lowercase(),
        now(),
        to_json(bundle)?
    );
    insert.execute(&mut **tx).await?;
    Ok(())
}

impl Store {
    /// Returns an attempt's attestation, if it has one.
    pub(crate) async fn attestation(&self, attempt: &Id) -> Result<Option<Bundle>> {
        let select = sql_column!(
            String,
            "SELECT bundle FROM attestations WHERE attempt = $1",
            attempt.as_str()
        );
        let json = select.fetch_optional(&self.pool).await?;
        from_optional_json(json.as_deref())
    }

    /// Lists the attestations of a commit from the runs within reach, the oldest first.
    pub(crate) async fn attestations(
        &self,
        commit: &str,
        reach: &Reach,
        paging: &Paging,
    ) -> Result<Page<Bundle>> {
        let request = PageRequest::ascending(paging)?;
        let is_within_reach = reach.repository_condition("runs.repository");
        let select = sql_rows!(
            AttestationRow,
            AssertSqlSafe(format!(
                "SELECT attempt, stored_at, bundle
                 FROM attestations JOIN attempts ON attempts.id = attempt JOIN runs ON runs.id = run
                 WHERE commit_hash = $1 AND (stored_at, attempt) > ($2, $3) AND {is_within_reach}
                 ORDER BY stored_at, attempt LIMIT $4"
            )),
            commit.to_ascii_lowercase(),
            request.after.number,
            request.after.name.as_str(),
            request.sql_limit()
        );
        let rows = select.fetch_all(&self.pool).await?;
        request.page(rows, |row| from_json(&row.bundle))
    }
}
