//! The policy's commands know MCP servers and skills.

use connect_tests::provider::phase;
use connect_tests::{World, assert_has};
use serde_json::json;

const TRACKER: &str = "[[mcp]]\nname = 'tracker'\nurl = 'https://mcp.example.com/mcp'\n";

/// Runs `connectd policy`, and returns whether it said yes, with all that it printed.
fn policy(world: &World, arguments: &[&str]) -> (bool, String) {
    let mut command = world.connectd();
    let output = command
        .current_dir(world.root())
        .arg("policy")
        .args(arguments)
        .output()
        .unwrap();
    let printed = [output.stdout, output.stderr].concat();
    (output.status.success(), String::from_utf8(printed).unwrap())
}

#[test]
fn check_names_each_mistake_in_a_servers_table() {
    let world = World::new();
    for (table, cause) in [
        (
            "[[mcp]]\nname = 'a'\ncommand = ['npx']",
            "no server runs on the host",
        ),
        (&format!("{TRACKER}image = 'x'"), "both `url` and `image`"),
        (&format!("{TRACKER}env.A = 'b'"), "go with `image`"),
        (&format!("{TRACKER}tools_sha256 = 'abc'"), "SHA-256"),
        (
            &format!("{TRACKER}{TRACKER}"),
            "there is already \"tracker\"",
        ),
        (
            "[[mcp]]\nname = 'a'\nurl = 'http://a.example.com'\ncredential = 'c'",
            "credential",
        ),
        (
            "[[mcp]]\nname = 'a'\nurl = 'https://me:pw@a.example.com'",
            "credential",
        ),
        ("[[mcp]]\nname = 'a__b'\nimage = 'x'", "a__b"),
    ] {
        world.policy(table);
        let (is_sound, said) = policy(&world, &["check", "policy.toml"]);
        assert!(!is_sound && said.contains(cause), "{table}: {said}");
    }
}

#[test]
fn check_warns_of_tools_that_write_and_of_what_the_machine_lacks() {
    let world = World::new();
    world.write("skills/notes/README.md", "");
    world.policy(&format!(
        "skills = 'skills'\n{TRACKER}credential = 'tracker'\n\
         tools = ['get_issue', 'close_issue', 'find_and_fix', 'whoami']\nread_only = ['whoami']"
    ));
    let (is_sound, said) = policy(&world, &["check", "policy.toml"]);
    assert!(is_sound);
    for warning in [
        "that may write: close_issue, find_and_fix;",
        "[credentials.tracker]",
        "notes is left out: it has no SKILL.md",
    ] {
        assert_has(&said, warning);
    }

    world.policy(&format!("{TRACKER}tools = ['get_*', 'search']"));
    assert_eq!(
        policy(&world, &["check", "policy.toml"]).1,
        "policy.toml: ok\n"
    );
}

#[test]
fn explain_answers_for_a_tool_and_for_a_phase() {
    let world = World::new();
    world.policy(&format!("{TRACKER}tools = ['get_*']"));
    assert!(policy(&world, &["explain", "mcp", "tracker/get_issue"]).0);
    for (asked, fix) in [
        ("tracker/close_issue", "list the tool"),
        ("wiki", "use one of tracker"),
    ] {
        let (is_allowed, said) = policy(&world, &["explain", "mcp", asked]);
        assert!(!is_allowed && said.contains(fix), "{said}");
        world
            .run(&phase(&["read"], &format!("mcp = ['{asked}']")))
            .refused(fix);
    }
    world.write("phase.toml", phase(&["read"], "mcp = ['tracker/*_issue']"));
    let said = policy(&world, &["explain", "phase.toml"]).1;
    assert_has(&said, "mcp       tracker (*_issue, among get_*)");
}

#[test]
fn learn_says_where_a_denied_tool_goes() {
    let world = World::new();
    let denial = json!({"kind": "tool", "subject": "mcp__tracker__close_issue", "rule": ""});
    world.write("receipt.json", json!({"denials": [denial]}).to_string());
    let said = policy(&world, &["learn", "receipt.json"]).1;
    assert_has(&said, "Add to the phase's `mcp`: \"tracker/close_issue\"");
}
