//! Finds out how a container ended that was not told to.

use std::time::Duration;

use tokio::time::timeout;

use super::engine::{Engine, failed};
use crate::sandbox::death::Death;
use crate::sandbox::error::Error;

/// The time for the engine to notice that a container has died.
const NOTICE_TIME: Duration = Duration::from_secs(5);

impl Engine {
    /// Returns how `container` ended. `None` if it still runs after a short wait.
    pub(super) async fn death_of(&self, container: &str) -> Result<Option<Death>, Error> {
        // Whatever the wait gives, the engine is asked next.
        drop(timeout(NOTICE_TIME, self.wait(container)).await);
        let found = self.docker.inspect_container(container, None).await;
        let found = found.map_err(failed("keep the container"))?;
        let state = found.state.unwrap_or_default();
        if state.running == Some(true) {
            return Ok(None);
        }
        let said = match state.error {
            Some(error) if !error.is_empty() => error,
            _ => self.last_words(container).await,
        };
        Ok(Some(Death {
            status: state.exit_code.unwrap_or_default(),
            said,
            ran_out_of_memory: state.oom_killed == Some(true),
        }))
    }
}
