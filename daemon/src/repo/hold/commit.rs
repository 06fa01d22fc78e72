//! Tells a hold from any other commit, by what it holds as well as by its message.

use super::message::{is_hold, is_rewind, merge_base_in};
use crate::repo::error::Error;
use crate::repo::git::{Git, Oid};

/// A commit that holds CI, and that can be dropped with no loss.
#[derive(Clone)]
pub(crate) struct Hold {
    pub(crate) id: Oid,
    /// Its only parent.
    pub(crate) work: Oid,
    /// Where the branch left its base. `None` if the message names no commit in the history of `work`.
    pub(super) merge_base: Option<Oid>,
    pub(super) is_rewind: bool,
}

impl Hold {
    /// Returns `commit` as a hold, if it is one. One that a person has amended with a change is not.
    pub(crate) async fn at(git: &Git, commit: &Oid) -> Result<Option<Self>, Error> {
        let format = "--format=%P%n%B";
        let printed = git
            .run(&["log", "-1", format, commit.as_str(), "--"])
            .await?;
        let printed = String::from_utf8_lossy(&printed);
        let (parents, message) = printed.split_once('\n').unwrap_or_default();
        if !is_hold(message) {
            return Ok(None);
        }
        // A merge has more than one id here, and a first commit has none.
        let Ok(work) = Oid::parse(parents) else {
            return Ok(None);
        };

        let named = merge_base_in(message).and_then(|id| Oid::parse(id).ok());
        let merge_base = match named {
            Some(named) if git.is_ancestor(&named, &work).await? => Some(named),
            _ => None,
        };
        let is_rewind = is_rewind(message);
        let original = match &merge_base {
            _ if !is_rewind => &work,
            Some(merge_base) => merge_base,
            None => return Ok(None),
        };
        if !have_same_files(git, commit, original).await? {
            return Ok(None);
        }
        Ok(Some(Self {
            id: commit.clone(),
            work,
            merge_base,
            is_rewind,
        }))
    }
}

/// Returns the work commit below `tip` if that is a hold, and otherwise `tip`.
pub(crate) async fn work_at(git: &Git, tip: Oid) -> Result<Oid, Error> {
    let hold = Hold::at(git, &tip).await?;
    Ok(hold.map_or(tip, |hold| hold.work))
}

/// Returns git's name for the files of `commit`.
pub(crate) fn tree_of(commit: &Oid) -> String {
    format!("{commit}^{{tree}}")
}

async fn have_same_files(git: &Git, one: &Oid, other: &Oid) -> Result<bool, Error> {
    let printed = git
        .run(&["rev-parse", &tree_of(one), &tree_of(other)])
        .await?;
    let printed = String::from_utf8_lossy(&printed);
    let mut trees = printed.lines();
    Ok(trees.next() == trees.next())
}
