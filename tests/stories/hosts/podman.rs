//! A Podman of the test's own, which runs as root.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use connect_tests::{Running, World, as_root, assert_has, succeed, wait_until};
use nix::unistd::geteuid;
use tempfile::TempDir;

use super::together;

const BASE: &str = "localhost/connectd-base";

/// Podman's API, with all its files in one folder. It has the default image.
struct Podman {
    folder: TempDir,
    _service: Running,
}

impl Podman {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("mounts.conf"), "").unwrap();
        fs::create_dir(folder.path().join("uploads")).unwrap();
        let socket = folder.path().join("socket");
        let mut service = command(&folder);
        service.args(["system", "service", "--time=0"]);
        service.arg(format!("unix://{}", socket.display()));
        let podman = Self {
            _service: Running::start(&mut service),
            folder,
        };
        wait_until("Podman's socket", || socket.exists());
        succeed(as_root("chown").arg(geteuid().to_string()).arg(&socket));

        let copy = "container=$(docker create $0 true); trap 'docker rm $container' EXIT
                    docker export $container | docker --host $1 import - $0";
        succeed(Command::new("sh").args(["-ec", copy, BASE, &podman.address()]));
        podman
    }

    fn address(&self) -> String {
        format!("unix://{}/socket", self.folder.path().display())
    }

    /// Has Podman copy a secret to `target` in every container, as it does with Red Hat's subscriptions.
    fn mount_by_default(&self, target: &str) {
        let secrets = self.folder.path().join("secrets");
        fs::create_dir_all(&secrets).unwrap();
        fs::write(secrets.join("key"), "of the host").unwrap();
        let line = format!("{}:{target}\n", secrets.display());
        fs::write(self.folder.path().join("mounts.conf"), line).unwrap();
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        // The service may be root's, and so are its files and its mounts.
        let remove = "pkill -f -- \"--root=$0/\"; umount --lazy $0/root/overlay; rm -rf $0";
        let mut shell = as_root("sh");
        drop(command(&self.folder).args(["rm", "-af"]).output());
        drop(shell.args(["-c", remove]).arg(self.folder.path()).output());
    }
}

/// Returns the command `podman`, set to use nothing of another Podman's on this machine.
fn command(folder: &TempDir) -> Command {
    let folder = folder.path().display();
    let mut podman = as_root("env");
    podman.args([format!("TMPDIR={folder}/uploads"), "podman".to_owned()]);
    podman.args([
        format!("--root={folder}/root"),
        format!("--runroot={folder}/run"),
        format!("--tmpdir={folder}/tmp"),
        format!("--default-mounts-file={folder}/mounts.conf"),
    ]);
    // These work without systemd, and under either version of cgroups.
    podman.args([
        "--cgroup-manager=cgroupfs",
        "--events-backend=none",
        "--runtime=runc",
    ]);
    podman
}

#[test]
fn podman_keeps_the_promises_or_says_why_not() {
    let podman = Podman::start();
    let world = World::on_engine(&podman.address());
    let layers = together::run(&world).layers();
    for part in ["engine: Podman ", "runtime runc", "private overlay"] {
        assert_has(&layers, part);
    }

    podman.mount_by_default("/run/secrets");
    let ran = world.script("ls -A /run/secrets > /outbox/listed", "");
    assert_eq!(ran.completed().artefact("listed"), "");
    podman.mount_by_default("/etc/keys");
    world
        .script("true", "")
        .refused("a mount at \"/etc/keys\", which was not asked for");
    podman.mount_by_default("/run/secrets");

    let adds_an_option = "setup = { run = 'true', folders = ['/a,source=/etc'] }";
    world
        .script("true", adds_an_option)
        .refused("Podman cannot mount \"/a,source=/etc\"");

    a_user_who_is_not_root_leaves_nothing(&podman);

    world.policy("root_setup = true");
    world
        .script("true", "setup.as_root = 'true'")
        .refused("cannot make /proc read-only");
    world.policy("runtime = 'crun'");
    world
        .script("true", "")
        .refused("Podman's API always uses its default, which is runc");
    world.assert_nothing_left();
}

/// Such a daemon imports an image, with which it removes root's files.
fn a_user_who_is_not_root_leaves_nothing(podman: &Podman) {
    let uploads = podman.folder.path().join("uploads");
    let count_uploads = || fs::read_dir(&uploads).unwrap().count();
    let before = count_uploads();
    let engine_group = fs::metadata("/var/run/docker.sock").unwrap().gid();
    let open = "chgrp $0 . socket; chmod 750 .; chmod 660 socket";
    let mut shell = as_root("sh");
    shell.args(["-ec", open, &engine_group.to_string()]);
    succeed(shell.current_dir(&podman.folder));

    let world = World::on_engine(&podman.address());
    world.hand_to_an_ordinary_user();
    world.script("touch new", "").completed().commit();
    world.assert_nothing_left();
    assert_eq!(count_uploads(), before);
}
