//! Names the tests' shared images, and builds small ones for single tests.

use std::process::Command;

use crate::process::{clean_up, succeed};
use crate::scratch::new_folder;

/// The image with Rust, Node, Maven and PostgreSQL. `tests/setup/toolchains-image.sh` builds it.
pub const TOOLCHAINS: &str = "localhost/connectd-test-toolchains";

/// The image with Chromium and Redis, laid out as `redis:8` is. `tests/setup/programs-image.sh` builds it.
pub const PROGRAMS: &str = "localhost/connectd-test-programs";

const INSTALL_BUSYBOX: &str = "mkdir bin; cp /bin/busybox bin
    for name in $(bin/busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done";

/// The name or id of an image, which is removed when this is dropped.
pub struct Image(pub String);

impl Image {
    /// Runs `script` in an empty folder, which becomes the image. `settings` are Dockerfile lines.
    pub fn from_script(script: &str, settings: &[&str]) -> Self {
        let image = Self::with_new_name();
        let root = new_folder();
        let pipeline = format!(
            "set -e; chmod 755 .; {script}\ntar -c --owner=0 --group=0 . | docker import \"$@\""
        );
        let mut shell = Command::new("sh");
        shell.args(["-c", &pipeline, "sh"]).current_dir(&root);
        add_changes(&mut shell, settings);
        // The label keeps two such images from being one and the same.
        add_changes(&mut shell, &[&format!("LABEL name={}", image.0)]);
        succeed(shell.args(["-", &image.0]));
        image
    }

    /// Builds an image as [`Self::from_script`] does, starting from BusyBox alone: no C library, no users.
    pub fn busybox(script: &str, settings: &[&str]) -> Self {
        Self::from_script(&format!("{INSTALL_BUSYBOX}\n{script}"), settings)
    }

    /// Builds an image by running `script` as root in [`TOOLCHAINS`]. `settings` are Dockerfile lines.
    pub fn like_stock(script: &str, settings: &[&str]) -> Self {
        let image = Self::with_new_name();
        let container = image.0.replace("localhost/", "");

        let mut run = Command::new("docker");
        run.args(["run", "--network=none", "--name", &container]);
        run.args([TOOLCHAINS, "sh", "-ec", script]);
        let ran = run.output().unwrap();

        let mut commit = Command::new("docker");
        add_changes(commit.arg("commit"), settings);
        let committed = commit.args([&container, &image.0]).output().unwrap();

        // The container goes before a failure is reported.
        succeed(Command::new("docker").args(["rm", &container]));
        assert!(ran.status.success(), "{ran:?}");
        assert!(committed.status.success(), "{committed:?}");
        image
    }

    /// Builds an image of the files that `script` leaves, run as root in this one. `settings` are Dockerfile lines.
    pub fn changed_by(&self, script: &str, settings: &[&str]) -> Self {
        let image = Self::with_new_name();
        let pipeline = r#"container=$(docker create --network=none "$1" sh -ec "$2"); shift 2
            trap 'docker rm $container' EXIT
            docker start $container; test "$(docker wait $container)" = 0
            docker export $container | docker import "$@""#;
        let mut shell = Command::new("sh");
        shell.args(["-ec", pipeline, "sh", &self.0, script]);
        add_changes(&mut shell, settings);
        succeed(shell.args(["-", &image.0]));
        image
    }

    /// Returns the line that selects it in a phase.
    pub fn key(&self) -> String {
        format!("image = \"{}\"\n", self.0)
    }

    fn with_new_name() -> Self {
        let number: u32 = rand::random();
        Self(format!("localhost/connectd-test-{number:08x}"))
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        clean_up(Command::new("docker").args(["rmi", &self.0]));
    }
}

/// Returns the engine's id for `image`, or `None` if it has no such image.
pub fn id_of(image: &str) -> Option<String> {
    let mut inspect = Command::new("docker");
    inspect.args(["image", "inspect", "-f", "{{.Id}}", image]);
    let output = inspect.output().unwrap();
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn add_changes(command: &mut Command, settings: &[&str]) {
    for setting in settings {
        command.args(["--change", setting]);
    }
}
