//! Describes this machine to the orchestrator, with an outline of each policy.

mod settings;

use std::collections::BTreeMap;

use connect_protocol::work::{Allowance, Profile};

use crate::config::{Config, Policies, PolicyFile};

/// How much of the policies' settings is told, from the most: the entries of each list, and the
/// bytes that the profile may then have. An orchestrator takes a claim of 256 KiB.
const DETAIL: [(usize, usize); 3] = [(100, 64 << 10), (10, 64 << 10), (0, 224 << 10)];

/// Returns the profile that goes with each claim.
pub(super) fn describe(config: &Config, policies: &Policies) -> Profile {
    let forges = config.forges.values();
    let bare = Profile {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        labels: config.device.labels.clone(),
        slots: config.concurrency.get(),
        policies: policies.0.iter().map(outline).collect(),
        forges: forges.map(|forge| forge.host.to_string()).collect(),
        providers: config.providers.keys().cloned().collect(),
    };
    with_settings(bare, policies)
}

fn outline(file: &PolicyFile) -> Allowance {
    let policy = &file.policy;
    Allowance {
        sha256: file.sha256.clone(),
        repositories: policy.repositories.clone(),
        images: policy.images.clone(),
        models: policy.models.clone(),
        tools: policy.tools.clone(),
        budget_usd: policy.limits.budget_usd,
        daily_budget_usd: Some(policy.limits.daily_budget_usd),
        settings: BTreeMap::new(),
    }
}

/// Adds as much of the policies' settings as fits. They must never be why a claim is refused.
fn with_settings(bare: Profile, policies: &Policies) -> Profile {
    for (max_entries, max_bytes) in DETAIL {
        let mut profile = bare.clone();
        for (allowance, file) in profile.policies.iter_mut().zip(&policies.0) {
            allowance.settings = settings::describe(&file.policy, max_entries);
        }
        if serde_json::to_vec(&profile).is_ok_and(|json| json.len() <= max_bytes) {
            return profile;
        }
    }
    bare
}
