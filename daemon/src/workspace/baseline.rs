//! Telling which entries of a workspace the phase cannot have touched.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::store::{Backing, Volume};

/// An inode and when it last changed, which no program can set.
type Stamp = (u64, i64, i64);

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.ctime(), file.ctime_nsec())
}

pub enum Baseline {
    /// What is not in the upper folder is untouched, with all that is below it.
    Overlay { upper: PathBuf, lowers: Vec<PathBuf> },
    /// Every file of a plain checkout, as it was before the phase.
    Stamps(HashMap<PathBuf, Stamp>),
}

impl Baseline {
    pub fn of(volume: &Volume) -> io::Result<Self> {
        if let Backing::Overlay { upper, lowers, .. } = &volume.backing {
            return Ok(Self::Overlay { upper: upper.clone(), lowers: lowers.clone() });
        }
        let mut stamps = HashMap::new();
        for file in walkdir::WalkDir::new(volume.written()) {
            let file = file?;
            if let (false, Ok(path)) = (file.file_type().is_dir(), file.path().strip_prefix(volume.written()))
            {
                stamps.insert(path.to_owned(), stamp(&file.metadata()?));
            }
        }
        Ok(Self::Stamps(stamps))
    }

    /// Of the `names` that the folder `path` has in `view`, those that may have changed.
    pub fn touched<'a>(
        &self,
        view: &Path,
        path: &Path,
        names: impl Iterator<Item = &'a OsString>,
    ) -> Vec<&'a OsString> {
        let now = |root: &Path, name| {
            fs::symlink_metadata(root.join(path).join(name)).ok().map(|file| stamp(&file))
        };
        match self {
            Self::Stamps(stamps) => names
                .filter(|name| {
                    stamps.get(&path.join(name)).is_none_or(|before| now(view, *name) != Some(*before))
                })
                .collect(),
            Self::Overlay { upper, lowers } => {
                let written = fs::read_dir(upper.join(path)).into_iter().flatten().flatten();
                let written: HashSet<OsString> = written.map(|entry| entry.file_name()).collect();
                let (mut touched, others): (Vec<_>, Vec<_>) = names.partition(|name| written.contains(*name));
                // A renamed folder shows the lower entries of another path, by a mark that only root
                // can read. They all come from the one place, so one of them tells.
                if others
                    .first()
                    .is_some_and(|name| lowers.iter().find_map(|lower| now(lower, *name)) != now(view, *name))
                {
                    touched.extend(others);
                }
                touched
            }
        }
    }
}
