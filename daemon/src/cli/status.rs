//! `connectd status`

use std::process::ExitCode;

use crate::attempt::Machine;
use crate::config::{Config, Policies};
use crate::journal::one_line;
use crate::serve::pairing::Pairing;

#[derive(Debug, clap::Args)]
pub struct Arguments {}

/// Exits 1 if anything keeps the machine from taking work.
pub async fn run(config: Config, _arguments: Arguments) -> anyhow::Result<ExitCode> {
    let machine = Machine::new(config).map_err(super::told)?;
    let (pairing, engine) = tokio::join!(pairing(&machine), machine.ready());
    let engine = engine.map(|()| "ready".to_owned()).map_err(super::told);
    let lines = [("pairing", pairing), ("engine", engine), ("policy", policy(&machine.config))];
    for (name, state) in &lines {
        let text = state.as_ref().map_or_else(|error| format!("problem: {error:#}"), Clone::clone);
        println!("{name:8} {}", one_line(&text, 1000));
    }
    Ok(if lines.iter().all(|(_, state)| state.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn pairing(machine: &Machine) -> anyhow::Result<String> {
    let pairing = Pairing::require(&machine.config.state_dir)?;
    let device = pairing.client(&machine.net)?.own_device().await?;
    let online = if device.online { "online" } else { "offline" };
    Ok(format!(
        "paired with {} as {} (device {}): {}, {online}, {} of {} slots used",
        pairing.url, device.name, pairing.device, device.state, device.running, machine.config.concurrency
    ))
}

fn policy(config: &Config) -> anyhow::Result<String> {
    let files = Policies::load(config.policy.as_deref())?.0;
    Ok(files.iter().map(|file| format!("{} ({:.12})", file.name, file.sha256)).collect::<Vec<_>>().join(", "))
}
