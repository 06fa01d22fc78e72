//! Copies out the folders that an image leaves for its tools to write, such as the `rust` image's `CARGO_HOME`.
//!
//! The container's own files stay read-only. Each such folder is copied out of the image once, and an
//! attempt gets a private view of the copy, which the disk watch sees and which is thrown away.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bollard::query_parameters::{
    ContainerArchiveInfoOptionsBuilder, CreateContainerOptions, DownloadFromContainerOptionsBuilder,
};
use fs_err as fs;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;

use super::candidates::{Candidates, MoreFolders, Wanted, candidates, is_free_for_mount};
use super::owners;
use crate::sandbox::docker::container::ContainerContext;
use crate::sandbox::docker::engine::{self, Engine, see_through};
use crate::sandbox::docker::owner::Owner;
use crate::sandbox::docker::{podman, settings};
use crate::sandbox::error::Error;
use crate::store::{Draft, Entry, blocking, digest};

/// The engine gives a file's mode as Go does, with this bit for a folder.
const MODE_OF_FOLDER: u32 = 1 << 31;
/// The same for a link.
const MODE_OF_LINK: u32 = 1 << 27;

const OTHERS_MAY_WRITE: u32 = 0o002;
const OTHERS_MAY_ENTER: u32 = 0o001;

/// The length of a header in a tar archive.
const TAR_HEADER: usize = 512;

/// The writable folders of one image. Their copies stay for as long as this lives.
pub(in crate::sandbox::docker) struct ImageFolders {
    pub(in crate::sandbox::docker) folders: Vec<WritableFolder>,
    _in_use: Entry,
}

/// A folder that a sandbox may write.
#[derive(Clone)]
pub(in crate::sandbox::docker) struct WritableFolder {
    /// Its path in the container.
    pub(in crate::sandbox::docker) target: String,
    /// The host's folder with the image's files for it. `None` if it starts empty.
    pub(in crate::sandbox::docker) content: Option<PathBuf>,
}

impl WritableFolder {
    /// Returns a folder that starts empty.
    pub(in crate::sandbox::docker) fn empty(target: &str) -> Self {
        Self {
            target: target.to_owned(),
            content: None,
        }
    }
}

/// Returns the image's writable folders, and copies them out unless the cache has them.
///
/// It gives up by itself when the attempt is ended.
pub(in crate::sandbox::docker) async fn copy_out_of_image(
    context: &ContainerContext<'_>,
    more: &MoreFolders,
) -> Result<ImageFolders, Error> {
    let candidates = candidates(context.image, more);
    let owner = Owner::of_sandboxes().uid.to_string();
    let key = [context.image.id.as_str(), &owner, &format!("{more:?}")];
    let entry = context
        .sandbox
        .cache
        .open("image-folders", &key)
        .await
        .map_err(Error::ImageFolders)?;

    // Another attempt may be copying them now.
    let drafting = entry.draft().map_err(Error::ImageFolders);
    if let Some(draft) = context.sandbox.events.unless_ended(drafting).await? {
        fill(context, candidates.clone(), &entry, draft).await?;
    }

    let mut folders = Vec::new();
    for target in candidates.into_keys() {
        let place = place_of(&entry, target);
        if place.exists() {
            // A place has the folder itself, under its own name.
            let content = first_entry(&place).filter(|copy| first_entry(copy).is_some());
            folders.push(WritableFolder {
                target: target.to_owned(),
                content,
            });
        }
    }
    Ok(ImageFolders {
        folders,
        _in_use: entry,
    })
}

/// Fills the cache's entry from a container that is never started.
async fn fill(
    context: &ContainerContext<'_>,
    mut candidates: Candidates<'_>,
    entry: &Entry,
    draft: Draft,
) -> Result<(), Error> {
    owners::look_from_inside(context, &mut candidates).await?;
    let engine = context.engine;
    let events = &context.sandbox.events;
    let settings = settings::bare(
        context.profile,
        &context.image.id,
        "0:0".to_owned(),
        podman::mounts_to_read_image(context.profile, context.image),
        engine.labels(context.sandbox.attempt),
    );
    let creating = engine
        .docker
        .create_container(None::<CreateContainerOptions>, settings);
    let container = see_through(events, creating.map_err(engine::failed("read the image")))
        .await?
        .id;

    let reader = ImageReader {
        engine,
        container: &container,
    };
    let copying = reader
        .copy_all(&candidates, entry, draft)
        .map_err(Error::ImageFolders);
    let copied = events.unless_ended(copying).await;
    see_through(events, engine.remove(&container)).await?;
    Ok(copied?)
}

/// Reads an image's files through a container of it.
struct ImageReader<'a> {
    engine: &'a Engine,
    container: &'a str,
}

/// What an image has at a path.
enum Found {
    Nothing,
    Folder,
    /// A link, with the path that it leads to in the end.
    Link(String),
    File,
}

impl ImageReader<'_> {
    async fn copy_all(
        &self,
        candidates: &Candidates<'_>,
        entry: &Entry,
        mut draft: Draft,
    ) -> io::Result<()> {
        let mut has_copies = false;
        for (path, &wanted) in candidates {
            let covers = |outer: &&str| {
                Path::new(path).starts_with(outer) && place_of(entry, outer).exists()
            };
            // A volume is never covered by the folder around it: the engine mounts something there in any case.
            if !wanted.always && candidates.keys().any(covers) {
                continue;
            }
            let place = place_of(entry, path);
            draft = self.copy_one(path, wanted, &place, draft).await?;
            has_copies |= first_entry(&place).is_some();
        }
        draft.finish().await?;
        // Keeping takes a sync of the disk, which costs more than looking at the image again.
        if has_copies {
            entry.keep().await?;
        }
        Ok(())
    }

    /// Creates `place` if `path` is to be writable, with what the image has there.
    async fn copy_one(
        &self,
        path: &str,
        wanted: Wanted,
        place: &Path,
        mut draft: Draft,
    ) -> io::Result<Draft> {
        match self.look_at(path).await? {
            Found::Nothing if wanted.always || wanted.temporary => fs::create_dir(place)?,
            Found::Folder => {
                if wanted.always || wanted.if_there || wanted.if_open || wanted.if_closed {
                    draft = self.download(path, wanted, place, draft).await?;
                }
                if wanted.temporary {
                    fs::create_dir_all(place)?;
                }
            }
            // A mount at a link covers the link's target, so it must have the target's files.
            Found::Link(target) if is_free_for_mount(&target) => {
                let if_open = wanted.if_open || wanted.temporary;
                draft = self
                    .download(&target, Wanted { if_open, ..wanted }, place, draft)
                    .await?;
            }
            Found::Nothing | Found::Link(_) | Found::File => {}
        }
        Ok(draft)
    }

    async fn look_at(&self, path: &str) -> io::Result<Found> {
        let options = ContainerArchiveInfoOptionsBuilder::new().path(path).build();
        let error = match self
            .engine
            .docker
            .get_container_archive_info(self.container, Some(options))
            .await
        {
            Ok(found) if found.file_mode & MODE_OF_FOLDER != 0 => return Ok(Found::Folder),
            Ok(found) if found.file_mode & MODE_OF_LINK != 0 => {
                return Ok(Found::Link(found.link_target));
            }
            Ok(_) => return Ok(Found::File),
            Err(error) if engine::is_missing(&error) => return Ok(Found::Nothing),
            Err(error) => error,
        };
        // For a path that leads through a file, the engine gives an error without a text.
        if let Some(above) = Path::new(path).parent().and_then(Path::to_str)
            && let Ok(Found::File) = Box::pin(self.look_at(above)).await
        {
            return Ok(Found::File);
        }
        Err(io::Error::other(format!(
            "the engine cannot find the end of {path}: {error}"
        )))
    }

    /// Unpacks the folder `path` in `place`, if its owner and mode make it wanted.
    ///
    /// The thread that unpacks has the `draft` until it is done, so that nobody else fills the entry meanwhile.
    async fn download(
        &self,
        path: &str,
        wanted: Wanted,
        place: &Path,
        draft: Draft,
    ) -> io::Result<Draft> {
        let options = DownloadFromContainerOptionsBuilder::new()
            .path(path)
            .build();
        let archive = self
            .engine
            .docker
            .download_from_container(self.container, Some(options));

        // Dropping this future ends the archive, and with it the thread.
        let abandoned = CancellationToken::new();
        let archive = archive
            .map_err(engine::as_io_error)
            .take_until(abandoned.clone().cancelled_owned());
        let _abandon_on_drop = abandoned.drop_guard();

        let archive = SyncIoBridge::new(StreamReader::new(Box::pin(archive)));
        let place = place.to_owned();
        blocking(move || {
            unpack_if_wanted(archive, wanted, &place)?;
            Ok(draft)
        })
        .await
    }
}

/// Unpacks an archive of one folder, unless its first header shows that the folder is not wanted.
fn unpack_if_wanted(mut archive: impl Read, wanted: Wanted, place: &Path) -> io::Result<()> {
    let mut first = [0; TAR_HEADER];
    match archive.read_exact(&mut first) {
        Ok(()) => {}
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        Err(_) if wanted.always => return fs::create_dir(place),
        Err(_) => return Ok(()),
    }
    let header = tar::Header::from_byte_slice(&first);
    let is_not_roots = wanted.is_not_roots || header.uid()? != 0;
    let is_open = header.mode()? & OTHERS_MAY_WRITE != 0 || is_not_roots;
    let is_closed = header.mode()? & OTHERS_MAY_ENTER == 0;
    let is_wanted = wanted.always
        || wanted.if_there
        || (wanted.if_open && is_open)
        || (wanted.if_closed && is_closed);
    if header.entry_type().is_dir() && is_wanted {
        fs::create_dir(place)?;
        tar::Archive::new(first.as_slice().chain(archive)).unpack(place)?;
        Owner::of_sandboxes().give(place)?;
    }
    Ok(())
}

/// Returns the folder of the cache's entry that has the copy of the image's `path`.
fn place_of(entry: &Entry, path: &str) -> PathBuf {
    entry.data().join(digest(&[path]))
}

fn first_entry(folder: &Path) -> Option<PathBuf> {
    let entry = fs::read_dir(folder).ok()?.next()?.ok()?;
    Some(entry.path())
}
