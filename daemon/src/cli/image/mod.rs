//! Runs `connectd image build`, which makes the default image from Debian's packages, or adds some to an image.

mod add;
mod packages;
mod recipe;
mod stock;

use std::process::ExitCode;

use anyhow::{Context, bail};
use connect_policy::{ImageRef, ROOT_SETUP_IMAGE};

use self::packages::{Package, PackageList};
use self::recipe::Recipe;
use super::output::command_error;
use crate::config::Config;
use crate::sandbox::Engine;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Build localhost/connectd-base, or add Debian packages to an image
    ///
    /// The default image is Debian with git, curl, make, Python 3 with pip and venv, ripgrep, jq, patch, ps
    /// and unzip. Without --include, it is built anew.
    Build(Build),
}

#[derive(Debug, clap::Args)]
pub(super) struct Build {
    /// Debian packages to add: to the image --tag if it exists, else to the default image
    #[arg(long, value_name = "PACKAGES")]
    include: Vec<PackageList>,
    /// The name of the result
    #[arg(long, default_value_t, value_name = "IMAGE")]
    tag: ImageRef,
    /// Add the packages to this image of the machine's instead
    #[arg(long, value_name = "IMAGE", requires = "include")]
    from: Option<ImageRef>,
    /// Start again from Debian's packages, with their security updates; drops what was added before
    #[arg(long, conflicts_with = "from")]
    fresh: bool,
    /// A Debian mirror [default: this machine's on Debian, else Debian's own]
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// Get the packages in a container of this stock Debian image, and not with mmdebstrap
    ///
    /// Without it, a machine that lacks mmdebstrap or Debian's current keys uses debian:bookworm-slim.
    #[arg(long, value_name = "IMAGE")]
    stock: Option<ImageRef>,
}

/// Makes the image that `command` asks for. A failure leaves the image that had its name.
pub(super) async fn run(config: Config, command: Command) -> anyhow::Result<ExitCode> {
    let Command::Build(build) = command;
    let tag = &build.tag;
    if tag.digest().is_some() || tag.name() == ROOT_SETUP_IMAGE {
        bail!("an image cannot be given the name {tag}; write --tag localhost/NAME");
    }
    let engine = Engine::connect(&config.state_dir)
        .await
        .map_err(command_error)?;
    let packages: Vec<Package> = build
        .include
        .iter()
        .flat_map(|list| list.0.clone())
        .collect();
    let recipe = Recipe {
        mirror: build.mirror.as_deref(),
        with_security: build.fresh,
        stock: build.stock.as_ref(),
    };

    let starts_again = build.fresh || build.include.is_empty();
    if starts_again {
        recipe.build(&engine, &packages, tag).await?;
    } else {
        let source = find_source(&engine, &recipe, &build).await?;
        let adding = add::add(&engine, &recipe, &source, &packages, tag).await;
        let has_added = adding.with_context(|| format!("cannot add to {source}"))?;
        if !has_added {
            println!("{tag} has these packages");
            return Ok(ExitCode::SUCCESS);
        }
    }
    println!("built {tag}");
    Ok(ExitCode::SUCCESS)
}

/// Returns the image to add to. If that is the default image, it is built unless it is there.
async fn find_source(
    engine: &Engine,
    recipe: &Recipe<'_>,
    build: &Build,
) -> anyhow::Result<ImageRef> {
    let exists = async |name| {
        let found = engine.find(name).await.map_err(command_error)?;
        anyhow::Ok(found.is_some())
    };
    let default = ImageRef::default();
    let source = match &build.from {
        Some(from) => from,
        None if exists(&build.tag).await? => &build.tag,
        None => &default,
    };
    if *source == default && !exists(source).await? {
        recipe.build(engine, &[], source).await?;
        println!("built {source}");
    }
    Ok(source.clone())
}
