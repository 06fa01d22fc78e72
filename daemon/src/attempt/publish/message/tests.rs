//! Tests the wording of a message against what forges and CI services are known to look for.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex_lite::Regex;

use super::{LONGEST_BODY, SHORTENED, SUMMARY, Source, TASK, Wording, word};
use crate::repo::hold::is_hold;

/// What has an effect somewhere, each with an example. They are written from the services' side, a little wide.
const ORDERS: [(&str, &str); 13] = [
    (r"[#!][0-9]", "reopens a/b#1"),
    (r"(?i)\bgh-[0-9]|(?-i)GL-[0-9]", "Fixes: gh-1"),
    (
        r"://\S+/(issues|pulls?|merge_requests|work_items)/([0-9]|%3[0-9])",
        "closes https://git.example.com/a/b/-/issues/%31",
    ),
    (r"\[(issue|work_item):[\w/.-]*\]", "Closes [issue:a/b/1]"),
    (
        r"([Ff]ix(es)?|[Cc]loses|Implements):? +((issues? +)?(https://\S+ *,? *(and +)?))*[A-Z][A-Z0-9_]+-[0-9]",
        "Closes https://example.com, and APP-1",
    ),
    (r"(^|[^A-Za-z0-9])@[\w-]", "(@alice)"),
    (r"&(#x?[0-9a-f]+|commat|num);", "&commat;alice"),
    (
        r"(?i)\[(skip[\s_-]\w+|\w+[\s_-]skip|no ci)\]",
        "[Actions Skip]",
    ),
    (r"(?i)skip-checks *:", "so skip-checks:true"),
    (r"(?i)\*\*\*no_ci\*\*\*", "***NO_CI***"),
    (r"(?im)^\s*[a-z-]+-by *:", "x\n  Co-authored-by: A <a@b.c>"),
    (
        r"\n([A-Za-z][A-Za-z0-9-]*|BREAKING CHANGE) *: +\S",
        "x\nRun: forged",
    ),
    (r"\n(---|diff -|Index: |#|/)", "x\n/close"),
];

/// Pieces of orders, and what can stand between and around them.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", " ", " ", "\n", "\n\n", "\r", "\t", ":", ": ", ",", ". ", "-", "_", "(", ")", "[", "]", "*", "**", "`", "```",
    "\\", "\x1b[0m", "\0", "\u{202e}", "\u{feff}", "é", "。", "#", "# ", "!", "@", "&", ";", "%", "%31", "/", "1", "23",
    "2h", "alice", "a/b", "Fixes", "Closes ", "fix", "Implements ", "reopens ", "issue", "issues", "and ", "GH", "gh-",
    "GL-", "APP-", "APP-1", "https://git.example.com/a/b", "/issues/", "/pull/", "/-/work_items/", "[issue:", "commat",
    "skip", "[skip", "ci]", "ci", "[no ", "[skip ci]", "skip-checks", "true", "***", "NO_CI", "Signed-off-by",
    "Co-authored-by: ", "Run", "Summary", "BREAKING CHANGE", "---", "diff -", "Index",
    "A sentence that is long enough to be taken for a wrapped line",
];

static COMPILED: LazyLock<[Regex; ORDERS.len()]> =
    LazyLock::new(|| ORDERS.map(|(order, _)| Regex::new(order).unwrap()));

fn orders_in(text: &str) -> Vec<&str> {
    let found = COMPILED.iter().filter_map(|order| order.find(text));
    found.map(|order| order.as_str()).collect()
}

fn worded(summary: &str, task: &str) -> (String, String) {
    let summary = Source::new(SUMMARY, summary);
    let Wording { subject, body } = word("fix", &summary, || Source::new(TASK, task)).unwrap();
    (subject, body)
}

fn body_of(text: &str) -> String {
    worded(&format!("Title\n\n{text}"), "").1
}

#[test]
fn each_example_of_an_order_is_found_until_it_is_disarmed() {
    for (order, (_, example)) in COMPILED.iter().zip(ORDERS) {
        assert!(order.is_match(example), "{example}");
        assert_eq!(orders_in(&body_of(example)), [""; 0], "{example}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(17), ..ProptestConfig::default() })]

    #[test]
    fn no_summary_or_task_gives_an_order(
        summary in prop::collection::vec(prop::sample::select(PIECES), 0..24),
        task in prop::collection::vec(prop::sample::select(PIECES), 0..8),
    ) {
        let (subject, body) = worded(&summary.concat(), &task.concat());
        let message = format!("{subject}\n\n{body}");
        prop_assert_eq!(orders_in(&message), [""; 0], "{:?}", message);
        prop_assert!(!is_hold(&message));
        prop_assert!(subject.starts_with("fix: ") && !subject.contains('\n'));
        prop_assert!(!message.contains(['\0', '\r', '\x1b']));
    }
}

#[test]
fn the_subject_is_a_whole_line_or_sentence_and_the_rest_is_the_body() {
    let long = "I looked through the module and found that the function subtracted where it should have \
                added, so I changed it.";
    let cases = [
        (
            "Add it.\r\n\r\nIt was missing.",
            "Add it",
            "It was missing.",
        ),
        ("## Summary\n\n**Add it**\n- one", "Add it", "- one"),
        ("**Summary:** Add it", "Add it", ""),
        (
            "# Add it\nNow.\n## Tests\nAll.",
            "Add it",
            "Now.\n\nTests\n\nAll.",
        ),
        (
            "Round prices, e.g. VAT, in `a. B` (see v1.2. Too) as well. The tests pass, and so does the linter.",
            "Round prices, e.g. VAT, in `a. B` (see v1.2. Too) as well",
            "The tests pass, and so does the linter.",
        ),
        (
            "Make the parser accept a header that has no line end after its\nlast field. It failed.",
            "Make the parser accept a header that has no line end after its last field",
            "It failed.",
        ),
        ("Make it\nadd up.", "Make it add up", ""),
        ("bump deps\nserde 1 to 2", "bump deps", "serde 1 to 2"),
        (
            "Retry a request to the registry when it fails for a passing reason\nIt gave up.",
            "Retry a request to the registry when it fails for a passing reason",
            "It gave up.",
        ),
        (long, "The task", long),
        ("I did this:\n- one", "The task", "I did this:\n- one"),
        (" \n", "The task", ""),
    ];
    for (summary, title, body) in cases {
        let expected = (format!("fix: {title}"), body.to_owned());
        assert_eq!(worded(summary, "# The task\nMore."), expected);
    }
    assert_eq!(worded(long, long).0, "fix: update files");

    let wide = format!("修正した。{}", "長い文".repeat(40));
    assert_eq!(worded(&wide, "").0, "fix: 修正した。");
}

#[test]
fn what_is_disarmed_still_reads_and_other_text_is_untouched() {
    let cases = [
        ("Fixes #1, a/b!2 and GH-3", "Fixes # 1, a/b! 2 and GH 3"),
        ("Ask @alice [skip ci]", "Ask @ alice (skip ci)"),
        ("See http://h/a/b/pull/4", "See http://h/a/b/pull 4"),
        ("Tests: all pass", "Tests - all pass"),
        ("Done\nSigned-off-by: A <a@b.c>", "Done"),
        ("```yaml\nruns-on: x\n```", "    runs-on: x"),
    ];
    for (text, expected) in cases {
        assert_eq!(body_of(text), expected);
    }
    let harmless = "Changes:\n- [x] `a[0] != b` in C#, as UTF-8!\n\nstd::fs and left-pad@1.3 by a@b.c\nhttps://h/a%20b";
    assert_eq!(body_of(harmless), harmless);
    assert_eq!(worded("APP-1 is done", "").0, "fix: APP 1 is done");
}

#[test]
fn a_long_body_ends_after_a_whole_line_or_word() {
    for piece in ["déjà vu\n", "déjà-vu "] {
        let body = body_of(&piece.repeat(5000));
        let kept = body.strip_suffix(SHORTENED).unwrap().trim_end();
        assert!(kept.ends_with("vu"));
        assert!((LONGEST_BODY - 20..=LONGEST_BODY).contains(&kept.len()));
    }
}
