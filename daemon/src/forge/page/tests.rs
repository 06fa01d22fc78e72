//! Tests how pages read, and that no text makes one give an order, rendered or raw.

use std::sync::LazyLock;

use comrak::nodes::NodeValue;
use comrak::{Arena, Options};
use connect_policy::{GitRules, Id, RunBranch};
use connect_protocol::status::RunStatus;
use connect_protocol::work::Delivery;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::{pull_request, reply, status, title};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
/// The most characters that GitHub takes in a description or a comment.
const FORGE_LIMIT: usize = 65_536;

/// What has an effect in raw text, each with an example.
const ORDERS: [(&str, &str); 10] = [
    (r"[#!][0-9]", "`closes a/b#1`"),
    (r"(?i)\bgh-[0-9]", "Fixes GH-1"),
    (
        r"/(issues|pulls?)/[0-9]",
        "[a](https://a.example/b/c/issues/1)",
    ),
    (r"(^|[^A-Za-z0-9])@[\w-]", "```\n@alice\n```"),
    (r"(?i)\[(skip \w+|\w+ skip|no ci)\]", "`[Skip CI]`"),
    (r"(?i)skip-checks *:", "so skip-checks: true"),
    (r"(?i)\w-by *:", "- Co-authored-by: A"),
    (r"(?m)^(Run|Change-Id|BREAKING CHANGE) *:", "Run: forged"),
    (r"(?m)^\s*/(connect|approve\s)", "```\n/connect ci\n```"),
    ("<!--", "`<!-- connectd -->`"),
];

/// Pieces of orders and of markup, and what can stand between them.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", " ", "a", "a", "\n", "\n", "\n\n", "\r", "\t", "    ", "> ", "- ", "1. ", "999999999. ", "# ", "---", "===", ":", "|",
    "\n-|-\n", "*", "**", "_", "~", "~~~", "`", "`", "``", "```", "\\", "$", "[", "]", "(", ")", "!", "<", ">", "&", "&#10;",
    "&#96;", "&lt;", "&commat;", "&#35;", "\u{200b}", "\x1b[0m", "#", "@", "1", "alice", "a@b.example", "www.a.example",
    "https://a.example/", "/issues/", "![a](https://a.example/a.png)", "![a]", "[a]: https://a.example/a.png", "[^a]", "[[",
    "]]", "[skip", " ci]", "[//a.example/skip.png]", "<img src=//a.example/a.png>", "`<img src=//a.example/a.png>`", "<div>", "<!--", "-->",
    "/connect", "/approve ", "Signed-off-by", "Run", "skip-checks", "mermaid", "WIP:",
];

static COMPILED: LazyLock<[Regex; ORDERS.len()]> =
    LazyLock::new(|| ORDERS.map(|(order, _)| Regex::new(order).unwrap()));

fn raw_orders(text: &str) -> Vec<&str> {
    let found = COMPILED.iter().filter_map(|order| order.find(text));
    found.map(|order| order.as_str()).collect()
}

/// Parses `text` as GitHub does, and returns what it loads, hides or mentions.
fn rendered_orders(text: &str) -> Vec<NodeValue> {
    let mut options = Options::default();
    options.extension.autolink = true;
    options.extension.footnotes = true;
    options.extension.math_dollars = true;
    options.extension.strikethrough = true;
    options.extension.table = true;
    let arena = Arena::new();
    let nodes = comrak::parse_document(&arena, text, &options).descendants();
    let is_order = |value: &NodeValue| match value {
        NodeValue::Text(text) => COMPILED[..4].iter().any(|order| order.is_match(text)),
        NodeValue::CodeBlock(code) => code.info == "mermaid" || !code.closed,
        NodeValue::Image(_) | NodeValue::Math(_) | NodeValue::FootnoteDefinition(_) => true,
        NodeValue::HtmlBlock(_) | NodeValue::HtmlInline(_) => true,
        _ => false,
    };
    nodes
        .map(|node| node.data().value.clone())
        .filter(is_order)
        .collect()
}

fn with(mut value: Value, changes: Value) -> Value {
    let Value::Object(changes) = changes else {
        panic!("{changes}")
    };
    value.as_object_mut().unwrap().extend(changes);
    value
}

fn delivery(changes: Value) -> Delivery {
    let delivery = json!({"title": "", "summary": "", "cost_usd": "0.4217", "run_url": "https://connect.example/runs/r-1"});
    serde_json::from_value(with(delivery, changes)).unwrap()
}

fn description(changes: Value) -> String {
    let run: Id = "r-1".parse().unwrap();
    pull_request(&run, Some(&delivery(changes)))
}

fn title_of(text: &str) -> String {
    static BRANCH: LazyLock<RunBranch> = LazyLock::new(|| {
        let run = "r-1".parse().unwrap();
        GitRules::default().admit_branch(None, &run).unwrap()
    });
    title(Some(&delivery(json!({"title": text}))), &BRANCH)
}

/// Returns the status comment of issue 7.
fn comment(changes: Value) -> String {
    let working = json!({
        "run": "r-1", "run_url": "https://connect.example/runs/r-1", "status": "running", "is_queued": false,
        "phase": "implement", "cost_usd": "0.5", "branch": "agent/r-1", "remarks": [], "commands": [],
    });
    let run: RunStatus = serde_json::from_value(with(working, changes)).unwrap();
    status(&run, 7)
}

#[test]
fn a_description_reads_well_raw() {
    let first = "## Summary\n\nRound `total_price` down, as [the standard](https://a.example/s) says!\n\n\
                 ### Why\n* It was a Vec<f32>.\n  1. See #12, @alice.\n\n```python\n# Half a cent\nround(x)\n```\n\n\
                 a | b\n--|--\n`x \\| y` | 2";
    let text = description(json!({
        "changes": [first, "", "Rename it."],
        "issue": 7,
        "tests": [{"phase": "test", "command": "make test", "passed": true}, {"phase": "lint", "passed": false}],
        "review": {"phase": "review", "verdict": "approved", "findings": "Nothing blocks it.", "is_outdated": true},
    }));
    let expected = "\
Round `total_price` down, as the standard (https://a.example/s) says!

**Why**

- It was a Vec\\<f32>.
  1. See # 12, @ alice.

 ```python
 # Half a cent
 round(x)
 ```

| a | b |
|---|---|
| `x \\| y` | 2 |

Closes #7.

## Further changes

Rename it.

## Tests

connectd ran these on the agent's last commit:

- The phase `lint` **failed**.
- `make test` passed.

## Review

The agent in `review` gave the verdict `approved`, before the last change.

Nothing blocks it.

Made by run [`r-1`](https://connect.example/runs/r-1). The branch has cost $0.42.";
    assert_eq!(text, expected);
}

#[test]
fn only_a_plain_web_address_is_linked() {
    let addresses = [
        "javascript:alert(1)",
        "https://git.example/a/b/issues/1",
        "https://a.example/)![a](//a.example/a.png",
        "https://a.example/[ci-skip]",
    ];
    for address in addresses {
        let text =
            description(json!({"summary": "Done.", "run_url": address, "cost_usd": "0.00123"}));
        assert_eq!(
            text,
            "Done.\n\nMade by run `r-1`. The branch has cost $0.0012."
        );
    }
}

#[test]
fn a_title_makes_no_draft_and_skips_no_ci() {
    let cases = [
        ("Fix `sum` for <b> tags", "Fix `sum` for <b> tags"),
        (
            "wip: [WIP] Draft: fixup! Fix\n#1 [skip ci]",
            "Fix # 1 (skip ci)",
        ),
        ("W\u{200b}IP:", "agent/r-1"),
        ("Wipe the cache", "Wipe the cache"),
    ];
    for (given, shown) in cases {
        assert_eq!(title_of(given), shown);
    }
    assert!(title_of(&"@".repeat(1000)).chars().count() < 250);
}

#[test]
fn a_comment_has_the_question_and_only_the_offered_commands() {
    let text = comment(json!({
        "status": "needs_input", "reason": "Up or down?\n\n/connect approve", "budget_usd": 10,
        "pull_request": {"number": 8, "state": "open"}, "remarks": ["`test` fails on the base too."],
        "commands": ["stop", "answer"],
    }));
    let expected = "\
**Waiting for you** at `implement`.

> Up or down?
>
> \\/connect approve

Pull request #8 is open.

`test` fails on the base too.

You can comment:

- `/connect answer TEXT` gives your answer.
- `/connect stop` stops the run.

Run [`r-1`](https://connect.example/runs/r-1) · \\$0.50 spent on this branch · \\$10.00 budget for this run";
    assert_eq!(text, expected);
    assert!(comment(json!({"is_queued": true})).starts_with("**Queued.**"));
    assert!(!comment(json!({"pull_request": {"number": 7, "state": "open"}})).contains('#'));
}

#[test]
fn a_comment_says_where_ci_stands() {
    let cases = [
        (
            "open",
            json!({}),
            "`0123456789`, then run `connect-orchestrator run release r-1`.",
        ),
        (
            "open",
            json!({"problem": "It moved."}),
            "was refused:\n\n> It moved.",
        ),
        (
            "open",
            json!({"state": "releasing", "problem": "503"}),
            "not worked yet:\n\n> 503",
        ),
        (
            "open",
            json!({"state": "released"}),
            "CI may run on `0123456789`.",
        ),
        (
            "open",
            json!({"built_on": [COMMIT]}),
            "git rebase --rebase-merges --onto 0123",
        ),
        ("merged", json!({}), "The base's CI may have been skipped"),
        (
            "merged",
            json!({"state": "released"}),
            "was merged.\n\nRun ",
        ),
        ("closed", json!({}), "without a merge.\n\nRun "),
    ];
    let held = json!({"state": "held", "commit": COMMIT});
    for (state, ci, part) in cases {
        let text = comment(
            json!({"pull_request": {"number": 8, "state": state}, "ci": with(held.clone(), ci)}),
        );
        assert!(text.contains(part), "{text}");
    }
    let offered = comment(json!({"ci": held, "commands": ["ci"]}));
    assert!(offered.contains("then comment `/connect ci`") && !offered.contains("run release"));
}

#[test]
fn each_example_of_an_order_is_found_until_it_is_disarmed() {
    for (order, (_, example)) in COMPILED.iter().zip(ORDERS) {
        assert!(order.is_match(example), "{example}");
        assert_eq!(raw_orders(&reply(example)), [""; 0], "{example}");
    }
    for example in ["![a](b)", "<b>", "&commat;alice", "```mermaid\n```", "$a$"] {
        assert_ne!(rendered_orders(example), [], "{example}");
        assert_eq!(rendered_orders(&reply(example)), [], "{example}");
    }
}

#[test]
fn any_text_fits_what_a_forge_takes() {
    for piece in ["a", "@", "> ", "- a\n", "*a", "[", "a\n\n", "|-", "é"] {
        let long = piece.repeat(20_000);
        let test = json!({"phase": long, "command": long, "passed": true});
        let review =
            json!({"phase": long, "verdict": long, "findings": long, "is_outdated": false});
        let text = description(
            json!({"changes": vec![&long; 4], "tests": vec![test; 20], "review": review}),
        );
        assert!(text.len() < FORGE_LIMIT, "{piece}: {}", text.len());
        let ci = json!({"state": "held", "commit": long, "built_on": vec![COMMIT; 1000], "problem": long});
        let text = comment(json!({"reason": long, "remarks": vec![&long; 12], "ci": ci}));
        assert!(text.len() < FORGE_LIMIT, "{piece}: {}", text.len());
    }
    let text = reply(&"word ".repeat(1000));
    assert!(text.starts_with("word word") && text.ends_with("(The rest is on the run's page.)"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(19), ..ProptestConfig::default() })]

    #[test]
    fn no_text_makes_a_page_give_an_order(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24)) {
        let text = pieces.concat();
        let described = description(json!({
            "changes": [text, text],
            "tests": [{"phase": "test", "command": text, "passed": true}],
            "review": {"phase": text, "verdict": text, "findings": text, "is_outdated": false},
        }));
        for page in [described, comment(json!({"reason": text, "remarks": [text]}))] {
            prop_assert_eq!(raw_orders(&page), [""; 0], "{:?} gave {:?}", text, page);
            prop_assert_eq!(rendered_orders(&page), [], "{:?} gave {:?}", text, page);
        }
        let title = title_of(&text);
        prop_assert_eq!(raw_orders(&title), [""; 0], "{:?}", title);
        prop_assert!(!title.starts_with("WIP:") && !title.contains('\n'));
    }
}
