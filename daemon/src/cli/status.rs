//! Runs `connectd status`, which checks the service, the pairing, the engine, the policy and the disk.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use bytesize::ByteSize;
use connect_policy::ImageRef;
use serde_json::json;

use super::output::{command_error, exit_code};
use crate::attempt::Machine;
use crate::config::{Config, Policies};
use crate::journal::{Journal, one_line};
use crate::serve::control::{self, Request};
use crate::serve::pairing::Pairing;
use crate::serve::{State, free_bytes};
use crate::store::has_room;

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits 1 if any line has a problem.")]
pub(super) struct Arguments {
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

/// One line of the status.
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
}

impl Check {
    fn new(name: &'static str, found: anyhow::Result<String>) -> Self {
        let ok = found.is_ok();
        let detail = found.unwrap_or_else(|problem| format!("{problem:#}"));
        Self {
            name,
            ok,
            detail: one_line(&detail, 1000),
        }
    }
}

/// Prints each check, and the attempts that are on the machine.
pub(super) async fn run(config: Config, arguments: Arguments) -> anyhow::Result<ExitCode> {
    let machine = Machine::new(config).map_err(command_error)?;
    let state_dir = &machine.config.state_dir;
    let checks = check_all(&machine).await;
    let attempts = Journal::list(state_dir).context("cannot list the attempts")?;
    let all_ok = checks.iter().all(|check| check.ok);

    if arguments.json {
        let mut all = json!({ "ok": all_ok });
        for Check { name, ok, detail } in checks {
            all[name] = json!({ "ok": ok, "detail": detail });
        }
        all["disk"]["free_bytes"] = free_bytes(state_dir).into();
        all["attempts"] = json!(attempts);
        println!("{all:#}");
    } else {
        for Check { name, ok, detail } in checks {
            let mark = if ok { "" } else { "problem: " };
            println!("{name:8} {mark}{detail}");
        }
        for each in attempts {
            println!(
                "attempt  {}: phase {}, {}, at step {}, since {:.0}",
                each.attempt, each.phase, each.state, each.step, each.started_at
            );
        }
    }
    Ok(exit_code(all_ok))
}

async fn check_all(machine: &Machine) -> [Check; 5] {
    let config = &machine.config;
    let (state, pairing, engine) = tokio::join!(
        control::ask(&config.state_dir, Request::State),
        pairing(machine),
        engine(machine)
    );
    let policy = match &state {
        Ok(Some(running)) => policy_in_force(config, running),
        _ => policy_on_disk(config),
    };
    [
        Check::new("service", state.and_then(service)),
        Check::new("pairing", pairing),
        Check::new("engine", engine),
        Check::new("policy", policy),
        Check::new("disk", disk(config)),
    ]
}

/// Only the package `connectd-rootless` has this file.
const USER_UNIT: &str = "/usr/lib/systemd/user/connectd.service";

fn service(state: Option<State>) -> anyhow::Result<String> {
    let state = state.with_context(|| {
        let whose = if Path::new(USER_UNIT).exists() {
            " --user"
        } else {
            ""
        };
        format!("not running; start it with `systemctl{whose} start connectd` or `connectd serve`")
    })?;
    let mut process = format!("version {}, process {}", state.version, state.process);
    if let Some(address) = state.monitor {
        process.push_str(&format!(", metrics at http://{address}/metrics"));
    }
    match state.hindrance {
        Some(why) => bail!("taking no work: {why} ({process})"),
        None => Ok(format!("taking work; {process}")),
    }
}

async fn pairing(machine: &Machine) -> anyhow::Result<String> {
    let pairing = Pairing::require(&machine.config.state_dir)?;
    let device = pairing.client(&machine.net)?.own_device().await?;
    let online = if device.online { "online" } else { "offline" };
    Ok(format!(
        "paired with {} as {} (device {}): {}, {online}, {} of {} slots used",
        pairing.url,
        device.name,
        pairing.device,
        device.state,
        device.running,
        machine.config.concurrency
    ))
}

async fn engine(machine: &Machine) -> anyhow::Result<String> {
    let (engine, description) = machine.examine_engine().await.map_err(command_error)?;
    let image = ImageRef::default();
    match engine.find(&image).await.map_err(command_error)? {
        Some(_) => Ok(description),
        None => Ok(format!(
            "{description}, without {image}; `connectd image build` makes it"
        )),
    }
}

/// Checks the policy of a machine whose service is not running.
fn policy_on_disk(config: &Config) -> anyhow::Result<String> {
    require_repositories(&Policies::load(config.policy.as_deref())?)
}

/// Checks the running service's policy, and compares it with the one on disk.
fn policy_in_force(config: &Config, service: &State) -> anyhow::Result<String> {
    let in_force = &service.policy;
    let on_disk = match Policies::load(config.policy.as_deref()) {
        Ok(policies) => policies,
        Err(mistake) => bail!("the last good one, {in_force}, stays in force: {mistake}"),
    };
    if *in_force == on_disk.to_string() {
        return require_repositories(&on_disk);
    }
    match &service.policy_error {
        Some(mistake) => {
            bail!(
                "the last good one, {in_force}, stays in force until `connectd reload`: {mistake}"
            )
        }
        None => Ok(format!(
            "{in_force} is in force; it has been edited since, and `connectd reload` applies that"
        )),
    }
}

/// Describes the policy files. It fails if they list no repository, since no work would then come.
fn require_repositories(policies: &Policies) -> anyhow::Result<String> {
    let files = &policies.0;
    ensure!(
        files
            .iter()
            .any(|file| !file.policy.repositories.is_empty()),
        "{policies} has no `repositories`; list them, and run `connectd reload`"
    );
    Ok(policies.to_string())
}

fn disk(config: &Config) -> anyhow::Result<String> {
    let free = format!(
        "{} free in {}",
        ByteSize(free_bytes(&config.state_dir)),
        config.state_dir.display()
    );
    let floor = config.min_free_disk;
    ensure!(
        has_room(&config.state_dir, floor),
        "{free}, and `min_free_disk` is {floor}; free some space"
    );
    Ok(free)
}
