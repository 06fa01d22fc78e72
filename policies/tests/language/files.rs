//! Policy files as people write them, and the ones that ship.

use connect_policy::Policy;

use crate::{mistakes, policy, verdicts};

#[test]
fn every_mistake_is_told_at_once_with_its_place() {
    let text = r#"tools = ["read", "shel"]
imges = []

[[egress]]
host = "https://api.example.com/v2"

[[egress]]
host = "b.test"
tls = "passthrough"
paths = ["/a"]

[[registry]]
kind = "npm"
urls = ["npm.test"]

[limits]
memory = "4"
"#;
    let told = mistakes(text);
    let expected = [
        "policy:1:18: unknown value `shel`; did you mean `shell`?",
        "policy:2:1: unknown key `imges`; did you mean `images`?",
        "policy:5:8: this is a URL, where a host belongs: write only the host, as in \"api.example.com\"",
        "policy:7:1: `methods`, `paths` and `credential` need the gateway to read the requests",
        "policy:14:9: write a registry's URL as https://HOST/PATH",
        "policy:17:10: \"4\" is not a size",
    ];
    assert_eq!(told.lines().count(), expected.len(), "{told}");
    told.lines().zip(expected).for_each(|(line, start)| assert!(line.starts_with(start), "{told}"));
}

#[test]
fn a_rule_that_could_not_be_enforced_is_refused_with_the_fix() {
    let table = [
        ("host = 'a.test:8443'", "`port`"),
        ("host = 'a.test/v2'", "leave out the path"),
        ("host = '10.0.0.5'", "`connect_to`"),
        ("host = '0x7f.1'", "`connect_to`"),
        ("host = 'localhost'", "`connect_to`"),
        ("host = '*'", "*.example.com"),
        ("host = '.a.test'", "*.example.com"),
        ("host = 'api-*.a.test'", "*.example.com"),
        ("port = 443", "missing key `host`"),
        ("host = 'a.test'\nport = 0", "nonzero"),
        ("host = 'a.test'\nprotocol = 'tcp'", "needs a `port`"),
        ("host = 'a.test'\nprotocol = 'tcp'\nport = 1\ncredential = 'k'", "read the requests"),
        ("host = 'a.test'\nprotocol = 'http'\ntls = 'terminate'", "`tls` goes only"),
        ("host = 'a.test'\nport = 80\ncredential = 'k'", "unencrypted"),
        ("host = 'a.test'\nmethods = ['*']", "leave out `methods`"),
        ("host = 'a.test'\nmethods = ['CONNECT']", "any host"),
        ("host = 'a.test'\npaths = ['v2/**']", "starting with `/`"),
        ("host = 'a.test'\npaths = ['/a?b=c']", "leave out the query"),
        ("host = 'a.test'\npaths = ['/a**']", "whole segment"),
        ("host = 'a.test'\nconnect_to = '10.0.0.5'", "HOST:PORT"),
        ("host = 'a.test'\nconnect_to = 'b.test:1'\nprivate_ranges = ['10.0.0.0/8']", "keep one"),
    ];
    for (keys, fix) in table {
        let told = mistakes(&format!("[[egress]]\n{keys}"));
        assert!(told.contains(fix) && told.lines().count() == 1, "{keys}: {told}");
    }
}

#[test]
fn a_rule_that_an_earlier_one_would_hide_is_a_mistake() {
    let first = "[[egress]]\nhost = 'a.test'\n[[egress]]\nhost = 'a.test'\n";
    for keys in ["tls = 'passthrough'", "protocol = 'tcp'\nport = 443", "protocol = 'http'\nport = 443"] {
        let told = mistakes(&format!("{first}{keys}"));
        assert!(told.starts_with("policy:3:1:") && told.contains("would never apply"), "{told}");
        policy(&format!("{first}{keys}\nname = 'other'"));
    }
    policy(&format!("{first}methods = ['GET']"));
}

#[test]
fn a_token_pasted_in_a_url_is_not_quoted_back() {
    let url = "https://me:hush-hush@a.test/x";
    let text = format!(
        "repositories = ['{url}']\negress = [{{ host = '{url}' }}]\n[[registry]]\nkind = 'go'\nurls = ['{url}']"
    );
    let told = mistakes(&text);
    assert!(told.lines().count() == 3 && !told.contains("hush"), "{told}");
}

#[test]
fn a_bom_crlf_capitals_and_a_final_dot_change_nothing() {
    let text = "\u{feff}[[egress]]\r\nhost = \" API.Example.COM. \"\r\nmethods = [\"Get\"]\r\n";
    verdicts(text, "allow https://api.example.com/\ndeny POST https://api.example.com/");
    assert_eq!(policy(text).rules().granted()[0].name, "api.example.com");
    assert!(mistakes("\u{feff}tools = []\r\nimages = 1\r\n").starts_with("policy:2:10:"));
}

#[test]
fn an_example_that_the_policy_contradicts_is_a_mistake() {
    let rules = "tools = ['read']\negress = [{ host = 'a.test' }]\n[examples]\n";
    assert_eq!(
        policy(&format!("{rules}allow = ['https://a.test']\ndeny = ['tool shell']")).examples.count(),
        2
    );
    let told = mistakes(&format!("{rules}allow = ['tool shell']\ndeny = ['PUT https://a.test/x']"));
    let lines: Vec<_> = told.lines().collect();
    assert!(
        lines[0].starts_with("policy:4:10: this example should be allowed, but the policy's `tools`"),
        "{told}"
    );
    assert!(lines[1].starts_with("policy:5:9: this example should be denied, but rule \"a.test\""), "{told}");
}

#[test]
fn the_shipped_policies_are_valid() {
    for text in [connect_policy::STARTER_POLICY, include_str!("../../team.toml")] {
        assert_eq!(policy(text).warnings(text), []);
    }
}

#[test]
fn the_published_schema_is_current() {
    let published = include_str!("../../policy.schema.json");
    assert!(published == Policy::schema(), "run `connectd policy schema > policies/policy.schema.json`");
}
