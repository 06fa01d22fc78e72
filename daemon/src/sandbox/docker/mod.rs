//! Makes sandboxes through Docker's API, which Podman speaks too.
//!
//! Start at [`sandboxes::Sandboxes`]. Nothing outside this folder knows where a sandbox's files are on the
//! host, which user it runs as, or whether its folders are overlays.

pub(super) mod capture;
pub(super) mod cleanup;
mod container;
mod discovery;
pub(super) mod disk;
mod disk_usage;
pub(super) mod engine;
mod handshake;
mod home;
pub(super) mod images;
mod layers;
pub(super) mod leftovers;
mod mount;
mod mount_settings;
mod mounts;
mod named_volumes;
pub(super) mod outbox;
mod overlay_support;
mod owner;
mod plan;
mod podman;
mod post_mortem;
mod processors;
pub(super) mod profile;
pub(super) mod provided;
pub(super) mod provision;
pub(super) mod root;
pub(super) mod running;
pub(super) mod sandboxes;
mod settings;
pub(super) mod setup;
mod trust;
mod ulimits;
pub(super) mod unsupported;
mod volume;
pub(super) mod workspace;
