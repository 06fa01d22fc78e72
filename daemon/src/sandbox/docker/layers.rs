//! Lists for the receipt what was in force. A shim that is ready has checked or installed each of these.

use connect_policy::Limits;
use connect_protocol::Layer;

use super::container::ContainerContext;
use super::owner::Owner;
use super::profile::Profile;
use super::provision::Provision;
use super::volume::{Backing, Volume};

/// Returns the layers of protection around the phase's sandbox. `label` is what its shim has found.
pub(super) fn enforced(
    context: &ContainerContext<'_>,
    provision: &Provision,
    label: Option<&str>,
) -> Vec<Layer> {
    let Limits {
        memory,
        cpus,
        processes,
        timeout,
        ..
    } = &context.grant.limits;
    let runtime = context.runtime;
    let uid = Owner::of_sandboxes().uid;
    let mut layers = vec![
        Layer::new("container", format!("never used before; runtime {runtime}")),
        Layer::new("engine", context.profile.to_string()),
        Layer::new("network", "loopback only"),
        Layer::new(
            "user",
            format!("uid {uid}, no capabilities, no new privileges"),
        ),
        Layer::new("filesystem", "system files read-only"),
        Layer::new(
            "seccomp",
            "shields the shim; no user namespaces, keyrings, io_uring or fallocate",
        ),
        Layer::new(
            "limits",
            format!("memory {memory}, {cpus} cpus, {processes} processes, time {timeout}"),
        ),
    ];
    layers.extend(label_layer(context.profile, label));
    if let Some(workspace) = provision.volumes.first() {
        layers.push(Layer::new("workspace", describe_workspace(workspace)));
    }
    if provision.may_spawn
        && let Some(commands) = &provision.commands
    {
        let listed = commands.join(", ");
        let detail = format!("Landlock and a check of each exec allow /bin/sh and: {listed}");
        layers.push(Layer::new("commands", detail));
    }
    layers
}

/// Says how SELinux or AppArmor has labelled the sandbox. `None` if the engine uses neither.
fn label_layer(profile: &Profile, label: Option<&str>) -> Option<Layer> {
    let label = label.unwrap_or("no label");
    if profile.has_selinux {
        let detail = format!("{label}; the engine's labelling is off, so it adds no confinement");
        return Some(Layer::new("selinux", detail));
    }
    profile.has_apparmor.then(|| Layer::new("apparmor", label))
}

fn describe_workspace(volume: &Volume) -> String {
    let access = if volume.read_only {
        "read-only"
    } else {
        "private"
    };
    let kind = match volume.backing {
        Backing::Overlay { .. } => "overlay",
        Backing::Folder(_) => "checkout",
    };
    format!("{access} {kind}")
}
