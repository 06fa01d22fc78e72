//! One test's machine: a configuration, a policy, a state folder and a git remote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tempfile::TempDir;

use crate::{binary, succeed};

/// Top-level keys only, so that a test can put more keys or tables after it.
pub const BASE_POLICY: &str = r#"
images = ["localhost/connectd-base", "localhost/connectd-test-*"]
models = ["main/*"]
tools = ["read", "search", "edit", "shell", "delegate"]
"#;

pub struct World {
    folder: TempDir,
    runs: AtomicUsize,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    /// The remote's `main` holds `README.md` ("hello\n") and `src/lib.py`.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("connectd-test-").tempdir().unwrap();
        let world = Self { folder, runs: AtomicUsize::new(0) };
        world.config("");
        world.policy("");
        succeed(git(world.root()).args(["init", "--bare", "-b", "main", "remote.git"]));
        succeed(git(world.root()).args(["init", "-b", "main", "seed"]));
        world.commit(&[("README.md", "hello\n"), ("src/lib.py", "def add(a, b):\n    return a - b\n")]);
        world
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes `connectd.toml`: the state folder and policy, then `more`.
    pub fn config(&self, more: &str) {
        self.write("connectd.toml", format!("state_dir = \"state\"\npolicy = \"policy.toml\"\n{more}"));
    }

    /// Writes `policy.toml`: [`BASE_POLICY`], then `more`.
    pub fn policy(&self, more: &str) {
        self.write("policy.toml", format!("{BASE_POLICY}{more}"));
    }

    pub fn remote(&self) -> PathBuf {
        self.path("remote.git")
    }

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
            self.write(&format!("seed/{name}"), content);
        }
        self.seed(&["add", "-A"]);
        self.seed(&["commit", "--allow-empty", "-m", "Add files"]);
        self.seed(&["push", "../remote.git", "main"]);
    }

    pub fn branches(&self) -> Vec<String> {
        self.git(&["for-each-ref", "--format=%(refname:short)"]).lines().map(str::to_owned).collect()
    }

    /// `connectd` with this world's configuration.
    pub fn connectd(&self) -> Command {
        let mut command = Command::new(binary("connectd"));
        command.current_dir(self.root()).arg("--config").arg(self.path("connectd.toml"));
        command
    }

    /// `connectd run --json --out` for a phase against `repository`, and the folder given to `--out`.
    pub fn run_command(&self, phase: &str, repository: &str) -> (Command, PathBuf) {
        let number = self.runs.fetch_add(1, Ordering::Relaxed);
        let (phase, out) =
            (self.write(&format!("phase-{number}.toml"), phase), self.path(&format!("out-{number}")));
        let mut command = self.connectd();
        command.arg("run").arg(phase).args(["--repo", repository, "--json", "--out"]).arg(&out);
        (command, out)
    }

    pub fn run(&self, phase: &str) -> Ran {
        self.run_with(phase, &[])
    }

    pub fn run_with(&self, phase: &str, arguments: &[&str]) -> Ran {
        let (mut command, out) = self.run_command(phase, &self.remote_url());
        Ran::new(command.args(arguments).output().unwrap(), out)
    }

    /// Runs a script as a command phase that may edit. `more` follows the phase's other keys.
    pub fn script(&self, script: &str, more: &str) -> Ran {
        self.run(&Self::script_phase(script, more))
    }

    pub fn script_phase(script: &str, more: &str) -> String {
        format!("name = \"probe\"\ntools = [\"shell\", \"edit\"]\nrun = {}\n{more}", Value::from(script))
    }

    /// The ids of this world's containers, running or not.
    pub fn containers(&self) -> Vec<String> {
        let label = format!("label=connectd.state={}", self.path("state").display());
        let listed = succeed(Command::new("docker").args(["ps", "-aq", "--filter", &label]));
        listed.lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn assert_nothing_left(&self) {
        assert_eq!(self.containers(), Vec::<String>::new(), "containers were left behind");
        let attempts = fs::read_dir(self.path("state/attempts")).into_iter().flatten();
        let left: Vec<_> = attempts.map(|entry| entry.unwrap().path()).collect();
        assert!(left.is_empty(), "folders were left behind: {left:?}");
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // Only a test that failed half-way has any.
        if std::thread::panicking() {
            let remove = "docker ps -aq --filter \"label=connectd.state=$0\" | xargs -r docker rm -f";
            drop(Command::new("sh").args(["-c", remove]).arg(self.path("state")).output());
        }
    }
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "safe.directory=*"]);
    command
}

/// What one `connectd run` left. Its `Debug` form shows all of it, for assertion messages.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub result: Value,
    pub log: String,
    pub stderr: String,
    pub out: PathBuf,
}

impl Ran {
    pub fn new(output: Output, out: PathBuf) -> Self {
        Self {
            code: output.status.code(),
            result: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            log: fs::read_to_string(out.join("log")).unwrap_or_default(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            out,
        }
    }

    #[track_caller]
    pub fn completed(self) -> Self {
        assert_eq!((self.code, self.result["outcome"].as_str()), (Some(0), Some("completed")), "{self:#?}");
        self
    }

    /// Asserts that the attempt started and failed with `reason`.
    #[track_caller]
    pub fn failed(self, reason: &str) -> Self {
        assert_eq!((self.code, self.result["reason"]["code"].as_str()), (Some(1), Some(reason)), "{self:#?}");
        self
    }

    /// Asserts that the attempt was refused before its start, with a message that has `text`.
    #[track_caller]
    pub fn refused(self, text: &str) -> Self {
        assert!(self.code == Some(2) && self.message().contains(text), "expected {text:?}: {self:#?}");
        self
    }

    pub fn message(&self) -> &str {
        self.result["reason"]["message"].as_str().unwrap_or_default()
    }

    #[track_caller]
    pub fn commit(&self) -> &str {
        self.result["commit"].as_str().unwrap_or_else(|| panic!("no commit: {self:#?}"))
    }

    #[track_caller]
    pub fn artefact(&self, name: &str) -> String {
        let bytes = fs::read(self.out.join("artefacts").join(name));
        String::from_utf8_lossy(&bytes.unwrap_or_else(|_| panic!("no artefact {name}: {self:#?}")))
            .into_owned()
    }

    pub fn artefact_names(&self) -> Vec<&str> {
        self.result["artefacts"].as_array().unwrap().iter().map(|a| a["path"].as_str().unwrap()).collect()
    }

    /// The subjects of the denials of one kind.
    pub fn denied(&self, kind: &str) -> Vec<&str> {
        let of_kind =
            self.result["denials"].as_array().unwrap().iter().filter(|denial| denial["kind"] == kind);
        of_kind.map(|denial| denial["subject"].as_str().unwrap()).collect()
    }

    pub fn receipt(&self) -> Value {
        serde_json::from_slice(&fs::read(self.out.join("receipt.json")).unwrap()).unwrap()
    }
}
