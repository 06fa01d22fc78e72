//! Makes the terminal or the pipes of a person's shell, and the pipes of an MCP server.
//!
//! They are made here, in the container. The daemon gets the outer end of each and copies bytes through it,
//! so no descriptor of the person's own terminal ever enters the sandbox.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;

use connect_shim::Console;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

/// The inner ends of what has been opened for a shell that has not started yet.
#[derive(Default)]
pub(super) struct InnerEnds(BTreeMap<Console, OwnedFd>);

/// The standard streams of a shell.
pub(super) struct ShellStreams {
    /// The next process to start inherits it under the same number.
    pub(super) input: OwnedFd,
    pub(super) output: OwnedFd,
    pub(super) errors: OwnedFd,
}

impl InnerEnds {
    /// Opens a terminal or a pipe, keeps its inner end, and returns the outer one.
    pub(super) fn open(&mut self, part: Console) -> io::Result<OwnedFd> {
        let (inner, outer) = match part {
            Console::Terminal => open_terminal()?,
            Console::Input => {
                let (reader, writer) = io::pipe()?;
                (reader.into(), writer.into())
            }
            Console::Output | Console::Errors => {
                let (reader, writer) = io::pipe()?;
                (writer.into(), reader.into())
            }
        };
        self.0.insert(part, inner);
        Ok(outer)
    }

    /// Tells whether a terminal has been opened.
    pub(super) fn has_terminal(&self) -> bool {
        self.0.contains_key(&Console::Terminal)
    }

    /// Gives up the ends: the terminal for all three streams, or else the three pipes.
    pub(super) fn take(&mut self) -> io::Result<ShellStreams> {
        let mut ends = std::mem::take(&mut self.0);
        let streams = match ends.remove(&Console::Terminal) {
            Some(terminal) => ShellStreams {
                input: terminal.try_clone()?,
                output: terminal.try_clone()?,
                errors: terminal,
            },
            None => {
                let mut pipe = |part| ends.remove(&part).ok_or(io::ErrorKind::NotConnected);
                ShellStreams {
                    input: pipe(Console::Input)?,
                    output: pipe(Console::Output)?,
                    errors: pipe(Console::Errors)?,
                }
            }
        };
        // A launcher's standard input is taken: it waits there for the shim.
        fcntl_setfd(&streams.input, FdFlags::empty())?;
        Ok(streams)
    }
}

/// Returns the two ends of a new pseudo-terminal: that of its programs, and that of its keyboard and screen.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    // The shim leads a session, and would otherwise get the terminal as its own.
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    Ok((ioctl_tiocgptpeer(&master, flags)?, master))
}
