//! Lists everything that the engine is told about a container.

use std::collections::HashMap;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigCgroupnsModeEnum, HostConfigLogConfig,
    Mount,
};
use connect_policy::{Cpus, Grant};
use connect_shim::{BECOME_USER, ROOT_CAPABILITIES, SHIM};

use super::engine::BESIDE_LABEL;
use super::named_volumes::NamedVolume;
use super::owner::Owner;
use super::podman;
use super::profile::{Product, Profile};
use super::provision::HOSTNAME;
use super::ulimits;
use super::unsupported::Unsupported;
use super::{mount, mount_settings};

/// The period of the processor quota, in microseconds.
const CPU_PERIOD: i32 = 100_000;

/// The kernel's files that no program may write. All but the last are what engines protect by themselves.
const READ_ONLY_PATHS: [&str; 7] = [
    "/proc/asound",
    "/proc/bus",
    "/proc/fs",
    "/proc/irq",
    "/proc/sys",
    "/proc/sysrq-trigger",
    // A Docker that remaps user ids would leave it writable.
    "/sys/fs/cgroup",
];

/// What the engine is asked to make for one sandbox.
pub(super) struct Request {
    /// These come first.
    pub(super) volumes: Vec<NamedVolume>,
    pub(super) container: ContainerCreateBody,
}

/// What differs from one sandbox's container to another's.
pub(super) struct SandboxSettings<'a> {
    pub(super) name: &'a str,
    pub(super) profile: &'a Profile,
    pub(super) runtime: &'a str,
    /// The image's id.
    pub(super) image: &'a str,
    pub(super) grant: &'a Grant,
    pub(super) mounts: &'a [mount::Mount],
    pub(super) entrypoint: &'a str,
    pub(super) working_dir: &'a str,
    pub(super) as_root: bool,
    pub(super) labels: HashMap<String, String>,
    /// The name of the container whose loopback it shares.
    pub(super) beside: Option<&'a str>,
}

/// Returns the settings of a container that runs the shim and can do nothing else of note.
pub(super) fn bare(
    profile: &Profile,
    image: &str,
    user: String,
    mounts: Vec<Mount>,
    labels: HashMap<String, String>,
) -> ContainerCreateBody {
    let host = HostConfig {
        mounts: Some(mounts),
        network_mode: Some("none".into()),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(security_options(profile)),
        ulimits: Some(ulimits::for_engine(profile)),
        readonly_rootfs: Some(true),
        // An engine can be set to put an init of its own in front, or to share these namespaces.
        init: Some(false),
        ipc_mode: Some("private".into()),
        // The files' owners on the host must be the ids that the container sees.
        userns_mode: Some("host".into()),
        // Programs' output goes through the shim. This log only has the error of a shim that cannot start.
        log_config: Some(HostConfigLogConfig {
            typ: Some("json-file".into()),
            config: Some(HashMap::from([("max-size".into(), "64k".into())])),
        }),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image.to_owned()),
        // With an entrypoint of ours, the engine drops the image's command too.
        entrypoint: Some(vec![SHIM.into()]),
        user: Some(user),
        // With NVIDIA's runtime, an image's own value would give it the host's GPUs.
        env: Some(vec!["NVIDIA_VISIBLE_DEVICES=void".into()]),
        working_dir: Some("/".into()),
        labels: Some(labels),
        // Beyond `none`: the engine sets up no network at all, which takes half the time.
        network_disabled: Some(true),
        // An image's health check would run outside the shim.
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..Default::default()
        }),
        host_config: Some(host),
        ..Default::default()
    }
}

/// Returns the options that every container of the shim's has.
fn security_options(profile: &Profile) -> Vec<String> {
    let mut options = Vec::new();
    match (profile.has_apparmor, profile.product) {
        (false, _) => options.push("no-new-privileges"),
        // With this flag, crun cannot leave its own profile, and AppArmor then denies signals and tracing within
        // the container. So there the shim sets it, before it starts anything.
        (true, Product::Docker) => options.push("no-new-privileges=false"),
        (true, Product::Podman) => {}
    }
    // A labelled container could neither read the state folder nor connect to the daemon.
    if profile.has_selinux {
        options.push("label=disable");
    }
    options.into_iter().map(str::to_owned).collect()
}

/// Returns what to ask for a sandbox: a bare container, with its user, mounts and limits.
pub(super) fn sandbox(settings: SandboxSettings<'_>) -> Result<Request, Unsupported> {
    let SandboxSettings {
        name,
        profile,
        runtime,
        image,
        grant,
        mounts,
        entrypoint,
        working_dir,
        as_root,
        labels,
        beside,
    } = settings;
    let Owner { uid, gid } = Owner::of_sandboxes();
    let asked = mounts
        .iter()
        .map(|each| mount_settings::of(each, profile, &labels));
    let asked = asked.collect();
    let mut container = bare(profile, image, format!("{uid}:{gid}"), asked, labels);
    container.entrypoint = Some(vec![entrypoint.to_owned()]);
    container.working_dir = Some(working_dir.to_owned());
    set_network(&mut container, profile, beside);

    let host = container.host_config.get_or_insert_default();
    set_limits(host, grant);
    host.cgroupns_mode = Some(HostConfigCgroupnsModeEnum::PRIVATE);
    host.readonly_paths = Some(READ_ONLY_PATHS.map(str::to_owned).into());
    host.runtime = Some(runtime.to_owned());

    let mut volumes = Vec::new();
    if profile.product == Product::Podman {
        podman::check_paths(mounts)?;
        podman::keep_empty(host, mounts);
        volumes = podman::name_overlays(host, name);
    }
    if as_root {
        make_root(&mut container, profile, runtime)?;
    } else if profile.is_rootless {
        let arguments = [BECOME_USER.to_owned(), uid.to_string(), gid.to_string()];
        start_as_engines_user(&mut container, arguments.into());
    }
    Ok(Request { volumes, container })
}

/// Gives the container a loopback of its own, or that of the container `beside` it.
fn set_network(container: &mut ContainerCreateBody, profile: &Profile, beside: Option<&str>) {
    // Docker gives a container that joins another's network that one's host name, and refuses to be told one.
    if beside.is_none() || profile.product == Product::Podman {
        container.hostname = Some(HOSTNAME.to_owned());
    }
    let host = container.host_config.get_or_insert_default();
    let Some(other) = beside else {
        // The gateway listens on ports 53, 80 and 443, and the shim has no capability for that.
        let low_ports = ("net.ipv4.ip_unprivileged_port_start".into(), "0".into());
        host.sysctls = Some(HashMap::from([low_ports]));
        return;
    };
    host.network_mode = Some(format!("container:{other}"));
    // Disabled, it would get a loopback of its own.
    container.network_disabled = Some(false);
    let labels = container.labels.get_or_insert_default();
    labels.insert(BESIDE_LABEL.to_owned(), other.to_owned());
}

/// Starts the shim as the container's root, which a rootless engine maps to the daemon's user.
///
/// The `arguments` make it an ordinary user with no capabilities, before it does anything else.
fn start_as_engines_user(container: &mut ContainerCreateBody, arguments: Vec<String>) {
    container.user = Some("0:0".to_owned());
    container.cmd = Some(arguments);
    let host = container.host_config.get_or_insert_default();
    let capabilities = [
        // The shim gives `/dev` away.
        "CHOWN",
        // Docker's filter allows a new namespace only with this one.
        "SYS_ADMIN",
        // The kernel lets root's id be mapped only with this one.
        "SETFCAP",
    ];
    host.cap_add = Some(capabilities.map(str::to_owned).into());
}

/// Lets the container's programs change its own files as root, and nothing beyond them.
fn make_root(
    container: &mut ContainerCreateBody,
    profile: &Profile,
    runtime: &str,
) -> Result<(), Unsupported> {
    container.user = Some("0:0".to_owned());
    let host = container.host_config.get_or_insert_default();
    host.readonly_rootfs = Some(false);
    let capabilities = ROOT_CAPABILITIES.map(|capability| capability.name.to_owned());
    host.cap_add = Some(capabilities.into());

    // The engine protects only a few parts of it. Root owns the rest too: the shim's files, and files whose
    // modes the host shares.
    host.readonly_paths
        .get_or_insert_default()
        .push("/proc".to_owned());
    // Podman ignores that list. Its own option takes effect so early that only crun can still set up a container.
    if profile.product == Product::Podman {
        if runtime == "crun" {
            let options = host.security_opt.get_or_insert_default();
            options.push("proc-opts=ro,nosuid,nodev,noexec".to_owned());
        } else if !profile.is_rootless {
            return Err(Unsupported::RootSetup(runtime.to_owned()));
        }
    }
    Ok(())
}

fn set_limits(host: &mut HostConfig, grant: &Grant) {
    let limits = &grant.limits;
    let memory = Some(limits.memory.0.cast_signed());
    host.memory = memory;
    // Memory and swap together, so no swap.
    host.memory_swap = memory;
    // It counts as memory, and the usual 64 MiB is too little for a browser.
    host.shm_size = memory;
    host.pids_limit = Some(limits.processes.into());
    // Unlike `NanoCpus`, a quota may exceed what the machine has.
    host.cpu_period = Some(CPU_PERIOD.into());
    host.cpu_quota = Some(cpu_quota(limits.cpus));
}

/// Returns the processor time for each period, in microseconds.
#[expect(
    clippy::cast_possible_truncation,
    reason = "a part of a microsecond does not matter"
)]
pub(super) fn cpu_quota(cpus: Cpus) -> i64 {
    (cpus.get() * f64::from(CPU_PERIOD)) as i64
}
