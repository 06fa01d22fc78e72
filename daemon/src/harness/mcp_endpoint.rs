//! Stands for each of the phase's MCP servers, at `/mcp/SERVER` on the gateway.
//!
//! It is no proxy. It knows the granted tools and nothing else, so resources, prompts and a server's own
//! requests have no way through. Anything in the container can reach it, and gets no more than the grant.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Body;
use connect_policy::ServerName;
use connect_protocol::{Denial, DenialKind, ToolCall};
use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::{Value, json};

use super::response;
use crate::journal::{CountedCall, Events};
use crate::mcp::{self, McpTool, McpTools, ToolOutput};
use crate::model::json::text;
use crate::model::reply::subject_of;

/// The start of the path of each server.
pub(super) const PATH: &str = "/mcp/";
/// The most bytes in a request.
const LARGEST_REQUEST: usize = 1 << 20;
/// The revisions of the protocol that are spoken here, newest first. Their calls of tools are alike.
const REVISIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];
const METHOD_NOT_FOUND: i32 = -32601;

/// The MCP side of one attempt's gateway.
pub(super) struct McpEndpoint {
    tools: Arc<McpTools>,
    /// The servers whose tools the harness has yet to ask for.
    unlisted: Mutex<BTreeSet<ServerName>>,
    events: Events,
}

impl McpEndpoint {
    /// Makes the endpoint of these tools.
    pub(super) fn new(tools: Arc<McpTools>, events: &Events) -> Self {
        Self {
            unlisted: Mutex::new(tools.servers().cloned().collect()),
            tools,
            events: events.clone(),
        }
    }

    /// Returns a server whose tools the harness has not asked for. Its model would work without them.
    pub(super) fn unlisted_server(&self) -> Option<ServerName> {
        self.unlisted().first().cloned()
    }

    /// Answers one HTTP request for `server`.
    pub(super) async fn answer(
        &self,
        server: &str,
        method: &Method,
        body: Incoming,
    ) -> Response<Body> {
        if method != Method::POST {
            return response::error(StatusCode::METHOD_NOT_ALLOWED, "connectd: send a POST");
        }
        let Ok(body) = Limited::new(body, LARGEST_REQUEST).collect().await else {
            let why = "connectd: a call to an MCP server has at most 1 MiB";
            return response::error(StatusCode::PAYLOAD_TOO_LARGE, why);
        };
        let Ok(request) = serde_json::from_slice::<Value>(&body.to_bytes()) else {
            return response::error(StatusCode::BAD_REQUEST, "connectd: send JSON-RPC");
        };
        let Some(id) = request.get("id") else {
            // A notification gets no answer.
            let mut accepted = Response::new(Body::empty());
            *accepted.status_mut() = StatusCode::ACCEPTED;
            return accepted;
        };
        let answer = match self
            .result(server, text(&request["method"]), &request["params"])
            .await
        {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                json!({"jsonrpc": "2.0", "id": id, "error": error})
            }
        };
        response::own(StatusCode::OK, &answer)
    }

    /// Returns the result of a method, or `None` if there is no such method.
    async fn result(&self, server: &str, method: &str, params: &Value) -> Option<Value> {
        match method {
            "initialize" => Some(greeting(server, text(&params["protocolVersion"]))),
            "ping" => Some(json!({})),
            "tools/list" => Some(self.list(server)),
            "tools/call" => Some(self.call(server, params).await),
            _ => None,
        }
    }

    fn list(&self, server: &str) -> Value {
        self.unlisted().retain(|name| name.as_str() != server);
        json!({"tools": self.tools_of(server).map(describe).collect::<Vec<_>>()})
    }

    async fn call(&self, server: &str, params: &Value) -> Value {
        let alias = text(&params["name"]);
        let name = mcp::whole_name(server, alias);
        let arguments = &params["arguments"];
        let mut counted = CountedCall::new(
            &self.events,
            ToolCall::new(&name, subject_of(arguments), false),
        );
        let Some(tool) = self.tools_of(server).find(|tool| tool.alias == alias) else {
            self.events
                .deny(Denial::new(DenialKind::Tool, name, mcp::NOT_GRANTED));
            return as_result(Err(format!("Refused: {}.", mcp::NOT_GRANTED)));
        };
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let output = self.tools.call(tool, arguments).await;
        counted.set_ok(output.is_ok());
        as_result(output)
    }

    fn tools_of(&self, server: &str) -> impl Iterator<Item = &McpTool> {
        let tools = self.tools.all().iter().map(Arc::as_ref);
        tools.filter(move |tool| tool.server.as_str() == server)
    }

    fn unlisted(&self) -> MutexGuard<'_, BTreeSet<ServerName>> {
        self.unlisted.lock().expect("no panic while it is held")
    }
}

fn describe(tool: &McpTool) -> Value {
    json!({
        "name": tool.alias,
        "description": tool.description,
        "inputSchema": tool.schema,
        // Claude Code would put a long result in a file, which the agent may have no tool to read.
        "_meta": {"anthropic/maxResultSizeChars": 2 * mcp::LONGEST_TEXT},
    })
}

/// Returns the result of `initialize`, in the revision that was asked for if that is spoken here.
fn greeting(server: &str, asked: &str) -> Value {
    let revision = REVISIONS.into_iter().find(|known| *known == asked);
    json!({
        "protocolVersion": revision.unwrap_or(REVISIONS[0]),
        "capabilities": {"tools": {}},
        "serverInfo": {"name": server, "version": env!("CARGO_PKG_VERSION")},
    })
}

fn as_result(output: Result<ToolOutput, String>) -> Value {
    let is_error = output.is_err();
    let ToolOutput { text, images } = output.unwrap_or_else(ToolOutput::from);
    let mut content = Vec::new();
    // Providers refuse a block of empty text.
    if !text.is_empty() {
        content.push(json!({"type": "text", "text": text}));
    }
    for image in images {
        content.push(json!({"type": "image", "mimeType": image.media_type, "data": image.base64}));
    }
    json!({"content": content, "isError": is_error})
}
