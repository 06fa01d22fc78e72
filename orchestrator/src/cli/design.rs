//! `connect-orchestrator design`

use std::path::{Path, PathBuf};

use connect_client::Client;
use connect_policy::Design;
use connect_protocol::runs::DesignVersion;

use super::{client, print};
use crate::config::read_toml;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Report a design's mistakes; needs no server
    Check { file: PathBuf },
    /// Save a design as its next version, for intake rules to name
    Save { file: PathBuf },
    /// List saved designs and their versions
    List {
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Check { file } => {
            let (design, _) = read_toml(&file, Design::parse)?;
            let phases: Vec<_> = design.phases.iter().map(|phase| phase.name.as_str()).collect();
            say!("{} is sound: {}", design.name, phases.join(", "))
        }
        Command::Save { file } => {
            let saved = save(&client()?, &file).await?;
            say!("{} version {}", saved.name, saved.version)
        }
        Command::List { json: true } => print::json(&client()?.designs().await?),
        Command::List { json: false } => {
            let designs = client()?.designs().await?;
            print::table(
                ["DESIGN", "VERSION"],
                designs.iter().map(|design| row![design.name, design.version]),
            )
        }
    }
}

/// Checks here first, where mistakes can be given with the file's name.
pub async fn save(client: &Client, file: &Path) -> anyhow::Result<DesignVersion> {
    Ok(client.save_design(read_toml(file, Design::parse)?.1).await?)
}
