//! `connectd run --dry-run`: what a phase would be granted.

use std::process::ExitCode;

use connect_protocol::{AttemptResult, Reason, ReasonCode};
use serde_json::json;

use super::{REFUSED, complain, harmless};
use crate::attempt::Order;
use crate::config::Policies;

pub fn show(policies: &Policies, order: &Order, as_json: bool) -> ExitCode {
    let admitted = policies.for_operator(&order.repository).and_then(|file| {
        let grant = file.policy.admit(&order.phase)?;
        Ok((&file.name, grant.git.admit_branch(order.branch.as_ref(), &order.run)?, grant))
    });
    let (policy, branch, grant) = match admitted {
        Ok(admitted) => admitted,
        Err(refusal) => {
            complain(&refusal.to_string());
            if as_json {
                println!("{:#}", json!(AttemptResult::failed(Reason::new(ReasonCode::Policy, refusal))));
            }
            return ExitCode::from(REFUSED);
        }
    };
    let shown = json!({
        "policy": policy,
        "phase": grant.phase,
        "image": grant.image,
        "model": order.phase.model,
        "tools": grant.tools,
        "commands": grant.commands,
        "egress": order.phase.egress,
        "branch": branch.name(),
        "limits": grant.limits,
    });
    if as_json {
        println!("{shown:#}");
    } else {
        let lines = shown.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        lines.for_each(|(name, value)| {
            println!("{name:9} {}", harmless(&value.to_string().replace('"', "").replace(',', ", ")))
        });
    }
    ExitCode::SUCCESS
}
