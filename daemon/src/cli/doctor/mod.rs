//! Runs `connectd doctor`, which tries each promise from inside a real sandbox and says what this host
//! enforces.

mod probes;
mod rig;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use connect_policy::{ImageRef, Name};

use self::rig::Rig;
use super::output::{command_error, exit_code};
use super::report::{Report, Verdict};
use crate::attempt::Machine;
use crate::config::{Config, Policies, PolicyFile};

const OLDEST_GIT: [u32; 2] = [2, 34];
const OLDEST_GIT_THAT_MERGES: [u32; 2] = [2, 38];

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// The image to try things in. It needs sh, coreutils, git and curl
    #[arg(long, default_value_t, value_name = "IMAGE")]
    image: ImageRef,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

/// Checks the host, and then runs the probes under each runtime that a policy names.
pub(super) async fn run(config: Config, arguments: Arguments) -> anyhow::Result<ExitCode> {
    let machine = Machine::new(config).map_err(command_error)?;
    let mut report = Report::new(arguments.json);

    let policy_files = match Policies::load_or_starter(machine.config.policy.as_deref()) {
        Ok(Policies(files)) => {
            let names: Vec<&str> = files.iter().map(|file| file.name.as_str()).collect();
            report.add("policy", Ok(names.join(", ")));
            files
        }
        Err(error) => {
            report.add("policy", Err(error.into()));
            Vec::new()
        }
    };
    report.add("secrets", secrets(&machine.config));
    let has_git = report.add("git", git().await);
    let has_engine = report.add("engine", engine(&machine).await);
    if has_git && has_engine {
        for runtime in runtimes(&policy_files) {
            let rig = Rig::new(&machine.config, &arguments.image, runtime).await?;
            probes::all(&rig, &mut report).await;
            rig.remove().await?;
        }
    }
    Ok(exit_code(report.finish()?))
}

/// Returns the container runtimes to probe. `None` is the engine's default.
fn runtimes(files: &[PolicyFile]) -> BTreeSet<Option<Name>> {
    if files.is_empty() {
        return BTreeSet::from([None]);
    }
    files
        .iter()
        .map(|file| file.policy.runtime.clone())
        .collect()
}

fn secrets(config: &Config) -> Verdict {
    let sources = config.clone().secret_sources()?;
    for source in &sources {
        source.read()?;
    }
    Ok(format!("{} configured, all readable", sources.len()))
}

async fn git() -> Verdict {
    let [major, minor] = OLDEST_GIT;
    let fix = format!("install git {major}.{minor} or later");
    let printed = tokio::process::Command::new("git")
        .arg("version")
        .output()
        .await
        .map_err(|error| anyhow!("{error}; {fix}"))?;
    let version = String::from_utf8_lossy(&printed.stdout).trim().to_owned();
    let numbers: Vec<u32> = version
        .split([' ', '.'])
        .filter_map(|part| part.parse().ok())
        .collect();
    ensure!(
        numbers.as_slice() >= OLDEST_GIT.as_slice(),
        "{version}; {fix}"
    );
    if numbers.as_slice() < OLDEST_GIT_THAT_MERGES.as_slice() {
        return Ok(format!(
            "{version}; a phase that has to merge is refused, because that needs 2.38"
        ));
    }
    Ok(version)
}

async fn engine(machine: &Machine) -> Verdict {
    let (_engine, description) = machine.examine_engine().await.map_err(command_error)?;
    machine.ready().await.map_err(command_error)?;
    Ok(description)
}
