//! `connect-orchestrator manuals`: what a package installs beside the program.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell::{Bash, Fish, Zsh};

pub fn write(folder: &Path) -> std::io::Result<()> {
    let mut command = super::Arguments::command();
    clap_mangen::generate_to(command.clone(), folder)?;
    for shell in [Bash, Fish, Zsh] {
        clap_complete::generate_to(shell, &mut command, "connect-orchestrator", folder)?;
    }
    Ok(())
}
