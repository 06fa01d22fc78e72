//! Runs `connectd run --dry-run`, which shows what a phase would be granted and its model be told.

use std::io::Write;
use std::process::ExitCode;

use connect_protocol::{AttemptResult, Reason};
use serde_json::{Value, json};

use super::request::Prepared;
use crate::agent::prompt::Briefing;
use crate::attempt::{self, AttemptRequest, Preview};
use crate::cli::output::{REFUSED, complain, harmless};
use crate::journal::Events;
use crate::store::StateError;

/// Prints the phase's grant and prompt, or why it would be refused.
pub(super) async fn show(prepared: &Prepared, as_json: bool) -> ExitCode {
    let preview = match preview(prepared).await {
        Ok(preview) => preview,
        Err(reason) => return refuse(reason, as_json),
    };
    let mut fields = grant_fields(&prepared.request, &preview);
    if as_json {
        if let Some(briefing) = &preview.briefing {
            fields["prompt"] = prompt_as_json(briefing);
        }
        print(&format!("{fields:#}\n"));
    } else {
        let prompt = preview.briefing.as_ref().map(prompt_as_text);
        let text = prompt.unwrap_or_default() + &grant_as_text(&fields);
        print(&harmless(&text));
    }
    ExitCode::SUCCESS
}

async fn preview(prepared: &Prepared) -> Result<Preview, Reason> {
    let Prepared {
        machine,
        policies,
        request,
        journal,
    } = prepared;
    let events = Events::new(journal, Box::new(())).map_err(StateError)?;
    attempt::dry_run(machine, policies, request, journal, &events).await
}

fn refuse(mut reason: Reason, as_json: bool) -> ExitCode {
    reason.message = harmless(&reason.message);
    complain(&reason.message);
    if as_json {
        print(&format!("{:#}\n", json!(AttemptResult::failed(reason))));
    }
    ExitCode::from(REFUSED)
}

fn print(text: &str) {
    // A prompt is long, and a pager may hang up.
    let _ = std::io::stdout().write_all(text.as_bytes());
}

/// Describes the grant as a JSON object. A field that does not apply is null.
fn grant_fields(request: &AttemptRequest, preview: &Preview) -> Value {
    let grant = &preview.grant;
    let requirements = grant.requires.iter();
    let checks = requirements.filter_map(|requirement| requirement.run.as_ref());
    let stops = preview.stops.iter();
    let stops = stops.map(|point| format!("{} {}", point.id(), point.action));
    let context_budget = preview.briefing.as_ref().map(|_| grant.context_budget);
    let check = grant.check.as_ref();
    let check = check.map(|check| json!({"pinned": check.is_pinned, "tests": check.tests}));
    let mut fields = json!({
        "policy": preview.policy,
        "phase": grant.phase,
        "image": grant.image,
        "model": request.phase.model,
        "tools": grant.tools,
        "commands": grant.commands,
        "egress": request.phase.egress,
        "mcp": unless_empty(grant.mcp.iter().map(ToString::to_string)),
        "skills_left_out": unless_empty(preview.skills_left_out.iter()),
        "scope": preview.scope,
        "as_root": grant.as_root,
        "check": check,
        "checks": unless_empty(checks),
        "stops": unless_empty(stops),
        "branch": preview.branch.name(),
        "limits": grant.limits,
        "context_budget": context_budget,
    });
    // What the phase's own file does not show.
    if let Some(used) = &preview.devcontainer {
        fields["devcontainer"] = json!({"file": used.file, "commit": used.commit});
        fields["env"] = masked(json!(grant.env));
        fields["setup"] = masked(json!(grant.setup));
        fields["services"] = masked(json!(unless_empty(grant.services.iter())));
        fields["ignored"] = json!(unless_empty(used.ignored.iter()));
    }
    fields
}

/// Makes each string in `value` harmless.
fn masked(value: Value) -> Value {
    match value {
        Value::String(text) => harmless(&text).into(),
        Value::Array(items) => items.into_iter().map(masked).collect(),
        Value::Object(fields) => {
            let field = |(name, value)| (name, masked(value));
            fields.into_iter().map(field).collect()
        }
        other => other,
    }
}

fn unless_empty<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    let items: Vec<T> = items.collect();
    if items.is_empty() { None } else { Some(items) }
}

/// Writes a line for each field that applies.
fn grant_as_text(fields: &Value) -> String {
    let mut text = String::new();
    for (name, value) in fields.as_object().into_iter().flatten() {
        if !value.is_null() {
            text.push_str(&format!("{name:14} {}\n", without_quotes(value)));
        }
    }
    text
}

/// Writes a value like JSON, but with each string as it was typed, on one line.
fn without_quotes(value: &Value) -> String {
    match value {
        Value::String(text) => text.replace('\n', "\\n"),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(without_quotes).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) => {
            let field = |(name, value)| format!("{name}:{}", without_quotes(value));
            let fields: Vec<_> = fields.iter().map(field).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

fn prompt_as_json(briefing: &Briefing) -> Value {
    let prompt = briefing.prompt();
    let parts = briefing.measures();
    let tokens: usize = parts.iter().map(|part| part.tokens).sum();
    json!({
        "system": harmless(&prompt.system),
        "task": harmless(&prompt.task),
        "tokens": tokens,
        "parts": parts,
    })
}

fn prompt_as_text(briefing: &Briefing) -> String {
    let prompt = briefing.prompt();
    let mut text = format!(
        "===== system prompt\n{}\n\n===== first message\n{}\n\n===== estimated tokens\n",
        prompt.system, prompt.task
    );
    let mut total = 0;
    for measure in briefing.measures() {
        let tokens = measure.tokens;
        let layer = measure.layer.to_string();
        let form = measure.form.to_string();
        text.push_str(&format!(
            "{tokens:>7}  {layer:8}  {form:7}  {}\n",
            measure.part
        ));
        total += tokens;
    }
    text.push_str(&format!("{total:>7}  in all\n\n"));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checks_quotes_and_commas_are_shown_as_typed() {
        let fields = json!({"checks": ["python3 -c \"f('a',1)\"", "true"], "limits": {"turns": 3}});
        let expected = "checks         [python3 -c \"f('a',1)\", true]\nlimits         {turns:3}\n";
        assert_eq!(grant_as_text(&fields), expected);
    }
}
