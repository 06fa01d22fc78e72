//! Holds the runs whose attempts are *stranded*: no online device can take them.
//!
//! An attempt waits for as long as a device that could take it is merely busy. Otherwise its run
//! is held after `device_wait`, and `device_watch` tells it when a device is back.

use std::time::Duration;

use connect_policy::{RepoPattern, RepoUrl};

use super::placement::{self, Objection};
use crate::app::App;
use crate::config::Config;
use crate::error::Result;
use crate::store::{ActiveDevice, Queued, millis, now};

/// The time that a device needs to tell of a policy that was changed just now.
const POLICY_RELOAD: Duration = Duration::from_secs(3);
/// How many devices the reason for a hold names.
const MAX_NAMED: usize = 3;

/// Whether one device could take an attempt.
enum Availability<'a> {
    Able,
    Refuses(Objection<'a>),
    /// It is offline, or has not yet said what it can do.
    Unknown,
}

/// Checks every queued attempt, unless even the oldest is younger than `min_age`.
pub(super) async fn check_queue(app: &App, min_age: Duration) -> Result<()> {
    let mut page = app.store.queue(None).await?;
    let Some(oldest) = page.first() else {
        return Ok(());
    };
    if now() - oldest.queued_at < millis(min_age) {
        return Ok(());
    }
    let devices = app.store.active_devices().await?;
    while !page.is_empty() {
        for attempt in &page {
            check_attempt(app, attempt, &devices).await?;
        }
        page = app.store.queue(page.last()).await?;
    }
    Ok(())
}

async fn check_attempt(app: &App, attempt: &Queued, devices: &[ActiveDevice]) -> Result<()> {
    let mut objections = Vec::new();
    for device in devices {
        match availability(attempt, device) {
            Availability::Able => return clear_stranded(app, attempt).await,
            Availability::Refuses(objection) => objections.push((device, objection)),
            Availability::Unknown => {}
        }
    }
    let Some(since) = attempt.stranded_at else {
        return app.store.mark_stranded(&attempt.id, Some(now())).await;
    };

    // A long wait does not help when every device is here and has said no.
    let all_refuse = !devices.is_empty() && objections.len() == devices.len();
    let device_wait = app.config().device_wait.0;
    let wait = if all_refuse && !may_wake_a_pool(attempt, devices, &app.config()) {
        device_wait.min(POLICY_RELOAD)
    } else {
        device_wait
    };
    if now() - since < millis(wait) {
        return Ok(());
    }
    let why = without_other_teams(
        &hold_reason(&objections),
        &attempt.repository,
        &app.config(),
    );
    tracing::warn!(run = %attempt.run, attempt = %attempt.id, "{why}");
    let next = if app.config().continue_when_device_returns {
        "the run goes on once a device can take it"
    } else {
        "then restart the run"
    };
    app.store.strand(attempt, format!("{why}; {next}")).await
}

/// Whether a pool has the attempt's labels and no device, as when it is scaled to nothing.
fn may_wake_a_pool(attempt: &Queued, devices: &[ActiveDevice], config: &Config) -> bool {
    config.pools.iter().any(|(name, pool)| {
        let is_member = |device: &ActiveDevice| device.pool.as_deref() == Some(name.as_str());
        attempt.needs.labels.is_subset(&pool.labels) && !devices.iter().any(is_member)
    })
}

fn availability<'a>(attempt: &'a Queued, device: &ActiveDevice) -> Availability<'a> {
    match &device.profile {
        Some(profile) if device.online => match placement::fit(attempt, &device.id, profile) {
            Ok(_) => Availability::Able,
            Err(objection) => Availability::Refuses(objection),
        },
        _ => Availability::Unknown,
    }
}

async fn clear_stranded(app: &App, attempt: &Queued) -> Result<()> {
    if attempt.stranded_at.is_some() {
        app.store.mark_stranded(&attempt.id, None).await?;
    }
    Ok(())
}

fn hold_reason(objections: &[(&ActiveDevice, Objection)]) -> String {
    if objections.is_empty() {
        return "no device is online to take work; pair one, or start `connectd serve` on it"
            .to_owned();
    }
    let mut named = Vec::new();
    for (device, objection) in objections.iter().take(MAX_NAMED) {
        named.push(format!("{}: {objection}", device.name));
    }
    format!("no online device can take the phase ({})", named.join("; "))
}

/// Replaces each address of another team's repositories. A device words its own objection, and the
/// team that owns `repository` reads it.
fn without_other_teams(reason: &str, repository: &RepoUrl, config: &Config) -> String {
    let own_team = config.team_of(repository);
    let mut others = Vec::new();
    for (name, team) in &config.teams {
        if Some(name) != own_team {
            others.extend(&team.repositories);
        }
    }
    let is_of_others = |pattern: RepoPattern| {
        let overlaps = |other: &&RepoPattern| other.overlaps_in_any_spelling(&pattern);
        !pattern.matches(repository) && others.iter().any(overlaps)
    };

    let is_separator = |c: char| c.is_whitespace() || "\"'`,;()[]<>".contains(c);
    let mut kept = String::new();
    for piece in reason.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(|c| is_separator(c) || ".:…".contains(c));
        if word.parse().is_ok_and(is_of_others) {
            kept += "another repository";
        } else {
            kept += word;
        }
        kept += &piece[word.len()..];
    }
    kept
}
