//! Runs the recipe, which alone knows the way to Debian's packages.

use std::io::{self, Write};
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, bail};
use bytes::Bytes;
use connect_policy::ImageRef;
use futures_util::{StreamExt, stream};
use tokio::process::{Child, Command};
use tokio::sync::oneshot;
use tokio_util::io::ReaderStream;

use super::packages::Package;
use super::stock::StockRecipe;
use crate::cli::output::command_error;
use crate::sandbox::Engine;

pub(super) const RECIPE: &str = include_str!("../../../../sandbox-image/recipe");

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
        let started = command.stdout(Stdio::piped()).spawn();
        let mut recipe = started.context("cannot run sh")?;

        let output = recipe.stdout.take().expect("it is piped");
        let archive = ReaderStream::with_capacity(output, 1 << 16);
        let (report_failure, mut failure) = oneshot::channel();
        let ending = stream::once(end_of_archive(recipe, report_failure));
        let imported = engine.import(tag, archive.chain(ending)).await;
        // The engine's error would only say that its input broke off.
        if let Ok(status) = failure.try_recv() {
            bail!("the recipe failed ({status}); the lines above say why");
        }
        imported.map_err(command_error)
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
                eprintln!("this machine lacks mmdebstrap or Debian's current keys, so the packages come through {usual}");
                usual.parse()?
            }
        };
        Ok(Some(StockRecipe {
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

/// Shows a container's output. Losing it is no reason to give up.
pub(super) fn show(output: &[u8]) {
    drop(io::stderr().write_all(output));
}

/// Waits for the recipe, and gives the last item of the archive's stream.
///
/// That is an error if the recipe failed, because half an archive must not become an image.
async fn end_of_archive(
    mut recipe: Child,
    report_failure: oneshot::Sender<ExitStatus>,
) -> io::Result<Bytes> {
    let status = recipe.wait().await?;
    if status.success() {
        return Ok(Bytes::new());
    }
    // Nobody listens if the import has already failed.
    let _ = report_failure.send(status);
    Err(io::Error::other(status.to_string()))
}
