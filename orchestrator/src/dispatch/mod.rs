//! Matching queued work with the devices that wait on this replica.
//!
//! One task reads the queue for all of them, so a thousand idle polls cost no more than one. It only
//! chooses: the database decides who gets an attempt.

mod placement;
mod upkeep;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use connect_policy::Id;
use connect_protocol::work::{Claim, Comment};
use tokio::sync::{oneshot, watch};

pub use self::upkeep::upkeep;
use crate::app::App;
use crate::error::Result;
use crate::store::{Channel, Claimed, Queued};

/// How soon another replica's change is noticed. This replica's own are noticed at once.
const TICK: Duration = Duration::from_millis(200);

pub enum Offer {
    /// The claim's key has won an attempt.
    Attempt,
    Comment(Box<Comment>),
}

/// Each device's latest poll.
type Polls = HashMap<Id, (Arc<Claim>, oneshot::Sender<Offer>)>;
type Waiting = Vec<(Id, Arc<Claim>)>;

#[derive(Default)]
pub struct Switchboard {
    polls: Mutex<Polls>,
    cancelled: watch::Sender<BTreeSet<Id>>,
}

impl Switchboard {
    pub fn join(&self, device: Id, claim: Claim) -> oneshot::Receiver<Offer> {
        let (sender, receiver) = oneshot::channel();
        self.polls().insert(device, (Arc::new(claim), sender));
        receiver
    }

    /// Waits until the attempt is cancelled.
    pub async fn cancellation(&self, attempt: &Id) {
        drop(self.cancelled.subscribe().wait_for(|cancelled| cancelled.contains(attempt)).await);
    }

    fn waiting(&self) -> Waiting {
        let mut polls = self.polls();
        polls.retain(|_, (_, poll)| !poll.is_closed());
        polls.iter().map(|(device, (claim, _))| (device.clone(), claim.clone())).collect()
    }

    /// A device that has hung up finds its attempt by its key when it asks again.
    fn offer(&self, device: &Id, offer: Offer) {
        if let Some((_, poll)) = self.polls().remove(device) {
            drop(poll.send(offer));
        }
    }

    fn polls(&self) -> MutexGuard<'_, Polls> {
        self.polls.lock().expect("no panic while the polls are held")
    }
}

pub async fn dispatch(app: Arc<App>) {
    loop {
        drop(tokio::time::timeout(TICK, app.store.changed.notified()).await);
        if let Err(error) = pass(&app).await {
            tracing::error!("cannot dispatch: {error}");
            tokio::time::sleep(TICK).await;
        }
    }
}

async fn pass(app: &App) -> Result<()> {
    let mut waiting = app.switchboard.waiting();
    if !waiting.is_empty() {
        hand_out_comments(app, &mut waiting).await?;
        hand_out_attempts(app, &mut waiting).await?;
    }
    let cancelled = app.store.cancelled().await?;
    app.switchboard.cancelled.send_if_modified(|known| std::mem::replace(known, cancelled) != *known);
    Ok(())
}

async fn hand_out_attempts(app: &App, waiting: &mut Waiting) -> Result<()> {
    let (mut last, mut short_of_money) = (None, BTreeSet::new());
    while !waiting.is_empty() {
        let mut page = app.store.queue(last.as_ref()).await?;
        for attempt in &page {
            if !(attempt.needs.provider.is_some() && short_of_money.contains(&attempt.environment))
                && place(app, attempt, waiting).await? == Claimed::NotThisEnvironment
            {
                short_of_money.insert(attempt.environment.clone());
            }
        }
        let Some(end) = page.pop() else { break };
        last = Some(end);
    }
    Ok(())
}

async fn place(app: &App, attempt: &Queued, waiting: &mut Waiting) -> Result<Claimed> {
    let fitting = |(device, claim): &(Id, Arc<Claim>)| {
        let ceiling = placement::fit(attempt, device, &claim.profile).ok()?.budget_usd;
        Some((device.clone(), claim.clone(), ceiling))
    };
    let mut candidates: Vec<_> = waiting.iter().filter_map(fitting).collect();
    if candidates.len() > 1 {
        let mirrors: BTreeSet<Id> = app.store.mirrors(&attempt.repository).await?.into_iter().collect();
        candidates.sort_by_key(|(device, claim, _)| (mirrors.contains(device), claim.free_slots));
    }
    while let Some((device, claim, ceiling)) = candidates.pop() {
        let claimed = app.store.claim(attempt, &device, &claim.key, ceiling).await?;
        if matches!(claimed, Claimed::Yes | Claimed::NotThisDevice) {
            waiting.retain(|(other, _)| *other != device);
        }
        match claimed {
            Claimed::NotThisDevice => continue,
            Claimed::Yes => {
                tracing::info!(attempt = %attempt.id, %device, "handed out");
                app.switchboard.offer(&device, Offer::Attempt);
            }
            Claimed::NotThisAttempt | Claimed::NotThisEnvironment => {}
        }
        return Ok(claimed);
    }
    Ok(Claimed::NotThisDevice)
}

async fn hand_out_comments(app: &App, waiting: &mut Waiting) -> Result<()> {
    for notice in app.store.due_notices(Channel::Comment).await? {
        let able =
            waiting.iter().position(|(_, claim)| placement::can_comment(&claim.profile, &notice.repository));
        let (Some(index), Some(issue)) = (able, notice.issue) else { continue };
        if app.store.take_notice(&notice, waiting[index].0.as_str()).await? {
            let comment = Comment {
                run_url: app.run_url(&notice.run),
                id: notice.id,
                run: notice.run,
                repository: notice.repository,
                issue,
                text: notice.reason,
            };
            app.switchboard.offer(&waiting.swap_remove(index).0, Offer::Comment(Box::new(comment)));
        }
    }
    Ok(())
}
