//! Holds one agent to its grant: it is offered, and may call, only its own tools. The shim checks again.

use std::collections::BTreeSet;
use std::sync::Arc;

use connect_policy::Tool;
use serde_json::Value;

use super::action::Action;
use super::definition::{ALL, Definition, parse_object};
use super::rejection::Rejection;
use crate::mcp::{self, McpTool};
use crate::model::reply::Call;

/// The tools of one agent.
pub(in crate::agent) struct Toolbox {
    granted: BTreeSet<Tool>,
    of_servers: Vec<Arc<McpTool>>,
}

/// A tool as the model is told of it.
pub(in crate::agent) struct Offer<'a> {
    pub(in crate::agent) name: &'a str,
    pub(in crate::agent) description: &'a str,
    /// The JSON Schema of its arguments.
    pub(in crate::agent) schema: Value,
}

impl Toolbox {
    /// Makes the toolbox for a grant's `tools`.
    pub(in crate::agent) fn new(granted: BTreeSet<Tool>) -> Self {
        Self {
            granted,
            of_servers: Vec::new(),
        }
    }

    /// Adds the granted tools of MCP servers.
    pub(in crate::agent) fn with(self, of_servers: &[Arc<McpTool>]) -> Self {
        Self {
            of_servers: of_servers.to_vec(),
            ..self
        }
    }

    /// Returns the tools that the model is offered.
    pub(in crate::agent) fn offered(&self) -> impl Iterator<Item = Offer<'_>> {
        let own = ALL.iter().filter(|tool| self.lacking_for(tool).is_none());
        let own = own.map(|tool| Offer {
            name: &tool.name,
            description: &tool.description,
            schema: tool.schema(),
        });
        let of_servers = self.of_servers.iter().map(|tool| Offer {
            name: &tool.name,
            description: &tool.description,
            schema: tool.schema.clone(),
        });
        own.chain(of_servers)
    }

    /// Returns the names of the offered tools.
    pub(in crate::agent) fn names(&self) -> Vec<String> {
        self.offered().map(|tool| tool.name.to_owned()).collect()
    }

    /// Returns about the text that the model is sent to learn of its tools, so that it can be measured.
    pub(in crate::agent) fn described(&self) -> String {
        self.offered()
            .map(|tool| format!("{} {} {}\n", tool.name, tool.description, tool.schema))
            .collect()
    }

    /// Turns a call into an action, if its tool exists and was granted and its arguments are right.
    pub(in crate::agent) fn admit(&self, call: &Call) -> Result<Action, Rejection> {
        if call.name.starts_with(mcp::PREFIX) {
            return self.admit_for_server(call);
        }
        let Some(tool) = ALL.iter().find(|tool| tool.name == call.name) else {
            return Err(Rejection::NotGranted {
                subject: call.name.clone(),
                rule: "there is no such tool".to_owned(),
            });
        };
        if let Some(lacking) = self.lacking_for(tool) {
            return Err(Rejection::lacking(call.name.clone(), lacking));
        }
        Action::new(tool.parse(&call.arguments)?, &self.granted)
    }

    /// Admits a call to an MCP server's tool. The server checks the arguments.
    fn admit_for_server(&self, call: &Call) -> Result<Action, Rejection> {
        let Some(tool) = self.of_servers.iter().find(|tool| tool.name == call.name) else {
            return Err(Rejection::NotGranted {
                subject: call.name.clone(),
                rule: mcp::NOT_GRANTED.to_owned(),
            });
        };
        let arguments = parse_object(&call.arguments);
        Ok(Action::Mcp {
            tool: tool.clone(),
            arguments: arguments.map_err(|why| Rejection::Malformed(why.to_string()))?,
        })
    }

    /// Returns the grant that a tool needs, if the agent does not have it.
    fn lacking_for(&self, tool: &Definition) -> Option<Tool> {
        tool.grant.filter(|grant| !self.granted.contains(grant))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rejection(name: &str, arguments: &str) -> Option<Rejection> {
        let call = Call {
            name: name.into(),
            arguments: arguments.into(),
            ..Call::default()
        };
        let toolbox = Toolbox::new([Tool::Search, Tool::Delegate].into());
        toolbox.admit(&call).err()
    }

    #[test]
    fn each_grant_offers_its_own_tools_and_those_that_every_agent_has() {
        for (grant, own) in [
            (Tool::Read, &["read"][..]),
            (Tool::Search, &["search"]),
            (Tool::Edit, &["edit", "edit_write", "edit_delete"]),
            (Tool::Shell, &["shell", "shell_job"]),
            (Tool::Delegate, &["delegate"]),
        ] {
            let expected = [own, &["write_artefact", "ask", "finish"]].concat();
            assert_eq!(Toolbox::new([grant].into()).names(), expected);
        }
    }

    #[test]
    fn an_unknown_or_ungranted_name_is_a_denial_whatever_its_arguments() {
        let arguments = r#"{"summary": "done"}"#;
        assert_eq!(rejection("finish", arguments), None);
        for name in ["Finish", "done", "", "shell"] {
            let rejection = rejection(name, arguments);
            assert!(matches!(rejection, Some(Rejection::NotGranted { .. })));
        }
    }

    #[test]
    fn nulls_repeated_keys_and_large_numbers_are_accepted() {
        for arguments in [
            r#"{"pattern": "a", "ignore_case": null, "other": null}"#,
            r#"{"pattern": 1, "pattern": "a"}"#,
            r#"{"pattern": "", "path": "", "context": 100000}"#,
        ] {
            assert_eq!(rejection("search", arguments), None, "{arguments}");
        }
    }

    #[test]
    fn a_mistake_names_its_parameter() {
        for (name, arguments, start) in [
            ("ask", "", "`question` is missing. Call it as ask("),
            ("ask", r#"{"question": " "}"#, "`question` is empty"),
            ("search", r#"{"context": -1}"#, "`context` must be of type"),
            ("delegate", r#"{"task": "t", "tools": ["x"]}"#, "`tools`: "),
            (
                "finish",
                r#"{"summary": "s", "decisions": [1]}"#,
                "`decisions` must be a list of strings",
            ),
        ] {
            let Some(Rejection::Malformed(why)) = rejection(name, arguments) else {
                panic!("{arguments} is not malformed");
            };
            assert!(why.starts_with(start), "{why}");
        }
    }
}
