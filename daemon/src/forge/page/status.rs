//! Writes the comments: the one that says where a run stands, and replies to commands.

use connect_protocol::forge::PullRequestState;
use connect_protocol::runs::Status;
use connect_protocol::status::{Ci, CiState, OfferedCommand, RunStatus};

use super::drop_holds::drop_holds_command;
use super::markdown::{harmless, paragraphs, quote};
use super::run::{code, dollars, link};

/// The most bytes of a question or a failure's cause. GitHub takes 65,536 characters in all.
const REASON_BYTES: usize = 12_000;
/// The most bytes of a remark or a reply.
const REMARK_BYTES: usize = 2000;
const MAX_REMARKS: usize = 10;

/// Each command as it is typed and what it does, in the order in which they are listed.
const COMMANDS: [(OfferedCommand, &str, &str); 8] = [
    (OfferedCommand::Answer, "answer TEXT", "gives your answer"),
    (OfferedCommand::Approve, "approve", "lets the run go on"),
    (OfferedCommand::Reject, "reject", "ends the run as failed"),
    (OfferedCommand::Retry, "retry", "starts the phase again"),
    (OfferedCommand::Ci, "ci", "lets CI run"),
    (OfferedCommand::Tell, "TEXT", "sends the agent a message"),
    (OfferedCommand::FollowUp, "TEXT", "asks for more changes"),
    (OfferedCommand::Stop, "stop", "stops the run"),
];

/// Writes the status comment of the issue or pull request `number`.
pub(crate) fn status(status: &RunStatus, number: u64) -> String {
    let reason = status.reason.as_deref().unwrap_or_default();
    let mut parts = vec![
        headline(status),
        quote(&harmless(reason, REASON_BYTES)),
        pull_request(status, number),
    ];
    parts.extend(status.ci.as_ref().map(|ci| describe_ci(status, ci)));
    let remarks = status.remarks.iter().take(MAX_REMARKS);
    parts.extend(remarks.map(|remark| harmless(remark, REMARK_BYTES)));
    parts.push(commands(&status.commands));
    parts.push(footer(status));
    paragraphs(parts)
}

/// Writes a reply, such as the reason for which a command was refused.
pub(crate) fn reply(text: &str) -> String {
    harmless(text, REMARK_BYTES)
}

fn headline(status: &RunStatus) -> String {
    let phase = code(status.phase.as_str());
    match status.status {
        Status::Running if status.is_queued => format!("**Queued.** {phase} waits for a device."),
        Status::Running => format!("**Working** on {phase}."),
        Status::Paused => format!("**Paused** at {phase}."),
        Status::NeedsInput => format!("**Waiting for you** at {phase}."),
        Status::Shipped => "**The run has finished.**".to_owned(),
        Status::Failed => format!("**Failed** at {phase}."),
        Status::Stopped => format!("**Stopped** at {phase}."),
    }
}

fn pull_request(status: &RunStatus, posted_on: u64) -> String {
    let elsewhere = status.pull_request.filter(|it| it.number != posted_on);
    let Some(pull_request) = elsewhere else {
        return String::new();
    };
    let state = match pull_request.state {
        PullRequestState::Open => "is open",
        PullRequestState::Merged => "was merged",
        PullRequestState::Closed => "was closed without a merge",
    };
    format!("Pull request #{} {state}.", pull_request.number)
}

fn describe_ci(status: &RunStatus, ci: &Ci) -> String {
    let state = status.pull_request.map(|pull_request| pull_request.state);
    let commit = code(&format!("{:.10}", ci.commit));
    let opening = match (state, ci.state) {
        (Some(PullRequestState::Closed), _) => return String::new(),
        (Some(PullRequestState::Merged), CiState::Released) => return String::new(),
        (Some(PullRequestState::Merged), _) => {
            return "**The base's CI may have been skipped,** because the commit that held CI was merged too. \
                    Check that the base's tests and deployments have run."
                .to_owned();
        }
        // This is also why a release is refused.
        _ if !ci.built_on.is_empty() => return built_on(status, &ci.built_on),
        (_, CiState::Held) => held(status, &commit),
        (_, CiState::Releasing) => format!("CI is being released for {commit}."),
        (_, CiState::Released) => format!("CI may run on {commit}."),
    };
    let Some(problem) = &ci.problem else {
        return opening;
    };
    let outcome = match ci.state {
        CiState::Releasing => "The release has not worked yet:",
        CiState::Held | CiState::Released => "The last release was refused:",
    };
    let problem = quote(&harmless(problem, REMARK_BYTES));
    paragraphs(vec![opening, outcome.to_owned(), problem])
}

fn held(status: &RunStatus, commit: &str) -> String {
    let release = if status.commands.contains(&OfferedCommand::Ci) {
        "comment `/connect ci`".to_owned()
    } else {
        let command = format!("connect-orchestrator run release {}", status.run);
        format!("run {}", code(&command))
    };
    format!(
        "**CI is held,** because it would run the agent's code with this repository's secrets. \
         Read the changes up to {commit}, then {release}."
    )
}

fn built_on(status: &RunStatus, holds: &[String]) -> String {
    let warning = "**Do not merge yet.** Someone has built on a commit that holds CI, \
                   and a merge could carry it to the base and skip the CI there.";
    let Some(branch) = &status.branch else {
        return warning.to_owned();
    };
    let command = drop_holds_command(branch, holds);
    format!("{warning} This drops it and keeps all else:\n\n```sh\n{command}\n```")
}

fn commands(offered: &[OfferedCommand]) -> String {
    let mut lines = Vec::new();
    for (command, words, effect) in COMMANDS {
        if offered.contains(&command) {
            lines.push(format!("- `/connect {words}` {effect}."));
        }
    }
    if lines.is_empty() {
        return String::new();
    }
    format!("You can comment:\n\n{}", lines.join("\n"))
}

fn footer(status: &RunStatus) -> String {
    let mut facts = vec![format!("Run {}", link(&status.run, &status.run_url))];
    // Escaped, since two dollar signs would make a formula.
    facts.push(format!(
        "\\{} spent on this branch",
        dollars(status.cost_usd)
    ));
    if let Some(budget) = status.budget_usd {
        facts.push(format!("\\{} budget for this run", dollars(budget.get())));
    }
    facts.join(" · ")
}
