//! From the paths that a scan found to a tree, a patch and a commit. git's own `update-index` reads
//! each file, so modes, links and attributes come out as `git add` has them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{self, Git, Oid, quoted, records};
use super::scan::Found;
use super::{Error, lfs};

pub struct Changes {
    pub(super) git: Git,
    pub(super) before: Oid,
    pub(super) tree: Oid,
    /// Every file that was added, changed or deleted.
    pub paths: Vec<PathBuf>,
    /// Names that git refuses, because some filesystem takes them for `.git`.
    pub refused: Vec<PathBuf>,
    /// Changed files of submodules, which a commit of this repository cannot hold.
    pub in_submodules: Vec<PathBuf>,
    /// New and ignored, with the name of something tracked that is gone: most likely it was moved.
    pub moved_to_ignored: Vec<PathBuf>,
    /// Those of `paths` that were submodules.
    pub lost_submodules: HashSet<PathBuf>,
    /// The files that the phase wrote or touched, whether or not they differ.
    pub(super) written: HashSet<PathBuf>,
    /// The hashes of files for the LFS server.
    pub(super) large_files: Vec<String>,
}

/// Applies what was found to the tree `before`. `staged` works in `staging`, with an index of the
/// changed files alone, so the cost does not grow with the repository.
pub async fn of(
    git: &Git,
    staged: &Git,
    staging: &Path,
    before: Oid,
    found: Found,
) -> Result<Changes, Error> {
    let (git, tree) = (git.clone(), before.clone());
    let mut changes = Changes {
        git,
        before,
        tree,
        paths: Vec::new(),
        refused: Vec::new(),
        in_submodules: Vec::new(),
        moved_to_ignored: Vec::new(),
        lost_submodules: HashSet::new(),
        written: found.staged.iter().map(|(path, _)| path.clone()).collect(),
        large_files: Vec::new(),
    };
    if found.gone.is_empty() && found.staged.is_empty() {
        return Ok(changes);
    }
    let names = git::names(found.staged.iter().map(|(path, _)| path.as_path()));
    if found.has_attributes {
        changes.large_files = lfs::take(staged, staging, &names).await?;
    }
    (changes.tree, changes.refused) = tree_of(staged, &changes.before, &found, &names).await?;
    changes.list_paths().await?;
    changes.moved_to_ignored = namesakes(found, &changes.paths);
    Ok(changes)
}

/// The ignored entries that are named like a file or folder that is gone.
fn namesakes(found: Found, changed: &[PathBuf]) -> Vec<PathBuf> {
    let gone: HashSet<&Path> = found.gone.iter().map(PathBuf::as_path).collect();
    let mut names = HashSet::<&OsStr>::new();
    for path in changed {
        if let Some(depth) = path.ancestors().position(|step| gone.contains(step)) {
            names.extend(path.iter().rev().take(depth + 1));
        }
    }
    found
        .ignored
        .into_iter()
        .filter(|path| path.file_name().is_some_and(|name| names.contains(name)))
        .collect()
}

/// Also returns the paths that git would not take.
async fn tree_of(
    staged: &Git,
    laid_out: &Oid,
    found: &Found,
    names: &[u8],
) -> Result<(Oid, Vec<PathBuf>), Error> {
    // git leaves a file's line ends alone if its earlier version has CRLF.
    let mut earlier = Vec::new();
    for (path, before) in found.staged.iter().filter(|_| found.has_attributes) {
        if let Some(before) = before {
            earlier.extend(
                [
                    format!("{:o} {}\t", before.mode, before.oid).as_bytes(),
                    path.as_os_str().as_bytes(),
                    b"\0",
                ]
                .concat(),
            );
        }
    }
    if !earlier.is_empty() {
        staged.feed(&["update-index", "-z", "--index-info"], &earlier).await?;
    }
    staged.feed(&["update-index", "--add", "-z", "--stdin"], names).await?;
    let index = staged.run(&["ls-files", "--stage", "-z"]).await?;

    let mut script =
        format!("commit refs/draft\ncommitter - <-> 0 +0000\ndata 0\nM 040000 {laid_out} \"\"\n");
    for path in &found.gone {
        let _ = writeln!(script, "D {}", quoted(path.as_os_str()));
    }
    let mut taken = HashSet::new();
    for record in records(&index) {
        // MODE ID STAGE, a tab, the path.
        let Some(tab) = record.iter().position(|&byte| byte == b'\t') else { continue };
        let path = OsStr::from_bytes(&record[tab + 1..]);
        let _ = writeln!(script, "M {} {}", String::from_utf8_lossy(&record[..tab - 2]), quoted(path));
        taken.insert(Path::new(path));
    }
    script.push_str("ls \"\"\n");
    let listed = staged.feed(&["fast-import", "--quiet", "--force"], script.as_bytes()).await?;
    let tree = Oid::parse(listed.split(u8::is_ascii_whitespace).nth(2).unwrap_or_default())?;
    Ok((
        tree,
        found
            .staged
            .iter()
            .map(|(path, _)| path)
            .filter(|path| !taken.contains(path.as_path()))
            .cloned()
            .collect(),
    ))
}

impl Changes {
    pub(super) async fn list_paths(&mut self) -> Result<(), Error> {
        let (before, after) = (self.before.as_str(), self.tree.as_str());
        let printed = self.git.run(&["diff-tree", "-r", "-z", "--no-renames", before, after]).await?;
        // Each path follows a record that starts with its old mode.
        let records: Vec<_> = records(&printed).collect();
        let path = |pair: &[&[u8]]| PathBuf::from(OsStr::from_bytes(pair[1]));
        self.paths = records.chunks_exact(2).map(path).collect();
        self.lost_submodules =
            records.chunks_exact(2).filter(|pair| pair[0].starts_with(b":160000 ")).map(path).collect();
        Ok(())
    }

    pub fn tree(&self) -> &Oid {
        &self.tree
    }

    /// A patch that `git apply` takes, in a file that has no name.
    pub async fn patch(&self) -> Result<File, Error> {
        let mut file = tempfile::tempfile_in(self.git.folder())?;
        let arguments = ["diff-tree", "-p", "--binary", "-M", self.before.as_str(), self.tree.as_str()];
        let mut command = self.git.command(&arguments);
        command.stdout(file.try_clone()?);
        git::checked(&arguments, git::output(command, &[]).await?)?;
        std::io::Seek::rewind(&mut file)?;
        Ok(file)
    }
}
