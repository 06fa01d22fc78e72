//! Carrying an agent's unfinished work to the next attempt: a patch and a short state, never the conversation.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use connect_policy::{Tool, Work};
use connect_protocol::{RESUME_PATCH, RESUME_STATE, Reason, ToolCall};

use super::Attempt;
use super::prepare::unwritable;
use super::terms::Terms;
use crate::context::inbox;
use crate::context::markdown::{checkbox, code, item};
use crate::journal::one_line;
use crate::outbox::{PROGRESS, QUESTION};
use crate::secrets;
use crate::workspace::{Changes, Host, Workspace};

const LARGEST_PATCH: u64 = 16 << 20;
const MOST_LISTED: usize = 40;
const MOST_COMMANDS: usize = 6;

/// Applies the inbox's patch, if there is one, and returns what to tell the model of the earlier attempt.
/// A patch that cannot be used costs its work, and never the attempt.
pub async fn take_up(
    terms: &Terms,
    host: Host<'_>,
    workspace: &mut Workspace,
    inbox: &Path,
    note: impl Fn(&str),
) -> Result<Option<String>, Reason> {
    if !matches!(terms.grant.work, Work::Agent { .. }) {
        return Ok(None);
    }
    let state = inbox::read(inbox, RESUME_STATE)?;
    let file = File::open(inbox.join(RESUME_PATCH)).ok().filter(|_| terms.grant.tools.contains(&Tool::Edit));
    let Some(file) = file else { return Ok(state) };
    let may_change = |path: &Path| terms.protects(path).is_none() && terms.excludes(path).is_none();
    let applied = match bounded(file, LARGEST_PATCH) {
        Ok(Some(patch)) => {
            workspace.resume(host, &patch, may_change).await.map_err(|error| error.to_string())
        }
        Ok(None) => Err("it is larger than 16 MiB".to_owned()),
        Err(error) => Err(error.to_string()),
    };
    let news = match applied {
        Ok(left_out) if left_out.is_empty() => {
            "The earlier attempt's unpublished changes are in /workspace.".to_owned()
        }
        Ok(left_out) => format!(
            "The earlier attempt's unpublished changes are in /workspace, except those that the phase may not \
             make or that a patch cannot carry: {}.",
            listed(left_out.iter().map(|path| path.to_string_lossy()))
        ),
        Err(why) => format!(
            "The earlier attempt's unpublished changes are NOT in /workspace, because /inbox/{RESUME_PATCH} \
             does not apply: {}.",
            one_line(&why, 300)
        ),
    };
    note(&news);
    Ok(Some(format!("{}\n\n{news}", state.unwrap_or_default())))
}

impl Attempt<'_> {
    /// `failure` is `None` if the attempt waits for a person.
    pub(super) async fn hand_on(
        &mut self,
        terms: &Terms,
        workspace: &Workspace,
        changes: Option<&Changes>,
        failure: Option<&Reason>,
    ) -> Result<(), Reason> {
        let mut lines = vec![match (failure, self.artefacts.head(QUESTION)) {
            (Some(Reason { code, message }), _) => format!("It failed ({code}): {}", one_line(message, 500)),
            (None, question) => {
                format!("It stopped for a person: {}", one_line(&question.unwrap_or_default(), 2000))
            }
        }];
        let tree = changes.map_or(workspace.content(), Changes::tree);
        let changed = workspace.changed_in_run(tree).await.unwrap_or_default();
        for (label, letters) in [("Created", "A"), ("Changed", "MT"), ("Deleted", "D")] {
            let paths: Vec<_> =
                changed.iter().filter(|(how, _)| letters.contains(*how)).map(|(_, path)| path).collect();
            lines.extend(
                (!paths.is_empty()).then(|| format!("{label} in this run: {}", listed(paths.iter()))),
            );
        }
        if let Some(changes) =
            changes.filter(|it| self.receipt.result.commit.is_none() && !it.paths.is_empty())
        {
            let most = LARGEST_PATCH.min(terms.grant.limits.outbox.0);
            // Masking would change the files that it makes.
            match bounded(changes.patch().await?, most).map_err(unwritable)? {
                Some(patch) if secrets::masker().bytes(&patch) == patch => {
                    self.artefacts.add(RESUME_PATCH, patch.as_slice()).map_err(unwritable)?
                }
                _ => lines.push("Its own changes are lost: they are too large, or hold a secret.".to_owned()),
            }
        }
        lines.push(self.commands(terms));
        lines.extend(self.criteria(terms));
        self.artefacts.put(RESUME_STATE, &(lines.join("\n\n") + "\n")).map_err(unwritable)
    }

    /// The latest run of each command, since those are the tests.
    fn commands(&self, terms: &Terms) -> String {
        let (calls, mut seen) = (self.events.tally().tool_calls, BTreeSet::new());
        let is_outside = matches!(terms.grant.work, Work::Agent { harness: Some(_), .. });
        let is_shell = |call: &&ToolCall| {
            ["shell", "bash", "exec", "command"].iter().any(|end| call.tool.to_lowercase().ends_with(end))
        };
        let latest = calls.iter().rev().filter(is_shell).filter(|call| seen.insert(&call.subject));
        let line = |call: &ToolCall| {
            // A harness does not say how its commands ended.
            let end = if is_outside {
                ""
            } else if call.ok {
                ": passed"
            } else {
                ": failed"
            };
            format!("\n- {}{end}", code(&call.subject))
        };
        let lines: String = latest.take(MOST_COMMANDS).map(line).collect();
        format!("Tests and other commands, latest first:{}", if lines.is_empty() { " none" } else { &lines })
    }

    /// By the agent's own checklist, or the last one that there was, or else the spec's.
    fn criteria(&self, terms: &Terms) -> Option<String> {
        let earlier = inbox::read(&self.journal.inbox(), RESUME_STATE).ok().flatten();
        let boxes = |text: &String| -> Vec<_> {
            text.lines()
                .filter_map(|line| checkbox(item(line)?))
                .map(|(done, text)| (done, text.to_owned()))
                .collect()
        };
        let of_spec = terms.method.iter().flat_map(|method| method.criteria()).map(|text| (false, text));
        let lists = self.artefacts.text(PROGRESS).into_iter().chain(earlier).map(|text| boxes(&text));
        let list = lists.chain([of_spec.collect()]).find(|list| !list.is_empty())?;
        let line = |(done, text): &(bool, String)| {
            format!("\n- [{}] {}", if *done { 'x' } else { ' ' }, one_line(text, 200))
        };
        let lines: String = list.iter().take(MOST_LISTED).map(line).collect();
        Some(format!("Criteria, ticked if reported as done:{lines}"))
    }
}

/// `None` if the file has more than `most` bytes.
fn bounded(file: File, most: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let size = file.take(most + 1).read_to_end(&mut bytes)?;
    Ok((size as u64 <= most).then_some(bytes))
}

fn listed(paths: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    let more = paths.len().saturating_sub(MOST_LISTED);
    let mut names: Vec<_> = paths.take(MOST_LISTED).map(|path| code(path.as_ref())).collect();
    names.extend((more > 0).then(|| format!("and {more} more")));
    names.join(", ")
}
