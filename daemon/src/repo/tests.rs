//! Tests the repository against real git, with a remote in a temporary folder.

use std::fs;
use std::future::pending;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use connect_policy::{Policy, RepoUrl, Size};
use connect_protocol::{Reason, ReasonCode};
use tempfile::TempDir;

use super::git::index_line;
use super::trees::FILE;
use super::{Changes, Error, MergeOutcome, MirrorsInUse, Oid, Repo, RepoContext};
use crate::config::Config;
use crate::net::Net;
use crate::store::{Cache, Room, Scratch};

/// A machine, and a remote whose `main` has the files `a` and `b`.
struct World {
    folder: TempDir,
    config: Config,
    net: Net,
    cache: Cache,
    scratch: Scratch,
    mirrors: MirrorsInUse,
    policy: Policy,
    url: RepoUrl,
}

impl World {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let remote = folder.path().join("remote");
        fs::create_dir(&remote).unwrap();
        let config = Config {
            min_free_disk: Size(0),
            ..Config::default()
        };
        let world = Self {
            net: Net::new(&config).unwrap(),
            config,
            cache: Cache::new(folder.path()),
            scratch: Scratch::create(folder.path().join("scratch")).unwrap(),
            mirrors: MirrorsInUse::default(),
            policy: Policy::parse("[git]\nbranch_prefix = 'runs/'").unwrap(),
            url: format!("file://{}", remote.display()).parse().unwrap(),
            folder,
        };
        world.on_remote("git init -qb main; echo a > a; echo b > b; git add -A; git commit -qm a");
        world
    }

    /// Runs a script in the remote, and returns what it printed.
    fn on_remote(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]);
        shell.current_dir(self.folder.path().join("remote"));
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test");
            shell.env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Commits one file to a branch of the remote, which starts at `main` if it is new.
    fn commit_on(&self, branch: &str, file: &str, text: &str) -> Oid {
        let script = format!(
            "git switch -q {branch} || git switch -qc {branch}
             echo {text} > {file}; git add -A; git commit -qm {text}
             git rev-parse HEAD; git switch -q main"
        );
        Oid::parse(self.on_remote(&script)).unwrap()
    }

    fn tip_of(&self, branch: &str) -> Oid {
        Oid::parse(self.on_remote(&format!("git rev-parse {branch}"))).unwrap()
    }

    fn context(&self) -> RepoContext<'_> {
        RepoContext {
            config: &self.config,
            net: &self.net,
            cache: &self.cache,
            scratch: &self.scratch,
            mirrors: &self.mirrors,
            policy: &self.policy,
            repository: &self.url,
        }
    }

    /// Fetches `base` and the branch `runs/1`, as an attempt does.
    async fn try_open(&self, base: Option<&str>) -> Result<Repo, Error> {
        let base = base.map(|base| base.parse().unwrap());
        let run = "1".parse().unwrap();
        let branch = self.policy.git.admit_branch(None, &run).unwrap();
        let mut repo = Repo::find(self.context(), base.as_ref(), &branch).await?;
        repo.fetch().await?;
        Ok(repo)
    }

    async fn open(&self) -> Repo {
        self.try_open(None).await.unwrap()
    }

    /// Returns the changes of a phase that wrote `files`.
    async fn changes(&self, repo: &Repo, files: &[(&str, &str)]) -> Changes {
        let git = repo
            .index_of(self.context(), repo.laid_out())
            .await
            .unwrap();
        for (path, text) in files {
            let blob = git.feed(&["hash-object", "-w", "--stdin"], text.as_bytes());
            let blob = Oid::parse(blob.await.unwrap()).unwrap();
            let line = index_line(FILE, &blob, Path::new(path));
            let adding = git.feed(&["update-index", "-z", "--index-info"], &line);
            adding.await.unwrap();
        }
        let tree = Oid::parse(git.run(&["write-tree"]).await.unwrap()).unwrap();

        let git = repo.source.git.clone();
        let room = Room::new(&self.scratch, Size(0));
        let mut changes = Changes::new(git, repo.content().clone(), tree, Size::mib(1), room);
        changes.list_paths().await.unwrap();
        changes
    }

    /// Commits and pushes `files`.
    async fn publish(&self, repo: &Repo, files: &[(&str, &str)]) -> Result<Oid, Error> {
        let changes = self.changes(repo, files).await;
        let commits = repo.commit(self.context(), &changes, "Work").await?;
        repo.push(&changes, &commits, pending()).await?;
        Ok(commits.work)
    }

    /// Returns the patch that an attempt hands on if it does not push `files`.
    async fn patch_of(&self, files: &[(&str, &str)]) -> Vec<u8> {
        let repo = self.open().await;
        let mut patch = repo.patch_origin().into_bytes();
        let changes = self.changes(&repo, files).await;
        let mut file = changes.patch().await.unwrap();
        file.read_to_end(&mut patch).unwrap();
        patch
    }
}

/// Returns the text of a file as the phase gets it.
async fn text_in(repo: &Repo, path: &str) -> String {
    let files = repo.files(repo.laid_out()).await.unwrap();
    files.read(path).await.unwrap().unwrap()
}

async fn mirror_has(repo: &Repo, object: &Oid) -> bool {
    let arguments = ["cat-file", "-e", object.as_str()];
    repo.source.mirror.git.run(&arguments).await.is_ok()
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, code: ReasonCode, words: &str) {
    let reason = Reason::from(result.err().expect("it succeeded"));
    assert_eq!(reason.code, code, "{}", reason.message);
    assert!(reason.message.contains(words), "{}", reason.message);
}

#[tokio::test]
async fn a_new_run_starts_at_the_named_base_or_the_default_branch() {
    let world = World::new();
    let release = world.commit_on("release", "a", "released");

    let repo = world.open().await;
    assert_eq!(repo.base.as_str(), "main");
    assert_eq!(*repo.start(), world.tip_of("main"));

    let repo = world.try_open(Some("release")).await.unwrap();
    assert_eq!(*repo.start(), release);
    assert_eq!(text_in(&repo, "a").await, "released\n");

    let missing = world.try_open(Some("other")).await;
    assert_fails(missing, ReasonCode::Git, "has no branch `other`");
}

#[tokio::test]
async fn the_runs_branch_is_fetched_but_stays_out_of_the_mirror() {
    let world = World::new();
    let tip = world.commit_on("runs/1", "a", "earlier");

    let repo = world.open().await;
    assert_eq!(*repo.start(), tip);
    assert_eq!(text_in(&repo, "a").await, "earlier\n");
    assert!(!mirror_has(&repo, &tip).await);
}

#[tokio::test]
async fn a_mirror_is_reused_until_the_remote_moves_and_purged_when_it_rewinds() {
    let world = World::new();
    let first = world.open().await;
    let first = &first.source.mirror;
    let again = world.open().await;
    assert_eq!(again.source.mirror.git.folder(), first.git.folder());

    let dropped = world.commit_on("main", "secret", "oops");
    let moved = world.open().await;
    assert_eq!(moved.source.mirror.history.id(), first.history.id());
    assert!(mirror_has(&moved, &dropped).await);
    assert!(!mirror_has(&again, &dropped).await);

    world.on_remote("git reset -q --hard HEAD~");
    let rewound = world.open().await;
    assert_ne!(rewound.source.mirror.history.id(), first.history.id());
    assert!(!mirror_has(&rewound, &dropped).await);
}

#[tokio::test]
async fn a_damaged_mirror_is_discarded_unless_the_remote_was_at_fault() {
    let world = World::new();
    let repo = world.open().await;
    fs::remove_dir_all(repo.source.mirror.git.objects().join("pack")).unwrap();

    world.on_remote("mv .git hidden");
    assert!(world.try_open(None).await.is_err());
    assert!(!world.mirrors.discard_damaged().await);

    world.on_remote("mv hidden .git");
    let repo = world.open().await;
    assert!(repo.base_files().await.is_err());
    assert!(world.mirrors.discard_damaged().await);
    assert_eq!(text_in(&world.open().await, "a").await, "a\n");
}

#[tokio::test]
async fn a_required_commit_must_be_on_the_runs_branch() {
    let world = World::new();
    let pushed = world.commit_on("runs/1", "a", "earlier");
    world.commit_on("runs/1", "a", "later");
    let require = async || world.open().await.require(pushed.as_str()).await;
    require().await.unwrap();

    world.on_remote("git branch -f runs/1 main");
    assert_fails(require().await, ReasonCode::MissingCommit, "was reset");
    world.on_remote("git branch -qD runs/1");
    assert_fails(require().await, ReasonCode::MissingCommit, "was deleted");
    world.on_remote(&format!("git branch runs/1; git merge -q {pushed}"));
    assert_fails(require().await, ReasonCode::MissingCommit, "which main has");
}

#[tokio::test]
async fn a_conflict_with_the_base_is_left_to_the_phase_and_pushed_as_a_merge() {
    let world = World::new();
    let tip = world.commit_on("runs/1", "a", "ours");
    world.commit_on("main", "a", "theirs");
    let base = world.commit_on("main", "b", "clean");

    let mut repo = world.open().await;
    repo.merge_in_base(world.context()).await.unwrap();
    assert_eq!(repo.conflicts(), Some(&[PathBuf::from("a")].into()));
    let marked = "<<<<<<< runs/1\nours\n=======\ntheirs\n>>>>>>> origin/main\n";
    assert_eq!(text_in(&repo, "a").await, marked);
    assert_eq!(text_in(&repo, "b").await, "clean\n");

    let unmerged = [PathBuf::from("a")].into();
    repo.record_merge_outcome(MergeOutcome {
        unmerged,
        ..MergeOutcome::default()
    });
    let untouched = world.changes(&repo, &[]).await;
    let complaint = repo.unresolved(&untouched).await.unwrap().unwrap();
    assert!(complaint.starts_with("a is still in conflict"));

    world.publish(&repo, &[("a", "both\n")]).await.unwrap();
    let parents = world.on_remote("git show -s --format=%P runs/1");
    assert_eq!(parents, format!("{tip} {base}"));
}

#[tokio::test]
async fn a_push_lands_only_if_the_branch_is_where_the_attempt_found_it() {
    let world = World::new();
    let before_creation = world.open().await;
    let first = world
        .publish(&before_creation, &[("a", "one\n")])
        .await
        .unwrap();
    assert_eq!(world.tip_of("runs/1"), first);
    assert_eq!(world.on_remote("git show runs/1:a"), "one");

    let late = world.publish(&before_creation, &[("a", "two\n")]).await;
    assert_fails(late, ReasonCode::Conflict, "runs/1 moved");
    assert_eq!(world.tip_of("runs/1"), first);

    // A plain push would take this for a fast-forward, and bring back what a person removed.
    let before_rewind = world.open().await;
    world.on_remote("git branch -f runs/1 main");
    let late = world.publish(&before_rewind, &[("a", "three\n")]).await;
    assert_fails(late, ReasonCode::Conflict, "runs/1 moved");
    assert_eq!(world.tip_of("runs/1"), world.tip_of("main"));
}

#[tokio::test]
async fn a_patch_is_resumed_on_a_later_base_without_the_paths_that_may_not_change() {
    let world = World::new();
    let patch = world
        .patch_of(&[("a", "patched\n"), ("b", "forbidden\n")])
        .await;
    world.commit_on("main", "c", "later");

    let mut repo = world.open().await;
    let patched = repo.apply_patch(world.context(), patch).await.unwrap();
    let resuming = repo.resume(world.context(), &patched, |path| path != "b");
    let resumed = resuming.await.unwrap();
    assert_eq!(resumed.applied, [PathBuf::from("a")].into());
    assert_eq!(resumed.left_out, [PathBuf::from("b")]);
    assert_eq!(text_in(&repo, "a").await, "patched\n");
    assert_eq!(text_in(&repo, "b").await, "b\n");
    assert_eq!(text_in(&repo, "c").await, "later\n");
}

#[tokio::test]
async fn a_patch_that_conflicts_with_later_changes_is_not_resumed() {
    let world = World::new();
    let patch = world.patch_of(&[("a", "patched\n")]).await;
    world.commit_on("main", "a", "later");

    let applied = world.open().await.apply_patch(world.context(), patch).await;
    assert_fails(applied, ReasonCode::Resume, "later changes to a");
}
