//! Finds the entries of a policy that are valid, but allow more than their author may think.

use serde::Deserialize;
use toml::Spanned;

use super::definition::Policy;
use crate::command::Command;
use crate::document::Mistake;
use crate::egress::{Rule, Vetted};

/// The addresses of the machine's own services, and those at which clouds hand out its identity.
const SENSITIVE_ADDRESSES: [&str; 4] = ["127.0.0.1", "::1", "169.254.169.254", "fd00:ec2::254"];

impl Policy {
    /// Returns the warnings about this policy. `text` is what it was parsed from.
    pub fn warnings(&self, text: &str) -> Vec<Mistake> {
        let mut warnings = command_warnings(text);
        warnings.extend(self.private_range_warnings());
        warnings.extend(self.server_warnings());
        if self.root_setup && self.commands.is_some() {
            let message = "`root_setup` has no effect, because a policy with `commands` refuses `setup.as_root`";
            warnings.push(Mistake::in_file(message));
        }
        warnings
    }

    fn server_warnings(&self) -> Vec<Mistake> {
        let mut warnings = Vec::new();
        for table in &self.mcp {
            let Ok(server) = table.get_ref().server() else {
                continue;
            };
            let name = &server.name;
            let mut warn = |message| warnings.push(Mistake::at(table.span(), message));
            if server.tools.is_empty() {
                warn(format!(
                    "\"{name}\" lists no `tools`, so no phase can use it"
                ));
            }
            let prefix = format!("{name}/");
            if server
                .tools
                .iter()
                .any(|it| it.as_str().starts_with(&prefix))
            {
                warn(format!(
                    "`tools` has the names of the tools alone; only a phase puts \"{prefix}\" before them"
                ));
            }
            let writing = server.tools_that_may_write().join(", ");
            if !writing.is_empty() && !self.models.is_empty() {
                warn(format!(
                    "an agent reads an issue's text, and could be led by it to call a tool of \"{name}\" \
                     that may write: {writing}; remove those, or list in `read_only` any that only read"
                ));
            }
            if let Some(address) = server.rules().iter().find_map(sensitive_address_opened_by) {
                warn(opens(address));
            }
        }
        warnings
    }

    fn private_range_warnings(&self) -> Vec<Mistake> {
        let mut warnings = Vec::new();
        for table in self.expanded_tables() {
            let rules = table.rules.unwrap_or_default();
            // All the rules of one table have the same ranges.
            if let Some(address) = rules.first().and_then(sensitive_address_opened_by) {
                warnings.push(Mistake::at(table.span, opens(address)));
            }
        }
        warnings
    }
}

/// A policy's `commands` with their positions in the file, which a [`Policy`] does not keep.
#[derive(Default, Deserialize)]
struct SpannedCommands {
    commands: Vec<Spanned<Command>>,
}

fn command_warnings(text: &str) -> Vec<Mistake> {
    let parsed: SpannedCommands = toml::from_str(text).unwrap_or_default();
    let mut warnings = Vec::new();
    for entry in parsed.commands {
        let command = entry.get_ref();
        if let Some(why) = command.allows_any_code() {
            let message = format!("\"{command}\" lets a phase run any code, because {why}");
            warnings.push(Mistake::at(entry.span(), message));
        }
    }
    warnings
}

fn opens(address: &str) -> String {
    format!(
        "`private_ranges` includes {address}, so whoever controls the name can lead a phase there"
    )
}

fn sensitive_address_opened_by(rule: &Rule) -> Option<&'static str> {
    SENSITIVE_ADDRESSES.into_iter().find(|text| {
        let address = text.parse().expect("a valid address");
        Vetted::new(address, &rule.private_ranges).is_ok()
    })
}
