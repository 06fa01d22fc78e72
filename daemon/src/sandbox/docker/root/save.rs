//! Streams a stopped container's files out of the engine, through the filter, and back in as an image.

use std::io::{self, BufWriter};
use std::path::Path;

use bytes::Bytes;
use connect_policy::ImageRef;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::oneshot;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;

use super::archive;
use crate::sandbox::docker::engine::{Engine, describe};
use crate::sandbox::docker::images::find::IMPORT_TIME;
use crate::sandbox::docker::running::RunningSandbox;
use crate::sandbox::error::Error;
use crate::store::blocking;

/// The bytes that pass between the filter's thread and the runtime at once.
const CHUNK: usize = 256 << 10;

/// Makes the image `name` of the sandbox's files, and returns the space that they take.
///
/// Every process in it must be dead. A failure leaves no image.
pub(super) async fn save(
    engine: &Engine,
    sandbox: &RunningSandbox,
    name: &ImageRef,
    scratch: &Path,
) -> Result<u64, Error> {
    let allowance = sandbox.allowance.expect("it ran as root, and has stopped");
    let certificate = sandbox.certificate.clone();

    // Dropping this future ends the export, and with it the thread.
    let abandoned = CancellationToken::new();
    let docker = engine.docker.clone().with_timeout(IMPORT_TIME);
    let exported = docker
        .export_container(sandbox.container_name())
        .map_err(|error| io::Error::other(describe(&error)))
        .take_until(abandoned.clone().cancelled_owned());
    let _abandon_on_drop = abandoned.drop_guard();
    let exported = SyncIoBridge::new(StreamReader::new(Box::pin(exported)));

    let (to_import, from_filter) = tokio::io::duplex(CHUNK);
    let to_import = BufWriter::with_capacity(CHUNK, SyncIoBridge::new(to_import));
    let (confirm, confirmed) = oneshot::channel();
    let filtering = blocking(move || {
        let size = archive::filter(exported, to_import, allowance, certificate.as_deref())?;
        // Nobody listens if the import has already failed.
        let _ = confirm.send(());
        Ok(size)
    });

    // Without the filter's word the stream ends in an error, so that half an archive becomes no image.
    let ending = stream::once(async {
        confirmed.await.map_err(io::Error::other)?;
        Ok(Bytes::new())
    });
    let filtered = ReaderStream::with_capacity(from_filter, CHUNK).chain(ending);

    match tokio::join!(filtering, engine.import(name, filtered, scratch)) {
        (Ok(size), Ok(())) => Ok(size),
        // The filter's pipe broke because the import had failed.
        (Err(Error::ImageUnsaved(cause)), Err(error))
            if cause.kind() == io::ErrorKind::BrokenPipe =>
        {
            Err(error)
        }
        (Err(error), _) | (_, Err(error)) => Err(error),
    }
}
