//! Runs `connect-orchestrator enrol`, which makes pairing tokens and ends them.

use std::num::NonZeroU32;

use anyhow::ensure;
use connect_policy::{Name, Span};
use connect_protocol::pairing::NewEnrolment;

use super::client;
use super::print::say;

/// The arguments of `enrol`.
#[derive(clap::Args)]
pub(super) struct Arguments {
    /// How long it works, 30d at most
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    valid_for: Span,
    /// How many machines it pairs
    #[arg(long, value_name = "N", default_value = "1")]
    uses: NonZeroU32,
    /// Its devices leave the list once they are gone, and share one daily budget
    #[arg(long)]
    ephemeral: bool,
    /// Its devices have exactly these labels, whatever they say themselves
    #[arg(long, alias = "label", value_name = "LABELS", value_delimiter = ',')]
    labels: Option<Vec<Name>>,
    /// Make no token, and end all that `enrol` has made; their devices stay paired
    #[arg(long, conflicts_with_all = ["valid_for", "uses", "ephemeral", "labels"])]
    revoke_all: bool,
}

/// Prints a new pairing token, or ends all.
pub(super) async fn execute(arguments: Arguments) -> anyhow::Result<()> {
    let client = client::from_env()?;
    if arguments.revoke_all {
        let revoked = client.revoke_enrolments().await?;
        return say!("pairing tokens ended: {}", revoked.count);
    }
    let new = NewEnrolment {
        valid_for: arguments.valid_for,
        uses: arguments.uses,
        ephemeral: arguments.ephemeral,
        labels: arguments.labels.map(FromIterator::from_iter),
    };
    let enrolment = client.new_enrolment(&new).await?;
    let is_ordinary = new.uses.get() == 1 && !new.ephemeral && new.labels.is_none();
    ensure!(
        is_ordinary || enrolment.uses.is_some(),
        "the orchestrator is too old for --uses, --ephemeral and --labels; upgrade it"
    );
    say!("{}", enrolment.token)
}
