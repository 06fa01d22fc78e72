//! Adds Debian packages to an image.
//!
//! The host downloads them, and a container without a network installs them. So the engine's containers need no
//! route, and no address, credential or proxy of the mirror's ever enters the image.

use std::io;
use std::path::Path;

use anyhow::{Context, bail};
use connect_policy::ImageRef;
use fs_err as fs;

use super::packages::Package;
use super::recipe::Recipe;
use crate::cli::interruption::{interruption, unless};
use crate::cli::output::{command_error, show_output};
use crate::sandbox::{Engine, Extension, Network};

const DPKG_STATUS: &str = "/var/lib/dpkg/status";
const OS_RELEASE: [&str; 2] = ["/usr/lib/os-release", "/etc/os-release"];

/// The folder that the packages are brought into, and the folder around it.
const DEBS: &str = "connectd-debs";
const APT_CACHE: &str = "/var/cache/apt";

/// Installs them. apt finds the order, and gets no sources in which to look for anything else.
const INSTALL: &str = r#"
export DEBIAN_FRONTEND=noninteractive PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
apt-get install --quiet --yes --no-install-recommends --allow-downgrades \
    -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/dev/null \
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o Dpkg::Use-Pty=false \
    -o Dpkg::Options::=--force-confold /var/cache/apt/connectd-debs/*.deb
rm -r /var/cache/apt/connectd-debs
"#;

/// Gives the name `tag` to `source` with `packages`. Returns whether any was missing.
pub(super) async fn add(
    engine: &Engine,
    recipe: &Recipe<'_>,
    source: &ImageRef,
    packages: &[Package],
    tag: &ImageRef,
) -> anyhow::Result<bool> {
    let earlier = id_of(engine, tag).await?;
    let image = engine.find(source).await.map_err(command_error)?;
    let image = image.context("this machine has no such image; pull or build it first")?;

    let interrupted = interruption()?;
    let extension = Extension::create(engine, &image, INSTALL, Network::None).await;
    let extension = extension.map_err(command_error)?;
    let adding = async {
        let has_added = install(engine, &extension, recipe, packages).await?;
        // Going on would undo what the other build has added.
        if id_of(engine, tag).await? != earlier {
            bail!("something else has changed {tag} meanwhile; run this again");
        }
        let named = if has_added {
            extension.commit(tag).await
        } else {
            engine.tag(&image.id, tag).await
        };
        named.map_err(command_error)?;
        Ok(has_added)
    };
    let added = unless(interrupted, adding).await;
    let removed = extension.remove().await;
    let has_added = added?;
    removed.map_err(command_error)?;
    Ok(has_added)
}

/// Installs in the container what it lacks of `packages`. Returns whether it lacked anything.
async fn install(
    engine: &Engine,
    extension: &Extension,
    recipe: &Recipe<'_>,
    packages: &[Package],
) -> anyhow::Result<bool> {
    let Some(status) = read_text(extension, DPKG_STATUS).await? else {
        bail!(
            "it is not made of Debian packages; name another with --from, or start again with --fresh"
        );
    };
    let mut missing = packages.to_vec();
    missing.retain(|package| !package.is_in(&status));
    if missing.is_empty() {
        return Ok(false);
    }

    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    fs::write(folder.path().join("status"), status)?;
    let suite = suite_of(extension).await?;
    recipe
        .download(engine, &missing, &suite, folder.path())
        .await?;

    let archive = folder.path().join("debs.tar");
    // A name can also stand for a package that the image has under another.
    if pack(&folder.path().join("debs"), &archive)? == 0 {
        return Ok(false);
    }
    let uploaded = extension.upload(&archive, APT_CACHE).await;
    uploaded.map_err(command_error)?;

    if !extension.run(show_output).await.map_err(command_error)? {
        bail!("the packages could not be installed; the lines above say why");
    }
    Ok(true)
}

/// Returns the name of the image's release, such as `bookworm`.
async fn suite_of(extension: &Extension) -> anyhow::Result<String> {
    for path in OS_RELEASE {
        let text = read_text(extension, path).await?.unwrap_or_default();
        let mut lines = text.lines();
        let value = lines.find_map(|line| line.strip_prefix("VERSION_CODENAME="));
        let suite = value.unwrap_or_default().trim_matches(['"', '\'']);
        if !suite.is_empty() && suite.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return Ok(suite.to_owned());
        }
    }
    bail!("its os-release names no release; name another with --from, or start again with --fresh")
}

/// Writes a tar archive of the packages in `folder`, and returns their number.
fn pack(folder: &Path, archive: &Path) -> io::Result<usize> {
    let mut archive = tar::Builder::new(fs::File::create(archive)?);
    // The files become root's, whoever downloaded them.
    archive.mode(tar::HeaderMode::Deterministic);
    let mut count = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            count += 1;
            archive.append_path_with_name(path, format!("{DEBS}/{count}.deb"))?;
        }
    }
    archive.finish()?;
    Ok(count)
}

async fn read_text(extension: &Extension, path: &str) -> anyhow::Result<Option<String>> {
    let content = extension.read(path).await.map_err(command_error)?;
    Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

async fn id_of(engine: &Engine, name: &ImageRef) -> anyhow::Result<Option<String>> {
    let found = engine.find(name).await.map_err(command_error)?;
    Ok(found.map(|image| image.id))
}
