//! Puts a policy's keys in words, for the people who compare a fleet's policies.
//!
//! These stay on the machine: the files of `home_files` and `skills`, an MCP server's path, command and variables,
//! and an egress rule's paths, `connect_to`, private ranges and credential's name.
//! A path can be a secret, as a webhook's is.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use connect_policy::egress::{Mode, Rule};
use connect_policy::{McpServer, PhaseName, PinnedCheck, Policy, Transport};
use connect_protocol::work::Setting;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::journal::one_line;

/// The most characters of a check's command.
const COMMAND_LENGTH: usize = 200;

/// Returns the keys that a profile has no field for. Each list has at most `max_entries`.
pub(super) fn describe(policy: &Policy, max_entries: usize) -> BTreeMap<String, Setting> {
    let git = &policy.git;
    let rules = policy.rules();
    let runtime = match &policy.runtime {
        Some(runtime) => one(runtime),
        None => one("the engine's default"),
    };
    let checks = match &policy.checks {
        Some(pinned) => list(pinned.iter().map(describe_check)),
        None => one("any"),
    };
    let named = [
        ("checks", checks),
        ("commands", list_or_any(policy.commands.as_deref())),
        ("egress", list(rules.granted().iter().map(describe_rule))),
        ("harnesses", list_or_any(policy.harnesses.as_deref())),
        ("home_files", list(policy.home_files.keys())),
        (
            "mcp",
            list(policy.mcp_servers().iter().map(describe_server)),
        ),
        ("provider_features", list(&policy.provider_features)),
        ("root_setup", one(policy.root_setup)),
        ("runtime", runtime),
        ("share_conversation", one(policy.share_conversation)),
        ("skills", one(policy.skills.is_some())),
        ("git.branch_prefix", one(&git.branch_prefix)),
        ("git.protected_paths", list(&git.protected_paths)),
        ("git.run_ci", one(git.run_ci)),
        ("git.secret_fixtures", list(&git.secret_fixtures)),
        ("git.setup_bases", list(&git.setup_bases)),
    ];
    let mut settings = BTreeMap::new();
    for (key, setting) in named {
        settings.insert(key.to_owned(), cut(setting, max_entries));
    }
    for (key, limit) in json!(policy.limits).as_object().into_iter().flatten() {
        let setting = match limit {
            Value::String(text) => one(text),
            number => one(number),
        };
        settings.insert(format!("limits.{key}"), setting);
    }
    settings
}

fn one(value: impl Display) -> Setting {
    Setting::One(value.to_string())
}

/// Returns a sorted list, so that the order in the file makes no difference.
fn list(entries: impl IntoIterator<Item = impl Display>) -> Setting {
    let sorted: BTreeSet<_> = entries.into_iter().map(|it| it.to_string()).collect();
    Setting::List(sorted.into_iter().collect())
}

/// Describes a list that allows anything when it is left out.
fn list_or_any(entries: Option<&[impl Display]>) -> Setting {
    entries.map_or_else(|| one("any"), list)
}

/// Describes a pinned check as its name and its command.
fn describe_check((name, check): (&PhaseName, &PinnedCheck)) -> String {
    format!("{name}: {}", one_line(&check.run, COMMAND_LENGTH))
}

/// Describes an MCP server as its name, its host or image, and its tools.
fn describe_server(server: &McpServer) -> String {
    let place = match &server.transport {
        Transport::Http(http) => http.host.to_string(),
        Transport::Stdio(stdio) => stdio.container.image.to_string(),
    };
    let tools: Vec<_> = server.tools.iter().map(ToString::to_string).collect();
    let tools = one_line(&tools.join(", "), COMMAND_LENGTH);
    format!("{}: {place} ({tools})", server.name)
}

/// Describes a rule as its host, with what sets it apart from an open one.
fn describe_rule(rule: &Rule) -> String {
    let protocol = rule.mode.protocol();
    let mut words = format!("{protocol}://{}", rule.host);
    if protocol.usual_port() != Some(rule.port) {
        words += &format!(":{}", rule.port);
    }
    let mut notes = Vec::new();
    match rule.registry {
        Some(kind) => notes.push(format!("{kind} registry")),
        None if rule.is_narrowed() => notes.push("some requests".to_owned()),
        None => {}
    }
    for (applies, note) in [
        (rule.mode == Mode::Passthrough, "passthrough"),
        (rule.credential.is_some(), "with a credential"),
        (rule.connect_to.is_some(), "at a fixed address"),
        (!rule.private_ranges.is_empty(), "private addresses"),
    ] {
        if applies {
            notes.push(note.to_owned());
        }
    }
    if notes.is_empty() {
        return words;
    }
    format!("{words} ({})", notes.join(", "))
}

/// Replaces the end of a long list with its length and its hash, so that a difference there still shows.
fn cut(setting: Setting, max_entries: usize) -> Setting {
    match setting {
        Setting::List(mut entries) if entries.len() > max_entries => {
            let rest = entries.split_off(max_entries);
            let hash = hex::encode(Sha256::digest(rest.join("\n")));
            entries.push(format!("{} not shown (hash {hash:.8})", rest.len()));
            Setting::List(entries)
        }
        whole => whole,
    }
}
