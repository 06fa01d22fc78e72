//! Prepares a harness, runs its program to the end, and reads how it ended.

use std::collections::BTreeSet;
use std::sync::Arc;

use connect_policy::{Grant, Name};
use connect_protocol::Layer;
use connect_shim::{Program, Stream};

use super::command::{Command, GATEWAY};
use super::description;
use super::effort::EffortField;
use super::error::{Exit, HarnessError};
use super::gateway::{Gateway, Outcome};
use super::mcp_endpoint::McpEndpoint;
use super::tool_map::ToolMap;
use crate::agent::ending::Ending;
use crate::agent::prompt::Prompt;
use crate::config::Config;
use crate::journal::{Event, Events, one_line};
use crate::mcp::McpTools;
use crate::model::Model;
use crate::model::reply::Stop;
use crate::sandbox::{ExtraProgram, ProcessEvent, Shim};
use crate::transcript::Record;

/// The status of a program that is missing, or whose interpreter or libraries are.
const NOT_FOUND: i32 = 127;
/// How much is kept, at least, of the end of standard output and of standard error.
const KEPT_OUTPUT: usize = 256 << 10;

/// An outside harness that is ready to run. Dropping it stops its gateway.
pub(crate) struct Harness {
    name: Name,
    program: Program,
    gateway: Arc<Gateway>,
}

/// How the harness's program exited, and the end of what it printed.
struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Harness {
    /// Prepares the harness `name`, and returns it with what its sandbox must have.
    /// It refuses a harness that is unknown, or that cannot be held to the grant.
    pub(crate) fn prepare(
        name: &Name,
        config: &Config,
        grant: &Grant,
        model: Model,
        prompt: Prompt,
        mcp: Arc<McpTools>,
        events: &Events,
    ) -> Result<(Self, ExtraProgram), HarnessError> {
        let description = description::describe(name, config, grant, model.name())?;
        let mut of_servers = BTreeSet::new();
        if let Some(ways) = &description.mcp {
            let tools = mcp.all().iter();
            of_servers.extend(tools.map(|tool| ways.name_of(tool.server.as_str(), &tool.alias)));
        }
        let tools = ToolMap::new(&description.tools, grant, of_servers);
        let command = Command::new(name, &description, grant, model.name(), &tools)?;
        let extra = command.needs(&description, prompt);
        let effort = EffortField::new(&description, grant);

        let detail = format!(
            "{name} reaches only {}, with these tools: {}",
            model.name(),
            tools.granted().join(", ")
        );
        events.emit(Event::Enforced(Layer::new("model gateway", detail)));
        let endpoint = McpEndpoint::new(mcp, events);
        let harness = Self {
            name: name.clone(),
            program: command.into_program(),
            gateway: Gateway::new(model, tools, effort, endpoint, events.clone()),
        };
        Ok((harness, extra))
    }

    /// Opens the gateway, runs the program, and reads the ending from its last message.
    pub(crate) async fn run(&self, shim: &Shim) -> Result<Ending, HarnessError> {
        let listener = shim.listen(GATEWAY).await;
        let listener = listener.map_err(|cause| HarnessError::Listen(cause.to_string()))?;
        self.gateway.serve(listener);
        let output = self.run_program(shim).await?;

        // What it printed can hold the conversation, so it goes to the transcript and not to the log.
        self.gateway.model().transcript().record(Record::Harness {
            stdout: output.stdout.clone(),
            stderr: output.stderr.clone(),
        });
        if output.status != 0 {
            return Err(self.failure(&output));
        }
        // A harness may take any stop reason for a good end, and cannot be told to go on.
        if let Some(Outcome::Stopped(Stop::Unknown)) = self.gateway.last_outcome() {
            return Err(HarnessError::Cut(self.gateway.model().name().clone()));
        }
        Ok(Ending::from_last_message(&output.stdout))
    }

    /// Closes the gateway, which settles the requests that are still open.
    pub(crate) async fn finish(self) {
        self.gateway.close().await;
    }

    async fn run_program(&self, shim: &Shim) -> Result<Output, HarnessError> {
        let mut process = shim.spawn(self.program.clone()).await;
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let status = loop {
            match process.next().await {
                ProcessEvent::Output(Stream::Stdout, bytes) => keep_end(&mut stdout, &bytes),
                ProcessEvent::Output(_, bytes) => keep_end(&mut stderr, &bytes),
                ProcessEvent::Exited(status) => break status,
                ProcessEvent::Failed(cause) => {
                    return Err(HarnessError::Start {
                        name: self.name.clone(),
                        cause: one_line(&cause, 300),
                    });
                }
            }
        };
        Ok(Output {
            status,
            stdout: String::from_utf8_lossy(&stdout).into_owned(),
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }

    /// Explains an exit with a status other than zero, by how the latest request ended if that went wrong.
    fn failure(&self, output: &Output) -> HarnessError {
        let line = last_line(&output.stderr).or(last_line(&output.stdout));
        let exit = Exit {
            name: self.name.clone(),
            status: output.status,
            last_line: one_line(line.unwrap_or("no output"), 300),
        };
        if output.status == NOT_FOUND {
            return HarnessError::NotInstalled(exit);
        }
        let model = self.gateway.model().name().clone();
        match self.gateway.last_outcome() {
            Some(Outcome::Failed(error)) => HarnessError::Request(error),
            Some(Outcome::Stopped(Stop::OutputLimit)) => HarnessError::OutputLimit {
                name: exit.name,
                model,
            },
            Some(Outcome::Stopped(Stop::Refusal)) => HarnessError::Declined(model),
            Some(Outcome::Stopped(Stop::Unknown)) => HarnessError::Cut(model),
            Some(Outcome::Stopped(_)) | None => HarnessError::Exited(exit),
        }
    }
}

impl Drop for Harness {
    fn drop(&mut self) {
        self.gateway.stop();
    }
}

/// Appends output, and drops its start now and then so that it stays bounded.
fn keep_end(kept: &mut Vec<u8>, bytes: &[u8]) {
    kept.extend_from_slice(bytes);
    if kept.len() > 2 * KEPT_OUTPUT {
        kept.drain(..kept.len() - KEPT_OUTPUT);
    }
}

fn last_line(text: &str) -> Option<&str> {
    text.trim().lines().next_back()
}
