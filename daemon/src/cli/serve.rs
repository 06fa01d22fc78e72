//! `connectd serve`

use std::process::ExitCode;

use crate::config::Config;

#[derive(Debug, clap::Args)]
pub struct Arguments {}

pub async fn run(_config: Config, _arguments: Arguments) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not available")
}
