//! Runs `connectd policy explain`, which says whether the policy allows something, and why.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use connect_policy::{Grant, McpGrant, Phase, Policy, Question, RepoUrl, Work};

use super::answer::Answer;
use crate::cli::output::command_error;
use crate::config::{Config, Policies, read_toml};
use crate::egress::unusable_credentials;
use crate::journal::one_line;
use crate::mcp;

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// `[METHOD] URL`, `tcp://HOST:PORT`, a phase's file or a design, `as_root`, or one of `tool`, `program`, `image`, `model`,
    /// `mcp` and `repository` followed by its name
    #[arg(required = true)]
    question: Vec<String>,
    /// The phase to explain, if the file is a design
    #[arg(long, value_name = "NAME")]
    phase: Option<String>,
    /// A policy file or a folder of them [default: this machine's]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The attempt's repository. It chooses the file in a folder, and the credentials that may be used
    #[arg(long, value_name = "URL")]
    repo: Option<RepoUrl>,
}

/// What the user wants to know about.
enum Asked {
    Phase(Box<Phase>),
    One(Question),
}

/// Answers the question. The answer is yes if the policy allows it.
pub(super) fn run(config: &Config, arguments: &Arguments) -> anyhow::Result<Answer> {
    let asked = parse_question(&arguments.question, arguments.phase.as_deref())?;
    let repository = match &asked {
        Asked::One(Question::Repository(repository)) => Some(repository),
        _ => arguments.repo.as_ref(),
    };
    let policy_path = arguments.policy.as_deref().or(config.policy.as_deref());
    let policies = Policies::load_or_starter(policy_path)?;
    let file = match (policies.0.as_slice(), repository) {
        ([only], _) => only,
        (_, None) => {
            bail!("the policy is a folder; choose its file with --repo URL or --policy FILE")
        }
        (_, Some(repository)) => match policies.listing(repository) {
            Ok(file) => file,
            Err(refusal) => return Ok(Answer::no(format!("denied: {refusal}\n"))),
        },
    };
    let verdict = match &asked {
        Asked::Phase(phase) => admit(config, &file.policy, phase, repository),
        Asked::One(question) => file.policy.answer(question).map_err(|why| anyhow!(why)),
    };
    Ok(match verdict {
        Ok(why) => Answer::yes(format!("allowed by {}: {why}\n", file.name)),
        Err(why) => Answer::no(format!("denied by {}: {why}\n", file.name)),
    })
}

fn parse_question(words: &[String], phase_name: Option<&str>) -> anyhow::Result<Asked> {
    let phase_file = match words {
        [kind, file] if kind == "phase" => file,
        [file] if !file.contains("://") && file.to_lowercase().ends_with(".toml") => file,
        _ => return Ok(Asked::One(words.join(" ").parse()?)),
    };
    let (phase, _) = read_toml(Path::new(phase_file), |text| {
        Phase::parse_one_of(text, phase_name)
    })?;
    Ok(Asked::Phase(Box::new(phase)))
}

/// Checks a phase against the policy, the machine's credentials and its harnesses, and describes its grant.
fn admit(
    config: &Config,
    policy: &Policy,
    phase: &Phase,
    repository: Option<&RepoUrl>,
) -> anyhow::Result<String> {
    let grant = policy.admit(phase)?;
    for rules in [&grant.egress, &grant.for_setup().egress] {
        if let Some(unusable) = unusable_credentials(rules, &config.credentials, repository).next()
        {
            return Err(unusable.into());
        }
    }
    for McpGrant { server, .. } in &grant.mcp {
        if let Some(missing) = mcp::missing_credentials(server, config, repository).pop() {
            bail!(missing);
        }
    }
    if let Work::Agent {
        model,
        harness: Some(name),
        ..
    } = &grant.work
    {
        crate::harness::describe(name, config, &grant, model).map_err(command_error)?;
    }
    Ok(describe(phase, &grant))
}

fn describe(phase: &Phase, grant: &Grant) -> String {
    let image = if phase.awaits_image() {
        "the dev container's, if `images` lists it; `connectd run --dry-run` shows it".to_owned()
    } else {
        grant.image.to_string()
    };
    let commands = match &grant.commands {
        Some(commands) => list(commands),
        None => "not narrowed".to_owned(),
    };
    let rules = grant.egress.granted().iter();
    let egress = rules.map(|rule| format!("{} ({}:{})", rule.name, rule.host, rule.port));
    let limits = &grant.limits;
    let limits = format!(
        "{}, {}, {} CPUs, ${}",
        limits.timeout, limits.memory, limits.cpus, limits.budget_usd
    );
    let mut rows = vec![
        ("image", image),
        ("tools", list(&grant.tools)),
        ("commands", commands),
        ("egress", list(egress)),
        ("limits", limits),
    ];
    if !grant.mcp.is_empty() {
        rows.push(("mcp", list(&grant.mcp)));
    }
    if let Some(command) = &grant.as_root {
        rows.push(("as_root", one_line(command, 200)));
    }
    let mut text = format!("phase \"{}\" gets", grant.phase);
    for (key, value) in rows {
        text.push_str(&format!("\n  {key:<9} {value}"));
    }
    text
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}
