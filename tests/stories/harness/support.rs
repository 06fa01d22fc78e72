//! Runs the real Claude Code and Codex, which tests/setup/harnesses.sh installs.

use std::fs;
use std::path::Path;

use connect_tests::provider::{Api, PRICES, Provider, Reply};
use connect_tests::{Ran, World};
use serde_json::json;

pub(super) const BOTH: [&str; 2] = ["claude-code", "codex"];
pub(crate) const CODING: &[&str] = &["read", "search", "edit", "shell"];

/// A current model, which Claude Code knows.
pub(super) const CLAUDE: &str = "claude-sonnet-5-5";
/// A current model, which Codex knows. For such a model it wraps its tools in `exec`.
pub(super) const GPT: &str = "gpt-6.1-sol";
/// A model that neither program knows.
pub(crate) const UNKNOWN: &str = "big-model";
/// A model for which Claude Code sends no effort of its own accord.
pub(super) const OLDER_CLAUDE: &str = "claude-haiku-4-5";

/// Makes a world with the harness, in which each of these models has the provider's prices.
pub(crate) fn world(provider: &Provider, harness: &str) -> World {
    let (api, folder) = match harness {
        "claude-code" => (Api::Messages, "claude_agent_sdk/_bundled"),
        _ => (Api::Responses, "codex_cli_bin"),
    };
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../target/test-tools/harnesses")
        .join(folder);
    let folder = folder
        .canonicalize()
        .expect("the harnesses are installed by tests/setup/harnesses.sh");

    let world = World::new();
    let mut config = provider.config(&world, api);
    for model in [CLAUDE, GPT, OLDER_CLAUDE] {
        config.push_str(&format!("[providers.main.prices.{model:?}]\n{PRICES}"));
    }
    config.push_str(&format!("[harnesses.{harness}]\nfolder = {folder:?}"));
    world.config(&config);
    world
}

/// Adds keys to the harness's table in `connectd.toml`, or tables after it.
pub(super) fn add_config(world: &World, more: &str) {
    let config = fs::read_to_string(world.path("connectd.toml")).unwrap();
    world.write("connectd.toml", format!("{config}\n{more}"));
}

/// Returns the current model of the harness's maker.
pub(super) fn model_of(harness: &str) -> &'static str {
    match harness {
        "claude-code" => CLAUDE,
        _ => GPT,
    }
}

/// Runs a phase with the harness on its maker's model. `more` follows the phase's other keys.
pub(crate) fn run(world: &World, harness: &str, tools: &[&str], more: &str) -> Ran {
    run_on(world, harness, model_of(harness), tools, more)
}

/// Runs a phase as [`run`] does, on another model.
pub(crate) fn run_on(world: &World, harness: &str, model: &str, tools: &[&str], more: &str) -> Ran {
    let task = world.write("task.md", "Make add add.");
    let phase = format!(
        "name = 'agent'\nmodel = 'main/{model}'\ntools = {tools:?}\n\
         harness = '{harness}'\nsystem_prompt = 'You are careful.'\n{more}"
    );
    world.run_with(&phase, &["--task", task.to_str().unwrap()])
}

/// Returns the call that runs a command, with the tools that the harness offers to its maker's model.
pub(crate) fn shell(harness: &str, command: &str) -> Reply {
    if harness == "claude-code" {
        return Reply::call("Bash", json!({"command": command}));
    }
    let arguments = json!({"cmd": command, "shell": "bash", "yield_time_ms": 30_000});
    let script = format!(
        "// @exec: {{\"yield_time_ms\": 60000}}\n\
         text((await tools.exec_command({arguments})).output)"
    );
    Reply::call("exec", script.into())
}
