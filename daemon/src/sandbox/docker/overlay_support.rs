//! Finds out, once for each engine, whether it can mount overlays of the state folder.
//!
//! The answer is kept in the cache until the machine restarts. The probe is a container that starts no
//! program: the shim only reports what is mounted.

use fs_err as fs;
use tokio::sync::OnceCell;

use super::container::{Container, ContainerContext};
use super::discovery;
use super::provision::Provision;
use super::volume::VolumeMaker;
use crate::config::Workspaces;
use crate::sandbox::context::SandboxContext;
use crate::sandbox::error::Error;
use crate::store::{Entry, StateError};

/// Where the probe mounts its overlay. No image is likely to have a link there.
const TARGET: &str = "/.connectd-probe";

/// As many layers as a workspace can have, because an overlay's options must fit in one page.
const LAYERS: usize = 12;

/// The file that the cache's entry has if overlays work.
const WORKS: &str = "works";

/// One attempt's knowledge of whether to use overlays. It never changes during the attempt.
#[derive(Default)]
pub(super) struct OverlaySupport(OnceCell<Answer>);

struct Answer {
    works: bool,
    entry: Entry,
}

impl OverlaySupport {
    /// Returns whether to use overlays. `for_probe` is awaited only if the engine has yet to be tried.
    pub(super) async fn get<'a>(
        &self,
        context: &SandboxContext<'_>,
        for_probe: impl Future<Output = Result<ContainerContext<'a>, Error>>,
    ) -> Result<bool, Error> {
        match context.config.workspaces {
            Workspaces::Overlay => Ok(true),
            Workspaces::Checkout => Ok(false),
            Workspaces::Auto => {
                let answer = self
                    .0
                    .get_or_try_init(|| recall_or_probe(context, for_probe))
                    .await?;
                Ok(answer.works)
            }
        }
    }

    /// Has the next attempt try the engine again, because an overlay has failed after all.
    pub(super) fn forget(&self) {
        if let Some(answer) = self.0.get() {
            answer.entry.invalidate();
        }
    }
}

async fn recall_or_probe<'a>(
    context: &SandboxContext<'_>,
    for_probe: impl Future<Output = Result<ContainerContext<'a>, Error>>,
) -> Result<Answer, Error> {
    let runtime = context
        .grant
        .runtime
        .as_ref()
        .map_or("", |name| name.as_str());
    // If there is no address, connecting fails and says why.
    let address = discovery::address().unwrap_or_default();
    let entry = context.cache.open("overlays", &[&address, runtime]).await?;
    let mark = entry.data().join(WORKS);
    if !entry.is_ready() {
        // Before the lock is taken, so that no other attempt waits for this one's image.
        let for_probe = for_probe.await?;
        let drafting = async { entry.draft().await.map_err(StateError) };
        if let Some(draft) = context.events.unless_ended(drafting).await? {
            if probe(&for_probe).await? {
                fs::write(&mark, "")?;
            }
            draft.finish().await?;
        }
    }
    Ok(Answer {
        works: mark.exists(),
        entry,
    })
}

/// Returns whether overlays suit the engine, and it mounts one in a container as it is asked to.
async fn probe(context: &ContainerContext<'_>) -> Result<bool, Error> {
    if !context.profile.suits_overlays() {
        return Ok(false);
    }
    let scratch = context.sandbox.scratch;
    let layers: Vec<_> = (0..LAYERS).map(|_| scratch.fresh("probe-layer")).collect();
    for layer in &layers {
        fs::create_dir(layer)?;
    }
    let maker = VolumeMaker {
        scratch,
        overlays: true,
    };
    let provision = Provision {
        volumes: vec![maker.layered(TARGET, layers).await?],
        ..Provision::bare()
    };

    match Container::start(context, &provision, None).await {
        Ok(container) => {
            container.discard().await?;
            Ok(true)
        }
        Err(error) if error.is_about_an_overlay() => {
            let note = format!("using plain checkouts, because {error}");
            context.sandbox.events.note(note);
            Ok(false)
        }
        Err(error) => Err(error),
    }
}
