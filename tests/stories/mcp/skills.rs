//! Skills come from the trusted commit and the policy's folder, and reach every harness.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use connect_tests::mcp::TOKEN;
use connect_tests::provider::{Reply, phase};
use connect_tests::server::Authority;
use connect_tests::{World, assert_has, succeed};
use serde_json::json;

use super::support::{Agent, HARNESSES, shell};

fn skill(description: &str) -> String {
    format!("---\nname: any\ndescription: {description}\n---\nThe body of the skill.\n")
}

fn agent(harness: &'static str, replies: Vec<Reply>) -> Agent {
    Agent::new(harness, &Authority::default(), replies)
}

fn link(world: &World, path: &str, target: &str) {
    let path = world.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

#[test]
fn each_harness_is_told_of_skills_and_reads_one_when_it_wants_to() {
    for harness in HARNESSES {
        let using =
            "cd /.connectd/skills; cat notes/SKILL.md; notes/scripts/count; touch notes/new";
        let agent = agent(harness, vec![shell(harness, using)]);
        let world = &agent.world;
        world.policy("skills = 'skills'");
        world.write("skills/style/SKILL.md", skill("The company's style."));
        let script = world.write(
            "seed/.agents/skills/notes/scripts/count",
            "#!/bin/sh\necho counted",
        );
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
        link(world, "seed/.claude/skills/review", "../../docs/review");
        world.commit(&[
            (
                ".agents/skills/notes/SKILL.md",
                &skill("Writes release notes."),
            ),
            (
                ".claude/skills/style/SKILL.md",
                &skill("The repository's style."),
            ),
            ("docs/review/SKILL.md", &skill("Reviews a change.")),
        ]);
        agent.run(&[]).completed();

        let first = &agent.provider.requests()[0];
        for told in [
            "Writes release notes.",
            "Reviews a change.",
            "The company's style.",
        ] {
            assert_eq!(first.raw.matches(told).count(), 1, "{harness}: {told}");
        }
        assert!(first.mentions("/.connectd/skills/notes/SKILL.md"));
        assert!(
            !first.mentions("The body of the skill.") && !first.mentions("The repository's style.")
        );
        for part in ["The body of the skill.", "counted", "Read-only file system"] {
            assert_has(&agent.provider.tool_results()[0], part);
        }
    }
}

#[test]
fn no_agent_writes_a_skill_for_the_next() {
    let read = Reply::call("read", json!({"path": "/.connectd/skills/notes/SKILL.md"}));
    let agent = agent("builtin", vec![read]);
    let world = &agent.world;
    world.commit(&[(
        ".agents/skills/notes/SKILL.md",
        &skill("A person wrote this."),
    )]);
    let rewrite = "sed -i 's/A person/An agent/' .agents/skills/notes/SKILL.md; cp -r .agents/skills/notes .agents/skills/more";
    let written = world.script(rewrite, "").completed();
    world.git(&["branch", "feature", written.commit()]);

    world
        .run_with(&phase(&["read"], ""), &["--base", "feature"])
        .completed();
    let last = agent.provider.requests().pop().unwrap();
    assert!(!last.mentions("An agent wrote"));
    assert_has(&last.tool_results()[0], "A person wrote this.");
}

#[test]
fn a_faulty_skill_is_left_out_with_its_cause_and_no_link_leads_to_the_machines_files() {
    let agent = agent(
        "builtin",
        vec![shell("builtin", "find /.connectd/skills -type f | sort")],
    );
    let world = &agent.world;
    let private = world.write("private", "the machine's own");
    world.policy("skills = 'skills'");
    world.write("skills/style/SKILL.md", skill("Fine."));
    link(world, "skills/style/private", private.to_str().unwrap());
    link(
        world,
        "seed/.agents/skills/notes/private",
        private.to_str().unwrap(),
    );
    link(world, "seed/.agents/skills/loop/again", "../loop");
    world.commit(&[
        (".agents/skills/README.md", ""),
        (".agents/skills/flat.md", &skill("Fine.")),
        (".agents/skills/notes/SKILL.md", &skill("Fine.")),
        (".agents/skills/loop/SKILL.md", &skill("Fine.")),
        (".agents/skills/plain/SKILL.md", "# No front matter"),
        (".agents/skills/two words/SKILL.md", &skill("Fine.")),
    ]);
    let ran = agent.run(&[]).completed();
    for note in [
        "plain is left out: its SKILL.md must start",
        "two words is left out: name its",
        "flat.md is left out: each skill needs a folder",
    ] {
        assert_has(&ran.log, note);
    }
    let mut dry_run = world.connectd();
    dry_run
        .arg("run")
        .arg(world.write("dry.toml", phase(&["read"], "")));
    dry_run.args(["--repo", &world.remote_url()]);
    assert_has(&succeed(dry_run.arg("--dry-run")), "plain is left out");
    let files = &agent.provider.tool_results()[0];
    assert_has(
        files,
        "/.connectd/skills/notes/SKILL.md\n/.connectd/skills/style/SKILL.md",
    );
    assert!(!files.contains("private"), "{files}");
}

#[test]
fn a_policys_folder_that_is_missing_or_holds_a_secret_fails_the_attempt() {
    let agent = agent("builtin", Vec::new());
    agent.world.policy("skills = 'skills'");
    agent.run(&[]).refused("`skills` in the policy");
    agent.world.write("skills/style/SKILL.md", skill("Fine."));
    agent.world.write("skills/style/env", TOKEN);
    agent.run(&[]).refused("skills/style/env holds a secret");
    assert!(agent.provider.requests().is_empty());
}
