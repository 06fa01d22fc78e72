//! Pairs machines that show a pairing token: an admin's *enrolment*, or that of a pool in the settings.
//!
//! A machine that also shows its token as a device stays that device. So one that has left the list
//! comes back with its attempts and its state, and one that was revoked stays out.

use std::net::IpAddr;

use connect_policy::Id;
use connect_protocol::pairing::{DeviceState, NewEnrolment, Paired, TokenApplicant};
use serde_json::json;
use sqlx::FromRow;

use super::new_device::{NewDevice, Terms, device_at, paired, subject};
use crate::error::{Error, Result};
use crate::store::access::Caller;
use crate::store::actor::Actor;
use crate::store::audit::AuditEvent;
use crate::store::clock::{millis, now};
use crate::store::columns::{Number, Text, to_json};
use crate::store::handle::Store;
use crate::store::sql::{Tx, sql, sql_rows};
use crate::token;

const NOT_GOOD: &str = "the pairing token is unknown, used or expired; \
    get a new one with `connect-orchestrator enrol`, or compare it with that of its pool";

/// A pairing token that is good.
struct Admission {
    terms: Terms,
    /// The hash of an enrolment, whose uses are counted. A pool's token has none.
    enrolment: Option<String>,
}

#[derive(FromRow)]
struct EnrolmentRow {
    made_by: String,
    #[sqlx(try_from = "Number")]
    ephemeral: bool,
    labels: Option<String>,
}

/// The device that a machine has been before.
#[derive(FromRow)]
struct KnownDevice {
    #[sqlx(try_from = "Text<Id>")]
    id: Id,
    name: String,
    #[sqlx(try_from = "Text<DeviceState>")]
    state: DeviceState,
    paired_through: Option<String>,
    left_at: Option<i64>,
}

impl Store {
    /// Creates an enrolment, and returns its secret.
    pub(crate) async fn new_enrolment(
        &self,
        new: &NewEnrolment,
        maker: &Caller,
        by: &Actor,
    ) -> Result<String> {
        let remove_expired = sql!("DELETE FROM enrolments WHERE expires_at < $1", now());
        remove_expired.execute(&self.pool).await?;

        let secret = token::new_secret("enrol");
        let sha256 = token::sha256(&secret);
        let mut tx = self.pool.begin().await?;
        maker.lock(&mut tx).await?;
        let insert = sql!(
            "INSERT INTO enrolments (token_sha256, made_by, expires_at, uses_left, ephemeral, labels)
             VALUES ($1, $2, $3, $4, $5, $6)",
            sha256.as_str(),
            by.name.as_str(),
            now() + millis(new.valid_for.0),
            i64::from(new.uses.get()),
            i64::from(new.ephemeral),
            new.labels.as_ref().map(to_json).transpose()?
        );
        insert.execute(&mut *tx).await?;
        let event = AuditEvent {
            by,
            action: "enrolment.create",
            subject: subject("enrolment", &sha256),
            details: json!(new),
        };
        event.record(&mut tx).await?;
        tx.commit().await?;
        Ok(secret)
    }

    /// Ends all enrolments, and returns how many there were.
    pub(crate) async fn revoke_enrolments(&self, by: &Actor) -> Result<u64> {
        let mut tx = self.pool.begin().await?;
        let delete = sql!("DELETE FROM enrolments WHERE expires_at > $1", now());
        let count = delete.execute(&mut *tx).await?.rows_affected();
        let event = AuditEvent {
            by,
            action: "enrolment.revoke",
            subject: "enrolment:all".to_owned(),
            details: json!({"count": count}),
        };
        event.record(&mut tx).await?;
        tx.commit().await?;
        Ok(count)
    }

    /// Trades a pairing token for a device.
    pub(crate) async fn redeem_enrolment(
        &self,
        secret: &str,
        applicant: &TokenApplicant,
        address: IpAddr,
    ) -> Result<Paired> {
        let of_pool = self.pool_admission(secret)?;
        let mut tx = self.pool.begin().await?;
        let admission = match of_pool {
            Some(admission) => admission,
            None => lock_enrolment(&mut tx, secret).await?,
        };
        if let Some(device_token) = &applicant.device_token
            && let Some(known) = lock_known_device(&mut tx, device_token).await?
        {
            readmit(&mut tx, &known, &admission, address).await?;
            tx.commit().await?;
            return Ok(paired(known.id, device_token.clone()));
        }

        let id = token::new_id();
        admission.spend(&mut tx, &device_at(&id, address)).await?;
        let device = NewDevice {
            id,
            name: &applicant.client_id,
            address,
            terms: admission.terms,
        };
        device.commit(tx).await
    }

    /// Returns what a token gives, if it is a pool's.
    fn pool_admission(&self, secret: &str) -> Result<Option<Admission>> {
        let config = self.config();
        let Some((name, pool)) = config.pool_with_token(secret) else {
            return Ok(None);
        };
        let terms = Terms {
            approved_by: Actor::orchestrator().name,
            through: format!("pool:{name}"),
            pool: Some(name.to_string()),
            labels: Some(to_json(&pool.labels)?),
        };
        Ok(Some(Admission {
            terms,
            enrolment: None,
        }))
    }
}

impl Admission {
    /// Counts one use of an enrolment. The last one ends it, unless its devices need it to return to their pool.
    async fn spend(&self, tx: &mut Tx, by: &Actor) -> Result<()> {
        let Some(sha256) = &self.enrolment else {
            return Ok(());
        };
        let count = sql!(
            "UPDATE enrolments SET uses_left = uses_left - 1 WHERE token_sha256 = $1 AND uses_left > 0",
            sha256.as_str()
        );
        if count.execute(&mut **tx).await?.rows_affected() == 0 {
            return Err(Error::Unauthenticated(NOT_GOOD));
        }
        let end = sql!(
            "DELETE FROM enrolments WHERE token_sha256 = $1 AND uses_left = 0 AND ephemeral = 0",
            sha256.as_str()
        );
        end.execute(&mut **tx).await?;
        let event = AuditEvent {
            by,
            action: "enrolment.use",
            subject: self.terms.through.clone(),
            details: json!({"made_by": self.terms.approved_by}),
        };
        event.record(tx).await
    }
}

/// Locks the enrolment that has this secret, and returns what it gives.
async fn lock_enrolment(tx: &mut Tx, secret: &str) -> Result<Admission> {
    let sha256 = token::sha256(secret);
    let lock = sql_rows!(
        EnrolmentRow,
        "UPDATE enrolments SET uses_left = uses_left WHERE token_sha256 = $1 AND expires_at > $2
         RETURNING made_by, ephemeral, labels",
        sha256.as_str(),
        now()
    );
    let Some(row) = lock.fetch_optional(&mut **tx).await? else {
        return Err(Error::Unauthenticated(NOT_GOOD));
    };
    let through = subject("enrolment", &sha256);
    let terms = Terms {
        approved_by: row.made_by,
        pool: row.ephemeral.then(|| through.clone()),
        through,
        labels: row.labels,
    };
    Ok(Admission {
        terms,
        enrolment: Some(sha256),
    })
}

/// Locks the device that has this token, or has been given it as its next one.
async fn lock_known_device(tx: &mut Tx, device_token: &str) -> Result<Option<KnownDevice>> {
    let lock = sql_rows!(
        KnownDevice,
        "UPDATE devices SET state = state
         WHERE id IN (SELECT id FROM devices WHERE token_sha256 = $1
                      UNION SELECT device FROM spare_tokens WHERE sha256 = $1 AND ends_at IS NULL)
         RETURNING id, name, state, paired_through, left_at",
        token::sha256(device_token)
    );
    Ok(lock.fetch_optional(&mut **tx).await?)
}

/// Puts a known device on the list, under the terms of the token that it shows now.
async fn readmit(
    tx: &mut Tx,
    known: &KnownDevice,
    admission: &Admission,
    address: IpAddr,
) -> Result<()> {
    if known.state == DeviceState::Revoked {
        return Err(Error::Pairing(
            "access_denied",
            "this device is revoked; to pair the machine as a new one, run `connectd unpair` on it",
        ));
    }
    let terms = &admission.terms;
    let by = device_at(&known.id, address);
    let has_other_token = known.paired_through.as_ref() != Some(&terms.through);
    if has_other_token {
        admission.spend(tx, &by).await?;
    }
    let update = sql!(
        "UPDATE devices SET left_at = NULL, seen_at = $1, paired_through = $2, pool = $3, labels = $4
         WHERE id = $5",
        now(),
        terms.through.as_str(),
        terms.pool.as_deref(),
        terms.labels.as_deref(),
        known.id.as_str()
    );
    update.execute(&mut **tx).await?;
    if has_other_token || known.left_at.is_some() {
        let event = AuditEvent {
            by: &by,
            action: "device.return",
            subject: format!("device:{}", known.id),
            details: json!({"name": known.name, "through": terms.through}),
        };
        event.record(tx).await?;
    }
    Ok(())
}
