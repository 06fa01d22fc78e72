//! What requests and background tasks share.

use std::sync::Arc;

use connect_client::BaseUrl;
use connect_policy::Id;

use crate::blobs::Blobs;
use crate::config::Config;
use crate::dispatch::Switchboard;
use crate::store::Store;

pub struct App {
    pub config: Arc<Config>,
    pub public_url: BaseUrl,
    pub admin_sha256: String,
    pub store: Store,
    pub blobs: Blobs,
    pub switchboard: Switchboard,
}

impl App {
    pub fn run_url(&self, run: &Id) -> String {
        format!("{}/runs/{run}", self.public_url)
    }
}
