//! Runs `connectd key`.

use std::process::ExitCode;

use super::output::command_error;
use crate::attempt::Machine;
use crate::config::Config;

/// Prints the public half of the machine's signing key. The key is made if there is none yet.
pub(super) async fn run(config: Config) -> anyhow::Result<ExitCode> {
    let machine = Machine::new(config).map_err(command_error)?;
    let key = machine.signing_key().await.map_err(command_error)?;
    print!("{}", key.public_pem());
    Ok(ExitCode::SUCCESS)
}
