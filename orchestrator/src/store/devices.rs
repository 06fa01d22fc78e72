//! Tracks paired machines: their state, their profile and when they were last seen.

mod changes;
pub(super) mod leaving;
mod policy_sets;
mod signing_keys;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use connect_policy::{Id, Name};
use connect_protocol::pairing::{Device, DeviceState};
use connect_protocol::runs::{Page, Paging};
use connect_protocol::work::Profile;
use jiff::Timestamp;
use serde_json::json;
use sqlx::{AssertSqlSafe, FromRow};

use super::actor::Actor;
use super::audit::AuditEvent;
use super::clock::{millis, now};
use super::columns::{Number, Text, from_json, from_optional_json, to_json};
use super::handle::Store;
use super::paging::{Cursor, Listed, PageRequest};
use super::reach::Reach;
use super::sql::{sql, sql_column, sql_rows};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::token;

/// How many of a device's policies an audit event names.
const MAX_AUDITED_POLICIES: usize = 50;

/// A device that has shown its token.
#[derive(FromRow)]
pub(crate) struct AuthenticatedDevice {
    #[sqlx(try_from = "Text<Id>")]
    pub id: Id,
    seen_at: Option<i64>,
    /// Its stored profile, as JSON.
    profile: Option<String>,
    signing_key: Option<String>,
    /// The pool whose daily budget it shares.
    pub pool: Option<String>,
    /// The labels that its pairing token gave it, as JSON.
    labels: Option<String>,
}

impl AuthenticatedDevice {
    /// Returns the device's name as the author of an event.
    pub(crate) fn actor(&self) -> Actor {
        Actor::named(format!("device:{}", self.id))
    }

    /// Returns the labels that the device has whatever it says: its pool's in the settings, or else
    /// those that it was paired with.
    pub(crate) fn fixed_labels(&self, config: &Config) -> Result<Option<BTreeSet<Name>>> {
        let pool = self.pool.as_deref();
        match pool.and_then(|pool| config.pool_labels(pool)) {
            Some(labels) => Ok(Some(labels.clone())),
            None => from_optional_json(self.labels.as_deref()),
        }
    }
}

/// Which devices to list.
#[derive(Clone, Copy)]
pub(crate) enum Presence {
    Listed,
    /// Those of pools that have left the list.
    Left,
}

/// A device that takes work, online or not.
pub(crate) struct ActiveDevice {
    pub id: Id,
    pub name: String,
    pub online: bool,
    pub pool: Option<String>,
    /// `None` until it first asks for work.
    pub profile: Option<Arc<Profile>>,
}

#[derive(FromRow)]
struct ActiveDeviceRow {
    #[sqlx(try_from = "Text<Id>")]
    id: Id,
    name: String,
    seen_at: Option<i64>,
    pool: Option<String>,
    profile: Option<String>,
}

#[derive(FromRow)]
struct DeviceRow {
    #[sqlx(try_from = "Text<Id>")]
    id: Id,
    #[sqlx(try_from = "Text<Name>")]
    name: Name,
    #[sqlx(try_from = "Text<DeviceState>")]
    state: DeviceState,
    paired_at: i64,
    #[sqlx(try_from = "Number")]
    seen_at: Option<Timestamp>,
    profile: Option<String>,
    signing_key: Option<String>,
    pool: Option<String>,
    #[sqlx(try_from = "Number")]
    left_at: Option<Timestamp>,
    #[sqlx(try_from = "i64")]
    running: u32,
}

impl Listed for DeviceRow {
    fn cursor(&self) -> Cursor {
        Cursor::new(self.paired_at, self.id.as_str())
    }
}

impl Store {
    /// Records that the device is online, and what it says of itself. Most calls write nothing.
    pub(crate) async fn seen(
        &self,
        device: &AuthenticatedDevice,
        profile: Option<&Profile>,
    ) -> Result<()> {
        if let Some(profile) = profile {
            let json = to_json(profile)?;
            if device.profile.as_ref() != Some(&json) {
                return self.replace_profile(device, profile, json).await;
            }
        }
        let max_age = millis(self.config().poll() / 2);
        let is_recent = device.seen_at.is_some_and(|at| now() - at <= max_age);
        if is_recent {
            return Ok(());
        }
        let update = sql!(
            "UPDATE devices SET seen_at = $1 WHERE id = $2",
            now(),
            device.id.as_str()
        );
        update.execute(&self.pool).await?;
        Ok(())
    }

    async fn replace_profile(
        &self,
        device: &AuthenticatedDevice,
        profile: &Profile,
        json: String,
    ) -> Result<()> {
        let id = device.id.as_str();
        let mut tx = self.pool.begin().await?;
        let lock = sql_column!(
            Option<String>,
            "UPDATE devices SET state = state WHERE id = $1 RETURNING policies_sha256",
            id
        );
        let policies_before = lock.fetch_one(&mut *tx).await?;
        let policies = token::sha256(to_json(&profile.policies)?);
        let update = sql!(
            "UPDATE devices SET profile = $1, policies_sha256 = $2, seen_at = $3 WHERE id = $4",
            json,
            policies.as_str(),
            now(),
            id
        );
        update.execute(&mut *tx).await?;
        // A changed policy may admit what the old one refused.
        let forget_declines = sql!("DELETE FROM declines WHERE device = $1", id);
        forget_declines.execute(&mut *tx).await?;

        if policies_before != Some(policies) {
            let audited = profile.policies.iter().take(MAX_AUDITED_POLICIES);
            let hashes: Vec<_> = audited.map(|it| format!("{:.64}", it.sha256)).collect();
            let event = AuditEvent {
                by: &device.actor(),
                action: "device.policy",
                subject: format!("device:{id}"),
                details: json!({"policies": profile.policies.len(), "sha256": hashes}),
            };
            event.record(&mut tx).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Returns one device.
    pub(crate) async fn device(&self, id: &Id) -> Result<Device> {
        let select = sql_rows!(
            DeviceRow,
            select_devices(&Reach::Everything, "WHERE id = $1"),
            id.as_str()
        );
        match select.fetch_optional(&self.pool).await? {
            Some(row) => self.device_from(row),
            None => Err(Error::no_such("device", id)),
        }
    }

    /// Lists the devices, in the order in which they paired. Only the attempts within reach count as running.
    pub(crate) async fn devices(
        &self,
        reach: &Reach,
        presence: Presence,
        paging: &Paging,
    ) -> Result<Page<Device>> {
        let request = PageRequest::ascending(paging)?;
        let rest = match presence {
            Presence::Listed => {
                "WHERE left_at IS NULL AND (paired_at, id) > ($1, $2)
                 ORDER BY paired_at, id LIMIT $3"
            }
            Presence::Left => {
                "WHERE left_at IS NOT NULL AND (paired_at, id) > ($1, $2)
                 ORDER BY paired_at, id LIMIT $3"
            }
        };
        let select = sql_rows!(
            DeviceRow,
            select_devices(reach, rest),
            request.after.number,
            request.after.name.as_str(),
            request.sql_limit()
        );
        let rows = select.fetch_all(&self.pool).await?;
        request.page(rows, |row| self.device_from(row))
    }

    fn device_from(&self, row: DeviceRow) -> Result<Device> {
        let seen_at = row.seen_at.map(Timestamp::as_millisecond);
        let may_call = row.state != DeviceState::Revoked && row.left_at.is_none();
        Ok(Device {
            id: row.id,
            name: row.name,
            state: row.state,
            online: may_call && self.is_online(seen_at),
            running: row.running,
            seen_at: row.seen_at,
            profile: from_optional_json(row.profile.as_deref())?,
            signing_key: row.signing_key,
            pool: row.pool,
            left_at: row.left_at,
        })
    }

    /// Lists the devices that take work.
    pub(crate) async fn active_devices(&self) -> Result<Vec<ActiveDevice>> {
        let select = sql_rows!(
            ActiveDeviceRow,
            "SELECT id, name, seen_at, pool, profile FROM devices
             WHERE state = 'active' AND left_at IS NULL"
        );
        let mut profiles = ParsedProfiles::default();
        let mut devices = Vec::new();
        for row in select.fetch_all(&self.pool).await? {
            devices.push(ActiveDevice {
                id: row.id,
                name: row.name,
                online: self.is_online(row.seen_at),
                pool: row.pool,
                profile: row.profile.map(|json| profiles.parse(json)).transpose()?,
            });
        }
        Ok(devices)
    }

    fn is_online(&self, seen_at: Option<i64>) -> bool {
        seen_at.is_some_and(|at| at > self.online_since())
    }
}

/// Builds a statement that selects [`DeviceRow`]s, and ends with `rest`.
fn select_devices(reach: &Reach, rest: &'static str) -> AssertSqlSafe<String> {
    let is_within_reach = reach.team_condition(
        "(SELECT team FROM runs JOIN repositories USING (repository) WHERE runs.id = attempts.run)",
    );
    AssertSqlSafe(format!(
        "SELECT id, name, state, paired_at, seen_at, profile, signing_key, pool, left_at,
                (SELECT COUNT(*) FROM attempts
                 WHERE device = devices.id AND attempts.state = 'running' AND {is_within_reach}
                ) AS running
         FROM devices {rest}"
    ))
}

/// Profiles by their JSON. Matching compiles a profile's patterns, and a fleet has few different ones.
#[derive(Default)]
struct ParsedProfiles(HashMap<String, Arc<Profile>>);

impl ParsedProfiles {
    fn parse(&mut self, json: String) -> Result<Arc<Profile>> {
        if let Some(known) = self.0.get(&json) {
            return Ok(known.clone());
        }
        let profile: Arc<Profile> = Arc::new(from_json(&json)?);
        self.0.insert(json, profile.clone());
        Ok(profile)
    }
}
