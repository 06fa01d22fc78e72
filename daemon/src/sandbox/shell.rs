//! Starts a person's shell or an MCP server in a sandbox, on a terminal or on pipes that the shim makes there.

use std::fs::File;

use connect_shim::{Console, Invocation, Program};

use super::error::Error;
use super::shim::{ProcessEvent, Shim};

/// The host's ends of a shell's streams. Each comes to its end when the sandbox does.
///
/// What is read from them is hostile.
pub(crate) enum ShellStreams {
    /// The keyboard's and the screen's side of the shell's terminal.
    Terminal(File),
    Pipes {
        input: File,
        output: File,
        errors: File,
    },
}

/// Makes a terminal for the shell, or else pipes.
///
/// No program may have started, so that the shim can be believed.
pub(crate) async fn open_streams(shim: &Shim, as_terminal: bool) -> Result<ShellStreams, Error> {
    let failed = Error::of_shim("open the shell's input and output");
    if as_terminal {
        let terminal = shim.open_console(Console::Terminal).await.map_err(failed)?;
        return Ok(ShellStreams::Terminal(terminal.into()));
    }
    let [input, output, errors] = open_pipes(shim).await.map_err(failed)?;
    Ok(ShellStreams::Pipes {
        input,
        output,
        errors,
    })
}

/// Makes the pipes for a program's input, output and errors. No program may have started.
pub(crate) async fn open_pipes(shim: &Shim) -> Result<[File; 3], String> {
    Ok([
        shim.open_console(Console::Input).await?.into(),
        shim.open_console(Console::Output).await?.into(),
        shim.open_console(Console::Errors).await?.into(),
    ])
}

/// Runs the shell on the streams that were opened, with more variables, and returns its exit status.
pub(crate) async fn run(shim: &Shim, env: Vec<(String, String)>) -> Result<i32, Error> {
    let running = run_on_streams(shim, Invocation::Shell, env);
    running.await.map_err(Error::ScriptNotStarted)
}

/// Runs a program on the streams that were opened. Returns its exit status, or why it did not start.
pub(crate) async fn run_on_streams(
    shim: &Shim,
    invocation: Invocation,
    env: Vec<(String, String)>,
) -> Result<i32, String> {
    let program = Program {
        invocation,
        env,
        stdin: None,
        split_stderr: false,
    };
    let mut process = shim.spawn(program).await;
    loop {
        match process.next().await {
            // Its output takes the streams.
            ProcessEvent::Output(..) => {}
            ProcessEvent::Exited(status) => return Ok(status),
            ProcessEvent::Failed(why) => return Err(why),
        }
    }
}
