//! Learns the public half of each device's signing key.

use serde_json::json;

use super::AuthenticatedDevice;
use crate::error::{Error, Result};
use crate::store::audit::AuditEvent;
use crate::store::handle::Store;
use crate::store::sql::sql;
use crate::token;

const FIRST_LINE: &str = "-----BEGIN PUBLIC KEY-----\n";
const LAST_LINE: &str = "\n-----END PUBLIC KEY-----\n";
/// The most characters of base64 in a key. One of P-256 has 124.
const LONGEST_KEY: usize = 1000;

impl Store {
    /// Records the key that a device says it signs with. Unless that is news, nothing is written.
    pub(crate) async fn learn_signing_key(
        &self,
        device: &AuthenticatedDevice,
        key: &str,
    ) -> Result<()> {
        if device.signing_key.as_deref() == Some(key) {
            return Ok(());
        }
        // People save these in a file of keys to trust, so one must not bring another with it.
        if !is_one_public_key(key) {
            let why = "`signing_key` must be one public key in PEM";
            return Err(Error::Invalid(why.to_owned()));
        }
        let mut tx = self.pool.begin().await?;
        let update = sql!(
            "UPDATE devices SET signing_key = $1 WHERE id = $2 AND COALESCE(signing_key, '') <> $1",
            key,
            device.id.as_str()
        );
        if update.execute(&mut *tx).await?.rows_affected() > 0 {
            let event = AuditEvent {
                by: &device.actor(),
                action: "device.key",
                subject: format!("device:{}", device.id),
                details: json!({"sha256": token::sha256(key)}),
            };
            event.record(&mut tx).await?;
        }
        Ok(tx.commit().await?)
    }
}

fn is_one_public_key(pem: &str) -> bool {
    let rest = pem.strip_prefix(FIRST_LINE);
    let Some(base64) = rest.and_then(|rest| rest.strip_suffix(LAST_LINE)) else {
        return false;
    };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+/=\n".contains(c);
    base64.len() <= LONGEST_KEY && base64.chars().all(is_allowed)
}
