//! Adds a machine that has been let in to the devices.

use std::net::IpAddr;

use connect_policy::{Id, Name};
use connect_protocol::pairing::Paired;
use serde_json::json;

use crate::error::Result;
use crate::store::actor::Actor;
use crate::store::audit::AuditEvent;
use crate::store::clock::now;
use crate::store::sql::{Tx, sql};
use crate::token;

/// A machine that has shown an enrolment, or whose code is approved.
pub(super) struct NewDevice<'a> {
    pub id: Id,
    pub name: &'a Name,
    pub address: IpAddr,
    pub terms: Terms,
}

/// Who let a machine in, and as what.
pub(super) struct Terms {
    pub approved_by: String,
    /// The enrolment, the pool or the pairing, as the audit trail names it.
    pub through: String,
    pub pool: Option<String>,
    /// The labels that it has whatever it says, as JSON.
    pub labels: Option<String>,
}

impl NewDevice<'_> {
    /// Adds the device, commits, and returns the device's token.
    pub(super) async fn commit(self, mut tx: Tx) -> Result<Paired> {
        let access_token = token::new_secret("device");
        let insert = sql!(
            "INSERT INTO devices
                 (id, name, state, token_sha256, approved_by, paired_at, paired_through, pool, labels)
             VALUES ($1, $2, 'active', $3, $4, $5, $6, $7, $8)",
            self.id.as_str(),
            self.name.as_str(),
            token::sha256(&access_token),
            self.terms.approved_by.as_str(),
            now(),
            self.terms.through.as_str(),
            self.terms.pool.as_deref(),
            self.terms.labels.as_deref()
        );
        insert.execute(&mut *tx).await?;
        let event = AuditEvent {
            by: &device_at(&self.id, self.address),
            action: "device.pair",
            subject: format!("device:{}", self.id),
            details: json!({
                "name": self.name,
                "approved_by": self.terms.approved_by,
                "through": self.terms.through,
            }),
        };
        event.record(&mut tx).await?;
        tx.commit().await?;
        Ok(paired(self.id, access_token))
    }
}

/// Makes the answer that tells a machine which device it is.
pub(super) fn paired(device: Id, access_token: String) -> Paired {
    Paired {
        access_token,
        token_type: "Bearer".to_owned(),
        device,
    }
}

/// Returns a device that calls from `address` as the author of an event.
pub(super) fn device_at(id: &Id, address: IpAddr) -> Actor {
    Actor {
        address: Some(address),
        ..Actor::named(format!("device:{id}"))
    }
}

/// Names an enrolment or a pairing in the audit trail, by the start of its secret's hash.
pub(super) fn subject(kind: &str, sha256: &str) -> String {
    format!("{kind}:{sha256:.12}")
}
