//! A stdio server has a container, egress and secrets of its own.

use connect_tests::mcp::{Revision, TOKEN};
use connect_tests::server::{Authority, Server};
use connect_tests::upstream::site;
use connect_tests::{assert_has, succeed};
use serde_json::json;

use super::support::{Agent, call, shell};

#[test]
fn the_server_and_the_phase_share_neither_files_nor_egress() {
    let authority = Authority::default();
    let api = Server::tls(site::router(), &authority.issue(&["api.example.com"]));
    let fetch = "curl -sS https://api.example.com/";
    let on_server = |command: &str| call("builtin", "tracker", "run", json!({"command": command}));
    let replies = vec![
        on_server(fetch),
        on_server("curl -sS https://other.example.com/; cat /workspace/README.md; touch /tmp/mine"),
        on_server("echo $TRACKER_TOKEN | wc -c"),
        shell("builtin", &format!("{fetch}; ls /tmp/mine")),
    ];
    let agent = Agent::new("builtin", &authority, replies);
    let egress = format!(
        "tools = ['run']\n[[mcp.egress]]\nname = 'api'\nhost = 'api.example.com'\nconnect_to = '{}'",
        api.address
    );
    agent
        .world
        .policy(&Revision::Current.stdio_table("tracker", &egress));
    let ran = agent.run(&["tracker"]).completed();

    let results = agent.provider.tool_results();
    assert_has(&results[0], "hello");
    assert_has(&results[1], "README.md: No such file");
    assert_eq!(results[2].trim(), (TOKEN.len() + 1).to_string());
    assert_has(&results[3], "'/tmp/mine': No such file");
    assert!(!results[3].contains("hello"));

    // What was denied to the server is learnt for the server, and not for phases.
    let learnt = succeed(
        agent
            .world
            .connectd()
            .args(["policy", "learn"])
            .arg(&ran.out),
    );
    let (of_phase, of_server) = learnt.split_once("# The MCP server tracker").unwrap();
    assert_has(of_phase, "\nhost = \"api.example.com\"");
    assert_has(of_server, "# [[mcp.egress]]\n");
    assert_has(of_server, "# host = \"other.example.com\"");
    assert!(!of_phase.contains("other.example.com"));
    assert!(!of_server.contains("to the phase"));
    assert_has(&ran.denial_rules(), "add this [[mcp.egress]] rule");
}

#[test]
fn a_server_that_exits_ends_the_attempt_with_its_last_words() {
    let agent = Agent::calling(&Authority::default(), &[("crash", json!({}))]);
    agent
        .world
        .policy(&Revision::Previous.stdio_table("tracker", "tools = ['crash']"));
    let ran = agent.run(&["tracker"]).failed("mcp");
    assert_has(ran.message(), "the MCP server tracker exited with status 3");
    assert_has(&ran.log, "the database is gone");
    agent.world.assert_nothing_left();
}
