//! Renders Markdown that an agent or an issue wrote. Its HTML stays text, and it loads nothing.

use askama::Template;
use comrak::nodes::NodeValue;
use comrak::{Arena, Options};

use super::html::Html;
use crate::markdown_bounds::{self, Excess};

/// How many levels headings are moved down, so that they rank below the page's own.
const HEADING_SHIFT: u8 = 3;
const LOWEST_HEADING: u8 = 6;
/// The bytes of HTML after which a [`Series`] renders no more.
const MAX_SERIES_BYTES: usize = 1 << 20;

/// Markdown that is shown as it was written, with the reason.
#[derive(Template)]
#[template(path = "markdown_source.html")]
struct Source<'a> {
    excess: Excess,
    text: &'a str,
}

/// Renders Markdown. A text that is past a limit is shown as source.
pub fn render(text: &str) -> Html {
    let text = text.trim_start_matches('\u{feff}');
    match render_within_bounds(text) {
        Ok(html) => html,
        Err(excess) => Html::of(&Source { excess, text }),
    }
}

/// Renders the many texts of one page, which together may cost only about as much as two could alone.
#[derive(Default)]
pub(super) struct Series {
    /// The bytes of HTML so far. A short table or link can make a great many.
    html_bytes: usize,
}

impl Series {
    /// Renders the next text, or returns `None` if it is past a limit, alone or with those before it.
    pub(super) fn render(&mut self, text: &str) -> Option<Html> {
        if self.html_bytes >= MAX_SERIES_BYTES {
            return None;
        }
        let html = render_within_bounds(text).ok();
        // A text that is past a limit may have been dear to find out.
        self.html_bytes += html.as_ref().map_or(MAX_SERIES_BYTES, |html| html.0.len());
        html
    }
}

fn render_within_bounds(text: &str) -> Result<Html, Excess> {
    markdown_bounds::check(text)?;
    let options = options();
    let arena = Arena::new();
    let document = comrak::parse_document(&arena, text, &options);
    markdown_bounds::check_depth(document)?;
    for node in document.descendants() {
        restrict(&mut node.data_mut().value);
    }
    let mut html = String::new();
    comrak::format_html(document, &options, &mut html).expect("a string takes any text");
    Ok(Html(html))
}

fn options() -> Options<'static> {
    let mut options = Options::default();
    options.render.escape = true;
    options.extension.table = true;
    options.extension.strikethrough = true;
    options.extension.tasklist = true;
    options
}

/// Rewrites a node so that it loads nothing, and cannot pass for a part of the page.
fn restrict(node: &mut NodeValue) {
    match node {
        // An image becomes a link, and every link's tooltip says where it really leads.
        NodeValue::Link(link) | NodeValue::Image(link) if is_web_url(&link.url) => {
            link.title = link.url.clone();
            *node = NodeValue::Link(link.clone());
        }
        // Only the words are left. A relative address would lead into these pages.
        NodeValue::Link(_) | NodeValue::Image(_) => *node = NodeValue::Escaped,
        NodeValue::Heading(heading) => {
            heading.level = (heading.level + HEADING_SHIFT).min(LOWEST_HEADING);
        }
        _ => {}
    }
}

fn is_web_url(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_series_of_short_texts_with_large_tables_is_cut_off() {
        let table = format!(
            "{}\n{}\n{}",
            "|a".repeat(90),
            "|-".repeat(90),
            "b\n".repeat(500)
        );
        let mut series = super::Series::default();
        let rendered = (0..100).filter_map(|_| series.render(&table));
        assert_eq!(rendered.count(), 3);
    }

    #[test]
    fn only_links_to_the_web_are_left() {
        let html = super::render(
            "![a](https://example.com/a.png) [b](javascript:x) [c](/tokens) <i>d</i>",
        );
        let link = r#"<a href="https://example.com/a.png" title="https://example.com/a.png">a</a>"#;
        assert_eq!(html.0, format!("<p>{link} b c &lt;i&gt;d&lt;/i&gt;</p>\n"));
    }
}
