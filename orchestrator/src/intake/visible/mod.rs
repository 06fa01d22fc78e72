//! Reduces what people wrote on a forge to what the forge showed.
//!
//! Whoever labels an issue vouches for the text that they saw, so an agent must get no more than that.
//! Each top-level block that hides nothing is copied as it was typed. Any other is written again from
//! its parsed tree, once the hidden parts are gone. No text is ever cut by a position in a line, which
//! a parser can get wrong.
//!
//! The parser follows GitHub. Where Gitea is known to differ, what is left is parsed again in its way.

mod characters;
mod html;
mod parts;
mod source;
mod tag;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use comrak::{Arena, Options};

use self::characters::without_invisible;
use self::source::{front_matter_lines, typed_text, with_plain_line_ends};
use self::tree::Pruner;
use self::write::written;
use crate::markdown_bounds::{self, Excess};

/// Tells the agent why a text ends early.
const UNCLOSED: &str =
    "(The rest is left out: it follows HTML that is never closed, so a forge may hide it.)";
/// Tells the agent why a text starts late.
const FRONT_MATTER: &str =
    "(The text between the first two `---` is left out, since a forge may hide it.)";

/// What is left of a text.
struct Shown {
    markdown: String,
    /// Whether Gitea parses it in another way than GitHub does.
    is_ambiguous: bool,
}

/// Returns the part of an issue's, a comment's or a review's Markdown that a forge shows.
///
/// For a text that would cost too much to parse, it returns only a line that says so.
pub fn visible_text(markdown: &str) -> String {
    match shown_by_all(&with_plain_line_ends(markdown)) {
        // Characters go last, since the forge parsed the text with them in it.
        Ok(shown) => without_invisible(&shown),
        Err(excess) => format!("(This text is left out, because {excess}.)"),
    }
}

/// Returns the part of a title that a forge shows. A title is not Markdown, so HTML in it is shown.
pub(crate) fn visible_line(title: &str) -> String {
    let line = title.replace("\r\n", " ").replace(['\r', '\n', '\t'], " ");
    without_invisible(&line).trim().to_owned()
}

fn shown_by_all(source: &str) -> Result<String, Excess> {
    let mut shown = shown_with(source, &like_github())?;
    if shown.is_ambiguous {
        shown = shown_with(&shown.markdown, &like_gitea())?;
    }
    let ending = &source[source.trim_end_matches(['\r', '\n']).len()..];
    match shown.markdown.trim_end_matches(['\r', '\n']) {
        "" => Ok(String::new()),
        text => Ok(format!("{text}{ending}")),
    }
}

fn shown_with(source: &str, options: &Options<'_>) -> Result<Shown, Excess> {
    markdown_bounds::check(source)?;
    let arena = Arena::new();
    let document = comrak::parse_document(&arena, source, options);
    markdown_bounds::check_depth(document)?;

    let lines: Vec<&str> = source.split_inclusive('\n').collect();
    let line_end = if source.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let front_matter = front_matter_lines(&lines);
    let mut pruner = Pruner::new(&lines);
    let mut markdown = String::new();
    if front_matter > 0 {
        add_paragraph(&mut markdown, FRONT_MATTER, line_end);
    }
    while let Some(block) = document.first_child() {
        let typed = typed_text(block, &lines);
        block.detach();
        let hides = pruner.prune(block, &typed);
        if block.data().sourcepos.start.line <= front_matter {
            continue;
        }
        if hides {
            add_paragraph(&mut markdown, &written(block, &arena, &lines), line_end);
        } else {
            markdown += &typed;
        }
    }
    if pruner.has_hidden_the_end() {
        add_paragraph(&mut markdown, UNCLOSED, line_end);
    }
    Ok(Shown {
        markdown,
        is_ambiguous: pruner.is_ambiguous,
    })
}

fn like_github() -> Options<'static> {
    let mut options = Options::default();
    options.extension.autolink = true;
    options.extension.footnotes = true;
    options.extension.table = true;
    options
}

fn like_gitea() -> Options<'static> {
    let mut options = like_github();
    options.extension.autolink = false;
    options.extension.description_lists = true;
    options
}

/// Adds a paragraph, which may be empty, with one blank line before it and one after it.
fn add_paragraph(text: &mut String, paragraph: &str, line_end: &str) {
    end_paragraph(text, line_end);
    if !paragraph.trim().is_empty() {
        *text += &paragraph.trim_matches('\n').replace('\n', line_end);
        end_paragraph(text, line_end);
    }
}

fn end_paragraph(text: &mut String, line_end: &str) {
    text.truncate(text.trim_end_matches(['\r', '\n']).len());
    if !text.is_empty() {
        *text += &line_end.repeat(2);
    }
}
