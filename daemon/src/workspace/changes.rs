//! From the paths that a scan found to a tree, a patch and a commit. git's own `update-index` reads
//! each file, so modes, links and attributes come out as `git add` has them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Error;
use super::git::{self, Git, Oid, quoted, records};
use super::scan::Found;

pub struct Changes {
    pub(super) git: Git,
    pub(super) before: Oid,
    pub(super) tree: Oid,
    /// Every file that was added, changed or deleted.
    pub paths: Vec<PathBuf>,
    /// Names that git refuses, because some filesystem takes them for `.git`.
    pub refused: Vec<PathBuf>,
}

/// Applies what was found to the tree `laid_out`. `staged` works in the staging folder, with an index
/// of the changed files alone, so the cost does not grow with the repository.
pub async fn tree_of(staged: &Git, laid_out: &Oid, found: Found) -> Result<(Oid, Vec<PathBuf>), Error> {
    if found.gone.is_empty() && found.staged.is_empty() {
        return Ok((laid_out.clone(), Vec::new()));
    }
    let (mut earlier, mut names) = (Vec::new(), Vec::new());
    for (path, before) in &found.staged {
        let name = [path.as_os_str().as_bytes(), b"\0"].concat();
        if let Some(before) = before {
            // git leaves a file's line ends alone if its earlier version has CRLF.
            earlier.extend([format!("{:o} {}\t", before.mode, before.oid).as_bytes(), &name].concat());
        }
        names.extend(name);
    }
    if !earlier.is_empty() {
        staged.feed(&["update-index", "-z", "--index-info"], &earlier).await?;
    }
    staged.feed(&["update-index", "--add", "-z", "--stdin"], &names).await?;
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
            .into_iter()
            .map(|(path, _)| path)
            .filter(|path| !taken.contains(path.as_path()))
            .collect(),
    ))
}

impl Changes {
    pub(super) async fn between(
        git: &Git,
        before: &Oid,
        tree: Oid,
        refused: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let names = match tree == *before {
            true => Vec::new(),
            false => {
                git.run(&[
                    "diff-tree",
                    "-r",
                    "-z",
                    "--name-only",
                    "--no-renames",
                    before.as_str(),
                    tree.as_str(),
                ])
                .await?
            }
        };
        let paths = records(&names).map(|name| OsStr::from_bytes(name).into()).collect();
        Ok(Self { git: git.clone(), before: before.clone(), tree, paths, refused })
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
