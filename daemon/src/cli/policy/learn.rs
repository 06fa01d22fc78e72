//! Runs `connectd policy learn`, which turns attempts' denials into rules for a person to review.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;
use connect_policy::Question;
use connect_policy::egress::{Denied, learn};
use connect_protocol::{Denial, DenialKind};
use serde::Deserialize;

use crate::journal::one_line;
use crate::mcp;

/// The most that is read of a file. It is far above the largest receipt, whose lists are bounded.
const MAX_BYTES: u64 = 16 << 20;

/// Returns, as TOML, what the policy would need in order to allow the denials in `receipts`.
pub(super) fn run(receipts: &[PathBuf]) -> anyhow::Result<String> {
    // The denials of egress, by the MCP server that met them. Those of the phase's own containers come first.
    let mut egress: BTreeMap<Option<String>, Vec<Denied>> = BTreeMap::new();
    let mut others = BTreeSet::new();
    for path in receipts {
        for denial in denials(path)? {
            if denial.kind == DenialKind::Egress {
                egress.entry(server_of(&denial)).or_default().push(Denied {
                    subject: denial.subject,
                    rule: denial.rule,
                });
            } else {
                others.insert(format!("# {}\n", advice(&denial)));
            }
        }
    }
    if egress.is_empty() && others.is_empty() {
        return Ok("# Nothing was denied.\n".to_owned());
    }
    let heading =
        "# A phase chose these requests, and it may be hostile. Keep only what its work needs.\n";
    let mut parts = vec![heading.to_owned()];
    for (server, denied) in egress {
        parts.push(match server {
            Some(server) => rules_of_server(&server, &learn(&denied)),
            None => learn(&denied),
        });
    }
    parts.push(String::from_iter(others));
    parts.retain(|part| !part.is_empty());
    Ok(parts.join("\n"))
}

/// Returns the MCP server in whose container a denial was, if it was in one.
fn server_of(denial: &Denial) -> Option<String> {
    let server = denial.sandbox.as_deref()?.strip_prefix("mcp ")?;
    Some(one_line(server, 100))
}

/// Rewrites learnt rules for an MCP server.
///
/// They become comments. At the end of a policy they would belong to whichever server comes last.
fn rules_of_server(server: &str, rules: &str) -> String {
    let mut text = format!(
        "# The MCP server {server} made these requests. The rules go below its [[mcp]] table.\n"
    );
    let is_for_phase = |line: &&str| line.starts_with("# Add to the phase");
    for line in rules.lines().filter(|line| !is_for_phase(line)) {
        let line = match line.strip_prefix("[[") {
            Some(table) => format!("# [[mcp.{table}"),
            None => format!("# {line}"),
        };
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// Reads the denials from a receipt, a result, or the receipt in a folder.
fn denials(path: &Path) -> anyhow::Result<Vec<Denial>> {
    #[derive(Deserialize)]
    struct Receipt {
        denials: Vec<Denial>,
    }
    let path = if path.is_dir() {
        path.join(crate::journal::layout::RECEIPT)
    } else {
        path.to_owned()
    };
    let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let reader = BufReader::new(file.take(MAX_BYTES));
    let receipt: Receipt = serde_json::from_reader(reader).with_context(|| {
        format!(
            "{} is not a receipt.json or a result of `run --json`",
            path.display()
        )
    })?;
    Ok(receipt.denials)
}

/// Says what would allow a denial that is not about egress.
///
/// It becomes a comment, because these lists are already in the policy and a second key would be an error.
fn advice(denial: &Denial) -> String {
    let Denial {
        kind,
        subject,
        rule,
        ..
    } = denial;
    if let Some((server, tool)) = mcp::split_name(subject).filter(|_| *kind == DenialKind::Tool) {
        let line = format!(
            "Add to the phase's `mcp`: \"{server}/{tool}\". The policy needs an [[mcp]] \"{server}\" \
             whose `tools` allow \"{tool}\"."
        );
        return one_line(&line, 1000);
    }
    let line = match format!("{kind} {subject}").parse() {
        Ok(Question::Tool(tool)) => {
            format!("Add to `tools`, in the policy and the phase: \"{tool}\"")
        }
        Ok(Question::Program(program)) => {
            let caution = match program.allows_any_code() {
                Some(why) => format!(" (allows any code: {why})"),
                None => String::new(),
            };
            format!("Add to `commands`, in the policy and the phase: \"{program}\"{caution}")
        }
        _ => format!("{kind} {subject}: {rule}"),
    };
    one_line(&line, 1000)
}
