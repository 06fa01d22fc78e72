//! What requests and background tasks share.

mod metrics;

use std::sync::Arc;

use connect_client::BaseUrl;
use connect_policy::Id;
use tokio_util::sync::CancellationToken;

pub use self::metrics::Metrics;
use crate::blobs::Blobs;
use crate::config::Config;
use crate::dispatch::Switchboard;
use crate::store::Store;

pub struct App {
    pub config: Arc<Config>,
    pub public_url: BaseUrl,
    pub store: Arc<Store>,
    pub blobs: Blobs,
    pub switchboard: Switchboard,
    pub metrics: Metrics,
    /// Cancelled when the server stops. Whatever holds a response open must end then.
    pub stopping: CancellationToken,
}

impl App {
    pub fn run_url(&self, run: &Id) -> String {
        format!("{}/runs/{run}", self.public_url)
    }
}
