//! Reads a commit as one reads a folder on disk. Links are followed, but only among the commit's own files.

use std::ffi::OsString;
use std::path::Path;

use super::base_file::{follow, read_start};
use super::error::Error;
use super::source::Source;
use super::state::Repo;
use super::trees::{FOLDER, ObjectReader, PROGRAM};

/// The tip of a source, open for reading. Its calls block.
pub(crate) struct Browser {
    reader: ObjectReader,
    source: Source,
}

/// What a path leads to.
pub(crate) enum Node {
    /// A folder, with the names in it.
    Folder(Vec<OsString>),
    File {
        content: Vec<u8>,
        is_program: bool,
    },
}

impl Browser {
    /// Starts git.
    pub(super) fn new(source: Source) -> Result<Self, Error> {
        let reader = ObjectReader::new(&source.git)?;
        Ok(Self { reader, source })
    }

    /// Reads what `path` leads to, if anything. Of a file it reads at most `most_bytes`.
    pub(crate) fn read(&mut self, path: &Path, most_bytes: u64) -> Result<Option<Node>, Error> {
        let commit = self.source.mirror.tip();
        let Some((_, entry)) = follow(&mut self.reader, commit, path.to_owned())? else {
            return Ok(None);
        };
        if entry.mode == FOLDER {
            let names = self.reader.read_tree(&entry.oid)?.entries.into_keys();
            return Ok(Some(Node::Folder(names.collect())));
        }
        Ok(Some(Node::File {
            content: read_start(&mut self.reader, &entry.oid, most_bytes)?,
            is_program: entry.mode == PROGRAM,
        }))
    }
}

impl Repo {
    /// Tells whether the base has anything at one of `paths`.
    pub(crate) async fn base_has_any(&self, paths: &[&str]) -> Result<bool, Error> {
        let entries = self.source.look_up(&self.base_tip, paths).await?;
        Ok(entries.iter().any(Option::is_some))
    }
}
