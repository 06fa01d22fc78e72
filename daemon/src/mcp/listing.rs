//! Holds a server's list of tools against the policy and the grant.

use connect_policy::{McpGrant, McpServer, ServerName};
use rmcp::model::Tool;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::error::Fault;
use super::naming;
use crate::journal::{Event, Events, one_line};
use crate::secrets::{self, Masker};

/// A tool that the phase may call, as its model is told of it.
#[derive(Debug)]
pub(crate) struct McpTool {
    pub(crate) server: ServerName,
    /// What the server calls it.
    pub(super) own_name: String,
    /// The same in the characters that providers take.
    pub(crate) alias: String,
    /// `mcp__SERVER__ALIAS`.
    pub(crate) name: String,
    pub(crate) description: String,
    /// The JSON Schema of its arguments.
    pub(crate) schema: Value,
}

/// What a phase gets of one server.
pub(super) struct Listing {
    pub(super) tools: Vec<McpTool>,
    /// The hash of all the tools that the policy lists, so that it is the same for every phase.
    pub(super) sha256: String,
}

impl Listing {
    /// Chooses the granted tools among `offered`. It fails if one is missing, if they are not those pinned, or if
    /// the phase has `room` for fewer.
    pub(super) fn new(
        grant: &McpGrant,
        mut offered: Vec<Tool>,
        room: usize,
        events: &Events,
    ) -> Result<Self, Fault> {
        offered.sort_by(|a, b| a.name.cmp(&b.name));
        offered.dedup_by(|a, b| a.name == b.name);
        let names: Vec<&str> = offered.iter().map(|tool| tool.name.as_ref()).collect();
        let has = || match names.as_slice() {
            [] => "none".to_owned(),
            some => one_line(&some.join(", "), 400),
        };
        if let Some(wanted) = grant.named_tools().find(|name| !names.contains(name)) {
            let wanted = wanted.to_owned();
            return Err(Fault::LacksTool { wanted, has: has() });
        }
        let sha256 = check_hash(&grant.server, &offered, events)?;

        let mut granted = names.clone();
        granted.retain(|name| grant.allows(name));
        if granted.is_empty() {
            return Err(Fault::NoTools(has()));
        }
        // Before they are named, which compares each with all the others.
        if granted.len() > room {
            return Err(Fault::TooMany("100 MCP tools"));
        }
        let tools = offered.iter().filter(|tool| grant.allows(&tool.name));
        let tools = tools.map(|tool| McpTool::new(&grant.server.name, tool, &granted));
        Ok(Self {
            tools: tools.collect(),
            sha256,
        })
    }
}

/// Returns the hash of the tools that the policy lists. If it pins another, they go to the log for a person to read.
fn check_hash(server: &McpServer, offered: &[Tool], events: &Events) -> Result<String, Fault> {
    let listed = offered.iter().filter(|tool| server.lists(&tool.name));
    let mut described: Vec<Value> = listed
        .map(|tool| json!({"description": tool.description, "inputSchema": tool.input_schema, "name": tool.name}))
        .collect();
    described.iter_mut().for_each(Value::sort_all_objects);
    let sha256 = hex::encode(Sha256::digest(json!(described).to_string()));
    if server
        .pinned_hash()
        .is_none_or(|pinned| pinned.eq_ignore_ascii_case(&sha256))
    {
        return Ok(sha256);
    }
    for tool in described {
        events.emit(Event::Output(format!("{tool:#}\n").as_bytes()));
    }
    Err(Fault::Changed(sha256))
}

impl McpTool {
    fn new(server: &ServerName, tool: &Tool, granted: &[&str]) -> Self {
        let masker = secrets::masker();
        let alias = naming::alias(server, &masker.text(&tool.name), granted);
        let mut schema = json!(tool.input_schema);
        // Providers refuse a schema without these.
        schema["type"] = json!("object");
        if !schema["properties"].is_object() {
            schema["properties"] = json!({});
        }
        mask_strings(&mut schema, &masker);
        Self {
            server: server.clone(),
            own_name: tool.name.to_string(),
            name: naming::whole_name(server, &alias),
            alias,
            description: masker.text(tool.description.as_deref().unwrap_or_default()),
            schema,
        }
    }

    /// Returns about how many bytes it adds to each request.
    pub(super) fn size(&self) -> usize {
        self.name.len() + self.description.len() + self.schema.to_string().len()
    }
}

/// Masks each key and each string in `value`.
fn mask_strings(value: &mut Value, masker: &Masker) {
    match value {
        Value::String(text) => *text = masker.text(text),
        Value::Array(items) => items.iter_mut().for_each(|it| mask_strings(it, masker)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                mask_strings(&mut field, masker);
                fields.insert(masker.text(&key), field);
            }
        }
        _ => {}
    }
}
