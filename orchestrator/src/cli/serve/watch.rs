//! Notices that the settings have changed, where nobody is there to send SIGHUP.
//!
//! It reads them again and again. Kubernetes replaces a file by turning a link, which no event on the
//! file's own path would show.

use std::time::Duration;

use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::cli::check::sources::Sources;
use crate::config::{Config, Fingerprint};

const PAUSE: Duration = Duration::from_secs(2);

/// What the settings were when they were read, or else their mistakes.
type Reading = Result<Fingerprint, Vec<String>>;

/// Watches the settings, and the certificate that they name.
pub(super) struct Watch {
    sources: Sources,
    /// The reading that was last reported, or else that of the start.
    reported: Reading,
}

impl Watch {
    /// Starts from the settings that are in force.
    pub(super) fn new(sources: Sources, in_force: &Config) -> Self {
        Self {
            sources,
            reported: Ok(in_force.fingerprint.clone()),
        }
    }

    /// Waits for a change that two readings in a row agree on, so that a half-written file is never taken.
    pub(super) async fn changed(&mut self) {
        let mut last = self.reported.clone();
        loop {
            sleep(PAUSE).await;
            let reading = match block_in_place(|| self.sources.read().finish()) {
                Ok(config) => Ok(config.fingerprint),
                Err(error) => Err(error.mistakes),
            };
            if reading == last && reading != self.reported {
                self.reported = reading;
                return;
            }
            last = reading;
        }
    }
}
