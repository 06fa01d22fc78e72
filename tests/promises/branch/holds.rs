//! The one commit that a push or a release drops is a hold, and nothing else takes a hold for work.

use std::process::{Command, Stdio};

use connect_tests::repository::{edit, person, printed, write_script};
use connect_tests::server::Server;
use connect_tests::{AWAIT_RELEASE, Ran, World, git_server, wait_until};

const BRANCH: &str = "agent/a";
const HOLD: &str = "Hold CI until a person releases it [skip ci]";

/// A world whose remote is on a server, because a local repository gets no hold.
struct Hosted {
    world: World,
    url: String,
    _server: Server,
}

impl Hosted {
    fn new() -> Self {
        let world = World::new();
        let server = Server::plain(git_server::router(world.root(), None));
        Self {
            url: format!("http://{}/remote.git", server.address),
            world,
            _server: server,
        }
    }

    /// Makes one whose releases go by way of a rewind.
    fn with_path_filter() -> Self {
        let hosted = Self::new();
        let workflow = "on: {push: {paths: ['src/**']}}";
        hosted
            .world
            .commit(&[(".github/workflows/ci.yml", workflow)]);
        hosted
    }

    fn run(&self, phase: &str) -> Ran {
        self.run_with(phase, &["--branch", BRANCH])
    }

    fn run_with(&self, phase: &str, arguments: &[&str]) -> Ran {
        let (mut command, out) = self.world.run_command(phase, &self.url);
        Ran::new(command.args(arguments).output().unwrap(), out)
    }

    fn release_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.world.connectd();
        command.args(["release", "--repo", &self.url]);
        command.args(arguments);
        command
    }

    /// Runs `connectd release`, checks its exit code, and returns all that it said.
    #[track_caller]
    fn release(&self, arguments: &[&str], code: i32) -> String {
        let output = self.release_command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Starts a release, and kills it while its rewind is at the tip.
    fn kill_release_half_way(&self) {
        let hold = self.id(BRANCH);
        // However late the kill comes, the release gets no further.
        let hook = "remote.git/hooks/update";
        write_script(
            &self.world,
            hook,
            "git log -1 --format=%s $3 | grep -q ^Hide",
        );
        let mut release = self.release_command(&[BRANCH]).spawn().unwrap();
        wait_until("the rewind", || self.id(BRANCH) != hold);
        release.kill().unwrap();
        release.wait().unwrap();
        write_script(&self.world, hook, "true");
        assert!(self.subjects()[0].starts_with("Hide this branch's changes"));
        assert_eq!(self.world.git(&["diff", "main", BRANCH]), "");
    }

    fn id(&self, revision: &str) -> String {
        self.world.git(&["rev-parse", revision])
    }

    /// Lists the subjects of the branch's own commits, newest first.
    fn subjects(&self) -> Vec<String> {
        let range = format!("main..{BRANCH}");
        let listed = self.world.git(&["log", "--format=%s", &range]);
        listed.lines().map(str::to_owned).collect()
    }

    /// Runs `script` as a person who has the branch checked out, and force-pushes the result.
    fn as_person(&self, script: &str) {
        let script = format!(
            "git fetch -q origin {BRANCH}; git checkout -qB {BRANCH} FETCH_HEAD
             {script}; git push -qf origin {BRANCH}"
        );
        person(&self.world, &script);
    }
}

#[test]
fn each_push_ends_in_one_empty_hold_that_no_result_or_workspace_has() {
    let hosted = Hosted::new();
    let script = format!("touch one; echo '{HOLD}' > /outbox/summary.md");
    let first = hosted.run(&World::script_phase(&script, "")).completed();
    assert!(first.result().ci_held);
    assert_eq!(hosted.id("agent/a^"), first.commit());

    let script = "git rev-parse HEAD @{upstream} > /outbox/printed; touch two";
    let second = hosted.run(&World::script_phase(script, "")).completed();
    assert_eq!(printed(&second), [first.commit(); 2].join("\n"));
    assert_eq!(second.receipt().start_commit.unwrap(), first.commit());
    let disarmed = "probe: Hold CI until a person releases it (skip ci)";
    assert_eq!(hosted.subjects(), [HOLD, "probe: update files", disarmed]);
    assert_eq!(hosted.world.git(&["diff", second.commit(), BRANCH]), "");

    // A run whose base is a held branch starts below the hold too.
    let stacked = hosted.run_with(&edit("three"), &["--base", BRANCH]);
    let parent = format!("{}^", stacked.completed().commit());
    assert_eq!(hosted.id(&parent), second.commit());

    hosted.world.policy("[git]\nrun_ci = true");
    let third = hosted.run(&edit("three")).completed();
    assert!(!third.result().ci_held);
    assert_eq!(hosted.id(BRANCH), third.commit());
    assert_eq!(hosted.id("agent/a^"), second.commit());
}

#[test]
fn the_command_that_run_prints_releases_only_the_commit_that_it_names() {
    let hosted = Hosted::new();
    let run_and_get_command = |file: &str| {
        let mut run = hosted.world.connectd();
        run.arg("run")
            .arg(hosted.world.write("phase.toml", edit(file)));
        run.args(["--repo", &hosted.url, "--branch", BRANCH]);
        let said = String::from_utf8(run.output().unwrap().stderr).unwrap();
        let line = said.lines().find(|line| line.contains(" release agent/a "));
        let mut command = Command::new("sh");
        command
            .args(["-c", line.expect(&said)])
            .stdin(Stdio::null());
        command
    };
    let mut stale = run_and_get_command("one");
    let mut fresh = run_and_get_command("two");
    let hold = hosted.id(BRANCH);
    let work = hosted.id("agent/a^");

    let refusal = stale.output().unwrap();
    assert_eq!(refusal.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("has moved on"));
    assert!(
        hosted
            .release(&[BRANCH, "--commit", ""], 2)
            .contains("no commit's id")
    );
    assert!(hosted.release(&["agent/none"], 2).contains("has no branch"));
    hosted.world.git(&["branch", "feature", BRANCH]);
    assert!(hosted.release(&["feature"], 2).contains("branch_prefix"));
    hosted
        .world
        .git(&["symbolic-ref", "HEAD", "refs/heads/agent/a"]);
    assert!(hosted.release(&[BRANCH], 2).contains("default branch"));
    hosted
        .world
        .git(&["symbolic-ref", "HEAD", "refs/heads/main"]);
    assert_eq!([hosted.id(BRANCH), hosted.id("feature")], [&*hold; 2]);

    assert!(fresh.status().unwrap().success());
    assert_eq!(hosted.id(BRANCH), work);
    assert!(hosted.release(&[BRANCH], 0).contains("has no hold"));
    hosted.world.assert_nothing_left();
}

#[test]
fn a_person_who_has_built_on_a_hold_loses_nothing_and_is_told_how_to_drop_it() {
    let hosted = Hosted::new();
    hosted.run(&edit("one")).completed();
    hosted.as_person("touch mine; git add mine; git commit -qm Mine");
    hosted.run(&edit("two")).completed();
    let work = "probe: update files";
    let refusal = hosted.release(&[BRANCH], 2);
    assert_eq!(hosted.subjects(), [HOLD, work, "Mine", HOLD, work]);

    let command = refusal.split('`').nth(1).expect(&refusal);
    person(&hosted.world, command);
    hosted.release(&[BRANCH], 0);
    assert_eq!(hosted.subjects(), [work, "Mine", work]);
}

#[test]
fn a_commit_that_only_has_a_holds_message_is_never_dropped() {
    let hosted = Hosted::with_path_filter();
    hosted.run(&edit("one")).completed();
    for is_rewind in [false, true] {
        if is_rewind {
            hosted.world.git(&["branch", "-D", BRANCH]);
            hosted.run(&edit("one")).completed();
            hosted.kill_release_half_way();
        }
        hosted.as_person("touch mine; git add mine; git commit -q --amend --no-edit");
        let amended = hosted.id(BRANCH);
        assert!(hosted.release(&[BRANCH], 2).contains("changes of its own"));
        hosted.run(&edit("two")).completed();
        assert_eq!(hosted.id("agent/a~2"), amended);
    }
}

#[test]
fn a_release_fails_no_running_attempt_and_the_next_push_holds_again() {
    let hosted = Hosted::with_path_filter();
    let mut last = hosted.run(&edit("one")).completed();
    for is_killed in [false, true] {
        let script = format!("touch {is_killed}; {AWAIT_RELEASE}");
        let phase = World::script_phase(&script, "");
        let (mut command, out) = hosted.world.run_command(&phase, &hosted.url);
        command.args(["--branch", BRANCH]);
        let (_, finish) = hosted.world.begin((command, out));
        if is_killed {
            hosted.kill_release_half_way();
        } else {
            hosted.release(&[BRANCH], 0);
            assert_eq!(hosted.id(BRANCH), last.commit());
        }
        hosted.world.release();

        let ran = finish().completed();
        assert_eq!(hosted.subjects()[0], HOLD);
        assert_eq!(hosted.id("agent/a^"), ran.commit());
        assert_eq!(hosted.id("agent/a~2"), last.commit());
        last = ran;
    }
}

#[test]
fn after_a_release_that_died_the_work_is_there_and_the_next_release_ends_it() {
    let hosted = Hosted::with_path_filter();
    let first = hosted.run(&edit("one")).completed();
    hosted.kill_release_half_way();
    hosted
        .run(&World::script_phase("test -e one", ""))
        .completed();
    hosted.release(&[BRANCH, "--commit", first.commit()], 0);
    assert_eq!(hosted.id(BRANCH), first.commit());
    hosted.world.assert_nothing_left();
}

#[test]
fn a_remote_that_keeps_a_hold_is_told_apart_and_no_work_is_lost() {
    let hosted = Hosted::with_path_filter();
    let first = hosted.run(&edit("one")).completed();
    let hold = hosted.id(BRANCH);
    let fix = "allow them for branches under agent/";

    hosted
        .world
        .git(&["config", "receive.denyNonFastForwards", "true"]);
    assert!(hosted.release(&[BRANCH], 2).contains(fix));
    let second = hosted.run(&edit("two")).failed("git");
    assert!(second.message().contains(fix), "{second:#?}");
    assert!(second.artefact("diff.patch").contains("+x"));
    assert_eq!(hosted.id(BRANCH), hold);

    // One that takes the rewind and refuses the last step gets its hold back.
    hosted
        .world
        .git(&["config", "receive.denyNonFastForwards", "false"]);
    let hook = format!("test $3 != {}", first.commit());
    write_script(&hosted.world, "remote.git/hooks/update", &hook);
    hosted.release(&[BRANCH], 2);
    assert_eq!(hosted.id(BRANCH), hold);
}

#[test]
fn a_branch_with_the_marker_in_a_work_commit_is_built_on_and_released() {
    let hosted = Hosted::new();
    let old = "probe: update files [skip ci]";
    hosted.world.git(&["branch", BRANCH, "main"]);
    hosted.as_person(&format!("touch old; git add old; git commit -qm '{old}'"));
    assert!(hosted.release(&[BRANCH], 0).contains("Reword that commit"));

    hosted.run(&edit("new")).completed();
    assert!(hosted.release(&[BRANCH], 0).contains("CI can run"));
    assert_eq!(hosted.subjects(), ["probe: update files", old]);
}
