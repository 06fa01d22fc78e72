//! Reading single folders of a commit, so that nothing has to list the whole of it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, Read};
use std::os::unix::ffi::OsStrExt;

use super::Error;
use super::git::{Dialogue, Git, Oid};

pub const FOLDER: u32 = 0o40000;
pub const GITLINK: u32 = 0o160000;

#[derive(Debug, Clone)]
pub struct Tracked {
    pub mode: u32,
    pub oid: Oid,
}

pub struct Trees(Dialogue);

impl Trees {
    pub fn new(git: &Git) -> Result<Self, Error> {
        Ok(Self(git.converse(&["cat-file", "--batch"])?))
    }

    /// What `commit` has at `path`.
    pub fn find(&mut self, commit: &Oid, path: &std::path::Path) -> Result<Option<Tracked>, Error> {
        let mut found = Tracked { mode: FOLDER, oid: commit.clone() };
        for name in path {
            match if found.mode == FOLDER { self.read(&found.oid)?.1.remove(name) } else { None } {
                Some(entry) => found = entry,
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    /// Takes a tree or a commit, and returns the tree with its entries.
    pub fn read(&mut self, name: &Oid) -> Result<(Oid, HashMap<OsString, Tracked>), Error> {
        self.0.ask(format!("{name}^{{tree}}\n").as_bytes())?;
        let mut header = String::new();
        self.0.answers.read_line(&mut header)?;
        let mut fields = header.split_whitespace();
        let tree = Oid::parse(fields.next().unwrap_or_default())?;
        let mut content = vec![0; fields.nth(1).and_then(|size| size.parse().ok()).unwrap_or(0) + 1];
        self.0.answers.read_exact(&mut content)?;

        // Each entry is its mode in octal, a space, its name, a NUL and its id in binary.
        let (mut entries, mut rest) = (HashMap::new(), content.as_slice());
        while let Some(end) = rest.iter().position(|&byte| byte == 0)
            && let Some(space) = rest[..end].iter().position(|&byte| byte == b' ')
            && let Some((id, after)) = rest[end + 1..].split_at_checked(name.as_str().len() / 2)
        {
            let mode = u32::from_str_radix(&String::from_utf8_lossy(&rest[..space]), 8).unwrap_or(0);
            let tracked = Tracked { mode, oid: Oid::parse(hex::encode(id))? };
            entries.insert(OsStr::from_bytes(&rest[space + 1..end]).to_owned(), tracked);
            rest = after;
        }
        Ok((tree, entries))
    }
}
