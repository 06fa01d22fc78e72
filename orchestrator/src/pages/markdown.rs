//! Markdown that an agent or an issue wrote. Its HTML stays text, and it loads nothing.

use comrak::nodes::NodeValue;
use comrak::{Arena, Options};

use super::show::Html;

pub fn render(text: &str) -> Html {
    let mut options = Options::default();
    options.render.escape = true;
    options.extension.table = true;
    options.extension.strikethrough = true;
    options.extension.tasklist = true;
    let arena = Arena::new();
    let document = comrak::parse_document(&arena, text.trim_start_matches('\u{feff}'), &options);
    for node in document.descendants() {
        let value = &mut node.data_mut().value;
        match value {
            NodeValue::Link(link) | NodeValue::Image(link) if is_web(&link.url) => {
                link.title = link.url.clone();
                *value = NodeValue::Link(link.clone());
            }
            // Only the words are left. A relative address would lead into these pages.
            NodeValue::Link(_) | NodeValue::Image(_) => *value = NodeValue::Escaped,
            // Below the page's own headings.
            NodeValue::Heading(heading) => heading.level = (heading.level + 3).min(6),
            _ => {}
        }
    }
    let mut html = String::new();
    comrak::format_html(document, &options, &mut html).expect("a string takes any text");
    Html(html)
}

fn is_web(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_links_to_the_web_are_left() {
        let html = super::render("![a](https://example.com/a.png) [b](javascript:x) [c](/tokens) <i>d</i>");
        let link = r#"<a href="https://example.com/a.png" title="https://example.com/a.png">a</a>"#;
        assert_eq!(html.0, format!("<p>{link} b c &lt;i&gt;d&lt;/i&gt;</p>\n"));
    }
}
