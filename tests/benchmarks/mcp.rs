//! Measures a call of an MCP tool: from curl in a phase, through the daemon, to a server that answers at once.
//!
//! The whole time counts as the daemon's, though curl and the server take some of it.
#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot be set up should stop"
)]

use std::process::ExitCode;

use axum::routing::post;
use axum::{Json, Router};
use connect_tests::World;
use connect_tests::mcp::{HOST, add_credential};
use connect_tests::measure::{Targets, median};
use connect_tests::provider::{Api, Provider, phase, script_harness};
use connect_tests::server::{Authority, Server};
use http::StatusCode;
use serde_json::{Value, json};

const CALLS: usize = 2000;
/// The size of each result.
const TEXT_BYTES: usize = 1000;

/// The stdio server. Its argument is what [`answers`] returns.
const PROGRAM: &str = "import json, sys
answers = json.loads(sys.argv[1])
for request in map(json.loads, sys.stdin):
    if 'id' in request:
        answer = answers.get(request['method'], answers['other'])
        print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], **answer}), flush=True)";

fn main() -> ExitCode {
    let authority = Authority::default();
    let router = Router::new().route("/mcp", post(answer));
    let server = Server::tls(router, &authority.issue(&[HOST]));
    let over_https = format!(
        "url = 'https://{HOST}/mcp'\ncredential = 'tracker'\nconnect_to = '{}'",
        server.address
    );
    let command = json!(["python3", "-c", PROGRAM, answers().to_string()]);
    let over_stdio = format!("image = 'localhost/connectd-base'\ncommand = {command}");

    println!("Medians of {CALLS} calls, each with a result of {TEXT_BYTES} bytes.\n");
    let mut targets = Targets::default();
    for (way, keys) in [("HTTPS", over_https), ("stdio", over_stdio)] {
        let millis = median(time_calls(&authority, &keys)) * 1e3;
        targets.at_most(&format!("ms for a call over {way}"), millis, 2.0);
    }
    targets.exit_code()
}

/// Returns the seconds that each call took, to the server that has these keys.
fn time_calls(authority: &Authority, keys: &str) -> Vec<f64> {
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get"}});
    let script = format!(
        "curl -s --data '{call}' -w '%{{stderr}}%{{time_total}}\\n' \"$1?[1-{CALLS}]\" \
         2> /outbox/times | grep -o '\"isError\":false' | wc -l"
    );
    let provider = Provider::script([]);
    let world = World::new();
    world.config(&format!(
        "{}{}mcp = {{ each_server = ['bash', '{{url}}'], tool = '{{tool}}' }}",
        provider.config(&world, Api::Messages),
        script_harness(Api::Messages, &script)
    ));
    add_credential(&world, authority);
    world.policy(&format!("[[mcp]]\nname = 'quick'\ntools = ['get']\n{keys}"));

    let ran = world
        .run(&phase(&["shell"], "harness = 'script'\nmcp = ['quick']"))
        .completed();
    assert_eq!(ran.artefact("summary.md").trim(), CALLS.to_string());
    let times = ran.artefact("times");
    times.lines().map(|line| line.parse().unwrap()).collect()
}

/// Returns the answer to each method.
fn answers() -> Value {
    let greeting = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "quick", "version": "1"},
    });
    json!({
        "initialize": {"result": greeting},
        "tools/list": {"result": {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]}},
        "tools/call": {"result": {"content": [{"type": "text", "text": "x".repeat(TEXT_BYTES)}]}},
        "other": {"error": {"code": -32601, "message": "Method not found"}},
    })
}

async fn answer(Json(request): Json<Value>) -> Result<Json<Value>, StatusCode> {
    let id = request.get("id").ok_or(StatusCode::ACCEPTED)?;
    let answers = answers();
    let known = answers.get(request["method"].as_str().unwrap());
    let mut answer = known.unwrap_or(&answers["other"]).clone();
    answer["jsonrpc"] = json!("2.0");
    answer["id"] = id.clone();
    Ok(Json(answer))
}
