//! Pairs machines. Only hashes of secrets are kept.
//!
//! There are two ways. An *enrolment* is a token that the machine is given: see [`enrolment`]. A
//! *pairing* is RFC 8628's flow: the machine shows a code, and polls until an admin approves it.

mod enrolment;
mod new_device;

use std::net::IpAddr;
use std::time::Duration;

use connect_policy::Name;
use connect_protocol::pairing::Paired;
use serde_json::json;
use sqlx::FromRow;

use self::new_device::{NewDevice, Terms, subject};
use super::actor::Actor;
use super::audit::AuditEvent;
use super::clock::{millis, now};
use super::columns::Text;
use super::handle::Store;
use super::sql::{Tx, sql, sql_rows};
use crate::error::{Error, Result};
use crate::peer::network_of;
use crate::token;

/// How many codes may be open at once, from all addresses.
const MAX_OPEN: i64 = 1000;
/// The time over which an address's tries are counted.
pub(super) const TRY_WINDOW_MS: i64 = 60_000;
const TRIES_PER_WINDOW: i64 = 20;

/// A machine that waits for approval.
#[derive(FromRow)]
pub(crate) struct PendingDevice {
    #[sqlx(try_from = "Text<Name>")]
    pub name: Name,
    /// The IP address that it asked from.
    pub address: String,
}

#[derive(FromRow)]
struct DecidedRow {
    code_sha256: String,
    name: String,
    address: String,
}

#[derive(FromRow)]
struct PairingRow {
    #[sqlx(try_from = "Text<Name>")]
    name: Name,
    /// `pending`, `approved` or `refused`.
    state: String,
    decided_by: Option<String>,
    polled_at: i64,
}

impl Store {
    /// Counts something that an address tries without a token, and fails past the limit. Then
    /// nothing is written.
    pub(crate) async fn throttle(&self, address: IpAddr) -> Result<()> {
        let address = network_of(address);
        let count = sql!(
            "INSERT INTO tries (address, since, tries) VALUES ($1, $2, 1)
             ON CONFLICT (address) DO UPDATE
             SET since = CASE WHEN tries.since < $3 THEN $2 ELSE tries.since END,
                 tries = CASE WHEN tries.since < $3 THEN 1 ELSE tries.tries + 1 END
             WHERE tries.since < $3 OR tries.tries < $4",
            address.to_string(),
            now(),
            now() - TRY_WINDOW_MS,
            TRIES_PER_WINDOW
        );
        if count.execute(&self.pool).await?.rows_affected() == 0 {
            return Err(Error::TooOften);
        }
        Ok(())
    }

    /// Begins a pairing, and returns the device's code and the user's.
    pub(crate) async fn new_pairing(
        &self,
        name: &Name,
        address: IpAddr,
        valid_for: Duration,
    ) -> Result<(String, String)> {
        let remove_expired = sql!("DELETE FROM pairings WHERE expires_at < $1", now());
        remove_expired.execute(&self.pool).await?;

        let device_code = token::new_secret("code");
        let user_code = token::new_user_code();
        let insert = sql!(
            "INSERT INTO pairings
                 (code_sha256, user_code, name, address, state, polled_at, expires_at)
             SELECT $1, $2, $3, $4, 'pending', 0, $5 WHERE (SELECT COUNT(*) FROM pairings) < $6",
            token::sha256(&device_code),
            user_code.as_str(),
            name.as_str(),
            address.to_string(),
            now() + millis(valid_for),
            MAX_OPEN
        );
        if insert.execute(&self.pool).await?.rows_affected() == 0 {
            return Err(Error::TooOften);
        }
        Ok((device_code, user_code))
    }

    /// Finds the machine that waits with the code which a person has typed.
    pub(crate) async fn applying(&self, typed: &str) -> Result<PendingDevice> {
        let select = sql_rows!(
            PendingDevice,
            "SELECT name, address FROM pairings
             WHERE user_code = $1 AND state = 'pending' AND expires_at > $2",
            token::user_code(typed),
            now()
        );
        let machine = select.fetch_optional(&self.pool).await?;
        machine.ok_or_else(unknown_code)
    }

    /// Approves or refuses the machine that waits with the code which a person has typed.
    pub(crate) async fn decide_pairing(
        &self,
        typed: &str,
        approve: bool,
        by: &Actor,
    ) -> Result<()> {
        let (state, action) = if approve {
            ("approved", "pairing.approve")
        } else {
            ("refused", "pairing.refuse")
        };
        let mut tx = self.pool.begin().await?;
        let update = sql_rows!(
            DecidedRow,
            "UPDATE pairings SET state = $1, decided_by = $2
             WHERE user_code = $3 AND state = 'pending' AND expires_at > $4
             RETURNING code_sha256, name, address",
            state,
            by.name.as_str(),
            token::user_code(typed),
            now()
        );
        let Some(decided) = update.fetch_optional(&mut *tx).await? else {
            return Err(unknown_code());
        };
        let event = AuditEvent {
            by,
            action,
            subject: subject("pairing", &decided.code_sha256),
            details: json!({"name": decided.name, "machine_address": decided.address}),
        };
        event.record(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    /// Answers a machine's poll: with its token once it is approved, and until then with an error
    /// of RFC 8628. The machine was told to poll once in each `interval`.
    pub(crate) async fn poll_pairing(
        &self,
        device_code: &str,
        interval: Duration,
        address: IpAddr,
    ) -> Result<Paired> {
        let sha256 = token::sha256(device_code);
        let mut tx = self.pool.begin().await?;
        let Some(pairing) = lock_pairing(&mut tx, &sha256).await? else {
            let why = "the code has expired; run `connectd pair` again";
            return Err(Error::Pairing("expired_token", why));
        };
        if pairing.state == "refused" {
            let why = "the admin refused this machine";
            return Err(Error::Pairing("access_denied", why));
        }
        if pairing.state == "approved"
            && let Some(approved_by) = &pairing.decided_by
        {
            let device = NewDevice {
                id: token::new_id(),
                name: &pairing.name,
                address,
                terms: Terms {
                    approved_by: approved_by.clone(),
                    through: subject("pairing", &sha256),
                    pool: None,
                    labels: None,
                },
            };
            let spend = sql!("DELETE FROM pairings WHERE code_sha256 = $1", sha256);
            spend.execute(&mut *tx).await?;
            return device.commit(tx).await;
        }

        if now() - pairing.polled_at < millis(interval / 2) {
            return Err(Error::Pairing("slow_down", "poll less often"));
        }
        let note_poll = sql!(
            "UPDATE pairings SET polled_at = $1 WHERE code_sha256 = $2",
            now(),
            sha256
        );
        note_poll.execute(&mut *tx).await?;
        tx.commit().await?;
        let why = "nobody has approved the code yet";
        Err(Error::Pairing("authorization_pending", why))
    }
}

/// Locks and reads the pairing whose device code has this hash, unless it has expired.
async fn lock_pairing(tx: &mut Tx, sha256: &str) -> Result<Option<PairingRow>> {
    let lock = sql_rows!(
        PairingRow,
        "UPDATE pairings SET state = state WHERE code_sha256 = $1 AND expires_at > $2
         RETURNING name, state, decided_by, polled_at",
        sha256,
        now()
    );
    Ok(lock.fetch_optional(&mut **tx).await?)
}

fn unknown_code() -> Error {
    let why = "no machine waits with that code; check it, or run `connectd pair` again";
    Error::NotFound(why.to_owned())
}
