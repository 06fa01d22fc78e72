//! Waits for a signal that asks a command to end, so that the command can clean up first.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// Starts to handle Ctrl-C, SIGTERM and SIGHUP, and returns a wait for the first of them.
pub(super) fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Does `work`, unless the wait of [`interruption`] ends first.
pub(super) async fn unless<T>(
    interrupted: impl Future<Output = ()>,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    tokio::select! {
        done = work => done,
        () = interrupted => Err(anyhow::anyhow!("it was interrupted")),
    }
}
