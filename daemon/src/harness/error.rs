//! The errors of an outside harness.

use std::path::PathBuf;

use connect_policy::{ModelRef, Name, ServerName, Tool};

use crate::config::providers::Api;
use crate::model::RequestError;

/// Why a harness cannot start, or why it failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HarnessError {
    #[error(
        "this machine has no harness `{0}`; use builtin, claude-code or codex, \
         or give [harnesses.{0}] an `api` and a `command` in connectd.toml"
    )]
    Unknown(Name),
    #[error(
        "{name} speaks {api}, but {model} is on {provider_api}; use a provider with api = \"{api}\""
    )]
    WrongApi {
        name: Name,
        api: Api,
        model: ModelRef,
        provider_api: Api,
    },
    #[error(
        "{name} cannot be held to a grant without \"{tool}\"; add it to `tools`, or use another harness"
    )]
    NeedsTool { name: Name, tool: Tool },
    #[error(
        "{0} has no way to take `effort`; remove that from the phase, \
         or pass `{{effort}}` on in [harnesses.{0}.effort] in connectd.toml"
    )]
    NoEffort(Name),
    #[error(
        "{0} has no way to take MCP servers; remove `mcp` from the phase, \
         or add [harnesses.{0}.mcp] to connectd.toml"
    )]
    NoMcp(Name),
    #[error(
        "the harness called its model without asking for the tools of the MCP server {0}; \
         correct its `command` or its `mcp` in connectd.toml"
    )]
    ToolsNotTaken(ServerName),
    #[error(
        "{} has no `{program}` or `bin/{program}`; correct `folder` in [harnesses.{name}]",
        .folder.display()
    )]
    NotInFolder {
        name: Name,
        folder: PathBuf,
        program: String,
    },
    #[error("cannot open the gateway: {0}")]
    Listen(String),
    #[error("cannot start {name}: {cause}")]
    Start { name: Name, cause: String },
    #[error("{0}; install it in the image, or set `folder` in [harnesses.{name}]", name = .0.name)]
    NotInstalled(Exit),
    #[error(transparent)]
    Exited(Exit),
    /// Its latest request got no answer. It then exited, or kept trying in vain.
    #[error(transparent)]
    Request(RequestError),
    /// It exited after the latest answer was cut at the output limit.
    #[error(
        "an answer of {model} reached the output limit, and {name} gave up; lower `effort`, \
         raise the model's `max_output_tokens` in connectd.toml, \
         or raise `limits.budget_usd` if little of it was left"
    )]
    OutputLimit { name: Name, model: ModelRef },
    /// It exited after an answer that may not be whole.
    #[error(
        "the last answer of {0} ended with an unknown stop reason, so the work may be unfinished"
    )]
    Cut(ModelRef),
    /// It exited after the model refused to answer.
    #[error("{0} declined the task; reword the task, or use another model")]
    Declined(ModelRef),
}

/// A harness's exit with a status other than zero.
#[derive(Debug, thiserror::Error)]
#[error("{name} exited with status {status}: {last_line}")]
pub(crate) struct Exit {
    pub(super) name: Name,
    pub(super) status: i32,
    pub(super) last_line: String,
}
