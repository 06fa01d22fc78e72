//! Parses the questions that `connectd policy explain` and a policy's `[examples]` put to a policy.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::{Error as ValueError, StrDeserializer};
use toml::Spanned;

use crate::checked::{Invalid, as_text};
use crate::command::Command;
use crate::document;
use crate::egress::Target;
use crate::image::ImageRef;
use crate::mcp::McpRequest;
use crate::model::ModelRef;
use crate::repository::RepoUrl;
use crate::tool::Tool;

/// What the policy's authors expect of it. A policy that disagrees with one is refused.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Examples {
    #[schemars(with = "Vec<Question>")]
    pub(crate) allow: Vec<Spanned<Question>>,
    #[schemars(with = "Vec<Question>")]
    pub(crate) deny: Vec<Spanned<Question>>,
}

impl Examples {
    /// Returns the number of examples in both lists.
    pub fn count(&self) -> usize {
        self.allow.len() + self.deny.len()
    }
}

/// Something that a policy either allows or denies.
#[derive(Debug, Clone)]
pub enum Question {
    /// A connection or a request.
    Reach(Target),
    Tool(Tool),
    Program(Command),
    Image(ImageRef),
    Model(ModelRef),
    Repository(RepoUrl),
    /// An MCP server, or some of its tools.
    Mcp(McpRequest),
    /// A set-up command that runs as root.
    AsRoot,
}

impl FromStr for Question {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if matches!(text.trim(), "as_root" | "setup.as_root") {
            return Ok(Self::AsRoot);
        }
        let (kind, subject) = text.trim().split_once(' ').unwrap_or_default();
        let subject = subject.trim();
        match kind.to_ascii_lowercase().as_str() {
            "mcp" => subject.parse().map(Self::Mcp),
            "tool" if subject.starts_with("mcp__") => subject.parse().map(Self::Mcp),
            "tool" => parse_tool(subject).map(Self::Tool),
            "program" | "command" => subject.parse().map(Self::Program),
            "image" => subject.parse().map(Self::Image),
            "model" => subject.parse().map(Self::Model),
            "repository" => subject.parse().map(Self::Repository),
            "url" => subject.parse().map(Self::Reach),
            _ if text.contains("://") => text.parse().map(Self::Reach),
            _ => Err(Invalid::new(
                text,
                "a question",
                "write [METHOD] https://HOST/PATH or tcp://HOST:PORT, as_root, or one of tool, program, image, \
                 model, mcp and repository followed by its name",
            )),
        }
    }
}

/// Parses a tool's name, with the same message for an unknown one as a file gets.
fn parse_tool(name: &str) -> Result<Tool, Invalid> {
    let deserializer = StrDeserializer::<ValueError>::new(name);
    Tool::deserialize(deserializer).map_err(|error| Invalid(document::reword(&error.to_string())))
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reach(target) => target.fmt(f),
            Self::Tool(tool) => write!(f, "tool {tool}"),
            Self::Program(program) => write!(f, "program {program}"),
            Self::Image(image) => write!(f, "image {image}"),
            Self::Model(model) => write!(f, "model {model}"),
            Self::Repository(repository) => write!(f, "repository {repository}"),
            Self::Mcp(request) => write!(f, "mcp {request}"),
            Self::AsRoot => f.write_str("as_root"),
        }
    }
}

as_text!(
    Question,
    "[METHOD] URL, as_root, or tool, program, image, model, mcp or repository followed by its name"
);
