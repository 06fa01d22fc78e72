//! Lists and fetches from a remote, and says how to fix a failure.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use connect_policy::{BranchName, BranchPrefix, RepoUrl};
use tokio::time::timeout;

use super::fault::RemoteFault;
use crate::repo::access::Access;
use crate::repo::context::RepoContext;
use crate::repo::error::{Error, RemoteAction};
use crate::repo::git::complaint::{Complaint, Problem, location_in};
use crate::repo::git::{self, Git, Oid, branch_ref};
use crate::repo::listing::Listing;

const LISTING_DEADLINE: Duration = Duration::from_secs(120);
const REDIRECT_DEADLINE: Duration = Duration::from_secs(15);
const TRANSFER_DEADLINE: Duration = Duration::from_secs(2 * 3600);

/// The pattern that has [`Remote::list`] list every branch.
pub(crate) const ALL_BRANCHES: &str = "refs/heads/*";

/// What git printed, or its complaint if it failed.
pub(super) type Answer = Result<String, Complaint>;

/// A remote, with all that git needs to reach it.
#[derive(Clone)]
pub(crate) struct Remote {
    pub(crate) repository: RepoUrl,
    pub(crate) fault: RemoteFault,
    /// What git is given: the repository's URL, or that with `.git` where the forge insists.
    pub(super) address: String,
    access: Access,
    /// Where runs have their branches.
    prefix: BranchPrefix,
}

impl Remote {
    /// Looks up the machine's settings for `repository`. It makes no connection.
    pub(crate) fn new(repository: &RepoUrl, context: RepoContext<'_>) -> Result<Self, Error> {
        Ok(Self {
            repository: repository.clone(),
            fault: context.mirrors.remote_fault(),
            address: repository.to_string(),
            access: Access::to(repository, context)?,
            prefix: context.policy.git.branch_prefix.clone(),
        })
    }

    /// Lists `HEAD`, the tags, and the refs that match `names`. `any_folder` is any folder of the daemon's.
    pub(in crate::repo) async fn list(
        &mut self,
        any_folder: &Path,
        names: &[String],
    ) -> Result<Listing, Error> {
        let git = Git::at(any_folder);
        loop {
            let mut arguments = vec!["ls-remote", "--symref", "--", &self.address];
            arguments.extend(["HEAD", "refs/tags/*"]);
            arguments.extend(names.iter().map(String::as_str));
            match self.call(&git, &arguments, LISTING_DEADLINE).await? {
                Ok(printed) => return Listing::parse(&printed),
                // GitLab redirects to this spelling, which policy takes for the same repository.
                Err(complaint) if complaint.is_moved && !self.address.ends_with(".git") => {
                    self.address += ".git";
                }
                Err(complaint) => {
                    return Err(self.failure(&git, RemoteAction::List, complaint).await);
                }
            }
        }
    }

    /// Fetches the run's branch, without tags, and returns its commit.
    pub(crate) async fn fetch_branch(&self, into: &Git, branch: &BranchName) -> Result<Oid, Error> {
        self.fetch_commit(into, &branch_ref(branch)).await
    }

    /// Fetches the commit that `name` stands for, without tags. That is a ref's full name, or an id.
    pub(crate) async fn fetch_commit(&self, into: &Git, name: &str) -> Result<Oid, Error> {
        let refspec = format!("+{name}:refs/run");
        self.fetch_refs(into, &["--no-tags"], &[refspec]).await?;
        let arguments = ["rev-parse", "--verify", "refs/run^{commit}"];
        Oid::parse(into.run(&arguments).await?)
    }

    /// Fetches every branch but those of runs.
    pub(crate) async fn fetch_all_branches(&self, into: &Git) -> Result<(), Error> {
        let all = format!("+{ALL_BRANCHES}:refs/branches/*");
        let except_runs = format!("^refs/heads/{}*", self.prefix.as_str());
        self.fetch_refs(into, &["--no-tags"], &[all, except_runs])
            .await
    }

    /// Runs `git fetch` with these options and refspecs.
    pub(crate) async fn fetch_refs(
        &self,
        into: &Git,
        options: &[&str],
        refspecs: &[String],
    ) -> Result<(), Error> {
        let mut arguments = vec![
            "fetch",
            "--quiet",
            "--update-shallow",
            "--no-recurse-submodules",
            "--no-auto-gc",
        ];
        arguments.extend(options);
        arguments.extend(["--", &self.address]);
        arguments.extend(refspecs.iter().map(String::as_str));
        match self.call(into, &arguments, TRANSFER_DEADLINE).await? {
            Ok(_) => Ok(()),
            Err(complaint) => Err(self.failure(into, RemoteAction::Fetch, complaint).await),
        }
    }

    /// Returns whether the remote confirms that it has `commit`, which `git` has.
    /// An old server cannot be asked.
    pub(crate) async fn has(&self, git: &Git, commit: &Oid) -> bool {
        let tip = format!("--negotiation-tip={commit}");
        let arguments = ["fetch", "--negotiate-only", &tip, "--", &self.address];
        let answered = self.call(git, &arguments, LISTING_DEADLINE).await;
        matches!(answered, Ok(Ok(common)) if common.contains(commit.as_str()))
    }

    /// Runs git-lfs in `git`, with this remote as `origin` and the large files in `storage`.
    pub(crate) async fn lfs(
        &self,
        git: &Git,
        storage: &Path,
        arguments: &[&str],
    ) -> Result<(), Error> {
        // In the environment, git-lfs would take it for a local remote's store too.
        git.run(&["config", "lfs.storage", &storage.to_string_lossy()])
            .await?;
        let remote = self.with_settings(&[
            ("remote.origin.url", &self.address),
            ("safe.bareRepository", "all"),
            ("lfs.locksverify", "false"),
        ]);
        let arguments = [&["lfs"], arguments].concat();
        match remote.call(git, &arguments, TRANSFER_DEADLINE).await? {
            Ok(_) => Ok(()),
            Err(complaint) if complaint.is_unknown_command => Err(Error::GitLfsMissing),
            Err(complaint) => Err(self
                .failure(git, RemoteAction::TransferLargeFiles, complaint)
                .await),
        }
    }

    /// Returns the same remote with more of git's settings.
    pub(super) fn with_settings(&self, settings: &[(&str, &str)]) -> Self {
        let mut remote = self.clone();
        for (key, value) in settings {
            remote.access.set(key, value);
        }
        remote
    }

    /// Builds a command that can reach the remote.
    pub(super) async fn command(&self, git: &Git, arguments: &[&str]) -> Command {
        let mut command = git.with(self.access.environment().await).command(arguments);
        if arguments[0] == "lfs" {
            // It finds the repository by its folder.
            // With this, it would read a local remote's settings from ours.
            command.env_remove("GIT_DIR");
        }
        command
    }

    /// Makes the error for a complaint, and records whether the remote was at fault.
    pub(super) async fn failure(
        &self,
        git: &Git,
        action: RemoteAction,
        complaint: Complaint,
    ) -> Error {
        let drops_hold = matches!(action, RemoteAction::ReplaceHold | RemoteAction::DropHold);
        let fix = match complaint.problem {
            Some(Problem::Rejected) if drops_hold => Some(format!(
                "if the remote forbids force-pushes, allow them for branches under {}",
                self.prefix.as_str()
            )),
            Some(Problem::Redirect) => self.new_address(git).await.map(|address| {
                format!("it has moved to {address}; use that address, in the policy too")
            }),
            Some(Problem::Credential) => self.access.fix_for_app(),
            _ => None,
        };
        self.fault.record(Error::Remote {
            action,
            repository: self.repository.to_string(),
            fix: fix.unwrap_or_else(|| self.fix_for(complaint.problem).to_owned()),
            complaint,
        })
    }

    /// Asks a remote that redirects where the repository is now. git tells that only in its trace.
    async fn new_address(&self, git: &Git) -> Option<RepoUrl> {
        let git = git.with([("GIT_TRACE_CURL", "1"), ("GIT_TRACE_CURL_NO_DATA", "1")]);
        let command = self
            .command(&git, &["ls-remote", "--", &self.address])
            .await;
        let asking = Box::pin(git::output(command, &[]));
        let output = timeout(REDIRECT_DEADLINE, asking).await.ok()?.ok()?;

        let target = self.repository.url().join(&location_in(&output)?).ok()?;
        // Any other target is no repository, but perhaps a page for signing in.
        let (address, _query) = target.as_str().split_once("/info/refs")?;
        address.parse().ok()
    }

    async fn call(
        &self,
        git: &Git,
        arguments: &[&str],
        deadline: Duration,
    ) -> Result<Answer, Error> {
        let running = Box::pin(git::output(self.command(git, arguments).await, &[]));
        let Ok(output) = timeout(deadline, running).await else {
            return Ok(Err(Complaint::of_silence(deadline)));
        };
        let answer = answer_in(&output?);
        if answer.is_ok() {
            self.fault.clear();
        }
        Ok(answer)
    }

    fn fix_for(&self, problem: Option<Problem>) -> &'static str {
        let Some(problem) = problem else {
            return "check the address";
        };
        match problem {
            Problem::Credential if self.access.has_credential => {
                "check that the credential's token is valid and may do this"
            }
            Problem::Credential => {
                "add [credentials.NAME] for this host to connectd.toml; it is only sent over https"
            }
            Problem::HostKey => {
                "put the host's key in `known_hosts_file`, once you have checked it"
            }
            Problem::PublicKey => "add the public half of `key_file` to the forge",
            Problem::Certificate => "add the server's authority to `ca_files`",
            Problem::Redirect => "it redirects; use the address that the forge shows for cloning",
            Problem::Ownership => "add it to `safe.directory` in /etc/gitconfig",
            Problem::UnreachableCommit => {
                "push that commit to a branch outside the policy's `branch_prefix`"
            }
            Problem::PartialClone => "it is a partial clone; give --repo its remote's URL",
            Problem::Rejected => "allow this branch on the remote",
        }
    }
}

/// Reads the answer of a git that talked to a remote.
pub(super) fn answer_in(output: &Output) -> Answer {
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(Complaint::of_remote(output))
    }
}
