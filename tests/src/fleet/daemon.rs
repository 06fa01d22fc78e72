//! Runs `connectd serve`, and steers the attempts that it holds.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::process::{Running, open_log, wait_until};
use crate::world::World;

/// Shell that prints `holding`, and then waits for [`Daemon::release`].
pub const HOLD: &str = "echo holding; until [ -e /inbox/go ]; do sleep 0.1; done";

/// `connectd serve` on a machine of its own. It is stopped when dropped.
pub struct Daemon {
    /// The process of `connectd serve`.
    pub process: Running,
    /// Its machine.
    pub world: World,
}

impl Daemon {
    /// Starts the daemon of a world that is paired.
    pub fn start(world: World) -> Self {
        Self::start_with(world, &[])
    }

    /// Starts it with more variables in its environment, which a restart does not keep.
    pub fn start_with(world: World, variables: &[(&str, &str)]) -> Self {
        Self {
            process: serve(&world, variables),
            world,
        }
    }

    /// Kills the process, as `kill -9` does.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Asks the process to drain, and waits until it has.
    pub fn drain(&mut self) {
        self.process.signal(Signal::SIGTERM);
        assert!(self.process.wait().success());
    }

    /// Kills the process, and starts another.
    pub fn restart(&mut self) {
        self.kill();
        self.process = serve(&self.world, &[]);
    }

    /// Returns what `connectd status --json` prints, after checking that its exit code agrees.
    pub fn status(&self) -> Value {
        let mut command = self.world.connectd();
        let output = command.args(["status", "--json"]).output().unwrap();
        let status: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(status["ok"], output.status.success(), "{status:#}");
        status
    }

    /// Writes the policy as [`World::policy`] does, and has the daemon apply it.
    pub fn policy(&self, more: &str) {
        self.world.policy(more);
        // A daemon that has just started may not listen yet.
        wait_until("a reload", || {
            let output = self.world.connectd().arg("reload").output().unwrap();
            output.status.success()
        });
    }

    /// Returns what all its processes have logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.world.path("serve.log")).unwrap()
    }

    /// Returns its id as a device.
    pub fn id(&self) -> String {
        self.world.state().pairing().device
    }

    /// Waits until the attempt's script has reached [`HOLD`].
    pub fn holding(&self, attempt: &str) {
        let journal = self.world.state().journal(attempt);
        wait_until("an attempt to start", || journal.has_logged("holding"));
    }

    /// Waits until the attempt's script has reached [`HOLD`], and lets it go on.
    pub fn release(&self, attempt: &str) {
        self.holding(attempt);
        let journal = self.world.state().journal(attempt);
        fs::write(journal.inbox_file("go"), "").unwrap();
    }

    /// Waits until no journal and no container is left.
    pub fn idle(&self) {
        wait_until("the daemon to tidy up", || {
            self.world.state().journals().is_empty() && self.world.containers().is_empty()
        });
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- connectd serve\n{}", self.log());
        }
        // It is not killed, so that it removes its containers. The first request to stop drains, and the
        // second cancels. They are different signals, because two of one kind may arrive as one.
        if self.process.is_alive() {
            self.process.signal(Signal::SIGCONT);
            self.process.signal(Signal::SIGTERM);
            self.process.signal(Signal::SIGINT);
            self.process.wait();
        }
    }
}

fn serve(world: &World, variables: &[(&str, &str)]) -> Running {
    let mut command = world.connectd();
    command
        .arg("serve")
        .env("CONNECTD_MONITOR", "127.0.0.1:0")
        .envs(variables.iter().copied())
        .stderr(open_log(&world.path("serve.log")));
    Running::start(&mut command)
}
