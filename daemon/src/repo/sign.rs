//! Writes a commit in this machine's name.

use super::access::private_copy;
use super::context::RepoContext;
use super::error::Error;
use super::git::{Oid, config_variables};
use super::source::Source;

impl Source {
    /// Makes a commit with the files of `tree`, signed if the machine has a key.
    pub(super) async fn commit_tree(
        &self,
        context: RepoContext<'_>,
        tree: &str,
        parents: &[&Oid],
        message: &str,
    ) -> Result<Oid, Error> {
        let committer = &context.config.git;
        let mut git = self.git.by(&committer.author_name, &committer.author_email);
        let mut arguments = vec!["commit-tree"];
        for parent in parents {
            arguments.extend(["-p", parent.as_str()]);
        }

        let signer;
        if let Some(key) = &committer.signing_key_file {
            git = git.with(config_variables(&[("gpg.format", "ssh")]));
            signer = format!("-S{}", private_copy(key, context)?.display());
            arguments.push(&signer);
        } else if let Some(home) = &committer.gnupg_home {
            git = git.with([("GNUPGHOME", home)]);
            signer = format!("-S<{}>", committer.author_email);
            arguments.push(&signer);
        }
        arguments.push(tree);
        Oid::parse(git.feed(&arguments, message.as_bytes()).await?)
    }
}
