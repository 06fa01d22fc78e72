//! Starts programs for the daemon, answers their stops, and reports their exits.

use std::io::{self, Read};
use std::iter;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::process::{Command, Stdio};

use connect_shim::{Console, FromShim, Grant, Invocation, Program, SHIM, Stream};
use nix::sys::signal::{SigSet, Signal, kill, killpg, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

use super::allowed::{Allowed, CommandsError};
use super::code_check::{self, Enforcer};
use super::command_line::{CommandLine, CommandLineError};
use super::console::InnerEnds;
use super::launcher::{self, Input, LAUNCH};
use super::output::{OutputRelay, Pipe};
use super::trace::{self, Status};
use crate::channel::Channel;
use crate::usage::Usage;

/// The most stops and exits that are handled in one go, so that a flood of them cannot keep the daemon waiting.
const MAX_BATCH: usize = 256;

/// Why programs cannot be run as the grant says, on this host or in this image.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ProgramsError {
    #[error("cannot watch for children: {0}")]
    WatchChildren(nix::Error),
    #[error(transparent)]
    Commands(#[from] CommandsError),
    #[error(
        "`commands` cannot be enforced ({0}); it needs Linux 5.19 with Landlock on, \
         and kernel.yama.ptrace_scope at most 1"
    )]
    Trial(io::Error),
}

/// Why one program did not start.
#[derive(Debug, thiserror::Error)]
enum SpawnError {
    #[error("this phase was not granted `shell`")]
    NotGranted,
    #[error(transparent)]
    CommandLine(#[from] CommandLineError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The programs of a sandbox.
pub(crate) struct Programs {
    channel: &'static Channel,
    may_spawn: bool,
    /// The environment that every program starts with.
    env: Vec<(String, String)>,
    /// What may run. `None` leaves programs unrestricted, and untraced.
    allowed: Option<Allowed>,
    /// Becomes readable when a child has stopped or exited.
    child_signals: SignalFd,
    running: Vec<Running>,
    output: OutputRelay,
    console: InnerEnds,
}

/// A program that the daemon asked for.
struct Running {
    id: u64,
    pid: Pid,
}

impl Programs {
    /// Resolves the grant's `commands`, and blocks SIGCHLD.
    ///
    /// It must be called before the shim has a second thread, which inherits the signal mask.
    pub(crate) fn new(grant: &Grant, channel: &'static Channel) -> Result<Self, ProgramsError> {
        let child_signals = watch_children().map_err(ProgramsError::WatchChildren)?;
        let allowed = match &grant.commands {
            Some(commands) if grant.spawn => Some(Allowed::new(commands, grant)?),
            _ => None,
        };
        Ok(Self {
            channel,
            may_spawn: grant.spawn,
            env: grant.env.clone(),
            allowed,
            child_signals,
            running: Vec::new(),
            output: OutputRelay::new(channel),
            console: InnerEnds::default(),
        })
    }

    /// Checks that this host can enforce `commands`, by confining a launcher that runs nothing.
    pub(crate) fn check_enforceable(&self) -> Result<(), ProgramsError> {
        if self.allowed.is_none() {
            return Ok(());
        }
        self.run_trial().map_err(ProgramsError::Trial)
    }

    /// Returns the descriptors that become readable when [`Self::advance`] has something to do.
    pub(crate) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        iter::once(self.child_signals.as_fd()).chain(self.output.descriptors())
    }

    /// Returns the processes that the daemon asked for and that still run.
    pub(crate) fn pids(&self) -> impl Iterator<Item = Pid> {
        self.running.iter().map(|program| program.pid)
    }

    /// Starts `program` for request `id`, or tells the daemon why it cannot.
    pub(crate) fn spawn(&mut self, id: u64, program: Program, usage: &mut Usage) -> io::Result<()> {
        if let Err(error) = self.try_spawn(id, program) {
            // The limit on processes may be the cause.
            usage.report_limits()?;
            self.channel.send_failure(id, error)?;
        }
        Ok(())
    }

    /// Makes a terminal or a pipe for the next shell, and returns its outer end.
    pub(crate) fn open_console(&mut self, part: Console) -> io::Result<OwnedFd> {
        self.console.open(part)
    }

    /// Kills the program of request `id`, with its process group.
    pub(crate) fn kill(&self, id: u64) {
        for program in self.running.iter().filter(|program| program.id == id) {
            // Either call may find nothing: the process has no group of its own until the launcher has made one.
            let _ = kill(program.pid, Signal::SIGKILL);
            let _ = killpg(program.pid, Signal::SIGKILL);
        }
    }

    /// Relays output, and handles the processes that have stopped or exited. It never waits.
    pub(crate) fn advance(&mut self, usage: &mut Usage) -> io::Result<()> {
        // The kernel merges pending signals, so these only wake the shim. The waits below find each process.
        while let Ok(Some(_)) = self.child_signals.read_signal() {}
        self.output.relay_all()?;

        for _ in 0..MAX_BATCH {
            let Some((pid, status)) = trace::poll_any() else {
                return Ok(());
            };
            if status.is_stopped() {
                self.handle_stop(pid, status)?;
            } else {
                self.handle_exit(pid, status, usage)?;
            }
        }
        // There may be more, and their signal has been read. A new one keeps the next wait short.
        raise(Signal::SIGCHLD)?;
        Ok(())
    }

    fn run_trial(&self) -> io::Result<()> {
        let (mut stderr, stderr_writer) = io::pipe()?;
        let mut command = self.launcher_command(Input::Nothing)?;
        command.stdout(Stdio::null()).stderr(stderr_writer);
        let pid = self.start_launcher(command)?;

        let status = trace::wait_for_exit(pid).ok_or(io::ErrorKind::NotFound)?;
        let mut complaint = String::new();
        stderr.read_to_string(&mut complaint)?;
        if status.exit_code() != 0 {
            return Err(io::Error::other(complaint.trim()));
        }
        Ok(())
    }

    fn try_spawn(&mut self, id: u64, program: Program) -> Result<(), SpawnError> {
        if !self.may_spawn {
            return Err(SpawnError::NotGranted);
        }
        let is_on_console = matches!(program.invocation, Invocation::Shell | Invocation::Piped(_));
        let command_line = CommandLine::new(program.invocation, self.allowed.as_ref())?;
        if is_on_console {
            let pid = self.start_on_console(&command_line, program.env)?;
            self.running.push(Running { id, pid });
            return Ok(());
        }

        let (stdout_pipe, stdout) = Pipe::open(id, Stream::Stdout)?;
        let mut pipes = vec![stdout_pipe];
        let stderr = if program.split_stderr {
            let (stderr_pipe, stderr) = Pipe::open(id, Stream::Stderr)?;
            pipes.push(stderr_pipe);
            stderr
        } else {
            stdout.try_clone()?
        };

        let mut command =
            self.launcher_command(program.stdin.map_or(Input::Nothing, Input::File))?;
        command
            .args(&command_line.argv)
            .envs(program.env)
            .stdout(stdout)
            .stderr(stderr);
        let pid = self.start_launcher(command)?;

        self.running.push(Running { id, pid });
        self.output.add(pipes);
        Ok(())
    }

    /// Starts a program on the terminal or the pipes that the daemon has had opened.
    fn start_on_console(
        &mut self,
        command_line: &CommandLine,
        env: Vec<(String, String)>,
    ) -> io::Result<Pid> {
        let is_terminal = self.console.has_terminal();
        let streams = self.console.take()?;
        let descriptor = streams.input.as_raw_fd();
        let input = if is_terminal {
            Input::Terminal(descriptor)
        } else {
            Input::Pipe(descriptor)
        };
        let mut command = self.launcher_command(input)?;
        command
            .args(&command_line.argv)
            .envs(env)
            .stdout(streams.output)
            .stderr(streams.errors);
        self.start_launcher(command)
    }

    /// Returns the command for a launcher. Further arguments are the program that it is to become.
    fn launcher_command(&self, stdin: Input) -> io::Result<Command> {
        let settings = launcher::Settings {
            stdin,
            allowed: self.allowed.clone(),
        };
        let mut command = Command::new(SHIM);
        command.arg(LAUNCH).arg(serde_json::to_string(&settings)?);
        command.env_clear().envs(self.env.iter().cloned());
        Ok(command)
    }

    /// Starts a launcher, and traces it if programs are restricted.
    ///
    /// It consumes `command`, which closes the shim's copies of the ends that the program writes.
    fn start_launcher(&self, mut command: Command) -> io::Result<Pid> {
        // The launcher waits until its input is closed, so it runs nothing before it is traced.
        let mut launcher = command.stdin(Stdio::piped()).spawn()?;
        let pid = Pid::from_raw(launcher.id().cast_signed());

        if self.allowed.is_some()
            && let Err(error) = trace::attach(pid)
        {
            // If this fails, the launcher has already died.
            let _ = launcher.kill();
            return Err(error.into());
        }

        drop(launcher.stdin.take());
        Ok(pid)
    }

    fn handle_stop(&self, pid: Pid, status: Status) -> io::Result<()> {
        if let Some(allowed) = &self.allowed
            && let Some(refusal) = code_check::check(pid, status, allowed)
        {
            if refusal.enforcer == Enforcer::Shim {
                // SIGKILL ends even a process that is stopped. If this fails, it has already died.
                let _ = kill(pid, Signal::SIGKILL);
            }
            let program = refusal.file.to_string_lossy().into_owned();
            self.channel.send(&FromShim::Refused { program })?;
        }
        trace::resume(pid, status);
        Ok(())
    }

    fn handle_exit(&mut self, pid: Pid, status: Status, usage: &mut Usage) -> io::Result<()> {
        // As PID 1 and as their tracer, the shim also sees the exits of processes that the daemon never asked for.
        let Some(index) = self.running.iter().position(|program| program.pid == pid) else {
            return Ok(());
        };
        let id = self.running.swap_remove(index).id;
        self.output.finish(id)?;
        usage.report_limits()?;
        let status = status.exit_code();
        self.channel.send(&FromShim::Exited { id, status })
    }
}

/// Returns a descriptor that receives SIGCHLD.
fn watch_children() -> nix::Result<SignalFd> {
    let signals = SigSet::from(Signal::SIGCHLD);
    // Only a signal that is blocked stays pending for a signalfd to read.
    signals.thread_block()?;
    SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)
}
