//! Finds out which of an image's folders are not root's, on Podman.
//!
//! Its archive of a container's files gives them all to the container's user. So the shim is asked, in a container
//! that starts no program.

use futures_util::future::join_all;

use super::candidates::Candidates;
use crate::sandbox::docker::container::{Container, ContainerContext};
use crate::sandbox::docker::profile::Product;
use crate::sandbox::docker::provision::Provision;
use crate::sandbox::error::Error;

/// Marks the `candidates` that root does not own, if the engine's archive will not show that.
pub(super) async fn look_from_inside(
    context: &ContainerContext<'_>,
    candidates: &mut Candidates<'_>,
) -> Result<(), Error> {
    let depends_on_owner = candidates.values().any(|wanted| wanted.if_open);
    if context.profile.product != Product::Podman || !depends_on_owner {
        return Ok(());
    }
    let container = Container::start(context, &Provision::bare(), None).await?;
    let shim = container.shim();
    // Under a rootless engine, root's files have another id inside.
    let top = shim.inspect("/").await;
    let questions: Vec<_> = candidates.keys().map(|path| shim.inspect(path)).collect();
    let answers = join_all(questions).await;
    container.discard().await?;

    let roots_id = top.map_err(Error::of_shim("look at the image"))?.owner;
    for (wanted, answer) in candidates.values_mut().zip(answers) {
        // Most are not in the image at all.
        wanted.is_not_roots = answer.is_ok_and(|found| found.owner != roots_id);
    }
    Ok(())
}
