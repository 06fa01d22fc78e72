//! Ends an attempt whose server sends without end. The limits on single messages do not see that.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use connect_policy::ServerName;
use tokio::io::AsyncRead;
use tokio_util::io::InspectReader;

use super::error::Fault;
use crate::journal::Events;

/// The most bytes that a server may send from one request to the next.
const MOST_BYTES: usize = 64 << 20;

/// Counts what one server has sent since its last request.
#[derive(Clone)]
pub(super) struct Quota {
    server: ServerName,
    received: Arc<AtomicUsize>,
    events: Events,
}

impl Quota {
    /// Starts at nothing.
    pub(super) fn new(server: &ServerName, events: &Events) -> Self {
        Self {
            server: server.clone(),
            received: Arc::default(),
            events: events.clone(),
        }
    }

    /// Starts afresh, for a new request.
    pub(super) fn renew(&self) {
        self.received.store(0, Ordering::Relaxed);
    }

    /// Returns how many bytes have come since then.
    pub(super) fn received(&self) -> usize {
        self.received.load(Ordering::Relaxed)
    }

    /// Counts all that is read from `source`.
    pub(super) fn watch<R: AsyncRead>(&self, source: R) -> impl AsyncRead + use<R> {
        let quota = self.clone();
        InspectReader::new(source, move |bytes| quota.count(bytes.len()))
    }

    fn count(&self, bytes: usize) {
        if self.received.fetch_add(bytes, Ordering::Relaxed) > MOST_BYTES {
            self.events.end(Fault::Floods.of(&self.server));
        }
    }
}
