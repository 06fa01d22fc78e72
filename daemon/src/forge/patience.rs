//! Decides how long an attempt waits for a forge before it tries again.

use std::time::Duration;

use super::error::ForgeError;
use crate::journal::Events;

/// The pauses while the forge does not answer, in seconds. They outlast its restart.
const OUTAGE_PAUSES: [u64; 7] = [1, 5, 10, 20, 40, 60, 120];

/// Counts the pauses that one piece of work has had.
#[derive(Default)]
pub(crate) struct Patience {
    outage_pauses: usize,
}

impl Patience {
    /// Waits out a rate limit or a short outage. It returns any other `error`, and that of a long outage.
    pub(crate) async fn wait_out(
        &mut self,
        error: ForgeError,
        events: &Events,
    ) -> Result<(), ForgeError> {
        let wait = if error.is_transient() {
            let pause = OUTAGE_PAUSES.get(self.outage_pauses);
            self.outage_pauses += 1;
            pause.copied().map(Duration::from_secs)
        } else {
            error.retry_after()
        };
        let Some(wait) = wait else {
            return Err(error);
        };
        events.note(format!("waiting, because {error}"));
        tokio::time::sleep(wait).await;
        Ok(())
    }
}
