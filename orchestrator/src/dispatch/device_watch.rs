//! Watches devices come and go: announces the lost ones, takes the gone ones of pools off the list, and
//! tells the runs that wait for one.
//!
//! Every replica does this. The store makes each change once, whoever asks for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use connect_policy::Id;
use connect_protocol::work::Profile;

use super::placement;
use super::repeat::repeat;
use super::uptime::Uptime;
use crate::app::App;
use crate::error::Result;
use crate::store::{ActiveDevice, WaitChange, WaitGroup, now};

/// The pause between two rounds.
const TICK: Duration = Duration::from_secs(1);
/// How long a round changes runs. What it knows of the devices is too old after that.
const MAX_ROUND: Duration = Duration::from_secs(2);
/// For how many leases a pool's device may be silent before it counts as gone.
const LEASES_UNTIL_GONE: u32 = 10;

/// Watches the devices. It never returns.
pub(super) async fn watch_devices(app: &App, uptime: &Uptime) {
    let round = || async {
        let outcome = watch_once(app, uptime).await;
        if outcome.is_err() {
            uptime.interrupt();
        }
        outcome
    };
    repeat("watch the devices", TICK, round).await;
}

async fn watch_once(app: &App, uptime: &Uptime) -> Result<()> {
    if uptime.covers_a_lease(now()) {
        app.store.announce_lost_devices().await?;
    }
    if uptime.covers_leases(LEASES_UNTIL_GONE, now()) {
        let silence = app.config().lease.0 * LEASES_UNTIL_GONE;
        app.store.leave_silent(silence).await?;
    }

    // The runs are read first, so that what they say is never newer than what is known here of
    // the devices.
    let groups = app.store.wait_groups().await?;
    if groups.is_empty() {
        return Ok(());
    }
    let devices = app.store.active_devices().await?;
    let fleet = Fleet::new(&devices, uptime.covers_a_lease(now()));

    let began = Instant::now();
    for group in &groups {
        let Some(change) = fleet.change_for(group, app.config().continue_when_device_returns)
        else {
            continue;
        };
        for waiter in group.waiters() {
            app.store.change_wait(&waiter, change).await?;
            if began.elapsed() > MAX_ROUND {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The devices that take work.
struct Fleet<'a> {
    online: ByProfile<'a>,
    /// The offline ones, while their silence may be due to the orchestrator's own outage.
    in_doubt: ByProfile<'a>,
}

impl<'a> Fleet<'a> {
    fn new(devices: &'a [ActiveDevice], silence_counts: bool) -> Self {
        let mut online = ByProfile::default();
        let mut in_doubt = ByProfile::default();
        for device in devices {
            if device.online {
                online.add(device);
            } else if !silence_counts {
                in_doubt.add(device);
            }
        }
        Self { online, in_doubt }
    }

    /// Returns what must become of the group's runs, if anything.
    fn change_for(&self, group: &WaitGroup, may_go_on: bool) -> Option<WaitChange> {
        if !self.online.can_take(group) {
            let is_gone = group.says_back && !self.in_doubt.can_take(group);
            return is_gone.then_some(WaitChange::SayGone);
        }
        if may_go_on {
            return Some(WaitChange::GoOn);
        }
        (!group.says_back).then_some(WaitChange::SayBack)
    }
}

/// Devices by the address of the profile that they share. A fleet has few different ones, and
/// each is matched once for a group.
#[derive(Default)]
struct ByProfile<'a>(HashMap<usize, (&'a Profile, Vec<&'a Id>)>);

impl<'a> ByProfile<'a> {
    fn add(&mut self, device: &'a ActiveDevice) {
        let Some(profile) = &device.profile else {
            return;
        };
        let entry = self.0.entry(Arc::as_ptr(profile).addr());
        let (_, devices) = entry.or_insert((profile, Vec::new()));
        devices.push(&device.id);
    }

    fn can_take(&self, group: &WaitGroup) -> bool {
        self.0.values().any(|(profile, devices)| {
            let is_willing = devices.iter().any(|id| !group.declined_by.contains(*id));
            is_willing && placement::fit_profile(&group.repository, &group.needs, profile).is_ok()
        })
    }
}
