//! Confines the shim, then answers the daemon's requests until the daemon hangs up.
//!
//! There are two threads. The main one waits on the daemon's socket, on the programs and on their output.
//! The other runs the file tools, so that a long search holds up nothing else.

use std::fs::File;
use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use connect_shim::{FromShim, Grant, Protocol, ToShim};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::getpid;

use crate::channel::Channel;
use crate::files::FileWorker;
use crate::layers::{self, LayerError};
use crate::programs::{Programs, ProgramsError};
use crate::seccomp::{self, OnlineChecks};
use crate::usage::{LimitNotInForce, Usage};
use crate::{java, mounts, ports, processors, root, signals};

/// The longest that the shim sleeps before it looks at the limits again, in milliseconds.
const TICK_MILLIS: u8 = 200;

/// Why this host or image cannot enforce the grant.
#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error(transparent)]
    Layers(#[from] LayerError),
    #[error("cannot turn off core dumps: {0}")]
    CoreDumps(nix::Error),
    #[error(
        "the engine allows the container fewer than {0} open files; raise the engine's own limit"
    )]
    OpenFiles(u64),
    #[error(transparent)]
    Limits(#[from] LimitNotInForce),
    #[error(transparent)]
    Programs(#[from] ProgramsError),
    #[error("cannot start the thread for the file tools: {0}")]
    FileWorker(io::Error),
    #[error("cannot install a seccomp filter: {0}")]
    Seccomp(seccompiler::Error),
}

/// Serves the daemon, and returns when it hangs up or dies.
///
/// When PID 1 exits, the kernel kills every other process in the container.
pub(crate) fn serve() -> io::Result<()> {
    // Programs run as the same user. The kernel keeps them out of the memory, the descriptors and the
    // /proc files of a process that is not dumpable.
    prctl::set_dumpable(false)?;
    signals::remove_runtime_handlers()?;

    // Both threads use the channel until the process ends.
    let channel: &'static Channel = Box::leak(Box::new(Channel::connect()?));
    let Some((ToShim::Start(grant), _)) = channel.receive()? else {
        return Ok(());
    };
    let server = match Server::start(&grant, channel) {
        Ok(server) => server,
        Err(error) => {
            return channel.send(&FromShim::Unfit {
                why: error.to_string(),
            });
        }
    };
    channel.send(&FromShim::Ready)?;
    server.run()
}

struct Server {
    channel: &'static Channel,
    programs: Programs,
    usage: Usage,
    files: FileWorker,
    online_checks: Option<OnlineChecks>,
}

/// The inputs that have something to read.
struct Readable {
    request: bool,
    online_check: bool,
}

impl Server {
    /// Checks the container, and adds the shim's own confinement. The order of the steps matters.
    fn start(grant: &Grant, channel: &'static Channel) -> Result<Self, StartError> {
        layers::verify(grant.as_root)?;
        turn_off_core_dumps(grant.may_dump_core).map_err(StartError::CoreDumps)?;
        // A rootless Podman before version 5 ignores the limit that it is asked for.
        setrlimit(Resource::RLIMIT_NOFILE, grant.open_files, grant.open_files)
            .map_err(|_| StartError::OpenFiles(grant.open_files))?;
        let usage = Usage::new(grant, channel)?;

        // This blocks SIGCHLD. It comes before the second thread, which inherits the signal mask.
        let programs = Programs::new(grant, channel)?;

        // The thread is made now, because at the limit on processes the kernel would refuse it.
        let files = FileWorker::start(grant, channel).map_err(StartError::FileWorker)?;

        // The filters name the shim's threads, so they come after the last of those.
        let threads = [getpid(), files.thread_id()];
        seccomp::confine_sandbox(&threads, grant.may_reserve).map_err(StartError::Seccomp)?;

        // The trial runs under the filters, as every program will.
        programs.check_enforceable()?;

        // This confines nothing, so a host that does not allow it still runs the phase.
        let online_checks = OnlineChecks::intercept().ok();

        Ok(Self {
            channel,
            programs,
            usage,
            files,
            online_checks,
        })
    }

    fn run(mut self) -> io::Result<()> {
        loop {
            let readable = self.wait();
            if readable.online_check
                && let Some(checks) = &mut self.online_checks
            {
                checks.answer_one();
            }
            self.programs.advance(&mut self.usage)?;
            self.usage.report_if_due()?;
            if readable.request {
                match self.channel.receive()? {
                    // A second `Start` breaks the protocol, and ends the sandbox as hanging up does.
                    None | Some((ToShim::Start(_), _)) => return Ok(()),
                    Some((request, payload)) => self.handle(request, payload)?,
                }
            }
        }
    }

    /// Sleeps until there is something to do, or for one tick.
    fn wait(&self) -> Readable {
        let watch = |descriptor| PollFd::new(descriptor, PollFlags::POLLIN);
        let mut watched = vec![watch(self.channel.as_fd())];
        if let Some(checks) = &self.online_checks {
            watched.push(watch(checks.as_fd()));
        }
        watched.extend(self.programs.descriptors().map(watch));

        // An interrupted wait is only a short one.
        let _ = poll(&mut watched, TICK_MILLIS);

        let has_event = |index: usize| watched[index].any() == Some(true);
        Readable {
            request: has_event(0),
            online_check: self.online_checks.is_some() && has_event(1),
        }
    }

    fn handle(&mut self, request: ToShim, payload: Vec<u8>) -> io::Result<()> {
        let channel = self.channel;
        match request {
            ToShim::File { id, call } => self.files.submit(id, call),
            ToShim::Save { id } => self.files.save(id, payload),
            ToShim::Spawn { id, program } => self.programs.spawn(id, program, &mut self.usage),
            ToShim::OpenConsole { id, part } => {
                channel.pass_descriptor(id, self.programs.open_console(part))
            }
            ToShim::Kill { id } => {
                self.programs.kill(id);
                Ok(())
            }
            ToShim::Bind {
                id,
                protocol,
                address,
            } => channel.pass_descriptor(id, bind(protocol, address)),
            ToShim::Open { id, folder } => {
                channel.pass_descriptor(id, File::open(folder).map(OwnedFd::from))
            }
            ToShim::Knock { id, port } => {
                channel.answer(id, Ok(ports::probe(port, self.programs.pids())))
            }
            ToShim::Inspect { id, target } => channel.answer(id, mounts::inspect(&target)),
            ToShim::Survey { id, expected } => channel.answer(id, mounts::survey(&expected)),
            ToShim::Processors { id } => channel.answer(id, processors::allowed()),
            ToShim::Pin { id, processors } => channel.answer(id, processors::pin(&processors)),
            ToShim::FindJavaStores { id } => channel.answer(id, java::find_trust_stores()),
            ToShim::MeasureSystem { id } => channel.answer(id, root::measure()),
            // `run` has dealt with this one.
            ToShim::Start(_) => Ok(()),
        }
    }
}

/// Keeps a crash from leaving a large file in the workspace.
fn turn_off_core_dumps(may_turn_on: bool) -> nix::Result<()> {
    // A program may raise its limit up to the hard one.
    let (_, hard_limit) = getrlimit(Resource::RLIMIT_CORE)?;
    let hard_limit = if may_turn_on { hard_limit } else { 0 };
    setrlimit(Resource::RLIMIT_CORE, 0, hard_limit)
}

/// Binds a socket for the daemon. A socket stays in the network namespace in which it was made.
fn bind(protocol: Protocol, address: SocketAddr) -> io::Result<OwnedFd> {
    match protocol {
        Protocol::Tcp => Ok(TcpListener::bind(address)?.into()),
        Protocol::Udp => Ok(UdpSocket::bind(address)?.into()),
    }
}
