//! Asks the engine what it is and what it can do, and refuses one that cannot keep the promises.
//!
//! The answer is kept in the cache until the machine restarts, the engine's version changes or a container fails
//! to start. It only decides what is asked for: the shim checks what is really in force.

use std::fmt;

use bollard::models::{Runtime, SystemInfo, SystemInfoCgroupVersionEnum, SystemVersion};
use connect_policy::Name;
use fs_err as fs;
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use super::discovery;
use super::engine::{Engine, failed};
use super::unsupported::Unsupported;
use crate::sandbox::error::Error;
use crate::store::{Cache, Entry};

/// The file of the cache's entry.
const FILE: &str = "profile.json";

/// The cgroup controllers that enforce a phase's limits.
const CONTROLLERS: [&str; 3] = ["cpu", "memory", "pids"];

/// What an engine is, and how it is set up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Profile {
    pub(super) product: Product,
    version: String,
    pub(super) is_rootless: bool,
    /// The user who listens on its socket. `None` if it is reached another way.
    user: Option<u32>,
    pub(super) has_selinux: bool,
    pub(super) has_apparmor: bool,
    has_cgroup_v2: bool,
    is_snap: bool,
    default_runtime: String,
    /// The names under which it knows gVisor.
    gvisor_runtimes: Vec<String>,
}

/// The programs that speak the engine's API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Product {
    Docker,
    Podman,
}

impl Product {
    /// Tells them apart by what each says of its version.
    pub(super) fn of(about: &SystemVersion) -> Self {
        let mut components = about.components.iter().flatten();
        if components.any(|component| component.name == "Podman Engine") {
            Self::Podman
        } else {
            Self::Docker
        }
    }
}

/// A profile, with the cache's entry that has it.
pub(crate) struct KnownProfile {
    pub(super) profile: Profile,
    entry: Entry,
}

impl KnownProfile {
    /// Has the next attempt ask the engine again.
    pub(super) fn forget(&self) {
        self.entry.invalidate();
    }
}

impl Engine {
    /// Asks the engine for its profile.
    pub(super) async fn ask_profile(&self) -> Result<Profile, Error> {
        let info = self.docker.info().await;
        let info = info.map_err(failed("say how it is set up"))?;
        let user = discovery::listening_user(&self.address).await;
        Ok(Profile::new(&self.about, info, user))
    }

    /// Returns the profile of an engine that can run sandboxes. It asks only if `cache` lacks the answer.
    pub(crate) async fn usable_profile(&self, cache: &Cache) -> Result<KnownProfile, Error> {
        let key = [self.address.as_str(), &parts_of(&self.about)];
        let entry = cache.open("engine", &key).await?;
        let file = entry.data().join(FILE);
        let profile = loop {
            if let Some(draft) = entry.draft().await? {
                let profile = self.ask_profile().await?;
                fs::write(&file, serde_json::json!(profile).to_string())?;
                draft.finish().await?;
                break profile;
            }
            // Another attempt may be replacing it, or another version of connectd may have written it.
            match serde_json::from_slice(&fs::read(&file).unwrap_or_default()) {
                Ok(profile) => break profile,
                Err(_) => entry.invalidate(),
            }
        };
        // The operator may mend the engine's settings without changing its version.
        profile.check().inspect_err(|_| entry.invalidate())?;
        Ok(KnownProfile { profile, entry })
    }

    /// Asks the engine anew, and fails if it can run no sandbox. Returns what it is, and where.
    pub(crate) async fn examine(&self) -> Result<String, Error> {
        let profile = self.ask_profile().await?;
        profile.check()?;
        Ok(format!("{profile}, at {}", self.address))
    }
}

impl Profile {
    fn new(about: &SystemVersion, info: SystemInfo, user: Option<u32>) -> Self {
        let product = Product::of(about);

        // Each is `name=NAME`, and maybe more after a comma.
        let options = info.security_options.unwrap_or_default();
        let has_option = |name: &str| {
            let wanted = format!("name={name}");
            let mut first_parts = options.iter().filter_map(|each| each.split(',').next());
            first_parts.any(|part| part == wanted)
        };

        // Podman 4.3 does not list that it is rootless.
        let is_a_users_podman = product == Product::Podman && user.is_some_and(|uid| uid != 0);

        let runtimes = info.runtimes.into_iter().flatten();
        let gvisor_runtimes = runtimes.filter(|(_, runtime)| is_gvisor(runtime));
        let root_folder = info.docker_root_dir.unwrap_or_default();
        Self {
            product,
            version: about.version.clone().unwrap_or_default(),
            is_rootless: has_option("rootless") || is_a_users_podman,
            user,
            has_selinux: has_option("selinux"),
            has_apparmor: has_option("apparmor"),
            has_cgroup_v2: info.cgroup_version == Some(SystemInfoCgroupVersionEnum::_2),
            is_snap: root_folder.starts_with("/var/snap/docker/"),
            default_runtime: info.default_runtime.unwrap_or_default(),
            gvisor_runtimes: gvisor_runtimes.map(|(name, _)| name).collect(),
        }
    }

    /// Fails if no sandbox can work on the engine, whatever its runtime.
    fn check(&self) -> Result<(), Unsupported> {
        if self.is_snap {
            return Err(Unsupported::Snap);
        }
        if !self.is_rootless {
            return Ok(());
        }
        if !self.has_cgroup_v2 {
            return Err(Unsupported::RootlessWithoutCgroups);
        }
        if let Some(uid) = self.user
            && uid != geteuid().as_raw()
        {
            return Err(Unsupported::OtherUser(uid));
        }
        match undelegated_controller() {
            Some(controller) => Err(Unsupported::NotDelegated(controller)),
            None => Ok(()),
        }
    }

    /// Returns the name of the runtime that containers get, if the policy's is `wanted`.
    pub(super) fn runtime(&self, wanted: Option<&Name>) -> Result<String, Unsupported> {
        let runtime = wanted.map_or(self.default_runtime.as_str(), Name::as_str);
        if self.product == Product::Podman && runtime != self.default_runtime {
            return Err(Unsupported::OtherRuntime {
                wanted: runtime.to_owned(),
                default: self.default_runtime.clone(),
            });
        }
        // Docker does not show what is behind a runtime that is only a shim of containerd's.
        if runtime.contains("runsc") || self.gvisor_runtimes.iter().any(|name| name == runtime) {
            return Err(Unsupported::Gvisor(runtime.to_owned()));
        }
        Ok(runtime.to_owned())
    }

    /// Returns whether overlays are used without the settings asking for them.
    ///
    /// With SELinux the engine relabels every file of an overlay, and a rootless overlay cannot rename a folder.
    pub(super) fn suits_overlays(&self) -> bool {
        !self.has_selinux && !self.is_rootless
    }
}

/// Names the engine, as in `Podman 5.4.2, rootless, cgroup v2`.
impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = if self.is_rootless {
            "rootless"
        } else {
            "as root"
        };
        let cgroup = if self.has_cgroup_v2 { 2 } else { 1 };
        let Self {
            product, version, ..
        } = self;
        write!(formatter, "{product:?} {version}, {user}, cgroup v{cgroup}")
    }
}

/// Returns the name and the version of each part of an engine. Its default runtime is one.
fn parts_of(about: &SystemVersion) -> String {
    let components = about.components.iter().flatten();
    let parts: Vec<_> = components
        .map(|part| format!("{} {}", part.name, part.version))
        .collect();
    parts.join("\n")
}

fn is_gvisor(runtime: &Runtime) -> bool {
    let path = runtime.path.as_deref().unwrap_or_default();
    path.rsplit('/').next() == Some("runsc")
}

/// Returns a controller that systemd has not handed to this user. `None` too if systemd does not manage the user.
fn undelegated_controller() -> Option<&'static str> {
    let uid = geteuid();
    let cgroup = format!("/sys/fs/cgroup/user.slice/user-{uid}.slice/user@{uid}.service");
    let delegated = fs::read_to_string(format!("{cgroup}/cgroup.controllers")).ok()?;
    let is_delegated = |wanted: &str| delegated.split_whitespace().any(|name| name == wanted);
    CONTROLLERS.into_iter().find(|wanted| !is_delegated(wanted))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn docker(info: Value) -> Profile {
        let info = serde_json::from_value(info).unwrap();
        Profile::new(&SystemVersion::default(), info, None)
    }

    #[test]
    fn a_snap_and_a_rootless_engine_without_cgroups_are_refused() {
        let snap = docker(json!({"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}));
        assert!(matches!(snap.check(), Err(Unsupported::Snap)));

        let options = ["name=seccomp,profile=builtin", "name=rootless"];
        let rootless = docker(json!({"SecurityOptions": options, "CgroupVersion": "1"}));
        assert!(matches!(
            rootless.check(),
            Err(Unsupported::RootlessWithoutCgroups)
        ));

        let usual = docker(json!({"DockerRootDir": "/var/lib/docker", "CgroupVersion": "1"}));
        assert!(usual.check().is_ok());
    }

    #[test]
    fn a_podman_is_rootless_if_a_user_listens_and_is_then_that_users_alone() {
        let about = json!({"Components": [{"Name": "Podman Engine", "Version": "4.3.1"}]});
        let about = serde_json::from_value(about).unwrap();
        let info: SystemInfo = serde_json::from_value(json!({"CgroupVersion": "2"})).unwrap();
        assert!(!Profile::new(&about, info.clone(), Some(0)).is_rootless);

        let other = geteuid().as_raw() + 1;
        let refusal = Profile::new(&about, info, Some(other)).check();
        assert!(matches!(refusal, Err(Unsupported::OtherUser(uid)) if uid == other));
    }

    #[test]
    fn gvisor_is_known_under_any_name() {
        let runtimes = json!({"runc": {"path": "runc"}, "safe": {"path": "/usr/bin/runsc"}});
        let profile = docker(json!({"Runtimes": runtimes, "DefaultRuntime": "safe"}));
        assert!(matches!(profile.runtime(None), Err(Unsupported::Gvisor(_))));
        let runc = "runc".parse().unwrap();
        assert_eq!(profile.runtime(Some(&runc)).unwrap(), "runc");
    }
}
