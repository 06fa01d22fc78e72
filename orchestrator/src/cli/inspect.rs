//! Prints runs and their histories: `run show`, `run list` and `run history`.

use std::collections::BTreeSet;

use anyhow::ensure;
use connect_client::Client;
use connect_policy::{Id, Name};
use connect_protocol::check::on_one_line;
use connect_protocol::runs::{
    Attempt, AttemptState, HistoryEntry, Paging, RunDetail, RunFilter, RunSummary, Status,
};

use super::messages;
use super::print::{self, or_dash, row, say};
use crate::checks::{self, LatestCheck};
use crate::engine::describe_move;
use crate::text::{describe_ci, one_line, short_commit, word};

/// The most runs that the API returns in one page.
const MAX_PAGE: usize = 200;
/// The most characters of a person's name that are printed.
const MAX_NAME: usize = 200;
/// The most characters of one line about a check.
const MAX_LINE: usize = 600;

/// Prints a run and its attempts.
pub(super) async fn show(client: &Client, id: &Id, json: bool) -> anyhow::Result<()> {
    let detail = client.run(id).await?;
    if json {
        return print::json(&detail);
    }
    let run = &detail.run;
    let version = if run.design.is_trial() {
        "(a trial, not saved)".to_owned()
    } else {
        format!("version {}", run.design.version)
    };
    let cost = match run.budget_usd {
        Some(budget) => format!("${} of ${budget}", run.cost_usd),
        None => format!("${}", run.cost_usd),
    };

    say!("{}  {}", run.id, run.title)?;
    print_status(run)?;
    say!("")?;
    say!("design        {} {version}", run.design.name)?;
    say!("page          {}/runs/{}", client.base(), run.id)?;
    say!("started by    {}", one_line(&run.started_by, MAX_NAME))?;
    say!("team          {}", or_dash(run.team.as_ref()))?;
    say!("repository    {}", run.repository)?;
    if let Some(issue) = run.issue {
        say!("issue         #{issue}")?;
    }
    say!("branch        {}", or_dash(run.branch.as_ref()))?;
    let state = run.pull_request_state.map(|state| format!(" ({state})"));
    let address = or_dash(run.pull_request.as_ref());
    say!("pull request  {address}{}", state.unwrap_or_default())?;
    if let Some(ci) = describe_ci(run) {
        say!("CI            {ci}")?;
    }
    if let Some(problem) = &run.forge_problem {
        say!("forge         {problem}")?;
    }
    if let Some(earlier) = &run.follows {
        say!("follows       {earlier}")?;
    }
    if !detail.follow_ups.is_empty() {
        let ids: Vec<_> = detail.follow_ups.iter().map(Id::as_str).collect();
        say!("follow-ups    {}", ids.join(" "))?;
    }
    say!("cost          {cost}")?;
    say!("")?;
    let header = ["ATTEMPT", "PHASE", "OUTCOME", "COST $", "COMMIT", "NOTE"];
    print::table(header, detail.attempts.iter().map(attempt_row))?;
    for check in checks::latest(&detail.attempts, run.ci.as_ref()) {
        print_check(&check)?;
    }
    messages::print_table(&detail)
}

/// Prints how a check last ended, and what it found.
fn print_check(latest: &LatestCheck<'_>) -> anyhow::Result<()> {
    let check = latest.check;
    let phase = &latest.attempt.phase;
    let ending = latest.ending.words();
    let commit = short_commit(&check.commit);
    let outdated = if latest.is_outdated {
        ", not the last commit"
    } else {
        ""
    };
    let command = one_line(&on_one_line(&check.command), MAX_LINE);
    say!("\ncheck {phase} {ending} on {commit}{outdated}: {command}")?;
    for remark in latest.remarks() {
        let warning = if remark.is_warning { "Warning: " } else { "" };
        let line = format!("{warning}{} {}", remark.text, remark.paths.join(", "));
        say!("    {}", one_line(&line, MAX_LINE))?;
    }
    if let Some(problem) = &check.status_problem {
        say!(
            "    Its status was not posted: {}",
            one_line(problem, MAX_LINE)
        )?;
    }
    Ok(())
}

/// Prints a run's status, with its reason if it has one.
pub(super) fn print_status(run: &RunSummary) -> anyhow::Result<()> {
    let Some(reason) = &run.reason else {
        return say!("{}", run.status);
    };
    // Indented, so that an agent's question cannot pass for lines of ours.
    let reason = reason.replace('\n', "\n    ");
    say!("{}: {reason}", run.status)
}

fn attempt_row(attempt: &Attempt) -> [String; 6] {
    let Some(result) = &attempt.result else {
        return row![attempt.id, attempt.phase, attempt.state, "-", "-", ""];
    };
    let outcome = if attempt.state == AttemptState::Lost {
        format!("{} (late)", result.outcome)
    } else {
        result.outcome.to_string()
    };
    let commit = result.commit.as_ref();
    let commit = or_dash(commit.map(|commit| short_commit(commit)));
    let note = match &result.reason {
        Some(reason) => &reason.message,
        None => result.verdict.as_deref().unwrap_or_default(),
    };
    let cost = result.usage.cost_usd;
    row![attempt.id, attempt.phase, outcome, cost, commit, note]
}

/// Fails if `--attempt` names an attempt that the run does not have.
pub(super) fn check_attempt(detail: &RunDetail, id: Option<&Id>) -> anyhow::Result<()> {
    if let Some(id) = id {
        let exists = detail.attempts.iter().any(|attempt| attempt.id == *id);
        ensure!(exists, "the run has no such attempt; `run show` lists them");
    }
    Ok(())
}

/// The arguments of `run list`.
#[derive(clap::Args)]
pub(super) struct ListArguments {
    #[arg(long, value_parser = word::<Status>)]
    status: Option<Status>,
    #[arg(long, value_name = "NAME")]
    design: Option<Name>,
    /// Who started it, as its history names them: person:NAME, forge:LOGIN or a token's name
    #[arg(long, value_name = "WHO")]
    by: Option<String>,
    /// The team that owns its repository
    #[arg(long, value_name = "NAME")]
    team: Option<Name>,
    /// Its repository's address in any spelling, or OWNER/NAME
    #[arg(long, visible_alias = "repo", value_name = "URL")]
    repository: Option<String>,
    /// An issue, pull request, branch, commit or person, or part of a title, repository or id
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    #[arg(long, default_value_t = 50)]
    limit: usize,
    #[arg(long)]
    json: bool,
}

/// Prints the runs that wait for a person, and then the newest of the others.
pub(super) async fn list(client: &Client, arguments: ListArguments) -> anyhow::Result<()> {
    let waiting = RunFilter {
        status: arguments.status,
        design: arguments.design,
        by: arguments.by,
        team: arguments.team,
        repository: arguments.repository,
        search: arguments.search,
        waiting: Some(true),
    };
    let others = RunFilter {
        waiting: Some(false),
        ..waiting.clone()
    };
    let mut runs = fetch_runs(client, &waiting, arguments.limit).await?;
    let room = arguments.limit.saturating_sub(runs.len());
    runs.extend(fetch_runs(client, &others, room).await?);

    // A run that stopped waiting between the two queries came twice.
    let mut seen = BTreeSet::new();
    runs.retain(|run| seen.insert(run.id.clone()));

    if arguments.json {
        return print::json(&runs);
    }
    let header = ["RUN", "STATUS", "DESIGN", "PHASE", "COST $", "TITLE"];
    let rows = runs.iter().map(|run| {
        row![
            run.id,
            run.status,
            run.design.name,
            run.phase,
            run.cost_usd,
            run.title
        ]
    });
    print::table(header, rows)
}

/// Fetches up to `limit` runs, a page at a time.
async fn fetch_runs(
    client: &Client,
    filter: &RunFilter,
    limit: usize,
) -> anyhow::Result<Vec<RunSummary>> {
    let mut runs = Vec::new();
    let mut paging = Paging::default();
    while runs.len() < limit {
        let page_size = MAX_PAGE.min(limit - runs.len());
        paging.limit = Some(u32::try_from(page_size)?);
        let page = client.runs(filter, &paging).await?;
        runs.extend(page.items);
        if page.next.is_none() {
            break;
        }
        paging.after = page.next;
    }
    Ok(runs)
}

/// Prints what happened to a run, and who did it.
pub(super) async fn history(client: &Client, id: &Id, json: bool) -> anyhow::Result<()> {
    let history = client.history(id).await?;
    if json {
        return print::json(&history);
    }
    let rows = history.iter().map(|entry| {
        let time = entry.at.strftime("%F %T");
        row![time, entry.by, describe_event(entry)]
    });
    print::table(["TIME (UTC)", "BY", "EVENT"], rows)
}

/// Describes an event by joining those of its fields that a person wants to read.
pub(super) fn describe_event(entry: &HistoryEntry) -> String {
    if let Some(moved) = describe_move(&entry.event) {
        return moved;
    }
    let keys = [
        "kind", "action", "attempt", "outcome", "verdict", "from", "text", "why",
    ];
    let values: Vec<_> = keys
        .iter()
        .filter_map(|key| entry.event[key].as_str())
        .collect();
    values.join(" ")
}
