//! `connectd manuals`: what a package installs beside the program.

use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell::{Bash, Fish, Zsh};

pub fn write(folder: &Path) -> anyhow::Result<ExitCode> {
    let mut command = super::Cli::command();
    clap_mangen::generate_to(command.clone(), folder)?;
    for shell in [Bash, Fish, Zsh] {
        clap_complete::generate_to(shell, &mut command, "connectd", folder)?;
    }
    Ok(ExitCode::SUCCESS)
}
