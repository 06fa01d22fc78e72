//! Lists what an engine cannot do that a sandbox needs, each with its fix.

/// Why an engine, or one of its runtimes, can run no sandbox.
#[derive(Debug, thiserror::Error)]
pub enum Unsupported {
    #[error(
        "this Docker is from a snap, whose confinement lets no sandbox start; \
         install the package docker.io or docker-ce, or Podman"
    )]
    Snap,
    #[error(
        "the runtime {0} is gVisor, which passes no descriptors to the host, has no Landlock and hides the limits; \
         name runc or crun as the policy's `runtime`"
    )]
    Gvisor(String),
    #[error(
        "the policy's `runtime` is {wanted}, but Podman's API always uses its default, which is {default}; \
         set `runtime` in containers.conf, or leave it out of the policy"
    )]
    OtherRuntime { wanted: String, default: String },
    #[error(
        "a rootless engine cannot limit memory or processes under cgroup v1; \
         boot with systemd.unified_cgroup_hierarchy=1, or use an engine that runs as root"
    )]
    RootlessWithoutCgroups,
    #[error(
        "systemd has not delegated the {0} cgroup to this user, so a rootless engine cannot enforce that limit; \
         run `sudo systemctl edit user@.service`, add `Delegate=cpu memory pids` under [Service], and restart the machine"
    )]
    NotDelegated(&'static str),
    #[error(
        "this rootless engine belongs to uid {0}, and its containers could not use this user's files; \
         run connectd as that user"
    )]
    OtherUser(u32),
    #[error(
        "under {0}, a Podman that runs as root cannot make /proc read-only, which `setup.as_root` needs; \
         set `runtime = \"crun\"` in containers.conf, or use Podman rootless"
    )]
    RootSetup(String),
    #[error(
        "Podman cannot mount {0:?}, because it has a comma, a quotation mark or a control character; \
         rename it, or use Docker"
    )]
    Path(String),
}
