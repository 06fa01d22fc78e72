//! Runs `connectd policy check`, which reports every mistake in the policy files.

use std::collections::BTreeSet;
use std::path::Path;

use connect_policy::Policy;

use super::answer::Answer;
use crate::cli::output::harmless;
use crate::config::{Config, Policies, read_text};
use crate::egress::unusable_credentials;
use crate::mcp;
use crate::skills::Skills;

/// A policy file that has no mistake of its own.
struct SoundFile {
    name: String,
    policy: Policy,
}

/// Prints mistakes and warnings. The answer has a line for each sound file, and is yes if all are.
pub(super) fn run(config: &Config, path: Option<&Path>) -> anyhow::Result<Answer> {
    let files = Policies::files(path)?;
    let sound: Vec<SoundFile> = files
        .iter()
        .filter_map(|file| check_file(config, file))
        .collect();

    let overlaps = overlaps(&sound);
    for overlap in &overlaps {
        remark(&format!("error: {overlap}"));
    }
    if !overlaps.is_empty() {
        return Ok(Answer::no(String::new()));
    }
    Ok(Answer {
        text: sound.iter().map(summary).collect(),
        is_yes: sound.len() == files.len(),
    })
}

/// Prints one file's mistakes or warnings, and returns it if it is sound.
fn check_file(config: &Config, file: &Path) -> Option<SoundFile> {
    let name = file.display().to_string();
    let text = match read_text(file) {
        Ok(text) => text,
        Err(error) => {
            remark(&format!("error: {error}"));
            return None;
        }
    };
    let policy = match Policy::parse(&text) {
        Ok(policy) => policy,
        Err(mistakes) => {
            remark(&mistakes.annotated(&name, &text));
            return None;
        }
    };
    for warning in policy.warnings(&text).iter() {
        remark(&warning.warning(&name, &text));
    }
    let mut of_machine = credential_warnings(config, &policy);
    if let (Some(skills), Some(folder)) = (&policy.skills, file.parent()) {
        of_machine.extend(Skills::problems_in(&folder.join(skills)));
    }
    for warning in of_machine {
        remark(&format!("warning: {name}: {warning}"));
    }
    Some(SoundFile { name, policy })
}

fn remark(text: &str) {
    eprintln!("{}\n", harmless(text));
}

fn summary(SoundFile { name, policy }: &SoundFile) -> String {
    match policy.examples.count() {
        0 => format!("{name}: ok\n"),
        1 => format!("{name}: ok, and its example holds\n"),
        count => format!("{name}: ok, and its {count} examples hold\n"),
    }
}

/// Describes each credential that a rule or an MCP server names and this machine cannot give it.
///
/// These are only warnings, because a policy is often checked on another machine than the one that it is for.
fn credential_warnings(config: &Config, policy: &Policy) -> BTreeSet<String> {
    let rules = policy.rules();
    let unusable = unusable_credentials(&rules, &config.credentials, None);
    let mut warnings: BTreeSet<_> = unusable.map(|it| it.to_string()).collect();
    for server in policy.mcp_servers() {
        warnings.extend(mcp::missing_credentials(&server, config, None));
    }
    warnings
}

/// Describes each pair of patterns, in different files, that can match one repository.
fn overlaps(files: &[SoundFile]) -> Vec<String> {
    let mut patterns = Vec::new();
    for file in files {
        for pattern in file.policy.repositories.iter() {
            patterns.push((&file.name, pattern));
        }
    }
    let mut found = Vec::new();
    for (at, (file, pattern)) in patterns.iter().enumerate() {
        for (other_file, other) in &patterns[at + 1..] {
            if file != other_file && pattern.overlaps(other) {
                found.push(format!(
                    "\"{pattern}\" in {file} overlaps \"{other}\" in {other_file}; \
                     one file must govern each repository, so narrow one of them"
                ));
            }
        }
    }
    found
}
