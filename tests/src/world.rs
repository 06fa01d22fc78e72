//! Gives each test a machine of its own: a configuration, a policy, a state folder and a git remote.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::unistd::{Pid, geteuid};
use serde_json::Value;
use tempfile::TempDir;

use crate::process::{binary, clean_up, succeed, wait_until};
use crate::ran::Ran;
use crate::scratch::new_folder;
use crate::state::StateFolder;

/// How every policy starts. It has top-level keys only, so that a test can put more keys or tables after it.
const BASE_POLICY: &str = r#"
images = ["localhost/connectd-base", "localhost/connectd-test-*"]
models = ["main/*"]
tools = ["read", "search", "edit", "shell", "delegate"]
"#;

/// The user id and group id of [`World::hand_to_an_ordinary_user`].
const ORDINARY_USER: u32 = 23456;

/// Shell that prints `ready`, and then waits for [`World::release`].
pub const AWAIT_RELEASE: &str = "echo ready; until [ -e /inbox/release ]; do sleep 0.05; done";

/// One test's machine, in a folder that is removed when this is dropped.
///
/// The folder holds `connectd.toml`, `policy.toml`, the state folder, the bare repository `remote.git`,
/// and `seed`, a clone in which the test acts as a person.
pub struct World {
    folder: TempDir,
    /// Numbers the phase file and the `--out` folder of each run.
    runs: AtomicUsize,
    /// The value for `DOCKER_HOST`, if the world has an engine of its own.
    engine: Option<String>,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

// Files and settings.
impl World {
    /// Makes a world whose remote has `README.md` ("hello\n") and `src/lib.py` on `main`.
    pub fn new() -> Self {
        let world = Self {
            folder: new_folder(),
            runs: AtomicUsize::new(0),
            engine: None,
        };
        world.config("");
        world.policy("");
        succeed(git(world.root()).args(["init", "--bare", "-b", "main", "remote.git"]));
        succeed(git(world.root()).args(["init", "-b", "main", "seed"]));
        world.commit(&[
            ("README.md", "hello\n"),
            ("src/lib.py", "def add(a, b):\n    return a - b\n"),
        ]);
        world
    }

    /// Makes a world whose containers are on the engine at `address`.
    pub fn on_engine(address: &str) -> Self {
        let mut world = Self::new();
        world.engine = Some(address.to_owned());
        world
    }

    /// Returns the world's folder.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Returns a path in the world's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Returns the daemon's state folder.
    pub fn state(&self) -> StateFolder {
        StateFolder::at(self.path("state"))
    }

    /// Writes a file in the world's folder, with any folders above it, and returns its path.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes `connectd.toml`: the state folder and the policy, then `more`.
    pub fn config(&self, more: &str) {
        let text = format!("state_dir = \"state\"\npolicy = \"policy.toml\"\n{more}");
        self.write("connectd.toml", text);
    }

    /// Writes `policy.toml`: the tests' images, models and tools, then `more`.
    pub fn policy(&self, more: &str) {
        self.write("policy.toml", format!("{BASE_POLICY}{more}"));
    }

    /// Gives the world to a user who may use the engine and is not root. From then on `connectd` runs as that user.
    pub fn hand_to_an_ordinary_user(&self) {
        if !geteuid().is_root() {
            return;
        }
        // That user may not be able to reach the build folder.
        fs::copy(binary("connectd"), self.path("connectd")).unwrap();
        let owner = format!("{ORDINARY_USER}:{ORDINARY_USER}");
        succeed(Command::new("chown").args(["-R", &owner]).arg(self.root()));
    }
}

// The repository.
impl World {
    /// Returns the folder of the bare repository.
    pub fn remote(&self) -> PathBuf {
        self.path("remote.git")
    }

    /// Returns the `file://` address of the bare repository.
    pub fn remote_url(&self) -> String {
        format!("file://{}", self.remote().display())
    }

    /// Runs git in the remote.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        succeed(git(&self.remote()).args(arguments))
    }

    /// Runs git in `seed`, the clone from which [`Self::commit`] pushes.
    #[track_caller]
    pub fn seed(&self, arguments: &[&str]) -> String {
        succeed(git(&self.path("seed")).args(arguments))
    }

    /// Adds a commit to the remote's `main`, with these files and whatever else changed in `seed`.
    pub fn commit(&self, files: &[(&str, &str)]) {
        for (name, content) in files {
            self.write(format!("seed/{name}"), content);
        }
        self.seed(&["add", "-A"]);
        self.seed(&["commit", "--allow-empty", "-m", "Add files"]);
        self.seed(&["push", "../remote.git", "main"]);
    }

    /// Lists the short names of all the remote's refs.
    pub fn branches(&self) -> Vec<String> {
        let listed = self.git(&["for-each-ref", "--format=%(refname:short)"]);
        listed.lines().map(str::to_owned).collect()
    }
}

// Running phases.
impl World {
    /// Returns the command `connectd` with this world's configuration.
    pub fn connectd(&self) -> Command {
        let owner = fs::metadata(self.root()).unwrap().uid();
        let mut command = if owner == geteuid().as_raw() {
            Command::new(binary("connectd"))
        } else {
            self.connectd_as_ordinary_user()
        };
        command
            .current_dir(self.root())
            .envs(self.engine_variable());
        command.arg("--config").arg(self.path("connectd.toml"));
        command
    }

    fn connectd_as_ordinary_user(&self) -> Command {
        let engine_group = fs::metadata("/var/run/docker.sock").unwrap().gid();
        let mut command = Command::new("setpriv");
        command
            .arg(format!("--reuid={ORDINARY_USER}"))
            .arg(format!("--regid={ORDINARY_USER}"))
            .arg(format!("--groups={engine_group}"))
            .arg(self.path("connectd"))
            .env("HOME", self.root());
        command
    }

    /// Returns `connectd run --json --out` for a phase against `repository`, and the folder given to `--out`.
    pub fn run_command(&self, phase: &str, repository: &str) -> (Command, PathBuf) {
        let number = self.runs.fetch_add(1, Ordering::Relaxed);
        let phase_file = self.write(format!("phase-{number}.toml"), phase);
        let out = self.path(&format!("out-{number}"));
        let mut command = self.connectd();
        command
            .arg("run")
            .arg(phase_file)
            .args(["--repo", repository, "--json", "--out"])
            .arg(&out);
        (command, out)
    }

    /// Runs a phase, given as TOML, against the remote.
    pub fn run(&self, phase: &str) -> Ran {
        self.run_with(phase, &[])
    }

    /// Runs a phase with more arguments for `connectd run`.
    pub fn run_with(&self, phase: &str, arguments: &[&str]) -> Ran {
        let (mut command, out) = self.run_command(phase, &self.remote_url());
        Ran::new(command.args(arguments).output().unwrap(), out)
    }

    /// Runs a [`Self::script_phase`].
    pub fn script(&self, script: &str, more: &str) -> Ran {
        self.run(&Self::script_phase(script, more))
    }

    /// Returns a command phase that may edit. `more` follows its other keys.
    ///
    /// The script goes on after a command that fails, because most of them probe for a refusal.
    pub fn script_phase(script: &str, more: &str) -> String {
        let quoted = Value::from(format!("set +e; {script}"));
        format!("name = \"probe\"\ntools = [\"shell\", \"edit\"]\nrun = {quoted}\n{more}")
    }

    /// Starts a [`Self::run_command`], and returns once its phase has printed `ready`.
    ///
    /// The results are the process of `connectd`, and a closure that waits for its end.
    pub fn begin(
        &self,
        (mut command, out): (Command, PathBuf),
    ) -> (Pid, impl FnOnce() -> Ran + use<>) {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().unwrap();
        let process = Pid::from_raw(child.id().cast_signed());
        wait_until("the phase to be ready", || {
            let journals = self.state().journals();
            journals.iter().any(|journal| journal.has_logged("ready"))
        });
        let finish = move || Ran::new(child.wait_with_output().unwrap(), out);
        (process, finish)
    }

    /// Starts a [`Self::script_phase`] as [`Self::begin`] does, with more arguments for `connectd run`.
    pub fn begin_script(
        &self,
        script: &str,
        arguments: &[&str],
    ) -> (Pid, impl FnOnce() -> Ran + use<>) {
        let phase = Self::script_phase(script, "");
        let (mut command, out) = self.run_command(&phase, &self.remote_url());
        command.args(arguments);
        self.begin((command, out))
    }

    /// Lets the running scripts go on past [`AWAIT_RELEASE`].
    pub fn release(&self) {
        for journal in self.state().journals() {
            fs::write(journal.inbox_file("release"), "").unwrap();
        }
    }
}

// What the engine has of the world.
impl World {
    /// Lists the ids of this world's containers, running or not.
    pub fn containers(&self) -> Vec<String> {
        let filter = self.engine_filter();
        let listed = succeed(self.docker().args(["ps", "-aq", "--filter", &filter]));
        listed.lines().map(str::to_owned).collect()
    }

    /// Asserts that no container, journal, trash or volume is left.
    #[track_caller]
    pub fn assert_nothing_left(&self) {
        assert_eq!(self.containers(), [""; 0], "containers were left behind");

        let folders = self.state().leftovers();
        assert!(folders.is_empty(), "folders were left behind: {folders:?}");

        let list_volumes = ["volume", "ls", "-q", "--filter", &self.engine_filter()];
        let volumes = succeed(self.docker().args(list_volumes));
        assert_eq!(volumes, "", "volumes were left behind");
    }

    fn docker(&self) -> Command {
        let mut command = Command::new("docker");
        command.envs(self.engine_variable());
        command
    }

    fn engine_variable(&self) -> Option<(&str, &str)> {
        Some(("DOCKER_HOST", self.engine.as_deref()?))
    }

    fn engine_filter(&self) -> String {
        format!("label={}", self.state().engine_label())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // Only a test that failed half-way has containers left.
        if std::thread::panicking() {
            let remove = "docker ps -aq --filter \"$0\" | xargs -r docker rm -fv";
            let mut shell = Command::new("sh");
            shell.envs(self.engine_variable());
            clean_up(shell.args(["-c", remove, &self.engine_filter()]));
        }
        for image in self.state().root_image_names() {
            clean_up(self.docker().args(["rmi", &image]));
        }
    }
}

/// Returns the command `git` in `folder`, with none of this machine's settings.
fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=test"])
        .args(["-c", "user.email=test@example.com"])
        .args(["-c", "safe.directory=*"]);
    command
}
