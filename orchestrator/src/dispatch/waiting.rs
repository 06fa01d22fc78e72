//! Tracks the devices whose requests wait on this replica, for work or for a cancellation.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use connect_policy::Id;
use connect_protocol::work::Claim;
use tokio::sync::{oneshot, watch};

use crate::store::AuthenticatedDevice;

/// A device's request for work.
pub(crate) struct Poll {
    pub(super) device: Id,
    pub(super) pool: Option<String>,
    pub(super) claim: Claim,
}

/// A poll, and the way to answer it.
struct OpenPoll {
    poll: Arc<Poll>,
    answer: oneshot::Sender<Id>,
}

/// Connects the requests that wait with the tasks that read the database for them.
#[derive(Default)]
pub(crate) struct WaitingDevices {
    /// Each device's latest poll.
    polls: Mutex<HashMap<Id, OpenPoll>>,
    /// Whether the last pass left nothing on the queue.
    queue_is_empty: AtomicBool,
    /// The running attempts that their devices must end.
    cancelled: watch::Sender<BTreeSet<Id>>,
}

impl WaitingDevices {
    /// Registers a device's poll in place of its last one. The receiver gets the attempt
    /// that the claim's key has won.
    pub(crate) fn join(&self, device: &AuthenticatedDevice, claim: Claim) -> oneshot::Receiver<Id> {
        let (answer, receiver) = oneshot::channel();
        let poll = Arc::new(Poll {
            device: device.id.clone(),
            pool: device.pool.clone(),
            claim,
        });
        self.polls()
            .insert(device.id.clone(), OpenPoll { poll, answer });
        receiver
    }

    /// Returns the polls whose devices have not hung up.
    pub(crate) fn waiting(&self) -> Vec<Arc<Poll>> {
        let mut polls = self.polls();
        polls.retain(|_, open| !open.answer.is_closed());
        polls.values().map(|open| open.poll.clone()).collect()
    }

    /// Answers the device's latest poll, if that has the same key as `poll`.
    pub(super) fn offer(&self, poll: &Poll, attempt: Id) {
        if let Entry::Occupied(latest) = self.polls().entry(poll.device.clone())
            && latest.get().poll.claim.key == poll.claim.key
        {
            // A device that has hung up finds its attempt by its key when it asks again.
            drop(latest.remove().answer.send(attempt));
        }
    }

    /// Whether a device that joins is a reason to read the queue at once.
    pub(crate) fn may_have_work(&self) -> bool {
        !self.queue_is_empty.load(Ordering::SeqCst)
    }

    /// Records whether the queue is known to be empty.
    pub(super) fn set_queue_is_empty(&self, is_empty: bool) {
        self.queue_is_empty.store(is_empty, Ordering::SeqCst);
    }

    /// Waits until the attempt is cancelled.
    pub(crate) async fn cancellation(&self, attempt: &Id) {
        let mut cancelled = self.cancelled.subscribe();
        // This fails only without a sender, and `self` holds that.
        drop(cancelled.wait_for(|all| all.contains(attempt)).await);
    }

    /// Whether any request waits in [`Self::cancellation`].
    pub(super) fn awaits_cancellations(&self) -> bool {
        self.cancelled.receiver_count() > 0
    }

    /// Replaces the set of cancelled attempts, and wakes the requests if it has changed.
    pub(super) fn set_cancelled(&self, cancelled: BTreeSet<Id>) {
        self.cancelled.send_if_modified(|known| {
            let has_changed = *known != cancelled;
            *known = cancelled;
            has_changed
        });
    }

    fn polls(&self) -> MutexGuard<'_, HashMap<Id, OpenPoll>> {
        self.polls
            .lock()
            .expect("no panic while the polls are held")
    }
}
