//! Runs the recipe in a container of a stock Debian image, for a machine that has no mmdebstrap.
//!
//! The container shares the host's network, so it reaches the mirror and the proxy that the host does.

use std::path::Path;

use anyhow::{Context, ensure};
use connect_policy::ImageRef;
use fs_err::File;
use futures_util::TryFutureExt;
use tempfile::NamedTempFile;

use super::packages::Package;
use crate::cli::interruption::{interruption, unless};
use crate::cli::output::{command_error, show_output};
use crate::sandbox::{Engine, Extension, Network};

/// The variables by which apt finds a proxy.
const PROXIES: [&str; 3] = ["http_proxy", "https_proxy", "no_proxy"];

/// The container's folder for a download.
const DOWNLOAD_IN: &str = "/tmp";

/// One run of the recipe in a container.
pub(super) struct StockRecipe<'a> {
    /// The recipe's text.
    pub(super) recipe: &'a str,
    pub(super) engine: &'a Engine,
    pub(super) image: ImageRef,
    /// The release that `image` must be.
    pub(super) suite: &'a str,
    pub(super) mirror: Option<&'a str>,
    pub(super) packages: &'a [Package],
}

impl StockRecipe<'_> {
    /// Makes the default image, with the packages too, under the name `tag`.
    pub(super) async fn build(&self, tag: &ImageRef) -> anyhow::Result<()> {
        // The files alone are kept, because the container's settings name the mirror and the proxy.
        let archive = NamedTempFile::new().context("cannot make a temporary file")?;
        let work = async |container: &Extension| {
            run(container).await?;
            let exported = container.export(archive.path()).await;
            exported.map_err(command_error)
        };
        self.in_container(Vec::new(), work).await?;
        let import = self.engine.import_file(tag, archive.path());
        unless(interruption()?, import.map_err(command_error)).await
    }

    /// Downloads to `folder/debs` what an image lacks of the packages. `folder/status` is dpkg's list of what it has.
    pub(super) async fn download(&self, folder: &Path) -> anyhow::Result<()> {
        let archive = folder.join("transfer.tar");
        let mut packer = tar::Builder::new(File::create(&archive)?);
        packer.mode(tar::HeaderMode::Deterministic);
        packer.append_path_with_name(folder.join("status"), "status")?;
        packer.finish()?;

        let work = async |container: &Extension| {
            let uploaded = container.upload(&archive, DOWNLOAD_IN).await;
            uploaded.map_err(command_error)?;
            run(container).await?;
            let debs = format!("{DOWNLOAD_IN}/debs");
            let downloaded = container.download(&debs, &archive).await;
            downloaded.map_err(command_error)
        };
        let variables = vec![format!("DOWNLOAD_IN={DOWNLOAD_IN}")];
        self.in_container(variables, work).await?;
        Ok(tar::Archive::new(File::open(&archive)?).unpack(folder)?)
    }

    /// Creates the container with more `variables`, does `work` with it, and removes it.
    async fn in_container(
        &self,
        mut variables: Vec<String>,
        work: impl AsyncFnOnce(&Extension) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let found = self.engine.find_or_pull_public(&self.image).await;
        let image = found.map_err(command_error).with_context(|| {
            let name = &self.image;
            format!("cannot get {name} (name another stock Debian image with --stock, or install mmdebstrap)")
        })?;
        variables.extend(self.variables());
        // A package's name has nothing that a shell expands between double quotes.
        let quoted = self
            .packages
            .iter()
            .map(|each| format!("\"{}\"", each.as_str()));
        let arguments = quoted.collect::<Vec<_>>().join(" ");
        let script = format!("set -- {arguments}\n{}", self.recipe);

        let interrupted = interruption()?;
        let network = Network::Host { variables };
        let container = Extension::create(self.engine, &image, &script, network).await;
        let container = container.map_err(command_error)?;
        let done = unless(interrupted, work(&container)).await;
        let removed = container.remove().await;
        done?;
        removed.map_err(command_error)
    }

    fn variables(&self) -> Vec<String> {
        let mut variables = vec![
            "IN_STOCK_IMAGE=yes".to_owned(),
            format!("SUITE={}", self.suite),
        ];
        variables.extend(self.mirror.map(|mirror| format!("MIRROR={mirror}")));
        for name in PROXIES {
            let value = std::env::var(name).or_else(|_| std::env::var(name.to_uppercase()));
            variables.extend(value.map(|value| format!("{name}={value}")));
        }
        variables
    }
}

async fn run(container: &Extension) -> anyhow::Result<()> {
    let has_succeeded = container.run(show_output).await.map_err(command_error)?;
    ensure!(has_succeeded, "the recipe failed; the lines above say why");
    Ok(())
}
