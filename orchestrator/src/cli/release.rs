//! Runs `run release`, which lets the forge's CI run, and waits until a device has done that.

use std::time::Duration;

use anyhow::bail;
use connect_client::Client;
use connect_policy::Id;
use connect_protocol::status::CiState;
use tokio::time::{Instant, sleep};

use super::print::say;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How long the command waits for a device.
const PATIENCE: Duration = Duration::from_secs(60);

/// Asks for the release, and fails unless it has been done in time.
pub(super) async fn execute(client: &Client, id: &Id, seen: Option<String>) -> anyhow::Result<()> {
    let Some(asked) = client.release(id, seen).await?.ci else {
        bail!("the run has pushed nothing that holds CI");
    };
    let give_up_at = Instant::now() + PATIENCE;
    loop {
        let ci = client.run(id).await?.run.ci;
        let Some(ci) = ci.filter(|ci| ci.commit == asked.commit) else {
            bail!("the branch has moved on meanwhile; read it, and then ask again");
        };
        match (ci.state, ci.problem) {
            (CiState::Released, _) => return say!("CI may run on {}", ci.commit),
            (CiState::Held, Some(why)) => bail!("{why}"),
            (CiState::Held, None) => bail!("CI is held again; see `run show {id}`"),
            (CiState::Releasing, Some(why)) if Instant::now() > give_up_at => {
                bail!("the release has not worked yet, and will be tried again: {why}")
            }
            (CiState::Releasing, None) if Instant::now() > give_up_at => bail!(
                "no device has taken the release yet; it will be done once one is online \
                 whose policy lists the repository, and that has its forge if there is a pull request"
            ),
            (CiState::Releasing, _) => sleep(POLL_INTERVAL).await,
        }
    }
}
