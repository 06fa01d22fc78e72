//! Reads the YAML at the top of a `SKILL.md`.

use serde::Deserialize;

use crate::journal::one_line;
use crate::repo::decode_text;

/// The most characters of a description, by the Agent Skills specification. A longer one is cut.
const DESCRIPTION_LENGTH: usize = 1024;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct FrontMatter {
    description: Option<String>,
    disable_model_invocation: bool,
}

/// Returns a skill's description, or what is wrong with its file. `None` if it is not for a model to choose.
pub(super) fn description(document: &[u8]) -> Result<Option<String>, String> {
    let text = decode_text(document);
    let yaml = between_dashes(&text)
        .ok_or("its SKILL.md must start with YAML between two lines of `---`")?;
    let read: FrontMatter = serde_saphyr::from_str(&yaml).map_err(|error| {
        let error = error.without_snippet();
        format!(
            "the YAML in its SKILL.md has a mistake; put a text that has `: ` in quotes: {error}"
        )
    })?;
    if read.disable_model_invocation {
        return Ok(None);
    }
    let words: Vec<_> = read
        .description
        .iter()
        .flat_map(|it| it.split_whitespace())
        .collect();
    if words.is_empty() {
        return Err("its SKILL.md has no `description`".to_owned());
    }
    Ok(Some(one_line(&words.join(" "), DESCRIPTION_LENGTH)))
}

/// Returns the lines up to the second `---`, so that each keeps its number.
fn between_dashes(text: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let is_dashes = |line: &&str| line.trim_end() == "---";
    let start = lines.iter().position(|line| !line.trim().is_empty())?;
    let end = start + 1 + lines[start + 1..].iter().position(is_dashes)?;
    is_dashes(&lines[start]).then(|| lines[..end].join("\n"))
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
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("", "between two lines"),
            ("# Notes\n---\ndescription: x\n---\n", "between two lines"),
            ("---\ndescription: x\n", "between two lines"),
            ("---\nname: notes\n---\n", "no `description`"),
            (
                "---\nname: notes\ndescription: Use it: now\n---\n",
                "line 3",
            ),
        ] {
            let said = description(text.as_bytes()).unwrap_err();
            assert!(said.contains(cause), "{text:?}: {said}");
        }
    }

    #[test]
    fn a_skill_for_people_alone_is_not_offered() {
        let text = "---\ndescription: Deploys.\ndisable-model-invocation: true\n---\n";
        assert_eq!(description(text.as_bytes()), Ok(None));
    }
}
