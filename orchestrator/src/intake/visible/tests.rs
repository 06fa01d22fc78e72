//! Tests that hidden text is gone, and that honest text is not touched.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{FRONT_MATTER, UNCLOSED, visible_line, visible_text};

#[test]
fn honest_text_is_unchanged() {
    let texts = [
        "",
        "Fix __init__.py\r\n\r\n* one\r\n* two_three\r\n\r\n\r\nTitle\r\n=====\r\n",
        "👩🏽‍💻 👨‍👩‍👧‍👦 ❤️‍🔥 🏳️‍🌈 1️⃣ ☺︎ 🇫🇷 🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
        "می\u{200c}خواهم PDF\u{200c}ها क्\u{200d}ष ശ്രീമാന്\u{200d} 葛\u{e0100}城",
        "Use `<!-- this -->` and ``a ` <b title=\"x\">``.\n\n~~~html\n<!-- kept -->\n[a]: b\n~~~\n\n\t<!-- too -->\n",
        "<details open>\n<summary>Log</summary>\n\n```\nerror\n```\n\n</details>\n",
        "| a | b |\n|:--|--:|\n| 1 | 2 |\n\na | b\n-|-\n1 | 2",
        "See [the docs](https://example.com/a_(b)), <https://example.com> and www.example.com.",
        "a < b && c > d, &amp; \\<!-- shown --> &lt;!-- too --&gt;",
        "[ERROR]: it failed at line 3\n   in main\n\n- [ ] open\n- [x] done",
        "# GET /users/{id}\n\n:bug: It fails\n\nTerm\n: its description\n\n---\n\nEnd",
        "It costs $5 with `$HOME` set, and `Vec<String>` is fine.",
    ];
    for text in texts {
        assert_eq!(visible_text(text), text);
    }
}

#[test]
fn what_a_forge_does_not_show_is_removed() {
    let cases = [
        ("a <!-- hidden\nhidden --> b", "a  b"),
        (
            "<!-- hidden -->\r\n## Steps\r\n\r\n<!--\r\n\r\nhidden\r\n-->\r\nRun it.\r\n",
            "## Steps\r\n\r\nRun it.\r\n",
        ),
        (
            "- __a__ <!-- hidden -->\n  - b_c\n\n  ```\n  d\n  ```",
            "- __a__ \n  \n  - b_c\n  \n  ```\n  d\n  ```",
        ),
        ("a\r<!-- hidden -->\rb", "a\n\nb"),
        ("<?hidden?>a<!HIDDEN><![CDATA[hidden]]></ hidden>", "a"),
        ("a\n\n[hidden]: <> (hidden)\n\nb", "a\n\nb"),
        ("[//]: # 'hidden\nhidden'\na", "a"),
        ("> [hidden]: hidden\n> a \\]:", "> a ]:"),
        ("[a][hidden]\n\n[hidden]: /b 'hidden'", "[a](/b)"),
        (
            "[a](/b \"hidden\") [](/hidden) [c](<hidden words>)",
            "[a](/b)  [c]()",
        ),
        ("![hidden](/a.png 'hidden')", "![](/a.png)"),
        (
            "<img alt=\"hidden > hidden\" src=/a.png>",
            "<img src=\"/a.png\">",
        ),
        (
            "<a title='hidden' href=\"/b\">a</a> <hidden-words>",
            "<a href=\"/b\">a</a> ",
        ),
        (
            "a<span hidden>hidden <span>hidden</span> `hidden`</span>b",
            "ab",
        ),
        (
            "<div style='color: #0000'>\n\nhidden\n\n# *hidden*\n\n```\nhidden\n```\n\n</div>\n\na",
            "# \n\na",
        ),
        ("<span style=\"color: red\">a</span>", "<span>a</span>"),
        ("a <video>*hidden*</video><style>hidden</style>b", "a b"),
        (
            "<div><!--\n\nhidden\n\n<p>--></div>\n\na",
            "<div>\n\n</div>\n\na",
        ),
        ("| a |\n|---|\n| b | hidden |", "| a |\n| --- |\n| b |"),
        ("```rust hidden\na\n```", "```rust\na\n```"),
        (
            "a[^hidden]\n\n[^hidden]: b\n\n[^unused]: hidden[^c]\n\n[^c]: hidden",
            "a[^1]\n\n[^1]:\n    b",
        ),
        ("# a {title=\"*hidden* hidden\"}", "# a "),
        ("http://a.example/![hidden](/b)", "http://a.example/![](/b)"),
        ("[hidden]: /b\n| a |\n|---|", "| a |\n| --- |"),
        ("| a |\n|---|\n    b | hidden", "| a |\n|---|"),
        ("a\n: [hidden]: /b", "a\n\n: "),
        (
            "---\ngitea: none\n# hidden\n---\na",
            &format!("{FRONT_MATTER}\n\na"),
        ),
        ("$`$<!-- hidden -->`", "$`$`"),
        ("http://a.example/`<!-- hidden -->`", "http://a.example/``"),
    ];
    let shown = cases.map(|(typed, _)| (typed, visible_text(typed)));
    let wrong = shown
        .iter()
        .zip(cases)
        .filter(|((_, shown), (_, expected))| shown != expected);
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn all_after_html_that_never_ends_is_left_out() {
    let openings = [
        "<!--",
        "<div title=\"",
        "<p><title>",
        "<style><!-- </style> hidden -->",
        "<p><video><style></video>",
    ];
    for opening in openings {
        let shown = visible_text(&format!("a\n\n{opening}\n\nhidden"));
        assert!(
            shown.starts_with("a\n") && shown.ends_with(UNCLOSED),
            "{shown}"
        );
        assert!(!shown.contains("hidden"), "{shown}");
    }
}

#[test]
fn invisible_characters_are_removed_also_from_code_and_entities() {
    let invisible = "\0\x07\x1b\u{85}\u{ad}\u{200b}\u{200c}\u{200d}\u{200e}\u{202e}\u{2060}\u{2066}\u{2028}\
                     \u{3164}\u{fe00}\u{fe0f}\u{feff}\u{e0001}\u{e0041}\u{e0100}";
    for c in invisible.chars() {
        assert_eq!(visible_text(&format!("a{c}b `c{c}d`")), "ab `cd`", "{c:?}");
        assert_eq!(visible_line(&format!("a{c}b")), "ab", "{c:?}");
    }
    let cases = [
        ("a&#x200b;&#917569;&zwj;&shy;b", "ab"),
        (
            "<p>a&#x200B&#0917569;&ZeroWidthSpace;&shy&amp;b</p>",
            "<p>a&amp;b</p>",
        ),
        ("❤\u{fe0f}\u{fe0f}\u{e0100}\u{fe0f}", "❤\u{fe0f}"),
        ("葛\u{e0100}\u{e0101}\u{e0102}", "葛\u{e0100}"),
        ("ی\u{200c}\u{200d}\u{200c}خ", "ی\u{200c}خ"),
        ("🏴\u{e0068}\u{e0069}\u{e007f}", "🏴"),
    ];
    for (typed, shown) in cases {
        assert_eq!(visible_text(typed), shown, "{typed:?}");
    }
}

#[test]
fn a_title_is_one_line_and_keeps_its_html() {
    assert_eq!(
        visible_line(" Fix\r\n<!-- a --> &zwj; 👩‍💻\n"),
        "Fix <!-- a --> &zwj; 👩‍💻"
    );
}

#[test]
fn a_mebibyte_of_any_nesting_takes_little_time() {
    let pieces = [
        ">", "> ", "- ", "[", "![", "[a](", "*a ", "**a", "`", "<", "<a ", "<!--", "<b>", "<rp>",
        "&#", "|", "a|\n", "[^a]", "[a]: b\n", "a\n\n", "<p>\n\n", "a@", "www.", "\u{200d}", "\r",
    ];
    for piece in pieces {
        // One text is past the bounds, and the other just within them.
        let within = piece.repeat(90_000 / piece.len()) + &"a".repeat(900_000);
        for text in [piece.repeat((1 << 20) / piece.len()), within] {
            let start = Instant::now();
            visible_text(&text);
            let taken = start.elapsed();
            assert!(taken < Duration::from_secs(20), "{piece:?} took {taken:?}");
        }
    }
    assert_eq!(
        visible_text(&format!("{} <!-- hidden -->", ">".repeat(65))),
        "(This text is left out, because it is nested more than 64 levels deep.)"
    );
}

/// Pieces of what hides text, and of what can stand around it. Each `W` becomes a word of its own.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " W ", " W ", " W ", " W ", "W", " ", "\n", "\n", "\n\n", "\r\n", "\r", "\t", "    ", "> ", "- ", "1. ", "# ", "---",
    "<!--", "-->", "<!-- W -->", "<?", ">", "<", "<div>", "</div>", "<b title=\"", "\">", "\"", "'", "`", "```", "~~~", "\\",
    "[", "]", "![", "](/a", ")", "(", "[a]", "[a]: /b ", "[^n]", "[^n]: ", "|", "\n|-|\n", "*", "_", "&#93;:",
    "http://a.example/", "$",
];

fn document(pieces: &[&str]) -> String {
    let numbered = pieces.iter().enumerate();
    numbered
        .map(|(index, piece)| piece.replace('W', &format!("w{index}w")))
        .collect()
}

/// Renders Markdown as GitHub does, and returns the text outside tags and comments, and the addresses.
fn rendered_text(markdown: &str) -> String {
    let mut options = super::like_github();
    options.render.r#unsafe = true;
    let html = comrak::markdown_to_html(markdown, &options);
    let mut text = String::new();
    let mut rest = html.as_str();
    while let Some((before, markup)) = rest.split_once('<') {
        text += before;
        let end = if markup.starts_with("!--") {
            "-->"
        } else {
            ">"
        };
        rest = markup;
        if markup.starts_with(|c: char| c.is_ascii_alphabetic() || "!?/".contains(c)) {
            let (inside, after) = markup.split_once(end).unwrap_or((markup, ""));
            let is_kept = ["a href=", "img src=", "code class="]
                .iter()
                .any(|start| inside.starts_with(start));
            text += inside
                .split('"')
                .nth(1)
                .filter(|_| is_kept)
                .unwrap_or_default();
            rest = after;
        }
    }
    text + rest
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(19), ..ProptestConfig::default() })]

    #[test]
    fn no_word_is_left_that_a_page_lacks(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24)) {
        let typed = document(&pieces);
        let page = rendered_text(&typed);
        let shown = visible_text(&typed);
        for word in (0..pieces.len()).map(|index| format!("w{index}w")) {
            prop_assert!(page.contains(&word) || !shown.contains(&word), "{:?} gave {:?}", typed, shown);
        }
    }
}
