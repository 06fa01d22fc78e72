//! Turns an invocation into a program and its arguments, with a shell that the image has and the grant allows.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use connect_shim::{Invocation, SHELL};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::allowed::Allowed;

const BASH: &str = "/bin/bash";

/// The characters that only a shell can interpret.
const SHELL_SYNTAX: &str = "\n\"'`$\\|&;<>()*?~#";

/// The longest command line that is given to a shell as an argument. The kernel refuses one of 128 KiB.
const MAX_ARGUMENT: usize = 64 * 1024;

/// Why an invocation cannot be run.
#[derive(Debug, thiserror::Error)]
pub(super) enum CommandLineError {
    #[error("no program was named")]
    Empty,
    #[error("the image has no /bin/sh, so a command can only be a program and plain arguments")]
    NeedsShell,
    #[error("the image has no /bin/sh; use one that has a shell")]
    NoShell,
    #[error("cannot pass on a long command line: {0}")]
    LongLine(#[from] io::Error),
}

/// A program to start, with its arguments.
pub(super) struct CommandLine {
    pub(super) argv: Vec<String>,
    /// The file from which a shell reads a long line. It must stay open until the program has inherited it.
    _script: Option<File>,
}

impl CommandLine {
    /// Chooses the program and the arguments for `invocation`.
    pub(super) fn new(
        invocation: Invocation,
        allowed: Option<&Allowed>,
    ) -> Result<Self, CommandLineError> {
        let (flags, line) = match invocation {
            Invocation::Argv(argv) | Invocation::Piped(argv) if argv.is_empty() => {
                return Err(CommandLineError::Empty);
            }
            Invocation::Argv(argv) | Invocation::Piped(argv) => return Ok(Self::plain(argv)),
            Invocation::Shell => return Self::for_person(allowed),
            Invocation::Bash(line) if is_usable(BASH, allowed) => {
                return Ok(Self::in_shell(BASH, "-c", line)?);
            }
            Invocation::Sh(line) | Invocation::Bash(line) => ("-c", line),
            Invocation::Script(line) => ("-ec", line),
        };
        if is_usable(SHELL, allowed) {
            return Ok(Self::in_shell(SHELL, flags, line)?);
        }
        Ok(Self::plain(split_without_shell(&line)?))
    }

    fn for_person(allowed: Option<&Allowed>) -> Result<Self, CommandLineError> {
        if is_usable(BASH, allowed) {
            // The phase's own shells read no start-up file either.
            return Ok(Self::plain(vec![BASH.into(), "--norc".into()]));
        }
        if is_usable(SHELL, allowed) {
            return Ok(Self::plain(vec![SHELL.into()]));
        }
        Err(CommandLineError::NoShell)
    }

    fn plain(argv: Vec<String>) -> Self {
        Self {
            argv,
            _script: None,
        }
    }

    fn in_shell(shell: &str, flags: &str, line: String) -> io::Result<Self> {
        if line.len() <= MAX_ARGUMENT {
            return Ok(Self::plain(vec![shell.into(), flags.into(), line]));
        }
        // A file in memory needs no folder, and is gone when the last program has closed it.
        // Only this thread starts programs, so no other program inherits it.
        let mut script = File::from(memfd_create("command", MFdFlags::empty())?);
        script.write_all(line.as_bytes())?;
        let run_script = format!(". /proc/self/fd/{}", script.as_raw_fd());
        Ok(Self {
            argv: vec![shell.into(), flags.into(), run_script],
            _script: Some(script),
        })
    }
}

fn is_usable(shell: &str, allowed: Option<&Allowed>) -> bool {
    let Ok(real_path) = Path::new(shell).canonicalize() else {
        return false;
    };
    allowed.is_none_or(|allowed| allowed.may_start(&real_path))
}

/// Splits a line at its spaces, so that one which needs no shell still runs in an image that has none.
fn split_without_shell(line: &str) -> Result<Vec<String>, CommandLineError> {
    let line = line.trim();
    if line.is_empty() || line.contains(|c| SHELL_SYNTAX.contains(c)) {
        return Err(CommandLineError::NeedsShell);
    }
    Ok(line.split_whitespace().map(str::to_owned).collect())
}
