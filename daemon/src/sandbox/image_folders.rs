//! The folders that an image leaves for its tools to write, such as the `rust` image's `CARGO_HOME`.
//!
//! The container's own files stay read-only. Each such folder is copied out of the image once, and
//! an attempt gets a private view of the copy, which the disk watch sees and which is thrown away.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use bollard::query_parameters::{CreateContainerOptions, DownloadFromContainerOptionsBuilder};
use connect_policy::Id;
use connect_protocol::{Reason, ReasonCode};
use connect_shim::{HOME, INBOX, OUTBOX, PROVIDED, WORKSPACE};
use futures_util::TryStreamExt;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::engine::{describe, failed, is_missing};
use super::provision::DEFAULT_PATH;
use super::{Engine, Image, settings};
use crate::journal::Events;
use crate::store::{Cache, Entry, Owner, blocking, digest};

/// The sandbox has mounts of its own at these, below them or above them.
const TAKEN: [&str; 10] =
    [WORKSPACE, INBOX, OUTBOX, HOME, PROVIDED, "/tmp", "/proc", "/sys", "/dev", "/etc/passwd"];

#[derive(Default)]
pub struct ImageFolders {
    /// Each folder's path in the container, and its content on the host unless it is empty.
    pub folders: Vec<(String, Option<PathBuf>)>,
    _in_use: Option<Entry>,
}

/// When a folder is copied out.
struct Wanted {
    always: bool,
    /// Anyone may write it, or root does not own it.
    if_open: bool,
    /// Others cannot enter it.
    if_closed: bool,
}

impl Engine {
    /// The image's volumes, `also`, the folders that its variables name and that root does not keep to itself,
    /// and closed homes that have tools on its `PATH`.
    /// Must run to its end; it gives up by itself when the attempt is ended.
    pub async fn writable_folders(
        &self,
        image: &Image,
        also: &[&str],
        cache: &Cache,
        attempt: &Id,
        events: &Events,
    ) -> Result<ImageFolders, Reason> {
        let declared: BTreeSet<&str> =
            image.volumes.iter().map(String::as_str).chain(also.iter().copied()).collect();
        let named =
            image.env.iter().filter_map(|pair| pair.split_once('=')).filter(|(name, _)| *name != "PATH");
        let named: BTreeSet<&str> =
            named.map(|(_, value)| value.trim_end_matches('/')).filter(|path| is_free(path)).collect();
        let homes = possible_homes(image);
        let volumes = declared.iter().copied().filter(|path| is_free(path) || is_in_own_folder(path));
        let candidates: BTreeSet<&str> = named.iter().chain(&homes).copied().chain(volumes).collect();
        if candidates.is_empty() {
            return Ok(ImageFolders::default());
        }

        let uncopied = |error| {
            Reason::new(ReasonCode::Host, format!("cannot copy the image's writable folders: {error}"))
        };
        let owner = Owner::of_sandboxes().uid.to_string();
        let entry = cache.entry("image", &[&[image.id.as_str(), &owner], also].concat()).map_err(uncopied)?;
        let place = |path: &str| entry.data().join(digest(&[path]));
        if let Some(draft) = entry.draft().await.map_err(uncopied)? {
            let mut never_started = settings::bare(&image.id, owner, Vec::new());
            never_started.labels = Some(self.labels(attempt).into());
            let created = self.docker.create_container(None::<CreateContainerOptions>, never_started);
            let container = created.await.map_err(failed("read the image"))?.id;
            let copy_all = async {
                // Sorted, so a folder comes before those in it, which it covers. A volume is
                // never covered: the engine mounts something there in any case.
                for path in &candidates {
                    if declared.contains(path)
                        || !candidates
                            .iter()
                            .any(|outer| Path::new(path).starts_with(outer) && place(outer).exists())
                    {
                        let wanted = Wanted {
                            always: declared.contains(path),
                            if_open: named.contains(path),
                            if_closed: homes.contains(path),
                        };
                        self.copy_out(&container, path, wanted, place(path)).await?;
                    }
                }
                draft.finish().await?;
                entry.keep().await
            };
            let copied = tokio::select! { copied = copy_all => copied.map_err(uncopied), reason = events.ended() => Err(reason) };
            self.remove(&container).await.and(copied)?;
        }

        let content = |path: &str| {
            let copy = place(path).join(Path::new(path).file_name()?);
            fs::read_dir(&copy).ok()?.next().map(|_| copy)
        };
        let folders = candidates
            .iter()
            .filter(|path| place(path).exists())
            .map(|path| ((*path).to_owned(), content(path)));
        Ok(ImageFolders { folders: folders.collect(), _in_use: Some(entry.clone()) })
    }

    /// Creates `place` if `path` is a folder to be made writable, and unpacks it there.
    async fn copy_out(&self, container: &str, path: &str, wanted: Wanted, place: PathBuf) -> io::Result<()> {
        let options = DownloadFromContainerOptionsBuilder::new().path(path).build();
        let archive = self.docker.download_from_container(container, Some(options)).map_err(|error| {
            // The engine says "not a directory" of a path that leads through a file.
            let absent = is_missing(&error) || describe(&error).contains("not a directory");
            io::Error::new(
                if absent { io::ErrorKind::NotFound } else { io::ErrorKind::Other },
                describe(&error),
            )
        });
        let mut archive = SyncIoBridge::new(StreamReader::new(Box::pin(archive)));
        blocking(move || {
            let mut first = [0; 512];
            match archive.read_exact(&mut first) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return if wanted.always { fs::create_dir(place) } else { Ok(()) };
                }
                read => read?,
            }
            let header = tar::Header::from_byte_slice(&first);
            let is_open = header.mode()? & 0o002 != 0 || header.uid()? != 0;
            let is_closed = header.mode()? & 0o001 == 0;
            let is_wanted = wanted.always || (wanted.if_open && is_open) || (wanted.if_closed && is_closed);
            if header.entry_type().is_dir() && is_wanted {
                fs::create_dir(&place)?;
                tar::Archive::new(first.as_slice().chain(archive)).unpack(&place)?;
                Owner::of_sandboxes().give(&place)?;
            }
            Ok(())
        })
        .await
    }
}

/// The first two levels of each unusual folder on `PATH`, such as `/root` and `/home/app`.
fn possible_homes(image: &Image) -> BTreeSet<&str> {
    let entries =
        image.env.iter().filter_map(|pair| pair.strip_prefix("PATH=")).flat_map(|path| path.split(':'));
    let unusual = entries.filter(|entry| !DEFAULT_PATH.split(':').any(|usual| usual == *entry));
    let levels = unusual.flat_map(|entry| Path::new(entry.trim_end_matches('/')).ancestors());
    // The root is a component too.
    levels
        .filter(|level| level.components().count() <= 3)
        .filter_map(Path::to_str)
        .filter(|level| is_free(level))
        .collect()
}

fn is_free(text: &str) -> bool {
    let path = Path::new(text);
    is_plain(text) && !TAKEN.iter().any(|taken| path.starts_with(taken) || Path::new(taken).starts_with(path))
}

fn is_in_own_folder(text: &str) -> bool {
    is_plain(text)
        && Path::new(text).ancestors().skip(1).any(|above| [HOME, "/tmp"].map(Path::new).contains(&above))
}

fn is_plain(text: &str) -> bool {
    text.starts_with('/')
        && !text.contains([':', ' '])
        && !Path::new(text).components().any(|part| part == Component::ParentDir)
}
