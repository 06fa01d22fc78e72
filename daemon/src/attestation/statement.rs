//! Defines the in-toto statement about a commit, and makes it from a receipt.
//!
//! Verifiers of other versions read these fields, so a field may be added but never changed.

use std::collections::BTreeSet;

use connect_protocol::check::Evidence;
use connect_protocol::{GitCommit, Receipt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::journal::MAX_CONNECTIONS;

/// What a machine says of one commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Statement {
    #[serde(rename = "_type")]
    format: Format,
    subject: [Subject; 1],
    #[serde(rename = "predicateType")]
    pub(crate) kind: Kind,
    pub(crate) predicate: Predicate,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Format {
    #[serde(rename = "https://in-toto.io/Statement/v1")]
    InTotoV1,
}

/// The commit that a statement is about.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Subject {
    /// The repository.
    #[serde(default)]
    name: String,
    pub(super) digest: Digests,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Digests {
    #[serde(rename = "gitCommit")]
    pub(super) commit: String,
}

/// What a statement says of its commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// It was made from what a sandbox left.
    #[serde(rename = "urn:connectd:attestation:commit:v1")]
    Commit,
    /// A check has run on it.
    #[serde(rename = "urn:connectd:attestation:check:v1")]
    Check,
}

/// The facts of the attempt. Each means what it does in the receipt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Predicate {
    pub(crate) commit: String,
    pub(crate) tree: String,
    pub(crate) parents: Vec<String>,
    pub(crate) repository: String,
    base: Option<String>,
    run: String,
    attempt: String,
    pub(crate) phase: String,
    pub(crate) policy_sha256: String,
    image: String,
    image_digest: Option<String>,
    model: Option<String>,
    /// Each `host:port` that a sandbox reached.
    hosts: BTreeSet<String>,
    /// Whether the receipt's list of connections was full, so that some hosts may be missing.
    more_hosts: bool,
    receipt_sha256: String,
    finished_at: String,
    connectd: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) check: Option<Checked>,
}

/// What a check ran, and how that ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Checked {
    pub(crate) merge_base: String,
    pub(crate) command: String,
    pub(crate) pinned: bool,
    pub(crate) passed: bool,
    pub(crate) evidence: Option<Evidence>,
}

impl Statement {
    /// Returns the statement of an attempt. `None` if it has neither pushed nor checked a commit.
    pub(super) fn of(receipt: &Receipt) -> Option<Self> {
        let GitCommit { id, tree, parents } = receipt.git_commit.clone()?;
        let result = &receipt.result;
        let check = result.check.as_ref().map(|check| Checked {
            merge_base: check.merge_base.clone(),
            command: check.command.clone(),
            pinned: check.pinned,
            passed: check.passed,
            evidence: result.evidence.clone(),
        });
        let kind = match check {
            Some(_) => Kind::Check,
            None => Kind::Commit,
        };
        let connections = &receipt.connections;
        let hosts = connections
            .iter()
            .map(|to| format!("{}:{}", to.host, to.port));

        let predicate = Predicate {
            commit: id.clone(),
            tree,
            parents,
            repository: receipt.repository.to_string(),
            base: result.base.as_ref().map(ToString::to_string),
            run: receipt.run.to_string(),
            attempt: receipt.attempt.to_string(),
            phase: receipt.phase.to_string(),
            policy_sha256: receipt.policy_sha256.clone()?,
            image: receipt.image.to_string(),
            image_digest: receipt.image_digest.clone(),
            model: receipt.model.as_ref().map(ToString::to_string),
            hosts: hosts.collect(),
            more_hosts: connections.len() >= MAX_CONNECTIONS,
            receipt_sha256: hex::encode(Sha256::digest(receipt.to_file())),
            finished_at: receipt.finished_at.to_string(),
            connectd: receipt.connectd.clone(),
            check,
        };
        let subject = Subject {
            name: predicate.repository.clone(),
            digest: Digests { commit: id },
        };
        Some(Self {
            format: Format::InTotoV1,
            subject: [subject],
            kind,
            predicate,
        })
    }

    /// Returns whether it is about exactly this commit, with these files and these parents.
    pub(crate) fn is_about(&self, commit: &GitCommit) -> bool {
        let [subject] = &self.subject;
        let said = &self.predicate;
        subject.digest.commit == commit.id
            && said.commit == commit.id
            && said.tree == commit.tree
            && said.parents == commit.parents
    }
}
