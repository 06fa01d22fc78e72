//! Runs `connectd release`, and words that command for those that push a hold.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;
use connect_policy::BranchName;

use super::output::{REFUSED, command_error, complain};
use super::own_command::own_command;
use super::owner;
use super::run::{request, signals};
use crate::attempt::Machine;
use crate::config::{Config, Policies};
use crate::release::{Error, Request, release};
use crate::repo::Released;
use crate::shell_word::shell_word;

/// What a person is told before the [`command`].
pub(super) const PURPOSE: &str = "The forge's CI is held. Let it run";

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits 0 released, 1 failed and worth another try, 2 refused.")]
pub(super) struct Arguments {
    /// The branch that an agent has pushed
    #[arg(value_name = "BRANCH")]
    branch: BranchName,
    /// The repository that has the branch
    #[arg(long, value_name = "URL")]
    repo: String,
    /// Refuse unless this is still the branch's latest work commit
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
    /// A policy file or folder, instead of the machine's
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

/// Releases the branch, and says what came of it.
pub(super) async fn run(config: Config, arguments: Arguments) -> anyhow::Result<ExitCode> {
    let policy = arguments.policy.as_deref().or(config.policy.as_deref());
    let policies = Policies::load_or_starter(policy)?;
    let repository = match request::repository(&arguments.repo) {
        Ok(repository) => repository,
        Err(error) => return Ok(refuse(&format!("{error:#}"))),
    };
    if repository.is_local() {
        return Ok(refuse(
            "a local repository has no CI to release; give --repo the forge's URL",
        ));
    }
    let machine = Machine::new(owner::act_as(config)?).map_err(command_error)?;
    let request = Request {
        repository: &repository,
        listed: false,
        branch: &arguments.branch,
        commit: arguments.commit.as_deref(),
    };

    let interrupted = signals::listen()?;
    let done = tokio::select! {
        done = release(&machine, &policies, request) => done,
        () = interrupted.cancelled() => bail!("it was interrupted, perhaps half way; run it again"),
    };
    match done {
        Ok(released) => {
            println!("{}", account(&released, &arguments.branch));
            Ok(ExitCode::SUCCESS)
        }
        Err(Error::Refused(why)) => Ok(refuse(&why)),
        Err(failure) => Err(failure.into()),
    }
}

/// Returns the command that carries out `request`. The paths are the values of `--config` and `--policy`.
pub(super) fn command(request: &Request, settings: Option<&Path>, policy: Option<&Path>) -> String {
    let mut command = format!(
        "{} release {} --repo {}",
        own_command(settings),
        shell_word(request.branch.as_str()),
        shell_word(&request.repository.to_string())
    );
    if let Some(commit) = request.commit {
        command += &format!(" --commit {commit:.12}");
    }
    if let Some(policy) = policy {
        command += &format!(" --policy {}", shell_word(&policy.to_string_lossy()));
    }
    command
}

fn account(released: &Released, branch: &BranchName) -> String {
    let commit = released.commit.as_str();
    if released.skips_ci {
        format!(
            "{branch} has no hold now, but the message of {commit:.12} says [skip ci]. \
             Reword that commit to start CI."
        )
    } else if released.was_held {
        format!("Released {branch}. CI can run on {commit:.12}.")
    } else {
        format!("{branch} is at {commit:.12}, and has no hold.")
    }
}

fn refuse(why: &str) -> ExitCode {
    complain(why);
    ExitCode::from(REFUSED)
}
