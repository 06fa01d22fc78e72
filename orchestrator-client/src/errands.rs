//! Makes the calls with which a device takes errands on a forge. Each is safe to repeat.

use connect_policy::Id;
use connect_protocol::errands::{Errand, ErrandClaim, ErrandOffer, ErrandResult};
use reqwest::Method;

use crate::client::{Client, fetch_json};
use crate::error::Error;

impl Client {
    /// Asks for an errand. The orchestrator holds the call for a while if it has none.
    pub async fn claim_errand(&self, claim: &ErrandClaim) -> Result<Option<Errand>, Error> {
        let offer: ErrandOffer = self.post("device/errands", claim).await?;
        Ok(offer.errand)
    }

    /// Reports how an errand ended.
    pub async fn report_errand(&self, errand: &Id, result: &ErrandResult) -> Result<(), Error> {
        let request = self.request(Method::PUT, &format!("device/errands/{errand}"));
        fetch_json(request.json(result)).await
    }
}
