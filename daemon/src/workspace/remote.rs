//! Talking to a repository's remote.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use connect_policy::{BranchName, BranchPrefix, RepoUrl, RunBranch};
use connect_protocol::ReasonCode;

use super::access::Access;
use super::git::{self, Git, Oid};
use super::{Error, Host};
use crate::store::Scratch;

const LISTING_DEADLINE: Duration = Duration::from_secs(120);
const TRANSFER_DEADLINE: Duration = Duration::from_secs(2 * 3600);

const UNADVERTISED: &str = "unadvertised object";

#[derive(Clone)]
pub struct Remote {
    pub repository: RepoUrl,
    /// What git is given: the repository's URL, or that with `.git` where the forge insists.
    address: String,
    access: Access,
    /// Where runs have their branches.
    prefix: BranchPrefix,
}

/// What the remote says of its tags, and of the branches that were asked about.
#[derive(Debug, Default)]
pub struct Listing {
    /// Each name that stands for another, such as `HEAD`, and that other.
    aliases: Vec<(String, String)>,
    tips: Vec<(String, Oid)>,
}

impl Listing {
    pub fn default_branch(&self) -> Option<BranchName> {
        self.aliases.iter().find(|(name, _)| name == "HEAD")?.1.strip_prefix("refs/heads/")?.parse().ok()
    }

    pub fn tip(&self, branch: &BranchName) -> Option<&Oid> {
        let is_default = self.default_branch().as_ref() == Some(branch);
        let mut tips = self.tips.iter();
        tips.find(|(name, _)| *name == full(branch) || (is_default && name == "HEAD")).map(|(_, tip)| tip)
    }

    pub fn is_detached(&self) -> bool {
        self.tips.iter().any(|(name, _)| name == "HEAD")
            && self.aliases.iter().all(|(name, _)| name != "HEAD")
    }

    /// The tags that lead to `commit`, each with its own object.
    pub fn tags_at(&self, commit: &Oid) -> Vec<(String, Oid)> {
        let tags = || self.tips.iter().filter(|(name, _)| name.starts_with("refs/tags/"));
        let leading: HashSet<_> =
            tags().filter(|(_, tip)| tip == commit).map(|(name, _)| name.trim_end_matches("^{}")).collect();
        tags().filter(|(name, _)| leading.contains(name.as_str())).cloned().collect()
    }

    pub fn is_alias(&self, branch: &BranchName) -> bool {
        self.aliases.iter().any(|(name, _)| *name == full(branch))
    }
}

/// Whether a failure's message shows that the cause is the network, access or what the remote has.
pub fn is_remotes_fault(message: &str) -> bool {
    let signs = [
        "unable to access",
        "ssh: ",
        "no answer in ",
        "RPC failed",
        "asks for a credential",
        "Authentication failed",
        "Host key",
        "(publickey",
        "dubious ownership",
        "' not found",
        "Repository not found",
        "does not appear to be a git repository",
        "the LFS ",
        UNADVERTISED,
        "not our ref",
        "promisor remote",
    ];
    signs.iter().any(|sign| message.contains(sign))
}

pub fn full(branch: &BranchName) -> String {
    format!("refs/heads/{branch}")
}

impl Remote {
    pub fn new(repository: &RepoUrl, host: Host<'_>) -> Result<Self, Error> {
        Ok(Self {
            repository: repository.clone(),
            address: repository.to_string(),
            access: Access::to(repository, host)?,
            prefix: host.policy.git.branch_prefix.clone(),
        })
    }

    /// For a remote that is not listed anyway: learns whether its address needs `.git`.
    pub async fn settle_address(&mut self, scratch: &Scratch) -> Result<(), Error> {
        if self.address.starts_with("http") && !self.address.ends_with(".git") {
            self.list(&scratch.root, &[]).await?;
        }
        Ok(())
    }

    /// `nowhere` is any folder that is no repository.
    pub async fn list(&mut self, nowhere: &Path, branches: &[&BranchName]) -> Result<Listing, Error> {
        let names: Vec<String> = branches.iter().map(|branch| full(branch)).collect();
        let printed = loop {
            let mut arguments = vec!["ls-remote", "--symref", "--", &self.address, "HEAD", "refs/tags/*"];
            arguments.extend(names.iter().map(String::as_str));
            match self.call(&Git::at(nowhere), &arguments, LISTING_DEADLINE).await? {
                Ok(printed) => break printed,
                // GitLab redirects to this spelling, which policy takes for the same repository.
                Err(said) if said.contains("error: 301") && !self.address.ends_with(".git") => {
                    self.address += ".git"
                }
                Err(said) => return Err(self.explain("read", &said)),
            }
        };
        let mut listing = Listing::default();
        for (value, name) in printed.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: ") {
                Some(target) => listing.aliases.push((name.to_owned(), target.to_owned())),
                None => listing.tips.push((name.to_owned(), Oid::parse(value)?)),
            }
        }
        Ok(listing)
    }

    /// Fetches a branch or a commit to the ref `local`, and returns its commit.
    pub async fn fetch(&self, into: &Git, source: &str, local: &str, tags: bool) -> Result<Oid, Error> {
        let options: &[&str] = if tags { &[] } else { &["--no-tags"] };
        let refspec = [format!("+{source}:{local}")];
        match self.fetch_refs(into, options, &refspec).await {
            // In git's first protocol, which is all that a stock sshd passes on, only tips can be asked for.
            Err(error) if error.to_string().contains(UNADVERTISED) => {
                let branches = [
                    "+refs/heads/*:refs/branches/*".to_owned(),
                    format!("^refs/heads/{}*", self.prefix.as_str()),
                ];
                self.fetch_refs(into, &["--no-tags", "--prune"], &branches).await?;
                // git does not ask for a commit that it has.
                self.fetch_refs(into, options, &refspec).await?;
            }
            fetched => fetched?,
        }
        Oid::parse(into.run(&["rev-parse", "--verify", &format!("{local}^{{commit}}")]).await?)
    }

    pub async fn fetch_refs(&self, into: &Git, options: &[&str], refspecs: &[String]) -> Result<(), Error> {
        let always = ["fetch", "--quiet", "--update-shallow", "--no-recurse-submodules", "--no-auto-gc"];
        let mut arguments = [&always[..], options, &["--", self.address.as_str()]].concat();
        arguments.extend(refspecs.iter().map(String::as_str));
        self.call(into, &arguments, TRANSFER_DEADLINE)
            .await?
            .map(drop)
            .map_err(|said| self.explain("fetch", &said))
    }

    /// Moves `branch` from `tip`, or from not existing, to `commit`, which descends from `tip`.
    pub async fn push(
        &mut self,
        from: &Git,
        branch: &RunBranch,
        tip: Option<&Oid>,
        commit: &Oid,
    ) -> Result<(), Error> {
        let (branch, name) = (branch.name(), full(branch.name()));
        let lease = format!("--force-with-lease={name}:{}", tip.map_or("", Oid::as_str));
        let refspec = format!("{commit}:{name}");
        let mut pauses = [1, 4].map(Duration::from_secs).into_iter();
        loop {
            let arguments = ["push", "--porcelain", "--no-verify", &lease, "--", &self.address, &refspec];
            let Err(said) = self.call(from, &arguments, TRANSFER_DEADLINE).await? else { return Ok(()) };
            // Only the remote knows whether a push that was cut off arrived.
            match self.list(from.folder(), &[branch]).await.as_ref().map(|listing| listing.tip(branch)) {
                Ok(now) if now == Some(commit) => return Ok(()),
                Ok(now) if now != tip => {
                    let message = format!(
                        "{branch} moved while the attempt ran; its work is in diff.patch; run the phase again"
                    );
                    return Err(Error::new(ReasonCode::Conflict, message));
                }
                _ => {}
            }
            let is_final = ["rejected", "Host key", "(publickey", "Username", "Authentication", "error: 40"]
                .iter()
                .any(|sign| said.contains(sign));
            match pauses.next().filter(|_| !is_final) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(self.explain("push to", &said)),
            }
        }
    }

    /// Runs git-lfs in `git`, with this remote as `origin` and the large files in the folder of `store`.
    pub async fn lfs(&self, git: &Git, store: &Git, arguments: &[&str]) -> Result<(), Error> {
        let (mut access, storage) = (self.access.clone(), store.folder().join("lfs").display().to_string());
        // In the environment, git-lfs would take it for a local remote's store too.
        git.run(&["config", "lfs.storage", &storage]).await?;
        let settings = [
            ("remote.origin.url", self.address.as_str()),
            ("safe.bareRepository", "all"),
            ("lfs.locksverify", "false"),
        ];
        access.settings.extend(settings.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let remote = Self { access, ..self.clone() };
        match remote.call(git, &[&["lfs"], arguments].concat(), TRANSFER_DEADLINE).await? {
            Ok(_) => Ok(()),
            Err(said) if said.contains("not a git command") => Err(Error::new(
                ReasonCode::Host,
                "the repository uses Git LFS; install git-lfs on this machine",
            )),
            Err(said) => Err(self.explain("transfer the LFS files of", &said)),
        }
    }

    /// The inner error is what git said.
    async fn call(
        &self,
        git: &Git,
        arguments: &[&str],
        deadline: Duration,
    ) -> Result<Result<String, String>, Error> {
        let mut command = git.with(self.access.environment()).command(arguments);
        if arguments[0] == "lfs" {
            // It finds the repository by its folder. With this, it would read a local remote's settings from ours.
            command.env_remove("GIT_DIR");
        }
        let Ok(output) = tokio::time::timeout(deadline, git::output(command, &[])).await else {
            return Ok(Err(format!("no answer in {}", humantime::format_duration(deadline))));
        };
        let output = output?;
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        let rejection =
            printed.lines().find(|line| line.starts_with('!')).and_then(|line| line.rsplit('\t').next());
        let said = || rejection.map_or(String::new(), |why| format!("{why}: ")) + &git::said(&output);
        Ok(if output.status.success() { Ok(printed) } else { Err(said()) })
    }

    fn explain(&self, action: &str, said: &str) -> Error {
        let has = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
        let fix = if has(&["Username", "Authentication", "error: 401", "error: 403"]) {
            match self.access.has_credential {
                true => "check that the credential's token is valid and may do this",
                false => "add [credentials.NAME] for this host to connectd.toml; it is only sent over https",
            }
        } else if has(&["Host key"]) {
            "put the host's key in `known_hosts_file`, once you have checked it"
        } else if has(&["(publickey"]) {
            "add the public half of `key_file` to the forge"
        } else if has(&["certificate"]) {
            "add the server's authority to `ca_files`"
        } else if has(&["error: 30"]) {
            "it redirects; use the address that the forge shows for cloning"
        } else if has(&["dubious ownership"]) {
            "add it to `safe.directory` in /etc/gitconfig"
        } else if has(&[UNADVERTISED, "not our ref"]) {
            "push that commit to a branch outside the policy's `branch_prefix`"
        } else if has(&["promisor", "lazy fetching"]) {
            "it is a partial clone; give --repo its remote's URL"
        } else if has(&["rejected"]) {
            "allow this branch on the remote"
        } else {
            "check the address"
        };
        let said = if has(&["Username"]) { "the server asks for a credential" } else { said };
        Error::new(ReasonCode::Git, format!("cannot {action} {}: {said}; {fix}", self.repository))
    }
}
