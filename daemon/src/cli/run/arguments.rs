//! Defines the arguments of `connectd run`. The comments on the fields are the text of `--help`.

use std::path::PathBuf;

use connect_policy::Id;

/// The end of `--help`.
pub(in crate::cli) const AFTER_HELP: &str =
    "Exits 0 completed, 1 failed, 2 refused before the start, 3 needs input.";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(in crate::cli) struct Arguments {
    /// A phase file, or a design
    #[arg(value_name = "FILE")]
    pub file: PathBuf,
    #[command(flatten)]
    pub options: Options,
}

// The options that `connectd do` takes as well.
#[derive(Debug, Clone, Default, clap::Args)]
pub(in crate::cli) struct Options {
    /// The design's phase to run
    #[arg(long, value_name = "NAME")]
    pub phase: Option<String>,
    /// The repository to work on and push to
    #[arg(long, default_value = ".", value_name = "PATH|URL")]
    pub repo: String,
    /// The branch, tag or commit to start from [default: the repository's HEAD]
    #[arg(long, value_name = "REVISION")]
    pub base: Option<String>,
    /// The branch to build on and push to, or for a check any branch [default: a new one under the policy's prefix]
    #[arg(long, value_name = "BRANCH")]
    pub branch: Option<String>,
    /// The task, which the phase finds at /inbox/task.md; `-` reads it from standard input
    #[arg(long, value_name = "FILE")]
    pub task: Option<PathBuf>,
    /// More files for /inbox, such as an answer.md, or an earlier attempt's resume.md and resume.patch
    #[arg(long, value_name = "DIR")]
    pub inbox: Option<PathBuf>,
    /// Pass the stop point with this id
    #[arg(long, value_name = "ID")]
    pub approve: Vec<Id>,
    /// A policy file or folder, instead of the machine's
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Write artefacts/, log, receipt.json and any attestation.json to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print only the result, as JSON
    #[arg(long)]
    pub json: bool,
    /// Check the phase, and show its grant, its prompt and that prompt's size, but run nothing
    #[arg(long)]
    pub dry_run: bool,
}
