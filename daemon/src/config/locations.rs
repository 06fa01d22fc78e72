//! Finds the usual places of the settings and of the state folder.
//!
//! Root uses the system's folders. Anybody else has folders of their own, by the XDG rules.

use std::path::PathBuf;

const SYSTEM_SETTINGS: &str = "/etc/connectd";
const SYSTEM_STATE: &str = "/var/lib/connectd";

pub(super) const SETTINGS_FILE: &str = "connectd.toml";
pub(super) const POLICY_FILE: &str = "policy.toml";
/// The design that `connectd init` writes and `connectd do` reads, from the top of a work tree.
pub(crate) const DESIGN: &str = ".connectd/design.toml";
/// The folder with a policy for each repository, which `connectd init` fills.
pub(crate) const POLICY_FOLDER: &str = "policy.d";

/// Finds the file `name` among the user's own settings, or else among the system's.
pub(super) fn usual_file(name: &str) -> Option<PathBuf> {
    first_of(&[name])
}

/// Finds the policy of settings that name none: the usual file, or else the usual folder.
pub(crate) fn usual_policy() -> Option<PathBuf> {
    first_of(&[POLICY_FILE, POLICY_FOLDER])
}

/// Returns the usual file of settings or, if there is none, where this user's belongs.
pub(crate) fn settings_file() -> PathBuf {
    usual_file(SETTINGS_FILE).unwrap_or_else(|| own_file(SETTINGS_FILE))
}

/// Finds the first of `names` among the user's own settings, or else among the system's.
fn first_of(names: &[&str]) -> Option<PathBuf> {
    let folders = own_settings().into_iter().chain([SYSTEM_SETTINGS.into()]);
    let mut candidates = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    candidates.find(|path| path.exists())
}

fn own_settings() -> Option<PathBuf> {
    user_folder("XDG_CONFIG_HOME", ".config")
}

/// Returns where this user's file `name` belongs, whether it exists or not.
pub(super) fn own_file(name: &str) -> PathBuf {
    let folder = own_settings().unwrap_or_else(|| SYSTEM_SETTINGS.into());
    folder.join(name)
}

/// Returns the state folder for settings that name none.
pub(super) fn default_state_dir() -> PathBuf {
    // systemd sets this for a unit with `StateDirectory=`.
    if let Some(folder) = std::env::var_os("STATE_DIRECTORY") {
        return folder.into();
    }
    user_folder("XDG_STATE_HOME", ".local/state").unwrap_or_else(|| SYSTEM_STATE.into())
}

/// Returns connectd's folder in the one that `variable` names, or else in `~/{below_home}`.
fn user_folder(variable: &str, below_home: &str) -> Option<PathBuf> {
    if nix::unistd::geteuid().is_root() {
        return None;
    }
    let parent = match std::env::var_os(variable).map(PathBuf::from) {
        Some(named) if named.is_absolute() => named,
        _ => std::env::home_dir()?.join(below_home),
    };
    Some(parent.join("connectd"))
}
