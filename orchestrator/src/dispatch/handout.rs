//! Makes one pass over the queue, oldest attempt first, and hands attempts to waiting devices.
//!
//! Each claim is a transaction that waits for the disk, so claims that cannot affect each other
//! are made together, as a *batch*. Two claims affect each other if their attempts share a branch
//! or an environment's budget.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use connect_policy::{Name, RepoUrl};
use futures_util::future::join_all;

use super::placement;
use super::waiting::Poll;
use crate::app::App;
use crate::error::Result;
use crate::store::{Claimed, QUEUE_PAGE, Queued, SpendingLimits, now};

/// The most claims in a batch. It leaves database connections for the requests.
const BATCH: usize = 8;

/// Hands queued attempts to the devices in `polls`, and returns whether any may be left.
pub(super) async fn hand_out_attempts(app: &App, polls: Vec<Arc<Poll>>) -> Result<bool> {
    let mut pass = Pass {
        app,
        polls,
        mirrors: HashMap::new(),
        short_of_money: BTreeSet::new(),
        pools_short_of_money: BTreeSet::new(),
    };
    let mut left_over = 0;
    let mut last_seen = None;
    while !pass.polls.is_empty() {
        let mut page = app.store.queue(last_seen.as_ref()).await?;
        let handed_out = pass.hand_out_page(&page).await?;
        left_over += page.len() - handed_out;
        if page.len() < QUEUE_PAGE {
            return Ok(left_over > 0);
        }
        last_seen = page.pop();
    }
    Ok(true)
}

/// What one pass over the queue knows.
struct Pass<'a> {
    app: &'a App,
    /// The devices that are still free.
    polls: Vec<Arc<Poll>>,
    /// The ids of the devices that have fetched each repository, between spaces.
    mirrors: HashMap<String, String>,
    /// The environments whose money running attempts have reserved.
    short_of_money: BTreeSet<Name>,
    /// The same, of pools.
    pools_short_of_money: BTreeSet<String>,
}

/// An attempt, and the device that was chosen for it.
struct Match<'q> {
    attempt: &'q Queued,
    poll: Arc<Poll>,
    limits: SpendingLimits,
}

/// A device that could take an attempt.
#[derive(Clone, Copy)]
struct Candidate {
    /// An index into [`Pass::polls`].
    index: usize,
    limits: SpendingLimits,
}

/// How good a choice a device is. The first field weighs most.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_repository: bool,
    free_slots: u16,
}

impl Pass<'_> {
    /// Returns how many of the page's attempts were handed out.
    async fn hand_out_page(&mut self, page: &[Queued]) -> Result<usize> {
        let mut pending: VecDeque<&Queued> = page.iter().collect();
        let mut handed_out = 0;
        while !pending.is_empty() {
            let batch = self.next_batch(&mut pending).await?;
            handed_out += self.claim_batch(batch, &mut pending).await?;
        }
        Ok(handed_out)
    }

    /// Takes attempts off the front of `pending`, up to one that depends on those before it.
    async fn next_batch<'q>(
        &mut self,
        pending: &mut VecDeque<&'q Queued>,
    ) -> Result<Vec<Match<'q>>> {
        let mut batch: Vec<Match> = Vec::new();
        while let Some(&attempt) = pending.front() {
            let competes = |other: &Match| self.compete(attempt, other.attempt);
            if batch.len() == BATCH || batch.iter().any(competes) {
                break;
            }
            if !self.is_short_of_money(attempt) {
                match self.choose_device(attempt).await? {
                    Some(found) => batch.push(found),
                    // A claim of this batch may fail, and free the device that it needs.
                    None if !batch.is_empty() => break,
                    None => {}
                }
            }
            pending.pop_front();
        }
        Ok(batch)
    }

    /// Whether the claim of one attempt can change what becomes of the other.
    fn compete(&self, one: &Queued, other: &Queued) -> bool {
        let environment = self.paying_environment(one);
        let share_budget = environment.is_some() && environment == self.paying_environment(other);
        one.lineage == other.lineage || share_budget
    }

    fn is_short_of_money(&self, attempt: &Queued) -> bool {
        let environment = self.paying_environment(attempt);
        environment.is_some_and(|name| self.short_of_money.contains(name))
    }

    /// Returns the environment whose monthly budget the attempt draws on, if any.
    fn paying_environment<'q>(&self, attempt: &'q Queued) -> Option<&'q Name> {
        let environment = attempt.environment.as_ref()?;
        let uses_model = attempt.needs.provider.is_some();
        if uses_model && self.app.config().monthly_budget(environment).is_some() {
            Some(environment)
        } else {
            None
        }
    }

    /// Takes the best device for the attempt out of those that are free.
    async fn choose_device<'q>(&mut self, attempt: &'q Queued) -> Result<Option<Match<'q>>> {
        let mut indices = 0..self.polls.len();
        let Some(mut best) = indices.find_map(|index| self.candidate(attempt, index)) else {
            return Ok(None);
        };
        let has_other_devices = best.index + 1 < self.polls.len();
        if has_other_devices {
            let repository = self.load_mirrors(&attempt.repository).await?;
            best = self.best_from(best, attempt, &self.mirrors[&repository]);
        }
        Ok(Some(Match {
            attempt,
            poll: self.polls.swap_remove(best.index),
            limits: best.limits,
        }))
    }

    /// Returns the device at `index` as a candidate, if it may be offered the attempt.
    fn candidate(&self, attempt: &Queued, index: usize) -> Option<Candidate> {
        let poll = &self.polls[index];
        // The result that this device still has to deliver may make the attempt needless.
        if !attempt.unreported.is_disjoint(&poll.claim.unreported) {
            return None;
        }
        if attempt.needs.provider.is_some()
            && let Some(pool) = &poll.pool
            && self.pools_short_of_money.contains(pool)
        {
            return None;
        }
        let allowance = placement::fit(attempt, &poll.device, &poll.claim.profile).ok()?;
        let limits = SpendingLimits {
            per_attempt: allowance.budget_usd,
            per_day: allowance.daily_budget_usd,
        };
        Some(Candidate { index, limits })
    }

    /// Reads which devices have the repository, once in a pass. Returns its key in `mirrors`.
    async fn load_mirrors(&mut self, repository: &RepoUrl) -> Result<String> {
        let key = repository.to_string();
        if !self.mirrors.contains_key(&key) {
            let devices = self.app.store.fetched_by(repository).await?;
            self.mirrors.insert(key.clone(), devices);
        }
        Ok(key)
    }

    /// Returns the candidate of the highest [`Rank`], among `first` and the devices after it.
    fn best_from(&self, first: Candidate, attempt: &Queued, mirrors: &str) -> Candidate {
        let mirrors: HashSet<&str> = mirrors.split(' ').collect();
        let rank_of = |poll: &Poll| Rank {
            has_repository: mirrors.contains(poll.device.as_str()),
            free_slots: poll.claim.free_slots,
        };
        let mut best = first;
        let mut best_rank = rank_of(&self.polls[first.index]);
        for index in first.index + 1..self.polls.len() {
            let rank = rank_of(&self.polls[index]);
            // Matching a policy costs more than ranking, so only a better device is tried.
            if rank > best_rank
                && let Some(candidate) = self.candidate(attempt, index)
            {
                best = candidate;
                best_rank = rank;
            }
        }
        best
    }

    /// Makes the batch's claims, and returns how many succeeded. The attempts and the devices
    /// that are still free are put back.
    async fn claim_batch<'q>(
        &mut self,
        batch: Vec<Match<'q>>,
        pending: &mut VecDeque<&'q Queued>,
    ) -> Result<usize> {
        let claims = batch.iter().map(|chosen| claim(self.app, chosen));
        let outcomes = join_all(claims).await;
        let mut handed_out = 0;
        // Newest first, so that the attempts which go back to the front keep their order.
        for (chosen, outcome) in batch.into_iter().zip(outcomes).rev() {
            match outcome? {
                Claimed::Yes => handed_out += 1,
                Claimed::NotThisDevice | Claimed::Already(_) => pending.push_front(chosen.attempt),
                Claimed::NotThisAttempt => self.polls.push(chosen.poll),
                Claimed::NotThisEnvironment => {
                    if let Some(environment) = &chosen.attempt.environment {
                        self.short_of_money.insert(environment.clone());
                    }
                    self.polls.push(chosen.poll);
                }
                // A device of another pool may take it.
                Claimed::NotThisPool => {
                    pending.push_front(chosen.attempt);
                    if let Some(pool) = &chosen.poll.pool {
                        self.pools_short_of_money.insert(pool.clone());
                        self.polls.push(chosen.poll);
                    }
                }
            }
        }
        Ok(handed_out)
    }
}

/// Claims the attempt for its device, and answers the device's poll if it has won one.
async fn claim(app: &App, chosen: &Match<'_>) -> Result<Claimed> {
    let Match { attempt, poll, .. } = chosen;
    let claimed = app
        .store
        .claim(attempt, &poll.device, &poll.claim.key, chosen.limits)
        .await?;
    match &claimed {
        Claimed::Yes => {
            let offer = attempt.id.clone();
            app.waiting_devices.offer(poll, offer);
            let waited_ms = (now() - attempt.queued_at).max(0);
            let waited_seconds = waited_ms as f64 / 1000.0;
            app.metrics.dispatch_seconds.observe(waited_seconds);
            tracing::info!(
                run = %attempt.run, attempt = %attempt.id, device = %poll.device, "handed out"
            );
        }
        Claimed::Already(earlier) => app.waiting_devices.offer(poll, earlier.clone()),
        Claimed::NotThisAttempt
        | Claimed::NotThisDevice
        | Claimed::NotThisEnvironment
        | Claimed::NotThisPool => {}
    }
    Ok(claimed)
}
