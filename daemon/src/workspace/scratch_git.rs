//! The `.git` that a sandbox gets, to use as it likes. It has the history, and is never read back.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use connect_shim::PROVIDED;

use super::git::Oid;
use super::mirror::Mirror;
use crate::store::{Owner, digest};

/// The shared files got their owner after they were indexed, so only their size and time are compared.
const SETTINGS: &str = "[core]
\tbare = false
\tcheckStat = minimal
\ttrustctime = false
[user]
\tname = agent
\temail = agent@connectd.invalid
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

pub struct ScratchGit<'a> {
    pub mirror: &'a Mirror,
    /// The host's folders of objects that hold the history.
    pub objects: Vec<PathBuf>,
    /// `None` leaves HEAD detached.
    pub branch: Option<String>,
    pub head: &'a Oid,
    pub refs: Vec<(String, Oid)>,
    /// The other parent of a merge that is under way.
    pub merging: Option<&'a Oid>,
}

impl<'a> ScratchGit<'a> {
    /// `more` is a folder of objects beside the mirror's.
    pub fn detached(mirror: &'a Mirror, more: Option<PathBuf>, head: &'a Oid) -> Self {
        let objects = [mirror.git.objects()].into_iter().chain(more).collect();
        Self { mirror, objects, branch: None, head, refs: Vec::new(), merging: None }
    }

    /// Returns the folders to mount read-only, and where.
    pub fn write(self, work_tree: &Path) -> io::Result<Vec<(PathBuf, String)>> {
        let place = |folder: PathBuf| {
            (format!("{PROVIDED}/objects/{}", digest(&[&folder.to_string_lossy()])), folder)
        };
        let mounts: Vec<_> =
            self.objects.into_iter().map(place).map(|(inside, folder)| (folder, inside)).collect();
        let refs = self.refs.iter().map(|(name, commit)| format!("{commit} {name}\n"));
        let own = self.branch.iter().map(|name| format!("{} {name}\n", self.head));

        let folder = work_tree.join(".git");
        ["refs/heads", "refs/tags", "objects/info"]
            .iter()
            .try_for_each(|part| fs::create_dir_all(folder.join(part)))?;
        for (name, content) in [
            (
                "HEAD",
                self.branch.as_ref().map_or(format!("{}\n", self.head), |name| format!("ref: {name}\n")),
            ),
            ("config", format!("{}{SETTINGS}", self.head.format())),
            ("packed-refs", own.chain(refs).collect::<String>() + &self.mirror.tags()),
            ("objects/info/alternates", mounts.iter().map(|(_, inside)| format!("{inside}\n")).collect()),
        ] {
            fs::write(folder.join(name), content)?;
        }
        if let Some(theirs) = self.merging {
            fs::write(folder.join("MERGE_HEAD"), format!("{theirs}\n"))?;
        }
        if let Some(shallow) = self.mirror.shallow() {
            fs::write(folder.join("shallow"), shallow)?;
        }
        Owner::of_sandboxes().give(&folder)?;
        Ok(mounts)
    }
}
