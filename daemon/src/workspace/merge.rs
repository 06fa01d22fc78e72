//! Merging a base that has moved into the run's branch. Conflicts are left for the phase to resolve.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use connect_protocol::ReasonCode;

use super::git::{self, Git, Oid, records};
use super::trees::{FOLDER, GITLINK};
use super::{Changes, Error, Workspace, full};

const ATTRIBUTES: &str = ".gitattributes";

/// git holds every path of the folders that both sides changed, and three versions of a file.
const MERGE_MEMORY: u64 = 1 << 30;

pub struct Merge {
    /// Has the merged tree, with conflict markers. It is laid out, and never pushed.
    pub commit: Oid,
    pub conflicts: BTreeSet<PathBuf>,
    /// The conflicts as lines for `update-index --index-info`.
    pub stages: Vec<u8>,
}

impl Workspace {
    /// Does nothing if the branch already has all of the base.
    pub async fn merge_base(&mut self) -> Result<(), Error> {
        let (git, base) = (&self.source.git, self.base_tip.as_str());
        let Some(tip) = self.tip.as_ref().map(Oid::as_str) else { return Ok(()) };
        if git.run(&["merge-base", "--is-ancestor", base, tip]).await.is_ok() {
            return Ok(());
        }
        // Conflict markers carry these names.
        let theirs = format!("origin/{}", self.base);
        for (name, commit) in [(full(self.branch.name()), tip), (format!("refs/remotes/{theirs}"), base)] {
            let file = git.folder().join(name);
            fs::create_dir_all(file.parent().unwrap_or(&file))?;
            fs::write(file, format!("{commit}\n"))?;
        }
        let arguments =
            ["merge-tree", "--write-tree", "-z", "--no-messages", self.branch.name().as_str(), &theirs];
        let command = self.with_attributes().await?.command(&arguments);
        let output = git::limited(command, &[], Some(MERGE_MEMORY)).await?;
        if git::said(&output).contains("Out of memory") {
            let message = format!("merging {theirs} takes more than 1 GiB of memory; merge it by hand");
            return Err(Error::new(ReasonCode::Conflict, message));
        }
        // 1 means conflicts.
        let printed =
            if output.status.code() == Some(1) { output.stdout } else { git::checked(&arguments, output)? };

        let mut lines = records(&printed);
        let tree = Oid::parse(lines.next().unwrap_or_default())?;
        let (mut conflicts, mut stages) = (BTreeSet::new(), Vec::new());
        for line in lines {
            let path = line.splitn(2, |&byte| byte == b'\t').nth(1).unwrap_or_default();
            if conflicts.insert(OsStr::from_bytes(path).into()) {
                // Takes the merged file out of the index, to make way for the three versions.
                stages.extend([format!("0 {}\t", "0".repeat(tip.len())).as_bytes(), path, b"\0"].concat());
            }
            stages.extend([line, b"\0"].concat());
        }
        let commit = Oid::parse(
            git.by("connectd", "connectd")
                .feed(&["commit-tree", "-p", tip, "-p", base, tree.as_str()], b"Merge")
                .await?,
        )?;
        self.merge = Some(Merge { commit, conflicts, stages });
        Ok(())
    }

    /// git takes a merge's attributes from the work tree, so this has one with the branch's.
    async fn with_attributes(&self) -> Result<Git, Error> {
        let git = &self.source.git;
        let folder = git.folder().join("merging");
        fs::create_dir_all(&folder)?;
        let found = self.source.look_up(self.start(), [ATTRIBUTES]).await?.remove(0);
        if let Some(file) = found.filter(|file| [0o100644, 0o100755].contains(&file.mode)) {
            fs::write(folder.join(ATTRIBUTES), git.run(&["cat-file", "blob", file.oid.as_str()]).await?)?;
        }
        Ok(git.working_in(&folder, &folder.with_extension("index")))
    }

    /// `None` unless a merge is under way.
    pub fn conflicts(&self) -> Option<&BTreeSet<PathBuf>> {
        self.merge.as_ref().map(|merge| &merge.conflicts)
    }

    /// What is wrong with the first conflict that the phase has not settled.
    pub async fn unresolved(&self, changes: &Changes) -> Result<Option<String>, Error> {
        let Some(conflicts) = self.conflicts().filter(|conflicts| !conflicts.is_empty()) else {
            return Ok(None);
        };
        let markers = [format!("<<<<<<< {}", self.branch.name()), format!(">>>>>>> origin/{}", self.base)];
        let arguments =
            ["grep", "-l", "-z", "-F", "-e", &markers[0], "-e", &markers[1], changes.tree.as_str()];
        let output = git::output(self.source.git.command(&arguments), &[]).await?;
        // 1 means that there is none.
        let printed =
            if output.status.code() == Some(1) { Vec::new() } else { git::checked(&arguments, output)? };
        let marked = records(&printed)
            .filter_map(|name| name.get(changes.tree.as_str().len() + 1..))
            .find_map(|name| conflicts.get(Path::new(OsStr::from_bytes(name))));
        if let Some(path) = marked {
            return Ok(Some(format!("{} still has conflict markers", path.display())));
        }

        // A binary file, or one that a side deleted, has no markers and shows one side alone.
        let changed: HashSet<_> = changes.paths.iter().chain(&changes.written).collect();
        let left: Vec<_> = conflicts.iter().filter(|path| !changed.contains(path)).collect();
        let entries = self.source.look_up(&changes.tree, &left).await?;
        Ok(left.iter().zip(entries).find_map(|(path, entry)| match entry?.mode {
            FOLDER => None,
            GITLINK => {
                Some(format!("the submodule {} is in conflict; a person must merge that", path.display()))
            }
            _ => Some(format!(
                "{} is still in conflict; write it, delete it, or `touch` it to keep it",
                path.display()
            )),
        }))
    }
}
