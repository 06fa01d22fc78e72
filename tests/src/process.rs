//! Finds, runs and waits for programs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid};

/// How long a wait may take. It only stops a test that hangs, and is no speed target.
const PATIENCE: Duration = Duration::from_secs(120);
/// A wait pauses this many times as long as its last look took, within the two bounds.
const PAUSE_PER_LOOK: u32 = 8;
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

/// Returns the path of one of the workspace's programs, built in the same profile as the running test.
pub fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let profile_folder = test.ancestors().nth(2).unwrap();
    let path = profile_folder.join(name);
    assert!(
        path.exists(),
        "{} is not built; use tests/run",
        path.display()
    );
    path
}

/// Returns the path of a file that a script in `tests/setup` has installed.
pub fn test_tool(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../target/test-tools")
        .join(name)
}

/// Runs a command that must succeed, and returns what it printed, trimmed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}:\n{stdout}{stderr}");
    stdout.trim().to_owned()
}

/// Runs a command that cleans up after a test.
///
/// Its failure is ignored: there may be nothing to clean up, and a panic in `drop` would hide the test's own.
pub(crate) fn clean_up(command: &mut Command) {
    let _ = command.output();
}

/// Returns a command that runs as root, through sudo if need be.
pub fn as_root(program: &str) -> Command {
    let runner = if geteuid().is_root() { "env" } else { "sudo" };
    let mut command = Command::new(runner);
    command.arg(program);
    command
}

/// Opens a log that goes on where an earlier process left it.
pub(crate) fn open_log(path: &Path) -> File {
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
}

/// Polls until `check` yields a value, and returns it. `what` names it if the wait is given up.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let began = Instant::now();
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        // A look that starts a program or a TLS handshake takes processor time from what is awaited.
        let pause = began.elapsed() * PAUSE_PER_LOOK;
        std::thread::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

/// Polls until `holds` returns true. `what` names the event if the wait is given up.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// A program in the background, killed when dropped.
pub struct Running(pub Child);

impl Running {
    /// Starts the command.
    pub fn start(command: &mut Command) -> Self {
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self(child)
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id().cast_signed()), signal).unwrap();
    }

    /// Waits until it has exited.
    pub fn wait(&mut self) -> ExitStatus {
        eventually("a program to exit", || self.0.try_wait().unwrap())
    }

    /// Whether it has not exited yet.
    pub fn is_alive(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    /// Kills it, unless it has exited, and waits for it.
    pub(crate) fn kill(&mut self) {
        // Either call fails only if the process is gone.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}
