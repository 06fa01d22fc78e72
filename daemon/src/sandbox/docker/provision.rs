//! Lists what the daemon puts into a container before it starts.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use connect_policy::{Command, Grant, Tool};
use connect_shim::HOME;

use super::images::find::{DEFAULT_PATH, Image};
use super::owner::Owner;
use super::volume::Volume;
use crate::sandbox::spec::{ExtraProgram, ProvidedFile};

/// Where the container's resolver sends its questions.
pub(in crate::sandbox) const NAMESERVER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 53);

/// The host name of every sandbox.
pub(super) const HOSTNAME: &str = "sandbox";

/// The files, folders and settings of one container.
#[derive(Debug)]
pub(super) struct Provision {
    /// Read-only files, by their path in the container. Each one outside `/.connectd` costs a mount.
    pub(super) files: Vec<(String, Vec<u8>)>,
    /// More of them, all below `/.connectd`, which may be executable.
    pub(super) provided: Vec<ProvidedFile>,
    /// Folders of the host, and where each is mounted, read-only.
    pub(super) folders: Vec<(PathBuf, String)>,
    /// The folders that the sandbox works in.
    pub(super) volumes: Vec<Volume>,
    pub(super) working_dir: String,
    /// The whole environment of every program: the image's, then the daemon's, then the phase's.
    pub(super) env: BTreeMap<String, String>,
    /// The programs that may run. `None` leaves them unrestricted.
    pub(super) commands: Option<Vec<String>>,
    /// Whether the shim starts programs at all.
    pub(super) may_spawn: bool,
    /// Whether programs run as root, and may write the container's own files.
    pub(super) as_root: bool,
    /// The gateway's CA certificate, as DER, if those files are to be searched for it.
    pub(super) certificate: Option<Vec<u8>>,
}

impl Provision {
    /// Returns the provision of a container in which only the shim runs.
    pub(super) fn bare() -> Self {
        Self {
            files: Vec::new(),
            provided: Vec::new(),
            folders: Vec::new(),
            volumes: Vec::new(),
            working_dir: "/".to_owned(),
            env: BTreeMap::new(),
            commands: None,
            may_spawn: false,
            as_root: false,
            certificate: None,
        }
    }

    /// Returns what follows from the image and the grant alone.
    pub(super) fn new(image: &Image, grant: &Grant) -> Self {
        let commands = grant.commands.as_ref();
        Self {
            files: system_files(grant),
            working_dir: image.working_dir.as_deref().unwrap_or("/").to_owned(),
            env: environment(image, grant),
            commands: commands.map(|commands| commands.iter().map(name_for_shim).collect()),
            may_spawn: grant.tools.contains(&Tool::Shell),
            ..Self::bare()
        }
    }

    /// Adds a program of the daemon's. If the grant has no `shell`, it is the only one that may run.
    pub(super) fn add_program(&mut self, program: ExtraProgram) {
        self.files.extend(program.files);
        self.folders.extend(program.folders);
        if !self.may_spawn {
            self.commands = Some(Vec::new());
        }
        if let Some(commands) = &mut self.commands {
            commands.extend(program.allowed);
        }
        self.may_spawn = true;
    }
}

fn name_for_shim(command: &Command) -> String {
    match command.path() {
        Some(path) => path.display().to_string(),
        None => command.to_string(),
    }
}

fn environment(image: &Image, grant: &Grant) -> BTreeMap<String, String> {
    let mut env = BTreeMap::from([("PATH", DEFAULT_PATH)]);
    env.extend(image.variables());

    // The `maven` image names a folder here for its entrypoint, which unsets the variable again. No
    // entrypoint runs in a phase, and `./mvnw` would pass the folder to Maven as a goal.
    let names_a_folder = env
        .get("MAVEN_CONFIG")
        .is_some_and(|value| value.starts_with('/'));
    if names_a_folder && !grant.is_service() {
        env.remove("MAVEN_CONFIG");
    }

    env.extend([
        ("HOME", HOME),
        ("USER", "agent"),
        ("LOGNAME", "agent"),
        ("HOSTNAME", HOSTNAME),
    ]);
    let templates = grant.env_templates.iter();
    let filled: BTreeMap<_, _> = templates
        .map(|(name, template)| (name, template.fill(&env)))
        .collect();
    for (name, value) in &grant.env {
        env.insert(name.as_str(), filled.get(name).unwrap_or(value));
    }

    // UTF-8 for text, and no more: loading a whole locale doubles the time that bash takes to start.
    if !env.contains_key("LANG") {
        env.entry("LC_CTYPE").or_insert("C.UTF-8");
    }
    env.into_iter()
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

/// Returns the files in `/etc` that name the sandbox's user, its host and its nameserver.
fn system_files(grant: &Grant) -> Vec<(String, Vec<u8>)> {
    let Owner { uid, gid } = Owner::of_sandboxes();
    let users = format!(
        "root:x:0:0:root:/root:/bin/sh\n\
         agent:x:{uid}:{gid}:agent:{HOME}:/bin/sh\n\
         nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"
    );
    let groups = format!("root:x:0:\nagent:x:{gid}:\nnogroup:x:65534:\n");

    // A line for each name, because `hostname -f` and the like give the first name of a line.
    let mut hosts = format!("127.0.0.1 localhost\n127.0.0.1 {HOSTNAME}\n");
    for name in &grant.service_names {
        hosts.push_str(&format!("127.0.0.1 {name}\n"));
    }
    hosts.push_str("::1 localhost ip6-localhost ip6-loopback\n");

    let files = [
        ("/etc/passwd", users),
        ("/etc/group", groups),
        ("/etc/hosts", hosts),
        ("/etc/hostname", format!("{HOSTNAME}\n")),
        ("/etc/resolv.conf", format!("nameserver {NAMESERVER}\n")),
    ];
    files
        .map(|(path, text)| (path.to_owned(), text.into_bytes()))
        .into()
}
