//! Gathers all that an agent is told before its first turn.

use connect_policy::{Context, Grant, Work};

use super::prompt::{Briefing, Runner};
use super::rules::Rules;
use super::surroundings::Surroundings;
use crate::amendments::Amendments;
use crate::context::{ContextError, Layer, Part, gather, guides, inbox, progress, skills};
use crate::inbox::Inbox;
use crate::repo::Repo;
use crate::skills::Skills;
use crate::write_rules::WriteRules;

/// What a briefing is made from.
pub(crate) struct Sources<'a> {
    pub(crate) grant: &'a Grant,
    pub(crate) write_rules: &'a WriteRules,
    pub(crate) amendments: &'a Amendments,
    pub(crate) repo: &'a Repo,
    pub(crate) inbox: &'a Inbox,
    pub(crate) skills: &'a Skills,
    /// Where an earlier attempt's unfinished work stands.
    pub(crate) resumed: Option<&'a str>,
}

/// Returns the briefing of the phase's agent. `None` for a phase without a model.
pub(crate) async fn brief(sources: Sources<'_>) -> Result<Option<Briefing>, ContextError> {
    let Work::Agent {
        system_prompt,
        harness,
        ..
    } = &sources.grant.work
    else {
        return Ok(None);
    };
    let of_repo = parts_of_repo(&sources).await?;
    let (documents, files): (Vec<_>, Vec<_>) = of_repo.into_iter().partition(|part| part.shared);

    // The documents that state the task come before the run's history, and the files after it.
    let mut parts = vec![inbox::task(sources.inbox)?];
    parts.extend(documents);
    parts.push(progress::part(sources.repo).await?);
    parts.extend(inbox::history(sources.inbox, sources.resumed)?);
    parts.extend(files);
    guides::add_to(&mut parts, sources.repo).await?;
    parts.extend(skills::part(sources.skills));

    let rules = Rules {
        grant: sources.grant,
        surroundings: Surroundings {
            grant: sources.grant,
            base: &sources.repo.base,
            setup_branch: sources.repo.trusted_branch(&sources.grant.git),
        },
        write: sources.write_rules,
        more: &sources.amendments.prompt_rules,
    };
    let runner = match harness {
        Some(_) => Runner::OutsideHarness,
        None => Runner::Builtin,
    };
    let mut briefing = Briefing::new(system_prompt, runner, &rules, parts)?;
    briefing.resumes = sources.resumed.is_some();
    Ok(Some(briefing))
}

/// Returns the parts that a method of working adds, and those that the phase's `context` names.
async fn parts_of_repo(sources: &Sources<'_>) -> Result<Vec<Part>, ContextError> {
    let Sources {
        grant,
        amendments,
        repo,
        ..
    } = sources;
    let mut parts = amendments.prompt_parts.clone();
    if amendments.files_to_show.is_none() && grant.context == Context::default() {
        return Ok(parts);
    }
    let (base, current) = tokio::try_join!(repo.base_files(), repo.files(repo.laid_out()))?;
    if let Some(choose) = &amendments.files_to_show {
        let chosen = choose(&current);
        let paths: Vec<_> = chosen.iter().map(String::as_str).collect();
        parts.extend(gather::files(Layer::Task, "File", &current, &paths).await?);
    }
    parts.extend(gather::parts(&grant.context, &base, &current).await?);
    Ok(parts)
}
