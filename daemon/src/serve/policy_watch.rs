//! Reloads the policy when its files change, where nobody is there to send SIGHUP.
//!
//! It reads them again and again. Kubernetes replaces a file by turning a link, which no event on the
//! file's own path would show.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::service::Service;
use crate::config::Policies;
use crate::store::blocking;

const PAUSE: Duration = Duration::from_secs(1);

/// Reloads after each change that two readings in a row agree on, so that a file is not taken while it is
/// being written. It never returns.
pub(crate) async fn reload_on_change(service: Arc<Service>) {
    let mut acted_on = service.policies.borrow().to_string();
    let mut last = acted_on.clone();
    loop {
        sleep(PAUSE).await;
        let reading = describe_files(&service).await;
        if reading == last && reading != acted_on {
            service.reload_and_wait().await;
            acted_on.clone_from(&reading);
        }
        last = reading;
    }
}

/// Returns the names and hashes of the policy's files, or else their mistake.
async fn describe_files(service: &Service) -> String {
    let path = service.machine.config.policy.clone();
    match blocking(move || Policies::load(path.as_deref())).await {
        Ok(policies) => policies.to_string(),
        Err(mistake) => mistake.to_string(),
    }
}
