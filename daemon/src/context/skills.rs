//! Tells an agent which skills it has. It reads one itself when it wants to use it.

use connect_shim::SKILLS;

use super::part::{Layer, Part};
use crate::skills::Skills;

const HEADING: &str = "# Skills";
const HOW_TO_USE: &str = "A skill is a set of instructions for one kind of work. When a description below fits your \
    work, read that skill's file first, and follow it. Paths in it start from its own folder, which is read-only. \
    Use these copies, and not those in /workspace.";

/// Returns the list of skills, which sub-agents get too. `None` if there are none.
pub(crate) fn part(skills: &Skills) -> Option<Part> {
    if skills.all().is_empty() {
        return None;
    }
    let mut text = format!("{HEADING}\n\n{HOW_TO_USE}\n");
    for skill in skills.all() {
        text += &format!(
            "\n- {} ({}): {}",
            skill.name,
            skill.document(),
            skill.description
        );
    }
    let note = format!(
        "{HEADING}\n\nTheir list is left out to fit the context budget. Each folder in {SKILLS} has a SKILL.md, \
         whose first lines say when to follow it."
    );
    let mut part = Part::fixed(Layer::Standing, "skills", text).giving_way_to(note);
    part.shared = true;
    Some(part)
}
