//! A task needs no file, takes a design's environment if there is one, and ends with commands that work.

use connect_tests::provider::Reply;
use connect_tests::repository::write_script;
use connect_tests::server::Server;
use connect_tests::{assert_has, git_server};

use super::support::{Desk, shell};

const TEST_PHASE: &str = "[setup]
run = 'mkdir deps; cp README.md deps'
folders = ['deps']
[[phase]]
name = 'test'
tools = ['shell']
env = { FLAVOUR = 'mint' }
run = 'make check | tail'";

#[test]
fn with_no_file_it_works_from_a_subfolder_and_touches_nothing_of_the_persons() {
    let desk = Desk::new([
        shell("cat README.md; ls; sed -i 's/a - b/a + b/' src/lib.py; echo x > 'new file'"),
        Reply::finish("Fix add\n\n\x1b[2JIt subtracted.\rTake it:"),
    ]);
    desk.person("echo a > a; git add a; git stash -q; echo mine >> README.md; echo n > notes");
    let ran = desk.world.path("a hook ran");
    for hook in [
        "pre-receive",
        "update",
        "post-receive",
        "post-update",
        "reference-transaction",
        "post-index-change",
        "fsmonitor",
    ] {
        let script = format!("touch '{}'", ran.display());
        write_script(&desk.world, &format!("seed/.git/hooks/{hook}"), &script);
    }
    desk.person("git config core.fsmonitor .git/hooks/fsmonitor; touch src/lib.py");
    let before = desk.fingerprint();

    let done = desk.run("seed/src", &["Fix add."], 0);
    assert_eq!(desk.fingerprint(), before);
    assert!(!ran.exists());
    assert_has(
        &done.stderr,
        "--dirty includes them:\n  README.md\n  notes\n",
    );
    assert_has(&done.stderr, "sed -i");
    assert_has(&desk.provider.tool_results()[0], "hello\nREADME.md\nsrc");
    let first = &desk.provider.requests()[0];
    assert!(first.mentions("Fix add.") && first.mentions("The network is closed."));
    assert!(first.tools().contains(&"delegate".to_owned()));

    let cost = desk.provider.billed().round_dp(4);
    let closing = format!(
        "\nSummary\n│ Fix add\n│\n│ It subtracted.\n│ Take it:\n\n\
         Changed on {}\n  A new file\n  M src/lib.py\n\nCost: ${cost:.4}\n",
        done.branch()
    );
    assert_has(&done.stdout, &closing);
    let transcript = desk.paste("seed/src", done.offer("See how it went"), 0);
    assert_has(&transcript.stdout, "It subtracted.");
    let read = desk.paste("seed/src", done.offer("Read it"), 0);
    assert_has(&read.stdout, "+    return a + b");
    desk.paste("seed/src", done.offer("Take it"), 0);
    let subject = desk.person("git log -1 --format=%s");
    assert!(subject.ends_with(": Fix add"), "{subject}");
    assert_eq!(desk.person("cat 'new file' README.md"), "x\nhello\nmine");
    assert!(ran.exists(), "the person's own git runs the hooks");
    desk.world.assert_nothing_left();
    assert!(desk.world.state().waiting_tasks().is_empty());
}

#[test]
fn a_designs_environment_serves_on_an_agents_branch_in_a_linked_work_tree() {
    let desk = Desk::new([
        shell("echo $FLAVOUR | cat - deps/README.md README.md > seen"),
        Reply::finish("Looked."),
    ]);
    desk.design(TEST_PHASE);
    desk.person(
        "git worktree add -qb agent/earlier '../my tree'; cp -r .connectd '../my tree'
         cd '../my tree'; echo planted > README.md; git commit -qam Plant",
    );
    let earlier = desk.person("git rev-parse agent/earlier");

    let done = desk.run("my tree/src", &["Look.", "--branch", "agent/earlier"], 0);
    assert_has(&done.stderr, "agent/earlier is checked out");
    assert!(!done.stderr.contains("uncommitted"), "{done:#?}");
    assert!(desk.provider.requests()[0].mentions("make check | tail"));
    let branch = done.branch();
    let found = desk.person(&format!(
        "git rev-parse agent/earlier {branch}^; git show {branch}:seen"
    ));
    assert_eq!(found, format!("{earlier}\n{earlier}\nmint\nhello\nplanted"));

    desk.paste("my tree/src", done.offer("Take it"), 0);
    assert!(desk.world.path("my tree/seen").exists());
}

#[test]
fn work_on_another_base_or_in_another_repository_can_be_taken_too() {
    let desk = Desk::new([
        shell("echo x > picked"),
        Reply::finish("One."),
        shell("echo x > fetched"),
        Reply::finish("Two."),
    ]);
    desk.person("git switch -qc other; touch other; git add other; git commit -qm Other; git switch -q main");

    let done = desk.run("seed", &["Go.", "--base", "other~0"], 0);
    desk.paste("seed", done.offer("Take it"), 0);
    assert_eq!(desk.person("ls"), "README.md\npicked\nsrc");

    let url = desk.world.remote_url();
    let done = desk.run("seed", &["Go.", "--repo", &url], 0);
    assert_has(&done.stdout, "\n  A fetched\n");
    for purpose in ["Fetch it", "Read it", "Take it"] {
        desk.paste("seed", done.offer(purpose), 0);
    }
    assert_eq!(desk.person("cat fetched"), "x");
}

#[test]
fn work_on_a_server_is_taken_without_its_hold_and_can_be_released() {
    let desk = Desk::new([shell("echo x > fetched"), Reply::finish("One.")]);
    let server = Server::plain(git_server::router(desk.world.root(), None));
    let url = format!("http://{}/remote.git", server.address);
    let done = desk.run("seed", &["Go.", "--repo", &url, "--branch", "agent/a"], 0);
    let work = desk.world.git(&["rev-parse", "agent/a^"]);

    for purpose in ["Fetch it", "Take it", "The forge's CI is held. Let it run"] {
        desk.paste("seed", done.offer(purpose), 0);
    }
    assert_eq!(desk.person("git rev-parse HEAD"), work);
    assert_eq!(desk.world.git(&["rev-parse", "agent/a"]), work);
}

#[test]
fn a_mistake_is_refused_with_its_fix() {
    let desk = Desk::new([]);
    let refused = |folder, arguments: &[&str], fix| {
        let printed = desk.run(folder, arguments, 2);
        assert_has(&printed.stderr, fix);
        assert_eq!(printed.stdout, "");
    };
    refused("seed", &[" \n"], "the task is empty");
    refused(".", &["Go."], "not in a git repository");
    refused("remote.git", &["Go.", "--dirty"], "needs a working copy");
    refused(
        "seed",
        &["Go.", "--phase", "test"],
        "--phase needs a design",
    );
    refused("seed", &["--answer", "absent", "Yes."], "no task absent");
    refused("seed", &["--answer", "absent"], "the answer is empty");
    refused(
        "seed",
        &["--answer", "a", "Yes.", "--base", "main"],
        "--base",
    );
    desk.design("[[phase]]\nname = 'test'\nrnu = 'true'");
    refused("seed", &["Go."], "design.toml");

    desk.design(TEST_PHASE);
    let shown = desk.run("seed", &["Go.", "--dry-run", "--model", "main/other"], 0);
    assert_has(&shown.stdout, "main/other");
    desk.world.config("");
    refused("seed", &["Go."], "run `connectd init`");
    assert!(desk.provider.requests().is_empty());
    desk.world.assert_nothing_left();
}
