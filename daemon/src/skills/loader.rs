//! Reads the skills on a shelf, within the limits of one attempt.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use connect_shim::SKILLS;

use super::error::SkillsError;
use super::front_matter;
use super::shelf::Shelf;
use super::skill::{DOCUMENT, Skill};
use crate::journal::one_line;
use crate::repo::Node;
use crate::sandbox::ProvidedFile;

/// The most folders that are looked at for skills.
const MOST_SKILLS: usize = 200;
/// The most files and folders in all skills together.
const MOST_ENTRIES: usize = 5000;
/// The most bytes in all skills together.
const MOST_BYTES: u64 = 50 << 20;
/// The most folders, one in another, in a skill. It also ends a loop of links.
const DEEPEST: usize = 12;
/// The most bytes that are searched for the end of the front matter.
const FRONT_MATTER_BYTES: u64 = 64 << 10;

/// Collects skills. Of two with the same name, only the first counts.
#[derive(Default)]
pub(super) struct Loader {
    pub(super) skills: Vec<Skill>,
    /// A sentence on each skill that could not be taken.
    pub(super) left_out: Vec<String>,
    /// What has been read, also of skills that were then left out.
    seen: BTreeSet<OsString>,
    entries: usize,
    bytes: u64,
}

/// Why a skill is not taken.
enum NotTaken {
    /// Something is wrong with this one.
    Because(String),
    Failed(SkillsError),
}

impl From<SkillsError> for NotTaken {
    fn from(error: SkillsError) -> Self {
        Self::Failed(error)
    }
}

impl Loader {
    /// Adds each skill in `folder`, in the order of their names.
    pub(super) fn add_all(
        &mut self,
        shelf: &mut impl Shelf,
        folder: &Path,
    ) -> Result<(), SkillsError> {
        let Some(Node::Folder(mut names)) = shelf.read(folder, 0)? else {
            return Ok(());
        };
        names.retain(|name| !name.to_string_lossy().starts_with('.'));
        names.retain(|name| !self.seen.contains(name));
        names.sort();
        for name in names {
            let path = folder.join(&name);
            self.seen.insert(name.clone());
            if self.seen.len() > MOST_SKILLS {
                self.leave_out(
                    &path,
                    &format!("it and those after it are past {MOST_SKILLS} skills"),
                );
                break;
            }
            match self.read_skill(shelf, &path, name) {
                Ok(skill) => self.skills.extend(skill),
                Err(NotTaken::Because(why)) => self.leave_out(&path, &why),
                Err(NotTaken::Failed(error)) => return Err(error),
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, path: &Path, why: &str) {
        let sentence = format!("the skill {} is left out: {why}", path.display());
        self.left_out.push(one_line(&sentence, 600));
    }

    /// Reads the skill at `folder`. `None` for a plain file, and for a skill that is only for people to call.
    fn read_skill(
        &mut self,
        shelf: &mut impl Shelf,
        folder: &Path,
        name: OsString,
    ) -> Result<Option<Skill>, NotTaken> {
        let because = |why: &str| NotTaken::Because(why.to_owned());
        match shelf.read(folder, FRONT_MATTER_BYTES)? {
            Some(Node::Folder(_)) => {}
            Some(Node::File { content, .. }) if front_matter::description(&content).is_ok() => {
                return Err(because(
                    "each skill needs a folder of its own there, with this as its SKILL.md",
                ));
            }
            Some(Node::File { .. }) => return Ok(None),
            None => return Err(because("it is a submodule, or a link that leads outside")),
        }
        let document = shelf.read(&folder.join(DOCUMENT), FRONT_MATTER_BYTES)?;
        let Some(Node::File { content, .. }) = document else {
            return Err(because("it has no SKILL.md"));
        };
        let Some(description) = front_matter::description(&content).map_err(NotTaken::Because)?
        else {
            return Ok(None);
        };
        let name = name.into_string().ok().filter(|name| is_plain(name));
        let name =
            name.ok_or_else(|| because("name its folder with letters, digits, `-`, `_` and `.`"))?;
        let files = self.read_files(shelf, folder, &name)?;
        Ok(Some(Skill {
            name,
            description,
            files,
        }))
    }

    /// Reads every file of the skill `name`.
    fn read_files(
        &mut self,
        shelf: &mut impl Shelf,
        folder: &Path,
        name: &str,
    ) -> Result<Vec<ProvidedFile>, NotTaken> {
        let past = |limit: String| Err(NotTaken::Because(format!("it is past {limit}")));
        let mut files = Vec::new();
        let mut waiting = vec![PathBuf::new()];
        while let Some(path) = waiting.pop() {
            self.entries += 1;
            if self.entries > MOST_ENTRIES {
                return past(format!("the {MOST_ENTRIES} files of all skills"));
            }
            if path.iter().count() > DEEPEST {
                return past(format!("{DEEPEST} folders, one in another"));
            }
            let room = MOST_BYTES - self.bytes;
            match shelf.read(&folder.join(&path), room + 1)? {
                Some(Node::Folder(names)) => {
                    let names = names.into_iter().filter(is_own_name);
                    waiting.extend(names.map(|name| path.join(name)));
                }
                Some(Node::File { content, .. }) if content.len() as u64 > room => {
                    return past(format!("the {} MiB of all skills", MOST_BYTES >> 20));
                }
                Some(Node::File {
                    content,
                    is_program,
                }) => {
                    self.bytes += content.len() as u64;
                    files.push(ProvidedFile {
                        path: format!("{SKILLS}/{name}/{}", path.display()),
                        content: content.into(),
                        is_program,
                    });
                }
                None => {}
            }
        }
        Ok(files)
    }
}

fn is_plain(name: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    name.len() <= 128 && name.chars().all(is_allowed)
}

/// Tells whether a name in a skill's folder is one file name. A commit that was made by hand can have any other.
fn is_own_name(name: &OsString) -> bool {
    let name = name.to_str().unwrap_or_default();
    !matches!(name, "" | "." | ".." | ".git") && !name.contains('/') && name.len() <= 255
}
