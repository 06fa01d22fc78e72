//! Parses a policy file, then checks its egress rules, its MCP servers and its `[examples]`.

use std::collections::BTreeMap;

use super::definition::Policy;
use crate::document::{self, MAX_MISTAKES, Mistake, Mistakes};
use crate::mcp::ServerName;

/// The most entries of `[examples]`. There is a bound because each is tested against every rule.
const MAX_EXAMPLES: usize = 1000;

const HIDDEN_RULE: &str = "another rule with this name, host and port has a different `protocol` or `tls`, \
                           so this one would never apply; make them agree, or give it another `name`";

impl Policy {
    /// Parses a policy file, and reports all its mistakes at once.
    pub fn parse(text: &str) -> Result<Self, Mistakes> {
        let policy: Self = document::parse_checked(text, |policy: &Self| {
            let mut mistakes = policy.rule_mistakes();
            mistakes.extend(policy.server_mistakes());
            mistakes
        })?;
        // The examples come last, because they say nothing about a policy with parts missing.
        let mistakes = policy.example_mistakes();
        if !mistakes.is_empty() {
            return Err(Mistakes(mistakes));
        }
        Ok(policy)
    }

    /// Finds the tables that make no valid rule, or a rule that could never apply.
    fn rule_mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        // Rules that share a name are granted together, and the first for a host and port sets its mode.
        let mut first_modes = BTreeMap::new();
        for table in self.expanded_tables() {
            let rules = match table.rules {
                Ok(rules) => rules,
                Err(message) => {
                    mistakes.push(Mistake::at(table.span, message));
                    continue;
                }
            };
            for rule in rules {
                let key = (rule.name.to_lowercase(), rule.host, rule.port);
                let first_mode = *first_modes.entry(key).or_insert(rule.mode);
                if first_mode != rule.mode {
                    mistakes.push(Mistake::at(table.span, HIDDEN_RULE));
                    break;
                }
            }
        }
        mistakes
    }

    /// Finds the `[[mcp]]` tables that make no server, or have an earlier one's name.
    fn server_mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        let mut names: Vec<&ServerName> = Vec::new();
        for table in &self.mcp {
            let name = &table.get_ref().name;
            let mut add = |why: String| {
                mistakes.push(Mistake::at(
                    table.span(),
                    format!("[[mcp]] \"{name}\": {why}"),
                ));
            };
            if let Err(why) = table.get_ref().server() {
                add(why.to_owned());
            }
            if let Some(other) = names.iter().find(|other| other.is_like(name)) {
                add(format!("there is already \"{other}\"; rename one"));
            }
            names.push(name);
        }
        mistakes
    }

    /// Finds the examples that the policy contradicts.
    fn example_mistakes(&self) -> Vec<Mistake> {
        if self.examples.count() > MAX_EXAMPLES {
            let message = format!("[examples] has more than {MAX_EXAMPLES} entries");
            return vec![Mistake::in_file(message)];
        }
        let rules = self.rules();
        let wrongly_denied = self.examples.allow.iter().filter_map(|example| {
            let why = self.answer_with(&rules, example.get_ref()).err()?;
            let message = format!("this example should be allowed, but {why}");
            Some(Mistake::at(example.span(), message))
        });
        let wrongly_allowed = self.examples.deny.iter().filter_map(|example| {
            let why = self.answer_with(&rules, example.get_ref()).ok()?;
            let message = format!("this example should be denied, but {why}");
            Some(Mistake::at(example.span(), message))
        });
        wrongly_denied
            .chain(wrongly_allowed)
            .take(MAX_MISTAKES)
            .collect()
    }
}
