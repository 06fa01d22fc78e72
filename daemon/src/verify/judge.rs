//! Decides what a commit's bundles prove of it.

use std::str::FromStr;

use connect_policy::{Invalid, PhaseName};
use connect_protocol::GitCommit;
use connect_protocol::forge::STATUS_PREFIX;

use super::bundles::Bundles;
use super::range::Range;
use crate::attestation::{self, Checked, Kind, PublicKey, Rejection, Statement};

/// What a person trusts.
pub(crate) struct Requirements {
    pub(crate) keys: Vec<PublicKey>,
    /// The hashes of the policies that will do. With none, any will.
    pub(crate) policies: Vec<String>,
}

/// A check that must have passed.
#[derive(Debug, Clone)]
pub(crate) struct RequiredCheck {
    pub(crate) name: PhaseName,
    /// With none, any command will do.
    command: Option<String>,
}

/// Reads `NAME` or `NAME=COMMAND`.
impl FromStr for RequiredCheck {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, command) = match text.split_once('=') {
            Some((name, command)) => (name, Some(command.trim_ascii().to_owned())),
            None => (text, None),
        };
        // The forge shows it under the name of its status.
        let name = name.trim().trim_start_matches(STATUS_PREFIX);
        Ok(Self {
            name: name.parse()?,
            command,
        })
    }
}

/// Why something is not proved. Of several causes, the later one is the more telling.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum Unproved {
    #[error("it has no attestation")]
    Missing,
    #[error("it has been checked, but no attestation says that a sandbox made it")]
    OnlyChecked,
    #[error("its attestation {0}")]
    Rejected(Rejection),
    #[error("its attestation is about other files or parents")]
    OtherCommit,
    #[error("its attestation names the policy {0}, which was not given with --policy")]
    OtherPolicy(String),
    #[error("it ran another command: {0}")]
    OtherCommand(String),
    #[error("it took {0:.12} for its base, which is in the range; run it against the range's base")]
    OtherBase(String),
    #[error("it did not pass")]
    Failed,
}

impl Requirements {
    /// Returns the statement which proves that a sandbox made `commit`.
    pub(crate) fn made_in_sandbox(
        &self,
        commit: &GitCommit,
        bundles: &Bundles,
    ) -> Result<Statement, Unproved> {
        let mut proofs = self.proofs(commit, bundles, |statement| {
            if statement.kind != Kind::Commit {
                return Err(Unproved::OnlyChecked);
            }
            self.require_policy(&statement)?;
            Ok(statement)
        })?;
        Ok(proofs.remove(0))
    }

    /// Returns the account of each run of the `required` check that has passed on the range's last commit.
    ///
    /// One pass is enough. Whoever hands over the bundles could leave out the failures anyway.
    pub(crate) fn passed(
        &self,
        required: &RequiredCheck,
        range: &Range,
        bundles: &Bundles,
    ) -> Result<Vec<Checked>, Unproved> {
        self.proofs(range.last_work(), bundles, |statement| {
            let said = &statement.predicate;
            let is_required = statement.kind == Kind::Check && said.phase == required.name.as_str();
            let check = said.check.as_ref().filter(|_| is_required);
            let check = check.ok_or(Unproved::Missing)?;
            self.require_policy(&statement)?;

            let ran = check.command.trim_ascii();
            if required
                .command
                .as_ref()
                .is_some_and(|wanted| wanted != ran)
            {
                return Err(Unproved::OtherCommand(ran.to_owned()));
            }
            // It would have compared only part of the change, and may have had its set-up from the rest.
            if range.contains(&check.merge_base) {
                return Err(Unproved::OtherBase(check.merge_base.clone()));
            }
            if !check.passed {
                return Err(Unproved::Failed);
            }
            Ok(check.clone())
        })
    }

    /// Returns what `judge` makes of each trusted statement about `commit`. Fails if it accepts none.
    fn proofs<T>(
        &self,
        commit: &GitCommit,
        bundles: &Bundles,
        judge: impl Fn(Statement) -> Result<T, Unproved>,
    ) -> Result<Vec<T>, Unproved> {
        let mut proofs = Vec::new();
        let mut most_telling = Unproved::Missing;
        for bundle in bundles.of(&commit.id) {
            let judged = match attestation::open(bundle, &self.keys) {
                Err(rejection) => Err(Unproved::Rejected(rejection)),
                Ok(statement) if !statement.is_about(commit) => Err(Unproved::OtherCommit),
                Ok(statement) => judge(statement),
            };
            match judged {
                Ok(proof) => proofs.push(proof),
                Err(cause) => most_telling = most_telling.max(cause),
            }
        }
        if proofs.is_empty() {
            return Err(most_telling);
        }
        Ok(proofs)
    }

    fn require_policy(&self, statement: &Statement) -> Result<(), Unproved> {
        let policy = &statement.predicate.policy_sha256;
        if self.policies.is_empty() || self.policies.contains(policy) {
            return Ok(());
        }
        Err(Unproved::OtherPolicy(policy.clone()))
    }
}
