//! Defines the command line. The comments on these types are the text of `--help`.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::{
    do_task, doctor, image, init, model, pair, policy, release, run, serve, shell, status,
    transcript, verify,
};

/// Runs each phase of a coding agent's work in a fresh, confined container.
#[derive(Debug, Parser)]
#[command(name = "connectd", version)]
pub(super) struct Cli {
    /// This machine's settings [default: /etc/connectd/connectd.toml, or the user's own]
    #[arg(long, global = true, env = "CONNECTD_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Set this repository up for an agent: write settings, a policy and a design, and run its tests
    Init(init::Arguments),
    /// Have an agent do a task on the current repository
    Do(do_task::Arguments),
    /// Run one phase here, with no orchestrator
    Run(run::Arguments),
    /// Open a shell in a phase's sandbox; nothing is published
    Shell(shell::Arguments),
    /// Let the forge's CI run on a branch that an agent has pushed
    Release(release::Arguments),
    /// Print this machine's public signing key, as PEM
    Key,
    /// Say whether each commit of a range was made in a sandbox by a trusted machine
    Verify(verify::Arguments),
    /// Pair this machine with an orchestrator
    Pair(pair::Arguments),
    /// Forget the pairing
    Unpair,
    /// Take work from the orchestrator
    Serve(serve::Arguments),
    /// Apply a changed policy to the attempts that `serve` starts from now on
    Reload,
    /// Show the pairing, the engine, the policy and what is running
    Status(status::Arguments),
    /// Print an agent's conversation as Markdown
    Transcript(transcript::Arguments),
    /// Try each promise from inside a real sandbox, and show what this host enforces
    Doctor(doctor::Arguments),
    /// Check and explain policy files
    Policy(policy::Arguments),
    /// Try a model, or list a provider's models
    #[command(subcommand)]
    Model(model::Command),
    /// Manage the default image
    #[command(subcommand)]
    Image(image::Command),
    /// Write man pages and shell completions, for a package
    #[command(hide = true)]
    Manuals { folder: PathBuf },
    /// Print the embedded shim
    #[command(hide = true)]
    Shim,
}
