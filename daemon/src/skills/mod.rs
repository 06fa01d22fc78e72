//! Finds an agent's skills: folders that have a `SKILL.md`.
//!
//! They come from the policy's folder and from the repository's trusted commit, so no agent can write one for the
//! next. Every harness gets them in the same way: as read-only files, and as a list in its prompt.

mod error;
mod front_matter;
mod loader;
mod shelf;
mod skill;

use std::path::Path;

use connect_policy::{Grant, Tool, Work};
use connect_protocol::Layer;
use connect_shim::SKILLS;

pub(crate) use self::error::SkillsError;
use self::loader::Loader;
use self::shelf::Disk;
use self::skill::Skill;
use crate::journal::{Event, Events};
use crate::repo::{Repo, RepoContext};
use crate::sandbox::ProvidedFile;
use crate::secrets;
use crate::store::blocking;

/// Where a repository keeps skills. The first has those of Codex, and the second those of Claude Code.
const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];

/// The skills of one attempt.
#[derive(Default)]
pub(crate) struct Skills {
    taken: Vec<Skill>,
    /// A sentence on each one that could not be taken.
    pub(crate) left_out: Vec<String>,
}

impl Skills {
    /// Loads the skills of the grant's agent. The log says which were left out, and why.
    pub(crate) async fn load(
        grant: &Grant,
        policy_folder: &Path,
        repo: &Repo,
        context: RepoContext<'_>,
        events: &Events,
    ) -> Result<Self, SkillsError> {
        let can_read = grant.tools.contains(&Tool::Read) || grant.tools.contains(&Tool::Shell);
        if !can_read || !matches!(grant.work, Work::Agent { .. }) {
            return Ok(Self::default());
        }
        // Most repositories have none, and need no second branch fetched to find that out.
        let mut trusted = None;
        if repo.base_has_any(&FOLDERS).await? {
            trusted = repo.browse_trusted(context, &grant.git).await?;
        }
        let of_policy = grant.skills.as_ref().map(|it| policy_folder.join(it));
        let loader = blocking(move || {
            let mut loader = Loader::default();
            if let Some(folder) = of_policy {
                add_policy_skills(&mut loader, &folder)?;
            }
            if let Some(mut commit) = trusted {
                for folder in FOLDERS {
                    loader.add_all(&mut commit, Path::new(folder))?;
                }
            }
            Ok::<_, SkillsError>(loader)
        })
        .await?;

        for note in &loader.left_out {
            events.note(note);
        }
        if !loader.skills.is_empty() {
            let names: Vec<_> = loader.skills.iter().map(|it| it.name.as_str()).collect();
            let names = names.join(", ");
            events.note(format!("the agent has these skills: {names}"));
            events.emit(Event::Enforced(Layer::new("skills", names)));
        }
        Ok(Self {
            taken: loader.skills,
            left_out: loader.left_out,
        })
    }

    /// Says what is wrong with the skills in a policy's folder, for `policy check`.
    pub(crate) fn problems_in(folder: &Path) -> Vec<String> {
        let mut loader = Loader::default();
        match add_policy_skills(&mut loader, folder) {
            Ok(()) => loader.left_out,
            Err(error) => vec![error.to_string()],
        }
    }

    /// Returns the skills, the policy's first.
    pub(crate) fn all(&self) -> &[Skill] {
        &self.taken
    }

    /// Returns the files of all skills, with their paths in the sandbox.
    pub(crate) fn files(&self) -> Vec<ProvidedFile> {
        self.taken
            .iter()
            .flat_map(|skill| skill.files.clone())
            .collect()
    }
}

/// Adds the skills in the policy's folder, which must be there. Fails if one of their files holds a secret.
fn add_policy_skills(loader: &mut Loader, folder: &Path) -> Result<(), SkillsError> {
    loader.add_all(&mut Disk::inside(folder)?, folder)?;
    let masker = secrets::masker();
    let mut files = loader.skills.iter().flat_map(|skill| &skill.files);
    match files.find(|file| masker.finds_any(&file.content)) {
        Some(file) => Err(SkillsError::Secret(file.path.replacen(
            SKILLS,
            &folder.to_string_lossy(),
            1,
        ))),
        None => Ok(()),
    }
}
