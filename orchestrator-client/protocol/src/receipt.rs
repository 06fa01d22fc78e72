//! Describes the receipt: the record of what an attempt was allowed and what it did.
//!
//! An attestation has the hash of its receipt, so a receipt that is read and written again must have the
//! same bytes. A new field is therefore left out while it has its default.

use connect_policy::{Id, ImageRef, Limits, ModelRef, PhaseName, RepoUrl};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json_file::json_file;
use crate::result::AttemptResult;

/// The record of what an attempt was allowed and what it did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// The version of connectd that ran the attempt.
    pub connectd: String,
    pub attempt: Id,
    pub run: Id,
    pub phase: PhaseName,
    pub repository: RepoUrl,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
    /// SHA-256 of the policy file's bytes; null when no policy governs the repository.
    pub policy_sha256: Option<String>,
    /// SHA-256 of each policy that a reload put in force during the attempt. From then on the attempt
    /// reached only the hosts that this policy allows too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reloaded_policies: Vec<String>,
    pub image: ImageRef,
    /// The engine's id for the image that ran; null when no container started.
    pub image_digest: Option<String>,
    /// Present if the phase has `devcontainer`, and its files could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub devcontainer: Option<DevContainerUse>,
    pub model: Option<ModelRef>,
    /// The limits in force; null when the phase was refused.
    pub limits: Option<Limits>,
    /// The commit that the workspace started from.
    pub start_commit: Option<String>,
    /// The commit that the attempt has pushed or checked. Its attestation is about this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_commit: Option<GitCommit>,
    pub layers: Vec<Layer>,
    pub tool_calls: Vec<ToolCall>,
    pub connections: Vec<Connection>,
    /// Tool calls, connections and denials that did not fit in their lists.
    pub omitted: u64,
    #[serde(flatten)]
    pub result: AttemptResult,
}

impl Receipt {
    /// Returns the content of `receipt.json`.
    pub fn to_file(&self) -> Vec<u8> {
        json_file(self)
    }
}

/// A commit, with its files and its parents.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GitCommit {
    pub id: String,
    pub tree: String,
    /// In a merge, the base comes second.
    pub parents: Vec<String>,
}

/// The dev container that a phase took its environment from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DevContainerUse {
    /// The path of its `devcontainer.json`.
    pub file: String,
    /// The trusted commit that the files were read from.
    pub commit: String,
    /// What the files ask for and the phase did not get. A reason may follow in brackets.
    pub ignored: Vec<String>,
}

/// One means of confinement that was in force.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Layer {
    pub name: String,
    pub detail: String,
    /// The sandbox that it came from: `phase`, `setup as root`, `setup`, `check N`, `trial NAME`, `service NAME` or `mcp NAME`.
    /// Absent in what version 0.1.0 recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
}

impl Layer {
    /// Describes a layer. The journal fills in its sandbox.
    pub fn new(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            detail: detail.into(),
            sandbox: None,
        }
    }
}

/// One use of a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub tool: String,
    /// The path, pattern or command, shortened. Never the content of a file.
    pub subject: String,
    pub ok: bool,
    /// The sandbox that it came from: `phase`, `setup as root`, `setup`, `check N`, `trial NAME`, `service NAME` or `mcp NAME`.
    /// Absent in what version 0.1.0 recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
}

impl ToolCall {
    /// Describes a call. The journal fills in its sandbox.
    pub fn new(tool: impl Into<String>, subject: impl Into<String>, ok: bool) -> Self {
        Self {
            tool: tool.into(),
            subject: subject.into(),
            ok,
            sandbox: None,
        }
    }
}

/// Traffic to one `host:port` under one rule, added up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Connection {
    pub host: String,
    pub port: u16,
    pub rule: String,
    /// HTTP requests, or connections where the rule does not look inside.
    pub count: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// The sandbox that it came from: `phase`, `setup as root`, `setup`, `check N`, `trial NAME`, `service NAME` or `mcp NAME`.
    /// Absent in what version 0.1.0 recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
}
