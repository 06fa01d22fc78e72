//! Fuzzes the rendering of an agent's Markdown, diffs and logs into a page, and the reading of an issue.

use connect_orchestrator::parsers::{log_text, render_diff, render_markdown, visible_text};

use crate::support::{project_file, texts};
use crate::target::Target;

/// This file's target.
pub(crate) const TARGET: Target = Target {
    name: "rendering",
    check,
    seeds,
    sources: &[
        "orchestrator/src/pages/diff.rs",
        "orchestrator/src/pages/markdown.rs",
        "orchestrator/src/markdown_bounds.rs",
        "orchestrator/src/intake/visible/html.rs",
        "orchestrator/src/intake/visible/tag.rs",
    ],
};

/// The tags that a page may get from an agent's text.
const TAGS: &str = "a blockquote br code del details em h4 h5 h6 hr input li ol p pre span strong summary \
                    table tbody td th thead tr ul";
/// The attributes that those tags may have.
const ATTRIBUTES: &str = "align checked class disabled href start title type";

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = texts(&[
        "# A\n> - [x] *b* ~~c~~ `d` [e][f] ![g](https://example.com \"h\") <i>&amp;</i>\n\n[f]: http://a\n\n```sh\nx\n```",
        "|a|b|\n|:-|-:|\n|1|\n\n3. c  \n   <https://example.com>\n---\n",
        "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,2 +7,2 @@\n k\n-old\n+new\nGIT binary patch\n",
        "\x1b[1;32mdéjà\x1b[0m\tvu\r\n10%\r20%\n",
    ]);
    seeds.push(project_file("CONTRIBUTING.md"));
    seeds
}

fn check(input: &[u8]) -> bool {
    let (log, used) = log_text(input);
    assert!(!log.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    assert!(
        input.len() - used <= 70,
        "a live log would never get past this"
    );

    let text = String::from_utf8_lossy(input);
    let visible = visible_text(&text);
    assert!(
        !visible.contains(['\0', '\u{200b}', '\u{202e}']),
        "{visible:?}"
    );
    for html in [render_markdown(&text).0, render_diff(&text).0] {
        // A row of two bytes may be padded to a hundred cells, and references may repeat what they stand for.
        assert!(
            html.len() <= 1000 + 1500 * text.len(),
            "{} bytes became {}",
            text.len(),
            html.len()
        );
        html.split('<').skip(1).for_each(check_tag);
    }
    true
}

/// Checks that a tag and its attributes are harmless. `rest` is what follows its `<`.
fn check_tag(rest: &str) {
    let (tag, _) = rest.split_once('>').unwrap();
    let (name, attributes) = tag.split_once(' ').unwrap_or((tag, ""));
    let name = name.trim_start_matches('/');
    assert!(TAGS.split(' ').any(|known| known == name), "<{tag}>");
    let mut parts = attributes.split('"');
    while let (Some(name), Some(value)) = (parts.next(), parts.next()) {
        let name = name.trim().trim_end_matches('=');
        assert!(ATTRIBUTES.split(' ').any(|known| known == name), "<{tag}>");
        if name == "href" {
            let is_web = value.starts_with("https://") || value.starts_with("http://");
            assert!(is_web, "<{tag}>");
        }
    }
}
