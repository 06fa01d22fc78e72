//! Merges two commits without a work tree.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use fs_err as fs;

use crate::repo::error::Error;
use crate::repo::git::complaint::Complaint;
use crate::repo::git::{self, Git, Oid, records, split_at_tab};
use crate::repo::state::Repo;
use crate::repo::trees::{FILE, PROGRAM, TreeEntry};

const ATTRIBUTES: &str = ".gitattributes";

/// git holds every path of the folders that both sides changed, and three versions of a file.
const MERGE_MEMORY: u64 = 1 << 30;

/// git's exit status for options that it does not know, as one before 2.38 does not know `--write-tree`.
const WRONG_USAGE: i32 = 129;

/// The stages of the index that hold the two sides of a conflict.
const OUR_STAGE: &str = "2";
const THEIR_STAGE: &str = "3";

/// What `git merge-tree` made.
pub(crate) struct MergedTree {
    pub(crate) tree: Oid,
    pub(crate) conflicts: BTreeSet<PathBuf>,
    /// The conflicts as lines for `update-index --index-info`.
    pub(super) stages: Vec<u8>,
    /// Each side's version of the paths in conflict that it has.
    pub(super) ours: BTreeMap<PathBuf, TreeEntry>,
    pub(super) theirs: BTreeMap<PathBuf, TreeEntry>,
}

impl Repo {
    /// Merges two commits, given by names that the conflict markers will carry.
    pub(in crate::repo) async fn merge_tree(
        &self,
        ours: &str,
        theirs: &str,
    ) -> Result<MergedTree, Error> {
        let mut arguments = vec!["merge-tree", "--write-tree", "-z", "--no-messages"];
        arguments.extend([ours, theirs]);
        let command = self.git_with_attributes().await?.command(&arguments);
        let output = git::output_within(MERGE_MEMORY, command, &[]).await?;
        if Complaint::of(&output).is_out_of_memory {
            return Err(Error::MergeOutOfMemory(theirs.to_owned()));
        }
        if output.status.code() == Some(WRONG_USAGE) {
            return Err(Error::GitTooOldToMerge);
        }
        let has_conflicts = output.status.code() == Some(1);
        if has_conflicts {
            return MergedTree::parse(&output.stdout);
        }
        MergedTree::parse(&git::checked(&arguments, output)?)
    }

    /// Returns a git whose work tree has the branch's attributes, because that is where a merge
    /// takes them from.
    async fn git_with_attributes(&self) -> Result<Git, Error> {
        let git = &self.source.git;
        let folder = git.folder().join("merging");
        fs::create_dir_all(&folder)?;
        if let Some(file) = self.source.look_up_one(self.start(), ATTRIBUTES).await?
            && matches!(file.mode, FILE | PROGRAM)
        {
            let content = git.run(&["cat-file", "blob", file.oid.as_str()]).await?;
            fs::write(folder.join(ATTRIBUTES), content)?;
        }
        Ok(git.working_in(&folder, &folder.with_extension("index")))
    }
}

impl MergedTree {
    /// Reads git's output: the tree, and then a record for each version of each file in conflict.
    fn parse(printed: &[u8]) -> Result<Self, Error> {
        let mut records = records(printed);
        let mut merged = Self {
            tree: Oid::parse(records.next().unwrap_or_default())?,
            conflicts: BTreeSet::new(),
            stages: Vec::new(),
            ours: BTreeMap::new(),
            theirs: BTreeMap::new(),
        };
        let removal = format!("0 {}\t", "0".repeat(merged.tree.as_str().len()));
        for record in records {
            let (fields, path) = split_at_tab(record).unwrap_or(("", "".as_ref()));
            if merged.conflicts.insert(path.to_owned()) {
                // Takes the merged file out of the index, to make way for the three versions.
                merged.stages.extend(removal.as_bytes());
                merged.stages.extend(path.as_os_str().as_bytes());
                merged.stages.push(0);
            }
            merged.stages.extend(record);
            merged.stages.push(0);

            match version_in(fields) {
                Some((version, OUR_STAGE)) => merged.ours.insert(path.to_owned(), version),
                Some((version, THEIR_STAGE)) => merged.theirs.insert(path.to_owned(), version),
                _ => continue,
            };
        }
        Ok(merged)
    }
}

/// Returns the version and the stage in `MODE ID STAGE`.
fn version_in(fields: &str) -> Option<(TreeEntry, &str)> {
    let mut fields = fields.split(' ');
    let mode = u32::from_str_radix(fields.next()?, 8).ok()?;
    let oid = Oid::parse(fields.next()?).ok()?;
    Some((TreeEntry { mode, oid }, fields.next()?))
}
