//! Makes an image of a tar archive of its files.
//!
//! Podman is given a file's path. Of an archive that it is sent it keeps a copy in `/var/tmp` for good, and
//! version 4.3 makes an image of one that breaks off.

use std::io;
use std::path::Path;

use bollard::query_parameters::CreateImageOptionsBuilder;
use bytes::Bytes;
use connect_policy::ImageRef;
use fs_err::tokio::File;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use tempfile::NamedTempFile;
use tokio_util::io::{ReaderStream, StreamReader};

use super::find::IMPORT_TIME;
use crate::sandbox::docker::engine::{Engine, failed};
use crate::sandbox::docker::profile::Product;
use crate::sandbox::error::Error;

impl Engine {
    /// Makes an image of the archive in `file`, which the engine must see at the same absolute path.
    pub(crate) async fn import_file(&self, image: &ImageRef, file: &Path) -> Result<(), Error> {
        if Product::of(&self.about) == Product::Podman {
            return self.import_from(image, &file.to_string_lossy(), None).await;
        }
        let file = File::open(file).await.map_err(Error::ImageUnsaved)?;
        let archive = ReaderStream::with_capacity(file, 1 << 16);
        self.import_from(image, "-", Some(archive.boxed())).await
    }

    /// Makes an image of an archive as it comes. An error in the stream leaves no image.
    ///
    /// If the engine needs a file, that is in the folder `spool` for the time being.
    pub(in crate::sandbox::docker) async fn import(
        &self,
        image: &ImageRef,
        archive: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
        spool: &Path,
    ) -> Result<(), Error> {
        if Product::of(&self.about) == Product::Podman {
            let file = NamedTempFile::new_in(spool).map_err(Error::ImageUnsaved)?;
            let written = write_to_file(archive, file.path()).await;
            written.map_err(Error::ImageUnsaved)?;
            return self.import_file(image, file.path()).await;
        }
        self.import_from(image, "-", Some(archive.boxed())).await
    }

    /// `source` is a file's path, or `-` for the `body`.
    async fn import_from(
        &self,
        image: &ImageRef,
        source: &str,
        body: Option<BoxStream<'static, io::Result<Bytes>>>,
    ) -> Result<(), Error> {
        let options = CreateImageOptionsBuilder::new()
            .from_src(source)
            .repo(image.name())
            .tag(image.tag())
            .build();
        let docker = self.docker.clone().with_timeout(IMPORT_TIME);
        let updates = docker.create_image(Some(options), body.map(bollard::body_try_stream), None);
        let imported = updates.try_for_each(async |_| Ok(())).await;
        imported.map_err(failed("import the image"))
    }
}

/// Writes an archive to a file as it comes.
pub(super) async fn write_to_file(
    chunks: impl Stream<Item = io::Result<Bytes>>,
    path: &Path,
) -> io::Result<()> {
    let mut archive = StreamReader::new(Box::pin(chunks));
    let mut file = File::create(path).await?;
    tokio::io::copy_buf(&mut archive, &mut file).await?;
    Ok(())
}
