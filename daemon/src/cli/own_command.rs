//! Words the start of a command that a person can paste to run this program again.

use std::path::Path;

use crate::shell_word::shell_word;

/// Returns the words that start this program with the same settings.
pub(super) fn own_command(settings: Option<&Path>) -> String {
    let program = shell_word(&own_name());
    match settings {
        Some(settings) => format!(
            "{program} --config {}",
            shell_word(&settings.to_string_lossy())
        ),
        None => program,
    }
}

/// Returns the name by which a shell finds this program from any folder.
fn own_name() -> String {
    let called = std::env::args_os().next().unwrap_or_default();
    let called = called.to_string_lossy();
    if called.contains('/')
        && let Ok(path) = std::path::absolute(called.as_ref())
    {
        return path.to_string_lossy().into_owned();
    }
    called.into_owned()
}
