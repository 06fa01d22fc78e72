//! Taking up an earlier attempt's unpublished patch. It may be anybody's, so it only ever meets an index.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use connect_protocol::ReasonCode;

use super::git::{Oid, records};
use super::{Error, Host, Workspace};

/// Binary parts are compressed, so a patch's own size does not bound what it makes.
const LARGEST_OBJECT: &str = "64m";
const MOST_INFLATED: u64 = 256 << 20;
const MOST_DELTAS: usize = 32;
const GITLINK: &str = "160000";

impl Workspace {
    /// Has the phase start from its files with `patch` applied, and returns the paths that were left out:
    /// those that it may not change, submodules, and LFS pointers, whose content no patch holds.
    /// The rest counts among the attempt's own changes.
    pub async fn resume(
        &mut self,
        host: Host<'_>,
        patch: &[u8],
        may_change: impl Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>, Error> {
        if !is_modest(patch) {
            return Err(Error::new(ReasonCode::Git, "it copies files, or its binary files are too large"));
        }
        let (empty, content) = (host.scratch.fresh("resume"), self.content().clone());
        fs::create_dir(&empty)?;
        let git = self.source.git.working_in(&empty, &host.scratch.fresh("index"));
        git.run(&["read-tree", content.as_str()]).await?;
        git.with([("GIT_ALLOC_LIMIT", LARGEST_OBJECT)])
            .feed(&["apply", "--cached", "--whitespace=nowarn"], patch)
            .await?;

        let changed = git.run(&["diff-index", "--cached", "-z", "--no-renames", content.as_str()]).await?;
        let pointing = "-G^version https://git-lfs.github.com/spec/v1";
        let arguments =
            ["diff-index", "--cached", "-z", "--name-only", "--text", "-U0", pointing, content.as_str()];
        let (new_pointers, with_hashes) = (
            git.run(&arguments).await?,
            git.run(&arguments.map(|it| if it == pointing { "-G^oid sha256:[0-9a-f]{64}" } else { it }))
                .await?,
        );
        let pointers: HashSet<_> = records(&new_pointers).chain(records(&with_hashes)).collect();

        let (mut left_out, mut restore) = (Vec::new(), Vec::new());
        for pair in records(&changed).collect::<Vec<_>>().chunks_exact(2) {
            // :OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS
            let (about, path) =
                (String::from_utf8_lossy(&pair[0][1..]), Path::new(OsStr::from_bytes(pair[1])));
            let [old_mode, new_mode, old_id, ..] = about.split(' ').collect::<Vec<_>>()[..] else { continue };
            let is_pointer = new_mode != "000000" && pointers.contains(pair[1]);
            if !may_change(path) || is_pointer || [old_mode, new_mode].contains(&GITLINK) {
                restore.extend([format!("{old_mode} {old_id}\t").as_bytes(), pair[1], b"\0"].concat());
                left_out.push(path.to_owned());
            }
        }
        git.feed(&["update-index", "-z", "--index-info"], &restore).await?;
        let tree = Oid::parse(git.run(&["write-tree"]).await?)?;
        let arguments = ["commit-tree", "-p", content.as_str(), tree.as_str()];
        self.resumed = Some(Oid::parse(git.by("connectd", "connectd").feed(&arguments, b"Resume").await?)?);
        Ok(left_out)
    }
}

fn is_modest(patch: &[u8]) -> bool {
    let (mut inflated, mut deltas) = (0u64, 0);
    for line in patch.split(|&byte| byte == b'\n') {
        let Some(size) = line.strip_prefix(b"literal ").or(line.strip_prefix(b"delta ")) else {
            if line.starts_with(b"copy ") {
                return false;
            }
            continue;
        };
        inflated = inflated.saturating_add(String::from_utf8_lossy(size).parse().unwrap_or(u64::MAX));
        deltas += usize::from(line.starts_with(b"delta "));
    }
    inflated <= MOST_INFLATED && deltas <= MOST_DELTAS
}
