//! Reports to the daemon what can only be seen inside the container: limits that were hit, and deleted files.

use std::time::{Duration, Instant};
use std::{fs, io};

use connect_shim::{FromShim, Grant, Resource};

use crate::channel::Channel;
use crate::unlinked;

const LIMITS_INTERVAL: Duration = Duration::from_millis(200);
const UNLINKED_INTERVAL: Duration = Duration::from_secs(1);

/// After a scan for deleted files, the shim waits at least this many times as long as the scan took.
const UNLINKED_PAUSE_FACTOR: u32 = 10;

/// systemd rounds a quota up to a hundredth of a processor, which is this many microseconds of each period.
const QUOTA_STEP: u64 = 1000;

/// The kernel does not hold the grant's limit for the cgroup controller with this name.
#[derive(Debug, thiserror::Error)]
#[error(
    "the limit on {0} is not in force; enable the kernel's {0} cgroup, and delegate it to the user of a rootless engine"
)]
pub(crate) struct LimitNotInForce(&'static str);

/// Watches the container's use of memory, processes and disk.
pub(crate) struct Usage {
    channel: &'static Channel,
    /// The controllers whose limit has not been hit yet. Each hit is reported once.
    watched: Vec<Controller>,
    limits_due: Instant,
    unlinked_due: Instant,
}

impl Usage {
    /// Checks that the kernel holds the grant's limits, and starts to watch them.
    pub(crate) fn new(grant: &Grant, channel: &'static Channel) -> Result<Self, LimitNotInForce> {
        let version = CgroupVersion::detect();
        let memory = Controller::memory(version);
        memory.check_limit(grant.memory)?;
        let pids = Controller::pids(version);
        pids.check_limit(grant.processes)?;
        check_cpu_quota(version, grant.cpu_quota)?;

        let now = Instant::now();
        Ok(Self {
            channel,
            watched: vec![memory, pids],
            limits_due: now + LIMITS_INTERVAL,
            unlinked_due: now + UNLINKED_INTERVAL,
        })
    }

    /// Sends each report whose time has come.
    pub(crate) fn report_if_due(&mut self) -> io::Result<()> {
        if self.limits_due <= Instant::now() {
            self.report_limits()?;
        }
        if self.unlinked_due <= Instant::now() {
            self.report_unlinked()?;
        }
        Ok(())
    }

    /// Reports the limits that have been hit since the last call.
    ///
    /// Call it before reporting a program's exit, so that the daemon learns the cause first.
    pub(crate) fn report_limits(&mut self) -> io::Result<()> {
        self.limits_due = Instant::now() + LIMITS_INTERVAL;
        for controller in self
            .watched
            .extract_if(.., |controller| controller.was_hit())
        {
            self.channel
                .send(&FromShim::Exceeded(controller.resource))?;
        }
        Ok(())
    }

    fn report_unlinked(&mut self) -> io::Result<()> {
        let began = Instant::now();
        let total = unlinked::measure();
        self.channel.send(&FromShim::Unlinked {
            bytes: total.bytes,
            complete: total.is_complete,
        })?;
        let pause = UNLINKED_INTERVAL.max(began.elapsed() * UNLINKED_PAUSE_FACTOR);
        self.unlinked_due = Instant::now() + pause;
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum CgroupVersion {
    V1,
    V2,
}

impl CgroupVersion {
    fn detect() -> Self {
        // Only the unified hierarchy has this file.
        match fs::exists("/sys/fs/cgroup/cgroup.controllers") {
            Ok(true) => Self::V2,
            Ok(false) | Err(_) => Self::V1,
        }
    }
}

/// Fails unless the kernel's quota of processor time is `granted` or lower.
fn check_cpu_quota(version: CgroupVersion, granted: u64) -> Result<(), LimitNotInForce> {
    let file = match version {
        CgroupVersion::V1 => "/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
        CgroupVersion::V2 => "/sys/fs/cgroup/cpu.max",
    };
    check_limit("cpu", file, granted.next_multiple_of(QUOTA_STEP))
}

/// Fails unless the `file` of a `controller` starts with a number that is `granted` or lower.
fn check_limit(controller: &'static str, file: &str, granted: u64) -> Result<(), LimitNotInForce> {
    // The file is missing if the controller is off, and says "max" or "-1" if there is no limit.
    let text = fs::read_to_string(file).unwrap_or_default();
    let first = text.split_whitespace().next().unwrap_or_default();
    match first.parse::<u64>() {
        Ok(limit) if limit <= granted => Ok(()),
        _ => Err(LimitNotInForce(controller)),
    }
}

/// The files of one cgroup controller.
struct Controller {
    name: &'static str,
    resource: Resource,
    limit_file: &'static str,
    events_file: &'static str,
    /// The start of the line in `events_file` that counts how often the limit was hit.
    hits_prefix: &'static str,
}

impl Controller {
    fn memory(version: CgroupVersion) -> Self {
        Self {
            name: "memory",
            resource: Resource::Memory,
            limit_file: match version {
                CgroupVersion::V1 => "/sys/fs/cgroup/memory/memory.limit_in_bytes",
                CgroupVersion::V2 => "/sys/fs/cgroup/memory.max",
            },
            events_file: match version {
                CgroupVersion::V1 => "/sys/fs/cgroup/memory/memory.oom_control",
                CgroupVersion::V2 => "/sys/fs/cgroup/memory.events",
            },
            hits_prefix: "oom_kill ",
        }
    }

    fn pids(version: CgroupVersion) -> Self {
        Self {
            name: "pids",
            resource: Resource::Processes,
            limit_file: match version {
                CgroupVersion::V1 => "/sys/fs/cgroup/pids/pids.max",
                CgroupVersion::V2 => "/sys/fs/cgroup/pids.max",
            },
            events_file: match version {
                CgroupVersion::V1 => "/sys/fs/cgroup/pids/pids.events",
                CgroupVersion::V2 => "/sys/fs/cgroup/pids.events",
            },
            hits_prefix: "max ",
        }
    }

    /// Fails unless the kernel's limit is `granted` or lower.
    fn check_limit(&self, granted: u64) -> Result<(), LimitNotInForce> {
        check_limit(self.name, self.limit_file, granted)
    }

    fn was_hit(&self) -> bool {
        let events = fs::read_to_string(self.events_file).unwrap_or_default();
        let mut counts = events
            .lines()
            .filter_map(|line| line.strip_prefix(self.hits_prefix));
        counts.any(|count| count != "0")
    }
}
