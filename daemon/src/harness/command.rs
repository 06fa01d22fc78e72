//! Builds a harness's command from its description, and lists what the sandbox needs to run it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use connect_policy::{Grant, ModelRef, Name};
use connect_shim::{Invocation, Program};

use super::description::Description;
use super::error::HarnessError;
use super::mcp_endpoint;
use super::tool_map::{ToolMap, has};
use crate::agent::prompt::Prompt;
use crate::config::harnesses::{EffortWays, McpWays};
use crate::sandbox::ExtraProgram;

/// The gateway's address. It is in the container's own network, where nothing has run yet, so it is free.
pub(super) const GATEWAY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 18_547);
const PLACEHOLDER_KEY: &str = "placeholder-not-a-key";
/// Where the description's `folder` appears in the container.
const FOLDER: &str = "/opt/connectd-harness";
const TASK_FILE: &str = "/.connectd/harness-task.md";
const INSTRUCTIONS_FILE: &str = "/.connectd/harness-instructions.md";

/// A harness's arguments and environment, with every placeholder filled in.
pub(super) struct Command {
    argv: Vec<String>,
    env: Vec<(String, String)>,
}

impl Command {
    /// Fills in the description's command, with what it adds for the phase's `mcp` and `effort`, and for what the grant lacks.
    pub(super) fn new(
        name: &Name,
        description: &Description,
        grant: &Grant,
        model: &ModelRef,
        tools: &ToolMap,
    ) -> Result<Self, HarnessError> {
        let placeholders = Placeholders::new(model, tools);
        let mut argv = description.command.clone().unwrap_or_default();
        for (need, arguments) in &description.without {
            if !has(grant, need) {
                argv.extend_from_slice(arguments);
            }
        }
        let mut variables = description.env.clone();
        if let Some(ways) = &description.mcp {
            argv.extend(mcp_arguments(ways, grant));
            if !grant.mcp.is_empty() {
                variables.extend(ways.env.clone());
            }
        }
        if let Some(effort) = grant.work.effort()
            && let Some(ways) = &description.effort
        {
            let fill = |text: &str| text.replace(EffortWays::PLACEHOLDER, &effort.to_string());
            for argument in &ways.arguments {
                argv.push(fill(argument));
            }
            for (variable, value) in &ways.env {
                variables.insert(variable.clone(), fill(value));
            }
        }

        for argument in &mut argv {
            *argument = placeholders.fill(argument);
        }
        if let Some(folder) = &description.folder {
            argv[0] = locate(name, folder, &argv[0])?;
        }
        let mut env = Vec::new();
        for (variable, value) in &variables {
            env.push((variable.to_string(), placeholders.fill(value)));
        }
        Ok(Self { argv, env })
    }

    /// Returns the folder, the programs and the prompt's files that the command needs.
    pub(super) fn needs(&self, description: &Description, prompt: Prompt) -> ExtraProgram {
        let mut extra = ExtraProgram::default();
        if let Some(folder) = &description.folder {
            extra.folders.push((folder.clone(), FOLDER.to_owned()));
            extra.allowed.push(FOLDER.to_owned());
        }
        extra.allowed.push(self.argv[0].clone());
        for program in description.programs.iter().flatten() {
            extra.allowed.push(match program.path() {
                Some(path) => path.display().to_string(),
                None => program.to_string(),
            });
        }

        let task = if self.takes_instructions_file() {
            prompt.task
        } else {
            format!("{}\n\n{}", prompt.system, prompt.task)
        };
        extra.files.push((TASK_FILE.into(), task.into()));
        extra
            .files
            .push((INSTRUCTIONS_FILE.into(), prompt.system.into()));
        extra
    }

    /// Returns the program for the shim to start, which reads its task from standard input.
    pub(super) fn into_program(self) -> Program {
        Program {
            invocation: Invocation::Argv(self.argv),
            env: self.env,
            stdin: Some(TASK_FILE.into()),
            split_stderr: true,
        }
    }

    fn takes_instructions_file(&self) -> bool {
        let values = self.env.iter().map(|(_, value)| value);
        let mut texts = self.argv.iter().chain(values);
        texts.any(|text| text.contains(INSTRUCTIONS_FILE))
    }
}

/// Returns the arguments that lead the harness to the phase's MCP servers, all of which the gateway stands for.
fn mcp_arguments(ways: &McpWays, grant: &Grant) -> Vec<String> {
    if grant.mcp.is_empty() {
        return ways.without.clone();
    }
    let mut arguments = ways.with.clone();
    for granted in &grant.mcp {
        let server = granted.server.name.as_str();
        let url = format!("http://{GATEWAY}{}{server}", mcp_endpoint::PATH);
        for argument in &ways.each_server {
            arguments.push(argument.replace("{server}", server).replace("{url}", &url));
        }
    }
    arguments
}

/// Each placeholder that a description may use, with its value.
struct Placeholders([(&'static str, String); 7]);

impl Placeholders {
    fn new(model: &ModelRef, tools: &ToolMap) -> Self {
        Self([
            ("{origin}", format!("http://{GATEWAY}")),
            ("{base_url}", format!("http://{GATEWAY}/v1")),
            ("{key}", PLACEHOLDER_KEY.to_owned()),
            ("{model}", model.model().to_owned()),
            ("{tools}", tools.granted().join(",")),
            ("{instructions_file}", INSTRUCTIONS_FILE.to_owned()),
            ("{folder}", FOLDER.to_owned()),
        ])
    }

    fn fill(&self, template: &str) -> String {
        let mut text = template.to_owned();
        for (placeholder, value) in &self.0 {
            text = text.replace(placeholder, value);
        }
        text
    }
}

/// Returns the program's path in the container.
/// A bare name is looked for in the harness's folder, and a path is taken as it is.
fn locate(name: &Name, folder: &Path, program: &str) -> Result<String, HarnessError> {
    if program.contains('/') && folder.is_dir() {
        return Ok(program.to_owned());
    }
    for path in [program.to_owned(), format!("bin/{program}")] {
        if folder.join(&path).is_file() {
            return Ok(format!("{FOLDER}/{path}"));
        }
    }
    Err(HarnessError::NotInFolder {
        name: name.clone(),
        folder: folder.to_owned(),
        program: program.to_owned(),
    })
}
