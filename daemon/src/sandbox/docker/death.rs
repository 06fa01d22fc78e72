//! Finds out how a container ended that was not told to.

use std::fmt;
use std::time::Duration;

use tokio::time::timeout;

use super::engine::{Engine, failed};
use crate::sandbox::error::Error;

/// The time for the engine to notice that a container has died.
const NOTICE_TIME: Duration = Duration::from_secs(5);

/// The end of a container, as the engine has it.
#[derive(Debug)]
pub struct Death {
    status: i64,
    /// What the shim, the runtime or the engine said. It may be empty.
    said: String,
    pub(super) ran_out_of_memory: bool,
}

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

/// Words it as the end of a sentence, such as `with status 1: permission denied`.
impl fmt::Display for Death {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "with status {}", self.status)?;
        if self.ran_out_of_memory {
            write!(formatter, ", out of memory")?;
        }
        if !self.said.is_empty() {
            write!(formatter, ": {}", self.said)?;
        }
        Ok(())
    }
}
