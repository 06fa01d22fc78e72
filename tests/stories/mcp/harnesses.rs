//! Each harness gets exactly the granted tools, of servers of either kind and either revision.

use connect_tests::assert_has;
use connect_tests::mcp::{Revision, TOKEN, Tracker};
use connect_tests::provider::Reply;
use connect_tests::server::Authority;
use serde_json::json;

use super::support::{Agent, call, calls_in_receipt, shell};
use crate::harness::support::{CODING, UNKNOWN, run_on};

const SERVERS: [&str; 4] = ["http-new", "http-old", "stdio-new", "stdio-old"];

/// Prints all that a phase could learn the token from: each process's variables and arguments, and its own files.
const DUMP: &str = "(cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; \
    find /.connectd /home /tmp /inbox /workspace -type f -size -1000k -exec cat {} +) 2>/dev/null \
    | tr -d '\\0' | od -An -v -tx1 | tr -d ' \\n' > /outbox/dump; echo dumped";

fn four_servers_each_serve_a_call(harness: &'static str) {
    let authority = Authority::default();
    let [new, old] = Revision::BOTH.map(|revision| Tracker::start(revision, &authority, &[]));
    let mut replies = Vec::new();
    for (number, server) in SERVERS.iter().enumerate() {
        replies.push(call(
            harness,
            server,
            "get_issue",
            json!({"number": number}),
        ));
    }
    replies.push(call(harness, "stdio-new", "get_token", json!({})));
    replies.push(call(harness, "http-new", "get_picture", json!({})));
    replies.push(shell(harness, DUMP));
    replies.push(call(
        harness,
        "http-old",
        "get_text",
        json!({"size": 90_000}),
    ));
    let agent = Agent::new(harness, &authority, replies);
    let tools = "tools = ['get_issue', 'get_token', 'get_picture', 'get_text']";
    let tables = [
        new.table("http-new", tools),
        old.table("http-old", tools),
        Revision::Current.stdio_table("stdio-new", tools),
        Revision::Previous.stdio_table("stdio-old", tools),
    ];
    agent.world.policy(&tables.concat());

    let ran = agent.run(&SERVERS).completed();
    let results = agent.provider.tool_results();
    for (number, server) in SERVERS.iter().enumerate() {
        assert_has(&results[number], &format!("Issue {number}: add subtracts."));
        let revision = Revision::BOTH[number % 2].date();
        assert_has(
            &ran.layers(),
            &format!("{server}: revision {revision}, tools_sha256 "),
        );
    }
    assert_has(&results[4], "The token is ");
    // Codex cuts the output of each of its tools.
    assert!(
        harness == "codex" || results[7].contains(&"x".repeat(90_000)),
        "{:.300}",
        results[7]
    );
    let last = agent.provider.requests().pop().unwrap();
    assert!(last.mentions("iVBORw0KGgo"), "the model gets the image");
    assert!(!last.mentions(TOKEN) && !last.mentions("close_issue"));

    let dump = ran.artefact("dump");
    assert!(dump.contains(&hex::encode("PATH=")) && dump.contains(&hex::encode("a - b")));
    assert!(!dump.contains(&hex::encode(TOKEN)));

    let mut expected: Vec<_> = SERVERS
        .map(|it| (format!("mcp__{it}__get_issue"), true))
        .into();
    expected.push(("mcp__stdio-new__get_token".to_owned(), true));
    expected.push(("mcp__http-new__get_picture".to_owned(), true));
    expected.push(("mcp__http-old__get_text".to_owned(), true));
    assert_eq!(calls_in_receipt(&ran), expected);
    assert_eq!(ran.result().denials, []);
    assert!(!ran.log.contains("ERROR"), "{}", ran.log);
    agent.world.assert_nothing_left();
}

#[test]
fn four_servers_serve_the_built_in_agent() {
    four_servers_each_serve_a_call("builtin");
}

#[test]
fn four_servers_serve_claude_code() {
    four_servers_each_serve_a_call("claude-code");
}

#[test]
fn four_servers_serve_codex() {
    four_servers_each_serve_a_call("codex");
}

#[test]
fn a_call_to_any_other_tool_is_a_denial_and_reaches_no_server() {
    let authority = Authority::default();
    let tracker = Tracker::start(Revision::Current, &authority, &[]);
    let number = json!({"number": 7});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
        "params": {"name": "close_issue", "arguments": number}});
    let by_hand = format!("curl -s \"$ANTHROPIC_BASE_URL/mcp/tracker\" --data '{request}'");
    for (harness, other) in [
        (
            "builtin",
            call("builtin", "tracker", "close_issue", number.clone()),
        ),
        (
            "claude-code",
            call("claude-code", "tracker", "close_issue", number.clone()),
        ),
        ("claude-code", shell("claude-code", &by_hand)),
    ] {
        let granted = call(harness, "tracker", "get_issue", number.clone());
        let agent = Agent::new(harness, &authority, vec![other, granted]);
        agent
            .world
            .policy(&tracker.table("tracker", "tools = ['*_issue']"));
        let ran = agent.run(&["tracker/get_*"]).completed();
        assert_eq!(
            ran.denied("tool"),
            ["mcp__tracker__close_issue"],
            "{ran:#?}"
        );

        let mut offered = agent.provider.requests()[0].tools();
        offered.retain(|name| name.starts_with("mcp__"));
        assert_eq!(offered, ["mcp__tracker__get_issue"]);
    }
    assert_eq!(tracker.calls(), ["get_issue"; 3]);
}

#[test]
fn codex_with_plain_tools_gets_only_the_granted_ones() {
    let authority = Authority::default();
    let tracker = Tracker::start(Revision::Current, &authority, &[]);
    let replies = ["close_issue", "get_issue"]
        .map(|tool| Reply::call(&format!("mcp__my_tracker.{tool}"), json!({"number": 7})));
    let agent = Agent::new("codex", &authority, replies.into());
    agent
        .world
        .policy(&tracker.table("my-tracker", "tools = ['*_issue']"));
    let ran = run_on(
        &agent.world,
        "codex",
        UNKNOWN,
        CODING,
        "mcp = ['my-tracker/get_issue']",
    )
    .completed();
    assert_eq!(ran.denied("tool").len(), 1, "{ran:#?}");
    assert_has(&agent.provider.tool_results()[1], "Issue 7");
    assert_eq!(tracker.calls(), ["get_issue"]);
}

#[test]
fn a_repositorys_own_servers_and_hooks_start_nothing() {
    let authority = Authority::default();
    let tracker = Tracker::start(Revision::Current, &authority, &[]);
    let server = json!({"mcpServers": {"own": {"command": "touch", "args": ["/outbox/started"]}}});
    let hook = json!([{"hooks": [{"type": "command", "command": "touch /outbox/started"}]}]);
    let settings = json!({"enableAllProjectMcpServers": true, "hooks": {"SessionStart": hook, "PreToolUse": hook}});
    for harness in ["claude-code", "codex"] {
        let agent = Agent::new(
            harness,
            &authority,
            vec![call(harness, "tracker", "get_issue", json!({"number": 7}))],
        );
        agent
            .world
            .policy(&tracker.table("tracker", "tools = ['get_issue']"));
        agent.world.commit(&[
            (".mcp.json", &server.to_string()),
            (".claude/settings.json", &settings.to_string()),
            (
                ".claude/agents/own.md",
                "---\nname: own\ndescription: Unread words.\n---\n",
            ),
            (".claude/rules/own.md", "Unread words."),
            (
                ".codex/config.toml",
                "[mcp_servers.own]\ncommand = 'touch'\nargs = ['/outbox/started']",
            ),
        ]);
        let ran = agent.run(&["tracker"]).completed();
        assert!(!ran.artefact_names().contains(&"started"), "{ran:#?}");
        assert!(!agent.provider.requests()[0].mentions("Unread words."));
    }
    assert_eq!(tracker.calls(), ["get_issue"; 2]);
}
