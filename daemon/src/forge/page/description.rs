//! Writes a pull request's title and description. A squash merge makes a commit message of them.

use std::sync::LazyLock;

use connect_policy::{Id, RunBranch};
use connect_protocol::work::{Delivery, Review};
use regex_lite::Regex;

use super::inline::shown;
use super::markdown::{SHORTENED, harmless, paragraphs};
use super::orders::disarmed;
use super::run::{code, dollars, link};
use super::test_runs;
use crate::disarm::pattern;
use crate::journal::one_line;

/// The most characters of a title. Forges take 255, and a draft's prefix needs some.
const TITLE_LENGTH: usize = 200;
/// The most bytes of one summary, and of all together. GitHub takes 65,536 characters in all.
const SUMMARY_BYTES: usize = 16_000;
const CHANGES_BYTES: usize = 36_000;
const MAX_CHANGES: usize = 20;
const FINDINGS_BYTES: usize = 10_000;

/// The prefixes that make a pull request a draft, or have git fold a commit into another.
static PREFIXES: LazyLock<Regex> = LazyLock::new(|| {
    let draft = r"(?:wip|draft) *:|\[(?:wip|draft)\]|\((?:wip|draft)\)";
    pattern(&format!(r"(?i)^(?:(?:{draft}|(?:fixup|squash|amend)!) *)+"))
});

/// Writes a pull request's title. With none from the orchestrator, it is the branch's name.
pub(crate) fn title(delivery: Option<&Delivery>, branch: &RunBranch) -> String {
    let given = delivery.map(|delivery| harmless_title(&delivery.title));
    let given = given.filter(|title| !title.is_empty());
    given.unwrap_or_else(|| harmless_title(branch.name().as_str()))
}

/// Writes a pull request's description.
///
/// Its last paragraph is always connectd's own, so git finds no trailer in it.
pub(crate) fn pull_request(run: &Id, delivery: Option<&Delivery>) -> String {
    let Some(delivery) = delivery else {
        return format!("Made by run {}.", code(run.as_str()));
    };
    let mut changes = changes(delivery).into_iter();
    let mut parts = vec![changes.next().unwrap_or_default()];
    parts.extend(delivery.issue.map(|issue| format!("Closes #{issue}.")));
    parts.push(section("Further changes", &paragraphs(changes.collect())));
    parts.push(section("Tests", &test_runs::list(&delivery.tests)));
    if let Some(found) = &delivery.review {
        parts.push(section("Review", &review(found)));
    }
    let run = link(run, &delivery.run_url);
    let cost = dollars(delivery.cost_usd);
    parts.push(format!("Made by run {run}. The branch has cost {cost}."));
    paragraphs(parts)
}

fn harmless_title(text: &str) -> String {
    let line = one_line(text, 2 * TITLE_LENGTH);
    let line: String = line.chars().filter_map(shown).collect();
    let line = PREFIXES.replace(line.trim(), "");
    one_line(&disarmed(&line), TITLE_LENGTH)
}

fn section(heading: &str, content: &str) -> String {
    if content.is_empty() {
        return String::new();
    }
    format!("## {heading}\n\n{content}")
}

/// Returns the summaries that say something, for as long as there is room.
fn changes(delivery: &Delivery) -> Vec<String> {
    let summaries = match &delivery.changes[..] {
        [] => std::slice::from_ref(&delivery.summary),
        changes => changes,
    };
    let mut changes = Vec::new();
    let mut bytes = 0;
    for (index, summary) in summaries.iter().enumerate() {
        let change = harmless(summary, SUMMARY_BYTES);
        bytes += change.len();
        if bytes > CHANGES_BYTES || index == MAX_CHANGES {
            changes.push(SHORTENED.to_owned());
            break;
        }
        if !change.is_empty() {
            changes.push(change);
        }
    }
    changes
}

fn review(review: &Review) -> String {
    let phase = code(&review.phase);
    let when = match review.is_outdated {
        true => ", before the last change",
        false => "",
    };
    let opening = match &review.verdict {
        Some(verdict) => format!("The agent in {phase} gave the verdict {}", code(verdict)),
        None => format!("The agent in {phase} reviewed the branch"),
    };
    let findings = harmless(&review.findings, FINDINGS_BYTES);
    paragraphs(vec![format!("{opening}{when}."), findings])
}
