//! Reads the two keys that matter from the YAML at the top of a `SKILL.md`.
//!
//! People write more there than YAML allows, such as `argument-hint: [a] [b]`, and the programs that they write it
//! for take it. So each key is read by itself, and a value without quotes may be any text.

use std::collections::BTreeMap;

use crate::journal::one_line;
use crate::repo::decode_text;

/// The most characters of a description, by the Agent Skills specification. A longer one is cut.
const DESCRIPTION_LENGTH: usize = 1024;

/// Returns a skill's description, or what is wrong with its file. `None` if it is not for a model to choose.
pub(super) fn description(document: &[u8]) -> Result<Option<String>, String> {
    let text = decode_text(document);
    let lines = between_dashes(&text)
        .ok_or("its SKILL.md must start with YAML between two lines of `---`")?;
    if value_of("disable-model-invocation", &lines)?
        .trim()
        .eq_ignore_ascii_case("true")
    {
        return Ok(None);
    }
    let description = value_of("description", &lines)?;
    let words: Vec<_> = description.split_whitespace().collect();
    if words.is_empty() {
        return Err("its SKILL.md has no `description`".to_owned());
    }
    Ok(Some(one_line(&words.join(" "), DESCRIPTION_LENGTH)))
}

/// Returns the lines between the first two of `---`, if the text starts with one.
fn between_dashes(text: &str) -> Option<Vec<&str>> {
    let is_dashes = |line: &&str| line.trim_end() == "---";
    let mut lines = text.lines().skip_while(|line| line.trim().is_empty());
    lines.next().filter(is_dashes)?;
    let mut rest: Vec<_> = lines.collect();
    rest.truncate(rest.iter().position(is_dashes)?);
    Some(rest)
}

/// Returns the text of a key, which is empty if the key is missing.
fn value_of(key: &str, lines: &[&str]) -> Result<String, String> {
    let label = format!("{key}:");
    let mut lines = lines.iter().skip_while(|line| !line.starts_with(&label));
    let Some(first) = lines.next() else {
        return Ok(String::new());
    };
    let more = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    let entry: String = [first]
        .into_iter()
        .chain(more)
        .flat_map(|line| [*line, "\n"])
        .collect();
    let written = entry[label.len()..].trim_start();
    match serde_saphyr::from_str::<BTreeMap<String, Option<String>>>(&entry) {
        Ok(mut read) => Ok(read.remove(key).flatten().unwrap_or_default()),
        Err(_) if written.starts_with(['"', '\'', '>', '|']) => Err(format!(
            "the `{key}` in its SKILL.md has a mistake in its quotes or its indentation"
        )),
        Err(_) => Ok(written.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_has_the_same_description() {
        for text in [
            "---\nname: notes\ndescription: Writes release notes.\n---\nThe body.\n",
            "\u{feff}---\r\nname: notes\r\ndescription: Writes release notes.\r\n---\r\n",
            "\n--- \ndescription: >\n  Writes\n  release notes.\nmetadata: {version: 1}\n---",
            "---\ndescription: \"Writes release notes.\" # why\nallowed-tools: [Read]\n---\n---\n",
        ] {
            let found = description(text.as_bytes());
            assert_eq!(
                found,
                Ok(Some("Writes release notes.".to_owned())),
                "{text:?}"
            );
        }
    }

    #[test]
    fn what_is_not_quite_yaml_is_taken_as_it_was_meant() {
        let text = "---\nargument-hint: [a] [b]\ndescription: Use when: a user\n\tasks\nname: notes\n---\n";
        assert_eq!(
            description(text.as_bytes()),
            Ok(Some("Use when: a user asks".to_owned()))
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("", "between two lines"),
            ("# Notes\n---\ndescription: x\n---\n", "between two lines"),
            ("---\ndescription: x\n", "between two lines"),
            ("---\nname: notes\n---\n", "no `description`"),
            ("---\ndescription: \"Use it\n---\n", "its quotes"),
        ] {
            let said = description(text.as_bytes()).unwrap_err();
            assert!(said.contains(cause), "{text:?}: {said}");
        }
    }

    #[test]
    fn a_skill_for_people_alone_is_not_offered() {
        for yes in ["true", "\"true\"", "True # by hand only"] {
            let text =
                format!("---\ndescription: Deploys.\ndisable-model-invocation: {yes}\n---\n");
            assert_eq!(description(text.as_bytes()), Ok(None), "{yes}");
        }
    }
}
