//! Says how a task has ended: the summary or the question, the changed files, the cost, and what to do next.

use std::path::Path;

use connect_policy::Id;
use connect_protocol::{AttemptResult, Outcome, ReasonCode};
use serde::Serialize;

use super::commands::{self, Offer};
use super::screen::{listed, print, quoted};
use super::task::{Progress, Task};
use crate::cli::run::steps::print_json;

/// How the latest attempt has ended.
pub(super) struct Ending {
    pub(super) result: AttemptResult,
    /// The agent's summary, or its question.
    pub(super) words: String,
    /// Whether the task is kept, so that `--answer` can go on with it.
    pub(super) is_kept: bool,
}

/// What `--json` prints: the latest attempt's result, with the commit and the usage of all attempts.
#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    result: AttemptResult,
    task: &'a Id,
    /// The commit that the agent's first one follows.
    from: Option<&'a str>,
    changed_files: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answer_with: Option<String>,
}

impl Ending {
    /// Prints the ending as JSON. `settings` is the absolute path of `--config`.
    pub(super) fn print_json(&self, task: &Task, settings: Option<&Path>) {
        let progress = &task.progress;
        let mut result = self.result.clone();
        result.usage = progress.usage;
        let mut changed_files = Some(Vec::new());
        if let Some(pushed) = &progress.pushed {
            result.commit = Some(pushed.commit.to_string());
            result.ci_held = pushed.ci_held;
            result.branch = Some(pushed.branch.clone());
            result.nothing_changed = false;
            let files = pushed.files.as_ref();
            changed_files =
                files.map(|files| files.iter().map(|(_, path)| path.as_str()).collect());
        }
        let is_asking = result.outcome == Outcome::NeedsInput;
        print_json(&Json {
            result,
            task: &task.id,
            from: progress.from.as_ref().map(|commit| commit.as_str()),
            changed_files,
            question: is_asking.then_some(self.words.as_str()),
            answer_with: self.way_on(task, settings).map(|(_, command)| command),
        });
    }

    /// Prints the ending for a person. `settings` is the absolute path of `--config`.
    pub(super) async fn print(&self, task: &Task, settings: Option<&Path>) {
        let progress = &task.progress;
        let code = self.result.reason.as_ref().map(|reason| reason.code);
        let is_work_there = code != Some(ReasonCode::MissingCommit);
        let mut paragraphs = vec![self.outcome()];
        if is_work_there {
            paragraphs.push(changes(progress));
        }
        paragraphs.push(cost(progress));

        let mut offers = Vec::new();
        // A question comes with one command, and that is its answer.
        if self.result.outcome != Outcome::NeedsInput {
            offers.push(commands::for_transcript(&task.id, settings));
            if is_work_there && let (Some(from), Some(pushed)) = (&progress.from, &progress.pushed)
            {
                offers.extend(commands::for_work(task, from, pushed).await);
                if pushed.ci_held {
                    offers.push(commands::for_release(task, pushed, settings));
                }
            }
        }
        offers.extend(self.way_on(task, settings));
        for (purpose, command) in offers {
            // On a line of its own, which a triple click takes whole.
            paragraphs.push(format!("{purpose}:\n  {command}"));
        }
        print(&format!("\n{}", paragraphs.join("\n\n")));
    }

    fn outcome(&self) -> String {
        let words = quoted(&self.words);
        match (&self.result.reason, self.result.outcome) {
            (Some(reason), _) => {
                format!("It failed ({})\n{}", reason.code, quoted(&reason.message))
            }
            (None, Outcome::NeedsInput) if self.result.stop_points.is_empty() => {
                format!("The agent asks\n{words}")
            }
            (None, Outcome::NeedsInput) => format!("The task needs approval\n{words}"),
            (None, _) => format!("Summary\n{words}"),
        }
    }

    /// Returns the command that goes on with the task, if one can.
    fn way_on(&self, task: &Task, settings: Option<&Path>) -> Option<Offer> {
        if !self.is_kept {
            return None;
        }
        let command = commands::to_go_on(&task.id, settings);
        if self.result.outcome == Outcome::Failed {
            return Some(("Go on from there", format!("{command} \"Go on.\"")));
        }
        if self.result.stop_points.is_empty() {
            return Some(("Answer it", format!("{command} \"YOUR ANSWER\"")));
        }
        let points = self.result.stop_points.iter();
        let approvals: String = points
            .map(|point| format!(" --approve {}", point.id))
            .collect();
        Some(("Approve it", command + &approvals))
    }
}

fn changes(progress: &Progress) -> String {
    let Some(pushed) = &progress.pushed else {
        return "Nothing was pushed.".to_owned();
    };
    let branch = &pushed.branch;
    match &pushed.files {
        None => format!("The work is on {branch}."),
        Some(files) if files.is_empty() => format!("The commits on {branch} undo each other."),
        Some(files) => {
            let lines = files.iter().map(|(how, path)| format!("{how} {path}"));
            format!("Changed on {branch}\n{}", listed(lines))
        }
    }
}

fn cost(progress: &Progress) -> String {
    let usage = progress.usage;
    let about = if usage.estimated { "about " } else { "" };
    let dollars = usage.cost_usd.round_dp(4);
    let mut text = format!("Cost: {about}${dollars:.4}");
    if progress.attempts > 1 {
        text += &format!(" in {} attempts", progress.attempts);
    }
    text
}
