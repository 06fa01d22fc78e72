//! Describes the end of a container that was not told to end.

use std::fmt;

/// The end of a container, as the engine has it.
#[derive(Debug)]
pub struct Death {
    pub(super) status: i64,
    /// What the shim, the runtime or the engine said. It may be empty.
    pub(super) said: String,
    pub(super) ran_out_of_memory: bool,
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
