//! Reads commits with their files and their parents, as attestations name them.

use connect_protocol::GitCommit;

use super::error::Error;
use super::state::Repo;

/// The options with which `git rev-list` prints what [`parse_listed`] reads.
pub(super) const LIST_FORMAT: [&str; 3] = [
    "--no-commit-header",
    "--encoding=UTF-8",
    "--format=%H%x00%T%x00%P%x00%s",
];

/// A commit, and the subject of its message.
pub(crate) struct ListedCommit {
    pub(crate) commit: GitCommit,
    pub(crate) subject: String,
}

impl Repo {
    /// Describes the commit that the attempt starts from.
    pub(crate) async fn describe_start(&self) -> Result<GitCommit, Error> {
        let start = self.start().as_str();
        let arguments = [&["rev-list", "-1"][..], &LIST_FORMAT, &[start, "--"]].concat();
        let printed = self.source.git.run(&arguments).await?;
        let listed = parse_listed(&printed)?.pop();
        let listed = listed.ok_or_else(|| Error::NoSuchObject(start.to_owned()))?;
        Ok(listed.commit)
    }
}

/// Reads the commits that `git rev-list` has printed, one on each line.
pub(super) fn parse_listed(printed: &[u8]) -> Result<Vec<ListedCommit>, Error> {
    let printed = String::from_utf8_lossy(printed);
    printed.split_terminator('\n').map(parse_line).collect()
}

fn parse_line(line: &str) -> Result<ListedCommit, Error> {
    let fields: Vec<&str> = line.splitn(4, '\0').collect();
    let [id, tree, parents, subject] = fields[..] else {
        return Err(Error::UnreadableObject(fields[0].to_owned()));
    };
    let commit = GitCommit {
        id: id.to_owned(),
        tree: tree.to_owned(),
        parents: parents.split_whitespace().map(str::to_owned).collect(),
    };
    Ok(ListedCommit {
        commit,
        subject: subject.to_owned(),
    })
}
