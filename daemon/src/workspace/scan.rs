//! Finding what a phase changed. Changed files are copied to a staging folder, and git only ever sees
//! that: never the phase's own folder, its `.git`, or anything that is not a file or a link.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File, FileType};
use std::io::{self, BufRead};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use connect_policy::Size;
use connect_protocol::ReasonCode;

use super::Error;
use super::baseline::Baseline;
use super::git::{Dialogue, Git, Oid};
use super::trees::{FOLDER, GITLINK, Tracked, Trees};
use crate::journal::folder;

const MOST_CHANGES: usize = 200_000;
const LONGEST_PATH: usize = 2048;

/// git reads these from the work tree to decide about the files beside and below them.
const RULE_FILES: [&str; 2] = [".gitignore", ".gitattributes"];

pub struct Scan {
    /// The workspace as the phase left it. No process can change it any more.
    pub view: PathBuf,
    pub staging: PathBuf,
    /// Works in `staging`.
    pub git: Git,
    /// Folders whose untracked content is no change.
    pub provided: Vec<PathBuf>,
    pub limit: Size,
}

/// Paths that may differ from the tree that was laid out.
#[derive(Default)]
pub struct Found {
    /// Files, and folders with all that they held.
    pub gone: Vec<PathBuf>,
    /// Each with what the tree has there.
    pub staged: Vec<(PathBuf, Option<Tracked>)>,
    /// New files and folders that a `.gitignore` leaves out.
    pub ignored: Vec<PathBuf>,
    /// Whether a `.gitattributes` may bear on any of them.
    pub has_attributes: bool,
    bytes: u64,
}

impl Scan {
    /// Also returns the tree of `laid_out`, which may be a commit.
    pub fn run(&self, laid_out: &Oid, baseline: &Baseline) -> Result<(Oid, Found), Error> {
        let (mut trees, mut rules, mut found) = (Trees::new(&self.git)?, None, Found::default());
        let (root, _) = trees.read(laid_out)?;
        let mut pending = vec![(PathBuf::new(), Some(root.clone()))];
        while let Some((parent, tree)) = pending.pop() {
            let tracked = tree
                .map(|tree| trees.read(&tree))
                .transpose()?
                .map_or_else(HashMap::new, |(_, entries)| entries);
            let present = self.list(&parent)?;
            found.gone.extend(
                tracked.keys().filter(|name| !present.contains_key(*name)).map(|name| parent.join(name)),
            );
            let touched = baseline.touched(&self.view, &parent, present.keys());
            for name in RULE_FILES.map(OsString::from).iter().filter(|_| !touched.is_empty()) {
                if present.get(name).is_some_and(FileType::is_file) {
                    self.stage(&parent.join(name), &mut found)?;
                    found.has_attributes |= name == ".gitattributes";
                }
            }

            for name in touched {
                let (path, is_folder) = (parent.join(name), present[name].is_dir());
                self.within_limits(&path, &found)?;
                let before =
                    tracked.get(name).filter(|before| [FOLDER, GITLINK].contains(&before.mode) == is_folder);
                if before.is_none() && tracked.contains_key(name) {
                    found.gone.push(path.clone());
                }
                if is_folder {
                    // git tells a folder from a file by looking.
                    fs::create_dir(self.staging.join(&path))?;
                }
                match before {
                    Some(before) if before.mode == GITLINK => {}
                    None if self.provided.iter().any(|folder| path.starts_with(folder)) => {}
                    None if self.is_ignored(&mut rules, &path)? => found.ignored.push(path),
                    _ if is_folder => pending.push((path, before.map(|folder| folder.oid.clone()))),
                    _ => {
                        self.stage(&path, &mut found)?;
                        found.staged.push((path, before.cloned()));
                    }
                }
            }
        }
        Ok((root, found))
    }

    /// Leaves out what git cannot hold. Without its `.git`, a nested repository is a folder of files.
    fn list(&self, path: &Path) -> io::Result<BTreeMap<OsString, FileType>> {
        let mut entries = BTreeMap::new();
        for entry in folder::list_owned(&self.view.join(path))? {
            let (name, kind) = entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))?;
            if name != ".git" && (kind.is_dir() || kind.is_file() || kind.is_symlink()) {
                entries.insert(name, kind);
            }
        }
        Ok(entries)
    }

    fn is_ignored(&self, rules: &mut Option<Dialogue>, path: &Path) -> Result<bool, Error> {
        let rules = match rules {
            Some(rules) => rules,
            None => rules.insert(self.git.converse(&[
                "check-ignore",
                "--no-index",
                "--stdin",
                "-z",
                "-v",
                "-n",
            ])?),
        };
        // With `./` in front, a name that starts with a colon is no instruction to git.
        rules.ask(&[b"./", path.as_os_str().as_bytes(), b"\0"].concat())?;
        let fields = (&mut rules.answers).split(0).take(4).collect::<io::Result<Vec<_>>>()?;
        match fields.as_slice() {
            [_file, _line, pattern, _path] => Ok(pattern.first().is_some_and(|&first| first != b'!')),
            _ => Err(Error::Git {
                command: "check-ignore".into(),
                said: format!("no answer for {}", path.display()),
            }),
        }
    }

    fn stage(&self, path: &Path, found: &mut Found) -> Result<(), Error> {
        let (source, copy) = (self.view.join(path), self.staging.join(path));
        let file = fs::symlink_metadata(&source)?;
        if file.is_symlink() {
            return Ok(symlink(fs::read_link(source)?, copy)?);
        }
        // A sparse file takes no disk, but all of its length in a commit.
        found.bytes += file.len();
        self.within_limits(path, found)?;
        let mode = if file.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
        let mut copy = File::options().write(true).create(true).truncate(true).mode(mode).open(copy)?;
        io::copy(&mut folder::open_owned(&source)?, &mut copy)?;
        Ok(())
    }

    fn within_limits(&self, path: &Path, found: &Found) -> Result<(), Error> {
        let excess = if found.bytes > self.limit.0 {
            format!("the changed files are larger than `limits.disk` ({})", self.limit)
        } else if found.staged.len() >= MOST_CHANGES {
            format!("more than {MOST_CHANGES} files changed")
        } else if path.as_os_str().len() > LONGEST_PATH {
            format!("a path is longer than {LONGEST_PATH} bytes")
        } else {
            return Ok(());
        };
        let path = crate::journal::one_line(&path.to_string_lossy(), 100);
        Err(Error::new(ReasonCode::Disk, format!("{excess}, at {path}; add build output to .gitignore")))
    }
}
