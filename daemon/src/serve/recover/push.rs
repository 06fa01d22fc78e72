//! Finds out what became of a push whose daemon died.
//!
//! A commit is written to the draft receipt before its push begins, so only the remote knows whether it
//! landed. If the remote will not say, the run must not simply try again, because that could do the work
//! twice. The commit is then reported as unconfirmed, and a person decides.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::time::Duration;

use anyhow::Context;
use connect_policy::RepoUrl;
use connect_protocol::Receipt;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgid};
use tokio::time::{Instant, sleep};

use crate::attempt::report::Fate;
use crate::journal::Journal;
use crate::repo::{Oid, Repo, RepoContext};
use crate::serve::retry::Backoff;
use crate::serve::service::Service;
use crate::store::{Scratch, blocking};

/// How long a git that outlived its daemon gets to finish its push.
const TIME_FOR_GIT: Duration = Duration::from_secs(120);
const LOOK_FOR_GIT_EVERY: Duration = Duration::from_millis(250);
/// The pause before a remote is asked again. It may still accept a push whose sender is dead, once its
/// hooks have run.
const PAUSE_BEFORE_SECOND_LOOK: Duration = Duration::from_secs(5);
/// How long a remote that does not answer is tried.
const TIME_FOR_REMOTE: Duration = Duration::from_secs(600);

/// Finds out whether the commit in a dead process's draft has reached its branch.
pub(super) async fn fate_of_push(service: &Service, journal: &Journal, draft: &Receipt) -> Fate {
    let Some(commit) = &draft.result.commit else {
        return Fate::NotPushed;
    };
    wait_for_git(commit).await;
    let look = || is_on_branch(service, journal, draft, commit);
    decide_fate(commit, &draft.repository, look).await
}

/// Decides a commit's fate from the answers of `is_on_branch`.
async fn decide_fate<Answer, Error>(
    commit: &str,
    repository: &RepoUrl,
    is_on_branch: impl Fn() -> Answer,
) -> Fate
where
    Answer: Future<Output = Result<bool, Error>>,
    Error: Display + Sync,
{
    let deadline = Instant::now() + TIME_FOR_REMOTE;
    let mut backoff = Backoff::default();
    let mut is_second_look = false;
    loop {
        match is_on_branch().await {
            Ok(true) => {
                tracing::info!("the process that died had pushed {commit}");
                return Fate::Landed;
            }
            Ok(false) if !is_second_look => {
                is_second_look = true;
                sleep(PAUSE_BEFORE_SECOND_LOOK).await;
            }
            // A local repository's side of the push was among git's own processes, and has ended with them.
            Ok(false) if repository.is_local() => return Fate::NotPushed,
            Ok(false) => {
                return Fate::Unconfirmed(format!(
                    "{commit} may still land, because connectd died while it pushed; \
                     see whether the branch has it before you go on"
                ));
            }
            Err(error) if Instant::now() < deadline => {
                backoff.wait("cannot ask about a push", &error).await;
            }
            Err(error) => {
                return Fate::Unconfirmed(format!(
                    "connectd died while it pushed {commit}; \
                     see whether the branch has it, because {error}"
                ));
            }
        }
    }
}

/// Waits for the git that still pushes `commit`, if there is one, and kills it if it takes too long.
/// It can survive its daemon because it has a process group of its own.
async fn wait_for_git(commit: &str) {
    let deadline = Instant::now() + TIME_FOR_GIT;
    loop {
        let commit = commit.to_owned();
        let Some(group) = blocking(move || find_pushing_git(&commit)).await else {
            return;
        };
        if Instant::now() > deadline {
            // It may have ended meanwhile.
            let _ = killpg(group, Signal::SIGKILL);
            return;
        }
        sleep(LOOK_FOR_GIT_EVERY).await;
    }
}

/// Finds a git that leads its process group and has a refspec whose source ends in `commit`.
fn find_pushing_git(commit: &str) -> Option<Pid> {
    let refspec = format!("{commit}:refs/heads/");
    for entry in fs::read_dir("/proc").ok()?.flatten() {
        let Some(process) = process_id(&entry.file_name()) else {
            continue;
        };
        let Ok(arguments) = fs::read(entry.path().join("cmdline")) else {
            continue;
        };
        let arguments = String::from_utf8_lossy(&arguments);
        // The arguments in `cmdline` are separated by NUL.
        let is_the_push = arguments.starts_with("git\0-C\0") && arguments.contains(&refspec);
        if is_the_push && getpgid(Some(process)) == Ok(process) {
            return Some(process);
        }
    }
    None
}

fn process_id(name: &OsStr) -> Option<Pid> {
    let number = name.to_str()?.parse().ok()?;
    Some(Pid::from_raw(number))
}

/// Asks the remote whether the run's branch contains `commit`, if the policy still allows that.
async fn is_on_branch(
    service: &Service,
    journal: &Journal,
    draft: &Receipt,
    commit: &str,
) -> anyhow::Result<bool> {
    let machine = &service.machine;
    let result = &draft.result;
    let policies = service.policies.borrow().clone();
    let policy = &policies.listing(&draft.repository)?.policy;
    let branch = policy
        .git
        .admit_branch(result.branch.as_ref(), &draft.run)?;
    let scratch = Scratch::create(journal.folder().join("asking"))
        .context("`state_dir` cannot be written")?;
    let context = RepoContext {
        config: &machine.config,
        net: &machine.net,
        cache: &machine.cache,
        scratch: &scratch,
        mirrors: &Default::default(),
        policy,
        repository: &draft.repository,
    };

    let commit = Oid::parse(commit)?;
    let mut repo = Repo::find(context, result.base.as_ref(), &branch).await?;
    if *repo.start() == commit {
        return Ok(true);
    }
    // Somebody may have pushed on top of it.
    repo.fetch().await?;
    Ok(repo.contains(&commit).await?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::serve::fixture::Script;

    const LOCAL: &str = "file:///repository";
    const REMOTE: &str = "https://git.example.com/repository";

    type Looks = Script<(), Result<bool, &'static str>>;

    async fn fate(repository: &str, looks: &Looks) -> Fate {
        decide_fate("abc", &repository.parse().unwrap(), || looks.call(())).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_push_that_lands_late_is_found_by_the_second_look() {
        let looks = Script::new([Err("away"), Ok(false), Ok(true)]);
        assert!(matches!(fate(REMOTE, &looks).await, Fate::Landed));
        assert_eq!(looks.pauses()[1], Duration::from_secs(5));
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_local_repository_can_show_that_a_push_will_never_land() {
        let missing = || Script::new([Ok(false), Ok(false)]);
        assert!(matches!(fate(LOCAL, &missing()).await, Fate::NotPushed));
        let on_a_server = fate(REMOTE, &missing()).await;
        assert!(matches!(on_a_server, Fate::Unconfirmed(_)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_repository_that_does_not_answer_for_ten_minutes_leaves_it_to_a_person() {
        let start = Instant::now();
        let looks = Script::new([Err("it is away"); 1000]);
        let Fate::Unconfirmed(message) = fate(LOCAL, &looks).await else {
            panic!("nothing is known of the push");
        };
        assert!(message.ends_with("because it is away"), "{message}");
        assert!((600..=604).contains(&start.elapsed().as_secs()));
    }
}
