//! Pushes one commit with its hold, and learns whether it landed.
//!
//! git's protocol cannot take a push back. A server that has the request may move the branch after the
//! sender is gone, for instance once a slow hook ends. So a push that got no answer has one of three
//! fates: the branch has the commit; it never will; or nobody knows yet, and the failure says that.

use std::io;
use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::time::Duration;

use connect_policy::BranchName;
use connect_protocol::Reason;
use fs_err as fs;
use tokio::time::{sleep, timeout};

use super::client::{Remote, answer_in};
use crate::repo::error::{Error, RemoteAction, UnconfirmedPush};
use crate::repo::git::complaint::Complaint;
use crate::repo::git::{self, Git, Oid, branch_ref};
use crate::repo::hold::commit::work_at;
use crate::store::blocking;

/// Before the second and the third try.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

/// Once the push is to end, a server that has the request gets this long to answer.
const LAST_ANSWER: Duration = Duration::from_secs(10);

/// Once the push is ended, the remote gets this long to show where the branch is.
const LAST_LOOK: Duration = Duration::from_secs(15);

/// A compare-and-swap that moves `branch` from `tip`, or from not existing, to `commit` and its `hold`.
pub(crate) struct Push<'a> {
    pub(crate) remote: &'a Remote,
    pub(crate) git: &'a Git,
    pub(crate) branch: &'a BranchName,
    /// Where the branch was last seen: at `old_work`, or at a hold on that.
    pub(crate) tip: Option<Oid>,
    /// The branch's work commit when the attempt began. `commit` descends from it.
    pub(crate) old_work: Option<&'a Oid>,
    pub(crate) commit: &'a Oid,
    pub(crate) hold: Option<&'a Oid>,
}

/// How one run of `git push` ended.
enum Try {
    Landed,
    Failed(Complaint),
    Ended(Reason),
}

/// Where the remote has the branch.
enum Branch {
    HasCommit,
    /// Where it was last seen. Also when the remote does not say.
    Unchanged,
    /// At this tip, with the same work as before: a release has dropped or changed its hold.
    Released(Oid),
    /// Somewhere else, so the remote would refuse the push even if it is still working on it.
    Moved,
}

impl Push<'_> {
    /// Pushes up to three times. Succeeds exactly if the commit is on the branch, even when `end` came first.
    pub(crate) async fn run(mut self, end: impl Future<Output = Reason>) -> Result<(), Error> {
        let mut end = pin!(end);
        let mut pauses = PAUSES.into_iter();
        // Whether a server has a request that it has not answered.
        let mut is_pending = false;

        let reason = loop {
            let complaint = match self.try_once(end.as_mut()).await? {
                Try::Landed => return Ok(()),
                Try::Failed(complaint) => complaint,
                Try::Ended(reason) => {
                    is_pending |= self.is_with_a_server().await;
                    break reason;
                }
            };
            is_pending |= !complaint.is_refusal && self.is_with_a_server().await;

            let branch = tokio::select! {
                branch = self.look() => branch,
                reason = &mut end => break reason,
            };
            match branch {
                Branch::HasCommit => return Ok(()),
                Branch::Moved => return Err(Error::BranchMoved(self.branch.clone())),
                Branch::Released(tip) => {
                    self.tip = Some(tip);
                    // A request that expects the last tip cannot land any more.
                    is_pending = false;
                    continue;
                }
                Branch::Unchanged => {}
            }

            let pause = match pauses.next() {
                Some(pause) if !complaint.is_refusal => pause,
                _ => return Err(self.conclude_failed(complaint, is_pending).await),
            };
            tokio::select! {
                () = sleep(pause) => {}
                reason = &mut end => break reason,
            }
        };
        self.conclude_ended(reason, is_pending).await
    }

    /// Returns the error of a push whose last try has failed.
    async fn conclude_failed(&self, complaint: Complaint, is_pending: bool) -> Error {
        let action = if self.tip.as_ref() == self.old_work {
            RemoteAction::Push
        } else {
            RemoteAction::ReplaceHold
        };
        let failure = self.remote.failure(self.git, action, complaint).await;
        if !is_pending {
            return failure;
        }
        Error::Unconfirmed(UnconfirmedPush {
            is_full_disk: failure.is_full_disk(),
            ..self.unconfirmed(failure.to_string())
        })
    }

    /// Finds out what became of a push that was ended for `reason`.
    async fn conclude_ended(&self, reason: Reason, is_pending: bool) -> Result<(), Error> {
        let is_local = self.remote.repository.is_local();
        if !is_pending && !is_local {
            return Err(Error::NotPushed(reason));
        }
        match timeout(LAST_LOOK, self.look()).await {
            Ok(Branch::HasCommit) => Ok(()),
            Ok(Branch::Moved | Branch::Released(_)) => Err(Error::NotPushed(reason)),
            // A local repository's side of the push was among git's own processes, and has ended with them.
            Ok(Branch::Unchanged) if is_local => Err(Error::NotPushed(reason)),
            Ok(Branch::Unchanged) | Err(_) => {
                Err(Error::Unconfirmed(self.unconfirmed(reason.message)))
            }
        }
    }

    async fn try_once(
        &self,
        mut end: Pin<&mut impl Future<Output = Reason>>,
    ) -> Result<Try, Error> {
        fs::write(self.trace(), "")?;
        let source = self.source()?;
        // Building it can mean waiting for a forge's token.
        let building = self
            .remote
            .push_command(self.git, self.branch, self.tip.as_ref(), &source);
        let mut command = tokio::select! {
            biased;
            command = building => command,
            reason = &mut end => return Ok(Try::Ended(reason)),
        };
        command.env("GIT_TRACE_PACKET", self.trace());

        let mut ended = None;
        let give_up = async {
            ended = Some(end.await);
            if self.is_with_a_server().await {
                sleep(LAST_ANSWER).await;
            }
        };
        let output = git::output_until(command, give_up).await?;
        let answer = output.as_ref().map(answer_in);

        match (answer, ended) {
            (Some(Ok(_)), _) => Ok(Try::Landed),
            (Some(Err(complaint)), None) => Ok(Try::Failed(complaint)),
            (Some(Err(complaint)), Some(reason)) if complaint.is_rejection => {
                // The server has answered, so it has no request any more.
                fs::write(self.trace(), "")?;
                Ok(Try::Ended(reason))
            }
            (_, ended) => {
                let reason = ended.expect("git is only given up on once the push is to end");
                Ok(Try::Ended(reason))
            }
        }
    }

    /// Returns the revision to push.
    ///
    /// It ends in the work commit's id, by which the next daemon knows a push that has survived a crash.
    fn source(&self) -> io::Result<String> {
        let Some(hold) = self.hold else {
            return Ok(self.commit.to_string());
        };
        let name = format!("refs/hold-on-{}", self.commit);
        fs::write(self.git.folder().join(&name), format!("{hold}\n"))?;
        Ok(name)
    }

    /// Returns the branch's tip once the push has landed.
    fn new_tip(&self) -> &Oid {
        self.hold.unwrap_or(self.commit)
    }

    /// Returns the file in which git lists the packets of the last try. It lists each before it sends it.
    fn trace(&self) -> PathBuf {
        self.git.folder().join("push-trace")
    }

    /// Returns whether the last try may have sent its request to another machine.
    async fn is_with_a_server(&self) -> bool {
        if self.remote.repository.is_local() {
            return false;
        }
        let trace = self.trace();
        let commit = self.new_tip().clone();
        blocking(move || match fs::read(trace) {
            Ok(packets) => String::from_utf8_lossy(&packets).contains(commit.as_str()),
            Err(_) => true,
        })
        .await
    }

    async fn look(&self) -> Branch {
        self.try_to_look().await.unwrap_or(Branch::Unchanged)
    }

    async fn try_to_look(&self) -> Result<Branch, Error> {
        let mut remote = self.remote.clone();
        let asked = [branch_ref(self.branch)];
        let listing = remote.list(self.git.folder(), &asked).await?;
        match listing.tip(self.branch) {
            now if now == self.tip.as_ref() => return Ok(Branch::Unchanged),
            None => return Ok(Branch::Moved),
            Some(now) if now == self.new_tip() => return Ok(Branch::HasCommit),
            Some(_) => {}
        }

        let now = self.remote.fetch_branch(self.git, self.branch).await?;
        if self.tip.as_ref() == Some(&now) {
            return Ok(Branch::Unchanged);
        }
        // Somebody may have pushed on top of the commit, or released it.
        if self.git.is_ancestor(self.commit, &now).await? {
            return Ok(Branch::HasCommit);
        }
        let work = work_at(self.git, now.clone()).await?;
        if Some(&work) == self.old_work {
            Ok(Branch::Released(now))
        } else {
            Ok(Branch::Moved)
        }
    }

    fn unconfirmed(&self, cause: String) -> UnconfirmedPush {
        UnconfirmedPush {
            commit: self.commit.to_string(),
            branch: self.branch.clone(),
            cause,
            is_full_disk: false,
        }
    }
}
