//! What attempts share on disk, and the folders that each gets for itself.

mod cache;
mod owner;
mod volume;

pub use self::cache::{Cache, Draft, Entry, digest};
pub use self::owner::Owner;
pub use self::volume::{Backing, Scratch, Volume, copy_into};

/// Runs work that waits for the disk, away from the threads that serve other attempts.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
