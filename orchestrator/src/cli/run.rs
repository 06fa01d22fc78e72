//! Runs `connect-orchestrator run`, which starts, reads and controls runs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use connect_client::Client;
use connect_policy::{BranchName, Id, Name, RepoUrl, Span, Usd};
use connect_protocol::runs::{Control, NewRun, RunRequest};

use super::print::say;
use super::{
    attestations, client, design, download, follow, inspect, logs, messages, release, restart,
};
use crate::config::read_text;
use crate::text::dollars;

/// The subcommands of `run`.
#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Start a run, and print its id
    Start(StartArguments),
    /// Show a run and its attempts
    Show {
        id: Id,
        #[arg(long)]
        json: bool,
    },
    /// List runs: those that wait for a person, then the newest
    List(inspect::ListArguments),
    /// Wait while a run is running; exits 0 shipped, 1 failed or stopped, 3 waiting for a person, 4 timed out
    Wait {
        id: Id,
        #[arg(long, value_name = "DURATION")]
        timeout: Option<Span>,
    },
    /// Print what happens to a run while it is running; exits as `wait` does
    Watch {
        id: Id,
        /// One object on each line
        #[arg(long)]
        json: bool,
    },
    /// Print the logs of a run's attempts
    Logs(logs::Arguments),
    /// Download each phase's latest artefacts to DIR/PHASE/
    Artefacts(download::Arguments),
    /// Download the run's attestations and their receipts to DIR
    Attestations(attestations::Arguments),
    /// List what happened to a run, and who did it
    History {
        id: Id,
        #[arg(long)]
        json: bool,
    },
    /// Answer a waiting run
    Answer {
        id: Id,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Send a message to the built-in agent's next request, or to a harness's next attempt
    Tell {
        id: Id,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Let a waiting run go on
    Approve { id: Id },
    /// End a waiting run as failed
    Reject { id: Id },
    /// Start no further attempt; a running one finishes
    Pause { id: Id },
    /// Undo a pause
    Resume { id: Id },
    /// End a run, and its container
    Stop { id: Id },
    /// Continue a run, also an ended one, from its current phase
    Restart(restart::Arguments),
    /// Let the forge's CI run on the run's branch, and make its draft ready
    Release {
        id: Id,
        /// Refuse unless this is the branch's last commit [default: the one that is last now]
        #[arg(long)]
        commit: Option<String>,
    },
    /// Start a follow-up on the run's branch, as a review comment would, and print its id
    FollowUp {
        id: Id,
        #[arg(allow_hyphen_values = true)]
        comment: String,
    },
}

/// The arguments of `run start`.
#[derive(clap::Args)]
pub(super) struct StartArguments {
    /// The name of a saved design, or a design's file to try without saving it
    design: String,
    /// As the devices reach it
    #[arg(long, value_name = "URL")]
    repo: String,
    /// [default: the repository's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<BranchName>,
    /// The task, as text
    #[arg(long, value_name = "FILE")]
    task: PathBuf,
    /// Charge the run to this environment's monthly budget
    #[arg(long, value_name = "NAME")]
    environment: Option<Name>,
    /// The most that the run may spend [default: the design's `budget_usd`]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget: Option<Usd>,
}

/// Runs a subcommand of `run`, and returns its exit code.
pub(super) async fn execute(command: Command) -> anyhow::Result<ExitCode> {
    let client = &client::from_env()?;
    match command {
        Command::Start(arguments) => start(client, arguments).await?,
        Command::Show { id, json } => inspect::show(client, &id, json).await?,
        Command::List(arguments) => inspect::list(client, arguments).await?,
        Command::Wait { id, timeout } => return follow::wait(client, &id, timeout).await,
        Command::Watch { id, json } => return follow::watch(client, &id, json).await,
        Command::Logs(arguments) => logs::execute(client, &arguments).await?,
        Command::Artefacts(arguments) => download::execute(client, &arguments).await?,
        Command::Attestations(arguments) => attestations::execute(client, &arguments).await?,
        Command::History { id, json } => inspect::history(client, &id, json).await?,
        Command::Answer { id, text } => control(client, &id, Control::Answer { text }).await?,
        Command::Tell { id, text } => messages::tell(client, &id, text).await?,
        Command::Approve { id } => control(client, &id, Control::Approve).await?,
        Command::Reject { id } => control(client, &id, Control::Reject).await?,
        Command::Pause { id } => control(client, &id, Control::Pause).await?,
        Command::Resume { id } => control(client, &id, Control::Resume).await?,
        Command::Stop { id } => control(client, &id, Control::Stop).await?,
        Command::Restart(arguments) => restart::execute(client, arguments).await?,
        Command::Release { id, commit } => release::execute(client, &id, commit).await?,
        Command::FollowUp { id, comment } => {
            let follow_up = client.follow_up(&id, comment).await?;
            say!("{}", follow_up.id)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Sends a control to a run, and prints the status that follows.
async fn control(client: &Client, id: &Id, control: Control) -> anyhow::Result<()> {
    let run = client.control(id, &control).await?;
    inspect::print_status(&run)
}

async fn start(client: &Client, arguments: StartArguments) -> anyhow::Result<()> {
    let repository = parse_repository(&arguments.repo)?;
    let task = read_text(&arguments.task)?;
    let (design, source) = design::name_or_file(&arguments.design)?;
    let run = NewRun {
        design,
        version: None,
        repository,
        base: arguments.base,
        task,
        environment: arguments.environment,
        budget_usd: arguments.budget,
    };
    let started = client.start_run(&RunRequest { run, source }).await?;
    say!("{}", started.id)
}

/// Parses `--repo` as a path that exists, or else as a URL. This is not left to clap, which would
/// quote a mistaken URL with the token in it.
fn parse_repository(argument: &str) -> anyhow::Result<RepoUrl> {
    match Path::new(argument).canonicalize() {
        Ok(path) => Ok(RepoUrl::from_path(&path)?),
        Err(_) => Ok(argument.trim().parse()?),
    }
}
