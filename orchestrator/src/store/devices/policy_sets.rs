//! Lists the policies of the whole fleet.

use std::collections::BTreeMap;

use connect_protocol::work::{Allowance, Profile};
use sqlx::FromRow;

use crate::error::Result;
use crate::store::columns::from_json;
use crate::store::handle::Store;
use crate::store::sql::sql_rows;

#[derive(FromRow)]
struct Member {
    name: String,
    /// What the devices of one set have in common.
    likeness: String,
    /// At least one device of each set has it.
    profile: Option<String>,
}

impl Store {
    /// Lists the sets of policies, each with the names of the devices that say exactly that of
    /// themselves. Revoked devices are left out.
    pub(crate) async fn policy_sets(&self) -> Result<Vec<(Vec<Allowance>, Vec<String>)>> {
        // Profiles are long, and a fleet has few different ones. So most are not read.
        let select = sql_rows!(
            Member,
            "SELECT name, COALESCE(policies_sha256, profile) AS likeness,
                    CASE WHEN policies_sha256 IS NULL OR id IN (
                        SELECT MIN(id) FROM devices
                        WHERE state <> 'revoked' AND left_at IS NULL AND profile IS NOT NULL
                        GROUP BY policies_sha256
                    ) THEN profile END AS profile
             FROM devices WHERE state <> 'revoked' AND left_at IS NULL AND profile IS NOT NULL"
        );
        let mut alike: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for member in select.fetch_all(&self.pool).await? {
            let members = alike.entry(member.likeness).or_default();
            members.push((member.name, member.profile));
        }

        let mut sets = Vec::new();
        for members in alike.into_values() {
            let (devices, profiles): (Vec<_>, Vec<_>) = members.into_iter().unzip();
            if let Some(json) = profiles.into_iter().flatten().next() {
                let Profile { policies, .. } = from_json(&json)?;
                sets.push((policies, devices));
            }
        }
        Ok(sets)
    }
}
