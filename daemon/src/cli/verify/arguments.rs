//! Defines the arguments of `connectd verify`. The comments on the fields are the text of `--help`.

use std::path::PathBuf;

use crate::verify::RequiredCheck;

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits 0 if all is proved, and 1 if anything is not.")]
pub(in crate::cli) struct Arguments {
    /// The commits that HEAD has and BASE lacks, such as origin/main..HEAD
    #[arg(value_name = "BASE..HEAD")]
    pub range: String,
    /// A clone that has both
    #[arg(long, default_value = ".", value_name = "PATH")]
    pub repo: PathBuf,
    /// Trust the public keys in this file, and no others; may be repeated
    #[arg(long, required = true, value_name = "FILE")]
    pub key: Vec<PathBuf>,
    /// Look for attestations in and below this folder; may be repeated [default: this machine's own]
    #[arg(long, value_name = "DIR")]
    pub attestations: Vec<PathBuf>,
    /// Fetch attestations from this orchestrator, with the token in CONNECT_TOKEN
    #[arg(long, value_name = "URL")]
    pub orchestrator: Option<String>,
    /// Require this policy, given as its file, its folder or its SHA-256; if repeated, any of them will do
    #[arg(long, value_name = "FILE|HASH")]
    pub policy: Vec<String>,
    /// Require that this check has passed on the last commit; may be repeated
    #[arg(long, value_name = "NAME[=COMMAND]")]
    pub check: Vec<RequiredCheck>,
    /// Print the findings as JSON
    #[arg(long)]
    pub json: bool,
}
