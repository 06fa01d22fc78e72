//! One job from the orchestrator, from its claim to its acknowledgement.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use connect_client::Error;
use connect_protocol::work::{Assignment, Comment};
use connect_protocol::{Reason, ReasonCode};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::retry::persist;
use super::upload::{self, Debt};
use super::{Device, lease};
use crate::attempt::{self, Order};
use crate::config::Policies;
use crate::forge::{Repository, page};
use crate::journal::{Events, Journal, Observer, folder, one_line};

/// Lets a burst of output go up in one request.
const LOG_PAUSE: Duration = Duration::from_millis(100);

struct Logged(Arc<Notify>);

impl Observer for Logged {
    fn logged(&mut self, _: &str) {
        self.0.notify_one();
    }
}

#[tracing::instrument(skip_all, fields(run = %assignment.run, attempt = %assignment.attempt))]
pub async fn attempt(device: &Arc<Device>, assignment: Assignment) {
    let (id, logged) = (assignment.attempt.clone(), Arc::new(Notify::new()));
    let debt = Debt { device: device.id.clone(), max_upload: assignment.max_upload };
    let (policies, journal, events) = match accept(device, &assignment, &debt, Logged(logged.clone())) {
        Ok(accepted) => accepted,
        Err(why) => {
            let why = one_line(&format!("{why:#}"), 500);
            tracing::warn!("declined: {why}");
            // If this is refused, the lease runs out instead.
            return drop(persist("cannot decline", || device.client.decline(&id, why.clone())).await);
        }
    };
    tracing::info!("starting phase {}", assignment.phase.name);
    let (tenure, _keeper) = lease::keep(device.clone(), id.clone(), events.clone());
    let Assignment { run, phase, repository, base, branch, budget_cap, delivery, .. } = assignment;
    let order = Order {
        base,
        branch,
        budget_cap,
        delivery,
        tenure: Some(tenure),
        ..Order::new(run, phase, repository)
    };

    tokio::select! {
        _ = events.ended() => {}
        fetched = persist("cannot fetch an inbox", || fetch_inbox(device, &journal)) => if let Err(error) = fetched {
            events.end(Reason::new(ReasonCode::Host, one_line(&format!("the inbox was refused: {error}"), 500)));
        }
    }
    let streaming =
        AbortOnDropHandle::new(tokio::spawn(stream_log(device.clone(), id, journal.log(), logged)));
    // An attempt that has already been ended starts nothing, and still leaves its receipt.
    let receipt = attempt::run(&device.machine, &policies, &order, &journal, &events).await.receipt;
    drop(streaming);
    match &receipt.result.reason {
        Some(reason) => tracing::info!("failed: {}", reason.message),
        None => tracing::info!("{}", receipt.result.outcome),
    }
    upload::settle(device, journal, &debt, Some(receipt)).await;
}

/// Refuses here what another device might be able to run.
fn accept(
    device: &Device,
    assignment: &Assignment,
    debt: &Debt,
    observer: Logged,
) -> anyhow::Result<(Policies, Journal, Events)> {
    let config = &device.machine.config;
    let policies = Policies::load(config.policy.as_deref()).ok().context("its policy cannot be read")?;
    let policy = &policies.listing(&assignment.repository)?.policy;
    policy.admit(&assignment.phase)?;
    policy.git.admit_branch(assignment.branch.as_ref(), &assignment.run)?;
    // Or an orchestrator could replace the machine's record of an earlier attempt.
    let receipt = config.state_dir.join(format!("receipts/{}.json", assignment.attempt));
    ensure!(!receipt.exists(), "it has already run an attempt with this id");
    let journal =
        Journal::create(&config.state_dir, &assignment.attempt).context("it cannot start a journal")?;
    let events = Events::new(&journal, Box::new(observer))?;
    debt.record(&journal)?;
    Ok((policies, journal, events))
}

async fn fetch_inbox(device: &Device, journal: &Journal) -> Result<(), Error> {
    let (inbox, limit) = (journal.inbox(), device.machine.config.device.max_inbox);
    let fetched = device.client.download_inbox(journal.id(), &inbox, limit.0).await;
    if fetched.is_err() {
        folder::remove(&inbox).and_then(|()| std::fs::create_dir(&inbox)).map_err(Error::Archive)?;
    }
    fetched
}

async fn stream_log(
    device: Arc<Device>,
    attempt: connect_policy::Id,
    log: std::path::PathBuf,
    logged: Arc<Notify>,
) {
    let mut sent = 0;
    loop {
        logged.notified().await;
        tokio::time::sleep(LOG_PAUSE).await;
        let Ok(now) = upload::send_log(&device.client, &attempt, &log, sent).await else { return };
        sent = now;
    }
}

/// A comment that fails is offered again later.
#[tracing::instrument(skip_all, fields(run = %comment.run))]
pub async fn comment(device: &Device, comment: &Comment) {
    let post = async {
        let config = &device.machine.config;
        Policies::load(config.policy.as_deref())?.listing(&comment.repository)?;
        let repository = Repository::open(config, &device.machine.net, &comment.repository).await?;
        repository.comment_once(comment.issue, &page::waiting(comment)).await?;
        anyhow::Ok(device.client.comment_posted(&comment.id).await?)
    };
    if let Err(error) = post.await {
        tracing::warn!("cannot comment on issue {}: {}", comment.issue, one_line(&error.to_string(), 500));
    }
}
