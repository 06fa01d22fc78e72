//! Reads single files of the base, without listing all of it.
//!
//! Links are followed among the base's own objects. The host's files are never looked at, and a link that
//! leads out of the repository leads to nothing.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::error::Error;
use super::files::{LARGEST_FILE, TOO_LARGE, Text, as_text};
use super::git::Oid;
use super::state::Repo;
use super::trees::{FOLDER, GITLINK, LINK, ObjectReader, TreeEntry};
use crate::store::blocking;

/// The most links on the way to one file. More are taken for a loop.
const MOST_LINKS: usize = 8;
/// The most bytes that Linux lets a link's target have.
const LONGEST_TARGET: u64 = 4096;

/// A regular file of the base.
pub(crate) struct BaseFile {
    /// Its own path, which passes through no link.
    pub(crate) path: String,
    pub(crate) text: Text,
}

impl Repo {
    /// Reads the file of the base that each of `paths` leads to. `None` where one leads to no regular file.
    pub(crate) async fn read_in_base(
        &self,
        paths: Vec<PathBuf>,
    ) -> Result<Vec<Option<BaseFile>>, Error> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let git = self.source.git.clone();
        let commit = self.base_tip.clone();
        blocking(move || {
            let mut reader = ObjectReader::new(&git)?;
            paths
                .into_iter()
                .map(|path| read_file(&mut reader, &commit, path))
                .collect()
        })
        .await
    }
}

/// Where a path leads, up to its first link.
enum Lead {
    Nowhere,
    /// To a file or a folder, whose own path this is.
    Entry(PathBuf, TreeEntry),
    /// The same path, with that link replaced by its target.
    Onward(PathBuf),
}

/// Reads the file of `commit` that `path` leads to. `None` if it leads to no regular file.
pub(crate) fn read_file(
    reader: &mut ObjectReader,
    commit: &Oid,
    path: PathBuf,
) -> Result<Option<BaseFile>, Error> {
    let found = follow(reader, commit, path)?;
    let Some((path, entry)) = found.filter(|(_, entry)| entry.is_blob()) else {
        return Ok(None);
    };
    let path = path.to_string_lossy().into_owned();
    let text = read_text(reader, &entry.oid)?;
    Ok(Some(BaseFile { path, text }))
}

/// Returns the regular file or the folder of `commit` that `path` leads to, with its own path.
pub(super) fn follow(
    reader: &mut ObjectReader,
    commit: &Oid,
    mut path: PathBuf,
) -> Result<Option<(PathBuf, TreeEntry)>, Error> {
    for _ in 0..=MOST_LINKS {
        match walk(reader, commit, &path)? {
            Lead::Nowhere => break,
            Lead::Onward(next) => path = next,
            Lead::Entry(path, entry) => return Ok(Some((path, entry))),
        }
    }
    Ok(None)
}

/// Goes down `path` from the root of `commit`, one name at a time.
fn walk(reader: &mut ObjectReader, commit: &Oid, path: &Path) -> Result<Lead, Error> {
    let mut folder = PathBuf::new();
    let mut rest = path.components();
    while let Some(component) = rest.next() {
        let name = match component {
            Component::Normal(name) => name,
            Component::CurDir => continue,
            Component::ParentDir if folder.file_name().is_some() => {
                folder.pop();
                continue;
            }
            _ => break,
        };
        let here = folder.join(name);
        let Some(entry) = reader.find(commit, &here)? else {
            break;
        };
        let is_last = rest.clone().next().is_none();
        if entry.mode == LINK {
            let target = read_target(reader, &entry.oid)?;
            return Ok(Lead::Onward(folder.join(target).join(rest)));
        } else if is_last && entry.mode != GITLINK {
            return Ok(Lead::Entry(here, entry));
        } else if entry.mode == FOLDER {
            folder = here;
        } else {
            break;
        }
    }
    Ok(Lead::Nowhere)
}

fn read_target(reader: &mut ObjectReader, link: &Oid) -> Result<PathBuf, Error> {
    let bytes = read_start(reader, link, LONGEST_TARGET)?;
    Ok(OsStr::from_bytes(&bytes).into())
}

fn read_text(reader: &mut ObjectReader, blob: &Oid) -> Result<Text, Error> {
    let bytes = read_start(reader, blob, LARGEST_FILE as u64 + 1)?;
    if bytes.len() > LARGEST_FILE {
        return Ok(Err(TOO_LARGE));
    }
    Ok(as_text(&bytes))
}

/// Reads the first `most` bytes of a blob.
pub(super) fn read_start(
    reader: &mut ObjectReader,
    blob: &Oid,
    most: u64,
) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = reader.read_blob(blob, |content, _| {
        Ok(content.take(most).read_to_end(&mut bytes)?)
    })?;
    match read {
        Some(_) => Ok(bytes),
        None => Err(Error::NoSuchObject(blob.to_string())),
    }
}
