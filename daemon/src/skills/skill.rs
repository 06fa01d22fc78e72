//! One skill, as an agent gets it.

use connect_shim::SKILLS;

use crate::sandbox::ProvidedFile;

/// The file that describes a skill.
pub(super) const DOCUMENT: &str = "SKILL.md";

/// A folder that has a `SKILL.md`.
pub(crate) struct Skill {
    /// The name of its folder.
    pub(crate) name: String,
    /// What it does and when to use it, on one line.
    pub(crate) description: String,
    pub(super) files: Vec<ProvidedFile>,
}

impl Skill {
    /// Returns the path of its `SKILL.md` in the sandbox.
    pub(crate) fn document(&self) -> String {
        format!("{SKILLS}/{}/{DOCUMENT}", self.name)
    }
}
