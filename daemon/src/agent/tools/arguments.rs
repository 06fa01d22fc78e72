//! Declares each tool, with its arguments.
//!
//! The doc comments of the variants and their fields are the descriptions that the model reads, so each
//! stays on one line. `grant` is what a phase's `tools` must have for the tool to be offered.

use std::collections::BTreeSet;

use connect_policy::Tool;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The `grant` of a tool that every agent has.
const ALWAYS: Option<Tool> = None;

/// A call to one of the tools, parsed.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Arguments {
    /// Read a file with line numbers, see an image, or list a folder. If you have no shell, only in /workspace, /inbox, /outbox or a skill.
    #[schemars(extend("grant" = Tool::Read))]
    Read {
        /// Relative to /workspace, or absolute
        path: String,
        /// The first line, from 1
        offset: Option<u64>,
        /// How many lines
        limit: Option<u64>,
    },

    /// Search files for a regular expression, as ripgrep does. An empty pattern lists the files that `glob` matches.
    #[schemars(extend("grant" = Tool::Search))]
    Search {
        /// A regular expression
        pattern: String,
        /// A file or folder; /workspace by default
        path: Option<String>,
        /// Only files that match, such as *.rs
        glob: Option<String>,
        /// Match either case
        #[serde(default)]
        ignore_case: bool,
        /// Let . and \s match line ends, as \n always does
        #[serde(default)]
        multiline: bool,
        /// Lines to show around each match
        #[serde(default)]
        context: u64,
        /// List the files, not the lines
        #[serde(default)]
        files_only: bool,
    },

    /// Replace text in a file. `old` must match exactly, without line numbers, and only once unless `all` is set.
    #[schemars(extend("grant" = Tool::Edit))]
    Edit {
        /// Relative to /workspace, or absolute
        path: String,
        /// The text to replace
        old: String,
        /// What to put in its place
        new: String,
        /// Replace every occurrence
        #[serde(default)]
        all: bool,
    },

    /// Create a file and its folders, or replace a whole file.
    #[schemars(extend("grant" = Tool::Edit))]
    EditWrite {
        /// Relative to /workspace, or absolute
        path: String,
        /// The whole file
        content: String,
    },

    /// Delete a file, a link or a whole folder.
    #[schemars(extend("grant" = Tool::Edit))]
    EditDelete {
        /// Relative to /workspace, or absolute
        path: String,
    },

    /// Run a command line in a new shell in /workspace, with no input. Long output is cut, and saved to a file.
    #[schemars(extend("grant" = Tool::Shell))]
    Shell {
        /// The command line
        command: String,
        /// Kill it after this long; 120 by default
        timeout_seconds: Option<u64>,
        /// Return a job's id at once, and leave it running
        #[serde(default)]
        background: bool,
    },

    /// Get a background job's new output and its status, or kill it.
    #[schemars(extend("grant" = Tool::Shell))]
    ShellJob {
        /// The job
        id: u64,
        /// First wait up to this long for it to end
        wait_seconds: Option<u64>,
        /// Kill it
        #[serde(default)]
        kill: bool,
    },

    /// Hand a task to a sub-agent, and get its summary. It shares your files and budget, but sees nothing of this conversation.
    #[schemars(extend("grant" = Tool::Delegate))]
    Delegate {
        /// All that it needs to know, and what to report
        task: String,
        /// Any of read, search, edit, shell and delegate that you have; all of yours by default
        #[serde(default, deserialize_with = "tools")]
        #[schemars(with = "Option<Vec<String>>")]
        tools: Option<BTreeSet<Tool>>,
    },

    /// Leave a file in /outbox, for people and for later phases.
    #[schemars(extend("grant" = ALWAYS))]
    WriteArtefact {
        /// A name such as plan.md
        path: String,
        /// The whole file
        content: String,
    },

    /// Stop, and ask a question that you cannot settle yourself. The work resumes with the answer but without this conversation.
    #[schemars(extend("grant" = ALWAYS))]
    Ask {
        /// The question, with the choices and what you have done so far
        question: String,
    },

    /// End your work.
    #[schemars(extend("grant" = ALWAYS))]
    Finish {
        /// What you did and found, in Markdown
        summary: String,
        /// One word, if your instructions ask for a verdict
        verdict: Option<String>,
        /// For a sub-agent: each choice that you made where the task was silent
        #[serde(default, deserialize_with = "decisions")]
        decisions: Vec<String>,
    },
}

// Serde's own errors do not name the field, which the model needs to correct its call.

fn tools<'de, D: Deserializer<'de>>(list: D) -> Result<Option<BTreeSet<Tool>>, D::Error> {
    Option::deserialize(list).map_err(|error| D::Error::custom(format!("`tools`: {error}")))
}

fn decisions<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
    Vec::deserialize(list).map_err(|_| D::Error::custom("`decisions` must be a list of strings"))
}
