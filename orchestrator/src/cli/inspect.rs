//! Reading runs on a terminal.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Context;
use connect_client::Client;
use connect_policy::{Id, Span};
use connect_protocol::runs::{Attempt, AttemptState, Paging, RunFilter, RunSummary, Status};

use super::print::{self, or_dash};

const POLL: Duration = Duration::from_millis(200);

pub fn headline(run: &RunSummary) -> anyhow::Result<()> {
    // Indented, so that an agent's question cannot pass for lines of ours.
    let reason = run.reason.as_ref().map(|reason| format!(": {}", reason.replace('\n', "\n    ")));
    say!("{}{}", run.status, reason.unwrap_or_default())
}

pub async fn show(client: &Client, id: &Id, json: bool) -> anyhow::Result<()> {
    let detail = client.run(id).await?;
    if json {
        return print::json(&detail);
    }
    let run = &detail.run;
    say!("{}  {}", run.id, run.title)?;
    headline(run)?;
    say!("\ndesign        {} version {}", run.design.name, run.design.version)?;
    say!("repository    {}", run.repository)?;
    say!("branch        {}", or_dash(run.branch.as_ref()))?;
    say!("pull request  {}", or_dash(run.pull_request.as_ref()))?;
    say!(
        "cost          ${}{}\n",
        run.cost_usd,
        run.budget_usd.map(|most| format!(" of ${most}")).unwrap_or_default()
    )?;
    print::table(
        ["ATTEMPT", "PHASE", "OUTCOME", "COST $", "COMMIT", "NOTE"],
        detail.attempts.iter().map(attempt_row),
    )
}

fn attempt_row(attempt: &Attempt) -> [String; 6] {
    let Some(result) = &attempt.result else {
        return row![attempt.id, attempt.phase, attempt.state, "-", "-", ""];
    };
    let late = if attempt.state == AttemptState::Lost { " (late)" } else { "" };
    let commit = or_dash(result.commit.as_ref().and_then(|commit| commit.get(..10)));
    let note = result.reason.as_ref().map(|reason| &reason.message).or(result.verdict.as_ref());
    let outcome = format!("{}{late}", result.outcome);
    row![attempt.id, attempt.phase, outcome, result.usage.cost_usd, commit, note.map_or("", String::as_str)]
}

pub async fn list(client: &Client, status: Option<Status>, limit: usize, json: bool) -> anyhow::Result<()> {
    let (mut runs, mut after) = (Vec::new(), None);
    while runs.len() < limit {
        let paging = Paging { after, limit: u32::try_from((limit - runs.len()).min(200)).ok() };
        let page = client.runs(&RunFilter { status }, &paging).await?;
        runs.extend(page.items);
        let Some(next) = page.next else { break };
        after = Some(next);
    }
    if json {
        return print::json(&runs);
    }
    let rows =
        runs.iter().map(|run| row![run.id, run.status, run.design.name, run.phase, run.cost_usd, run.title]);
    print::table(["RUN", "STATUS", "DESIGN", "PHASE", "COST $", "TITLE"], rows)
}

pub async fn history(client: &Client, id: &Id, json: bool) -> anyhow::Result<()> {
    let history = client.history(id).await?;
    if json {
        return print::json(&history);
    }
    let rows = history.iter().map(|entry| {
        let keys = ["kind", "action", "attempt", "outcome", "verdict", "from", "text", "why"];
        let words: Vec<_> = keys.iter().filter_map(|key| entry.event[key].as_str()).collect();
        row![entry.at.strftime("%F %T"), entry.by, words.join(" ")]
    });
    print::table(["TIME (UTC)", "BY", "EVENT"], rows)
}

pub async fn wait(client: &Client, id: &Id, timeout: Option<Span>) -> anyhow::Result<ExitCode> {
    let start = Instant::now();
    loop {
        let run = client.run(id).await?.run;
        let code = match run.status {
            Status::Shipped => 0,
            Status::Failed | Status::Stopped => 1,
            Status::NeedsInput | Status::Paused => 3,
            Status::Running if timeout.is_some_and(|timeout| start.elapsed() > timeout.0) => 4,
            Status::Running => {
                tokio::time::sleep(POLL).await;
                continue;
            }
        };
        headline(&run)?;
        return Ok(code.into());
    }
}

pub async fn logs(client: &Client, id: &Id, follow: bool) -> anyhow::Result<()> {
    // `None` once an attempt's log is complete.
    let mut offsets: HashMap<Id, Option<u64>> = HashMap::new();
    loop {
        let detail = client.run(id).await?;
        for attempt in detail.attempts.iter().filter(|attempt| attempt.state != AttemptState::Queued) {
            if !offsets.contains_key(&attempt.id) {
                say!("==> {} ({})", attempt.phase, attempt.id)?;
            }
            let offset = offsets.entry(attempt.id.clone()).or_insert(Some(0));
            if let Some(from) = *offset {
                *offset =
                    Some(print_log(client, &attempt.id, from).await?).filter(|_| attempt.result.is_none());
            }
        }
        if !follow || detail.run.status != Status::Running {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Returns where to go on.
async fn print_log(client: &Client, attempt: &Id, mut offset: u64) -> anyhow::Result<u64> {
    loop {
        let bytes = client.log(attempt, offset).await?;
        // A character that the end of a piece has cut is read again with the next.
        let whole = bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        if whole == 0 {
            return Ok(offset);
        }
        print::text(&String::from_utf8_lossy(&bytes[..whole]))?;
        offset += whole as u64;
    }
}

pub async fn artefacts(client: &Client, id: &Id, out: &Path) -> anyhow::Result<()> {
    let detail = client.run(id).await?;
    let finished = detail.attempts.iter().filter(|attempt| attempt.state == AttemptState::Finished);
    let latest: BTreeMap<_, _> = finished.map(|attempt| (&attempt.phase, attempt)).collect();
    for (phase, attempt) in latest {
        let files = attempt.result.iter().flat_map(|result| &result.artefacts);
        let (folder, bytes) = (out.join(phase.as_str()), files.map(|file| file.bytes).sum());
        let context = || format!("cannot download to {}; give --out a new folder", folder.display());
        std::fs::create_dir_all(&folder).with_context(context)?;
        for file in client.download_artefacts(&attempt.id, &folder, bytes).await.with_context(context)? {
            say!("{}", folder.join(file.path).display())?;
        }
    }
    Ok(())
}
