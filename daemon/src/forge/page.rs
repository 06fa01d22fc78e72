//! Writes the Markdown of pull requests and comments.
//!
//! Agents and the orchestrator wrote most of the text, so it goes in code blocks. There it mentions
//! nobody, closes no issue, loads no image and gives no bot an order.

use connect_policy::{Id, RunBranch};
use connect_protocol::work::Delivery;
use url::Url;

use crate::journal::Printable;

/// The most characters that are quoted. GitHub takes 65,536 in all.
const MAX_QUOTED: usize = 45_000;
/// A URL of this length or more is not linked to.
const URL_LIMIT: usize = 500;

/// Writes a pull request's description.
pub(crate) fn pull_request(
    run: &Id,
    delivery: Option<&Delivery>,
    branch: &RunBranch,
    ci_skipped: bool,
) -> String {
    let mut paragraphs = match delivery {
        Some(delivery) => describe_delivery(run, delivery),
        None => vec![format!("Made by run `{run}`.")],
    };
    if ci_skipped {
        let branch = branch.name();
        paragraphs.push(format!(
            "**CI has not run**, because it would run the agent's code with this repository's secrets. \
             Read the changes first, then start it with an empty commit:\n\n\
             ```sh\ngit fetch origin && git switch '{branch}' && git commit --allow-empty -m 'Run CI' && git push\n```"
        ));
    }
    paragraphs.join("\n\n")
}

fn describe_delivery(run: &Id, delivery: &Delivery) -> Vec<String> {
    let mut paragraphs = Vec::new();
    if let Some(issue) = delivery.issue {
        paragraphs.push(format!("Closes #{issue}."));
    }
    if !delivery.summary.trim().is_empty() {
        let summary = quoted(&delivery.summary);
        paragraphs.push(format!("The agent's own summary:\n\n{summary}"));
    }
    let run = link(run, &delivery.run_url);
    let cost = delivery.cost_usd.round_dp(4).normalize();
    paragraphs.push(format!("Made by {run} for ${cost}."));
    paragraphs
}

/// Names the run, with a link if `url` is a web address of reasonable length.
fn link(run: &Id, url: &str) -> String {
    if let Ok(url) = Url::parse(url)
        && matches!(url.scheme(), "http" | "https")
        && url.as_str().len() < URL_LIMIT
    {
        // Parsing has escaped `<`, `>` and blanks.
        let target = url.as_str().replace('\\', "%5C");
        return format!("[run `{run}`](<{target}>)");
    }
    format!("run `{run}`")
}

/// Puts untrusted text in a code block.
///
/// Each line gets a prefix, so that none can close the block or start with a bot's `/command`.
fn quoted(text: &str) -> String {
    let text = Printable::default().push(text.as_bytes());
    let lines = text.trim().lines();
    let prefixed: String = lines.map(|line| format!("| {line}\n")).collect();
    let shortened: String = prefixed.chars().take(MAX_QUOTED).collect();
    format!("```text\n{}\n```", shortened.trim_end())
}
