//! Runs the `connectd` program: parses the command line and calls the command, which has a file here.

mod arguments;
mod do_task;
mod doctor;
mod error;
mod image;
mod init;
mod interruption;
mod key;
mod logging;
mod manuals;
mod model;
mod output;
mod own_command;
mod owner;
mod pair;
mod policy;
mod questions;
mod release;
mod report;
mod run;
mod serve;
mod shell;
mod status;
mod transcript;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use self::arguments::{Cli, Command};
pub(crate) use self::error::RunError;
use self::output::{REFUSED, complain};
use crate::config::{Config, FileError};

/// Runs the command that the process was started with, and returns its exit code.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    match &cli.command {
        Command::Serve(serve) => logging::start_for_service(serve.log_format),
        _ => logging::start_for_command(),
    }
    raise_descriptor_limit();

    match run_to_end(cli) {
        Ok(code) => code,
        Err(error) => {
            complain(&format!("{error:#}"));
            if error.is::<FileError>() {
                ExitCode::from(REFUSED)
            } else {
                ExitCode::FAILURE
            }
        }
    }
}

/// Allows as many open files as the system will. One attempt's gateway alone may pass the usual 1024.
fn raise_descriptor_limit() {
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // Most work fits under the old limit too.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
}

fn run_to_end(cli: Cli) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let done = runtime.block_on(dispatch(cli));
    // Dropping the runtime would wait for its blocking tasks.
    runtime.shutdown_background();
    done
}

async fn dispatch(cli: Cli) -> anyhow::Result<ExitCode> {
    let config = Config::load(cli.config.as_deref());
    match cli.command {
        // It reports a bad configuration as a result of its own.
        Command::Run(arguments) => run::run(config, cli.config.as_deref(), arguments).await,
        Command::Shell(arguments) => shell::run(config, arguments).await,
        Command::Do(arguments) => do_task::run(config, cli.config.as_deref(), arguments).await,
        Command::Init(arguments) => init::run(cli.config.as_deref(), arguments).await,
        Command::Release(arguments) => release::run(config?, arguments).await,
        Command::Key => key::run(owner::act_as(config?)?).await,
        Command::Verify(arguments) => Ok(verify::run(config, arguments).await),
        Command::Pair(arguments) => pair::run(config?, arguments).await,
        Command::Unpair => pair::unpair(owner::act_as(config?)?).await,
        Command::Serve(arguments) => serve::run(config?, arguments).await,
        Command::Reload => serve::reload(owner::act_as(config?)?).await,
        Command::Status(arguments) => status::run(owner::act_as(config?)?, arguments).await,
        Command::Transcript(arguments) => transcript::run(&owner::act_as(config?)?, &arguments),
        Command::Doctor(arguments) => doctor::run(owner::act_as(config?)?, arguments).await,
        Command::Policy(arguments) => policy::run(&config?, arguments),
        Command::Model(command) => model::run(owner::act_as(config?)?, command).await,
        Command::Image(command) => image::run(config?, command).await,
        Command::Shim => print_shim(),
        Command::Manuals { folder } => manuals::write(&folder),
    }
}

fn print_shim() -> anyhow::Result<ExitCode> {
    let mut output = std::io::stdout().lock();
    output.write_all(crate::sandbox::SHIM_PROGRAM)?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
