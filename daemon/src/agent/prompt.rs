//! Everything that connectd itself tells a model, apart from the tools' descriptions.

use std::collections::VecDeque;
use std::path::Path;
use std::{fs, io};

use connect_policy::{Grant, Tool};
use connect_shim::INBOX;

const MAX_LISTED: usize = 200;

pub const CUT_SHORT: &str = "Your answer reached the output limit and was cut. Go on, in smaller steps.";
pub const EMPTY_ANSWER: &str = "Your answer was empty. Go on with the task, or call `finish`.";
pub const NOT_ENDED: &str = "You have not ended yet, because another call in the same answer failed. \
    Deal with that, then call this again.";

const SETTING: &str = "You work unattended in a container. The repository is checked out in /workspace. \
    Files from earlier phases are in /inbox. Files that you leave in /outbox are passed on as artefacts.";
const ENDING_BY_TOOL: &str =
    "When you are done, call `finish`. If you cannot go on without a person's decision, call `ask`.";
const ENDING_BY_MESSAGE: &str = "Your last message is kept as the summary of your work. To give a verdict, end it \
    with the line `VERDICT: word`. If you cannot go on without a person's decision, start it with `QUESTION:` instead.";
const SUB_AGENT: &str = "Another agent has handed you one part of its work. It sees only the summary that you give to \
    `finish`, so put all that it needs there, including each decision that you made.";

pub struct Prompt {
    pub system: String,
    /// The first message.
    pub task: String,
}

/// What a phase's agents are told, whichever harness runs them.
pub struct Briefing {
    /// The phase's `system_prompt`.
    role: String,
    rules: String,
    task: String,
}

impl Briefing {
    pub fn gather(system_prompt: &str, grant: &Grant, inbox: &Path) -> io::Result<Self> {
        let mut task = vec![match read(inbox, "task.md")? {
            Some(task) => format!("# Task\n\n{task}"),
            None => "No task file was given. Follow your instructions.".to_owned(),
        }];
        task.extend(
            read(inbox, "answer.md")?
                .map(|answer| format!("# A person's reply to an earlier attempt\n\n{answer}")),
        );
        let files = listing(inbox)?;
        task.extend((!files.is_empty()).then(|| format!("# Files in {INBOX}\n\n{}", files.join("\n"))));
        Ok(Self { role: system_prompt.to_owned(), rules: rules(grant), task: task.join("\n\n") })
    }

    pub fn for_agent(&self) -> Prompt {
        Prompt { system: self.system(&self.role, ENDING_BY_TOOL), task: self.task.clone() }
    }

    pub fn for_sub_agent(&self, task: &str) -> Prompt {
        Prompt { system: self.system(SUB_AGENT, ENDING_BY_TOOL), task: task.to_owned() }
    }

    pub fn for_harness(&self) -> Prompt {
        Prompt { system: self.system(&self.role, ENDING_BY_MESSAGE), task: self.task.clone() }
    }

    fn system(&self, role: &str, ending: &str) -> String {
        [role, SETTING, &self.rules, ending].join("\n\n").trim().to_owned()
    }
}

/// Stands in for turns that no longer fit.
pub fn forgotten(calls: &VecDeque<String>) -> String {
    let calls: Vec<&str> = calls.iter().map(String::as_str).collect();
    format!(
        "Earlier turns were removed to fit the context window. Your changes to files are still there. \
         The last calls removed were:\n{}",
        calls.join("\n")
    )
}

/// Told in advance, so that the model does not spend turns finding them out.
fn rules(grant: &Grant) -> String {
    let mut rules = vec![if grant.tools.contains(&Tool::Edit) {
        "What you leave in /workspace is committed and pushed for you; do not push. CI files and CODEOWNERS must not change.".to_owned()
    } else {
        "You may not change /workspace: any change there is thrown away.".to_owned()
    }];
    rules.extend(grant.scope.as_ref().map(|scope| format!("Change only these paths: {}.", joined(scope))));
    if !grant.git.protected_paths.is_empty() {
        rules.push(format!("These paths must not change: {}.", joined(&grant.git.protected_paths)));
    }
    if grant.tools.contains(&Tool::Shell) {
        rules.extend(
            grant
                .commands
                .as_ref()
                .map(|commands| format!("Only these programs will start: {}.", joined(commands))),
        );
        rules.push("The network is closed, except for hosts that this phase was granted.".to_owned());
    }
    if grant.tools.contains(&Tool::Read) || grant.tools.contains(&Tool::Shell) {
        rules.push("If the repository has an AGENTS.md or a CLAUDE.md, read it first.".to_owned());
    }
    rules.push(format!("You have {} and {} requests.", grant.limits.timeout, grant.limits.turns));
    rules.join(" ")
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn read(inbox: &Path, name: &str) -> io::Result<Option<String>> {
    match fs::read(inbox.join(name)) {
        Ok(bytes) => {
            let text =
                String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
            Ok(Some(text).filter(|text| !text.is_empty()))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Shallow files first, since those are each phase's main results.
fn listing(inbox: &Path) -> io::Result<Vec<String>> {
    let (mut lines, mut folders) = (Vec::new(), VecDeque::from([(inbox.to_owned(), INBOX.to_owned())]));
    while let Some((folder, shown)) = folders.pop_front() {
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (metadata, shown) = (entry.metadata()?, format!("{shown}/{}", entry.file_name().display()));
            if metadata.is_dir() {
                folders.push_back((entry.path(), shown));
            } else if lines.len() < MAX_LISTED {
                lines.push(format!("{shown} ({} bytes)", metadata.len()));
            } else {
                lines.push("and more".to_owned());
                return Ok(lines);
            }
        }
    }
    Ok(lines)
}
