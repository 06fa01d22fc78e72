//! Runs the recipe, which alone knows the way to Debian's packages.

use std::io;
use std::path::Path;
use std::pin::pin;

use anyhow::{Context, bail};
use connect_policy::ImageRef;
use futures_util::TryFutureExt;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use super::packages::Package;
use super::stock::StockRecipe;
use crate::cli::interruption::{interruption, unless};
use crate::cli::output::command_error;
use crate::sandbox::Engine;

const RECIPE: &str = include_str!("../../../../sandbox-image/recipe");

/// The release of Debian that the default image is.
const SUITE: &str = "bookworm";

/// The recipe's own status for a machine that lacks what mmdebstrap needs.
const CANNOT_BOOTSTRAP: i32 = 3;

/// Where the recipe gets its packages.
pub(super) struct Recipe<'a> {
    pub(super) mirror: Option<&'a str>,
    /// Whether a new image takes this machine's archive of security updates too.
    pub(super) with_security: bool,
    /// The stock image in which to run the recipe, even where mmdebstrap would do.
    pub(super) stock: Option<&'a ImageRef>,
}

impl Recipe<'_> {
    /// Makes the default image, with `packages` too, under the name `tag`.
    pub(super) async fn build(
        &self,
        engine: &Engine,
        packages: &[Package],
        tag: &ImageRef,
    ) -> anyhow::Result<()> {
        if let Some(stock) = self.in_stock_image(engine, SUITE, packages).await? {
            return stock.build(tag).await;
        }
        let mut command = self.command(packages);
        command.env("SECURITY", if self.with_security { "yes" } else { "" });
        // From here on a signal must not end the process, which would leave the archive behind.
        let mut interrupted = pin!(interruption()?);
        let archive = NamedTempFile::new().context("cannot make a temporary file")?;
        let recipe = command.stdout(archive.reopen()?).spawn();
        let mut recipe = recipe.context("cannot run sh")?;
        let ended = unless(&mut interrupted, recipe.wait().err_into()).await;
        if ended.is_err() {
            stop(&mut recipe).await;
        }
        let status = ended?;
        if !status.success() {
            bail!("the recipe failed ({status}); the lines above say why");
        }
        let import = engine.import_file(tag, archive.path());
        unless(interrupted, import.map_err(command_error)).await
    }

    /// Downloads to `folder/debs` what an image of the release `suite` lacks of `packages`.
    ///
    /// `folder/status` must be dpkg's list of what that image has.
    pub(super) async fn download(
        &self,
        engine: &Engine,
        packages: &[Package],
        suite: &str,
        folder: &Path,
    ) -> anyhow::Result<()> {
        if let Some(stock) = self.in_stock_image(engine, suite, packages).await? {
            return stock.download(folder).await;
        }
        let mut command = self.command(packages);
        command.env("DOWNLOAD_IN", folder).env("SUITE", suite);
        // The image may have security updates, and a package's headers must be of its very version.
        command.env("SECURITY", "yes");
        let status = command.stdout(io::stderr()).status().await;
        if !status.context("cannot run sh")?.success() {
            bail!("the packages could not be downloaded; the lines above say why");
        }
        Ok(())
    }

    /// Returns the way to run the recipe in a container, unless it is to run on this machine.
    async fn in_stock_image<'b>(
        &'b self,
        engine: &'b Engine,
        suite: &'b str,
        packages: &'b [Package],
    ) -> anyhow::Result<Option<StockRecipe<'b>>> {
        let image = match self.stock {
            Some(named) => named.clone(),
            None if self.can_bootstrap().await? => return Ok(None),
            None => {
                let usual = format!("debian:{suite}-slim");
                eprintln!(
                    "this machine lacks mmdebstrap or Debian's current keys, so the packages come through {usual}"
                );
                usual.parse()?
            }
        };
        Ok(Some(StockRecipe {
            recipe: RECIPE,
            engine,
            image,
            suite,
            mirror: self.mirror,
            packages,
        }))
    }

    /// Asks the recipe whether this machine has what mmdebstrap needs.
    async fn can_bootstrap(&self) -> anyhow::Result<bool> {
        let status = self.command(&[]).env("ONLY_CHECK", "yes").status().await;
        Ok(status.context("cannot run sh")?.code() != Some(CANNOT_BOOTSTRAP))
    }

    fn command(&self, packages: &[Package]) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", RECIPE, "recipe"]);
        shell.args(packages.iter().map(Package::as_str));
        for setting in ["DOWNLOAD_IN", "IN_STOCK_IMAGE", "ONLY_CHECK", "SUITE"] {
            shell.env_remove(setting);
        }
        if let Some(mirror) = self.mirror {
            shell.env("MIRROR", mirror);
        }
        shell.kill_on_drop(true);
        shell
    }
}

/// Asks the recipe to end, and waits for it. If it were killed, mmdebstrap would leave its files and mounts.
async fn stop(recipe: &mut Child) {
    let process = recipe.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    // Either fails only if the recipe has ended already.
    if let Some(process) = process {
        let _ = kill_process(process, Signal::TERM);
    }
    let _ = recipe.wait().await;
}
