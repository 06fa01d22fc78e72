//! Does one errand, as far as the policy allows. The orchestrator chose all of it, and may be hostile.

use std::fmt::Display;

use connect_policy::{Id, Refusal, RepoPattern, RepoUrl, Span};
use connect_protocol::errands::{Errand, ErrandResult, ErrandTask, ReadPullRequest, Release};
use serde_json::Value;

use super::conflicts;
use crate::attempt::Machine;
use crate::config::Policies;
use crate::forge::{self, ForgeError, Repository};
use crate::release;
use crate::secrets::{self, Masker};
use crate::serve::error::brief;
use crate::serve::service::Service;

/// Why an errand was not done.
#[derive(Debug, thiserror::Error)]
enum NotDone {
    /// Another device's policy may allow it.
    #[error(transparent)]
    Policy(#[from] Refusal),
    #[error("the policy lists no repository that matches {0}; add one to `repositories`")]
    NoneListed(Box<RepoPattern>),
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Release(#[from] release::Error),
}

/// Does an errand, and returns its result with all text masked.
pub(super) async fn perform(service: &Service, errand: &Errand) -> ErrandResult {
    let policies = service.policies.borrow().clone();
    let context = Context {
        machine: &service.machine,
        policies: &policies,
        errand: &errand.id,
    };
    match context.perform(&errand.task).await {
        Ok(result) => masked(&result).unwrap_or_else(|error| failed(&error)),
        Err(error) => explain(&error),
    }
}

/// Returns the result of an errand that may work later.
pub(super) fn failed(why: &impl Display) -> ErrandResult {
    ErrandResult::Failed {
        why: brief(why),
        retry_after: None,
    }
}

fn explain(error: &NotDone) -> ErrandResult {
    let why = brief(error);
    let retry_after = match error {
        NotDone::Forge(cause) if cause.is_final() => return ErrandResult::Refused { why },
        NotDone::Release(release::Error::Refused(_)) => return ErrandResult::Refused { why },
        NotDone::Forge(cause) => cause.retry_after().map(Span),
        NotDone::Release(release::Error::Failed { retry_after, .. }) => *retry_after,
        NotDone::Policy(_) | NotDone::NoneListed(_) => None,
    };
    ErrandResult::Failed { why, retry_after }
}

/// Masks every text in a result, whichever field has it.
fn masked(result: &ErrandResult) -> serde_json::Result<ErrandResult> {
    let mut json = serde_json::to_value(result)?;
    mask_texts(&mut json, &secrets::masker());
    serde_json::from_value(json)
}

fn mask_texts(json: &mut Value, masker: &Masker) {
    match json {
        Value::String(text) => *text = masker.text(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_texts(item, masker)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| mask_texts(field, masker)),
        _ => {}
    }
}

struct Context<'a> {
    machine: &'a Machine,
    policies: &'a Policies,
    errand: &'a Id,
}

impl Context<'_> {
    async fn perform(&self, task: &ErrandTask) -> Result<ErrandResult, NotDone> {
        match task {
            ErrandTask::FindRepositories { pattern } => self.find_repositories(pattern).await,
            ErrandTask::ListChanged { repository, since } => {
                let forge = self.open(repository).await?;
                Ok(ErrandResult::Changed {
                    changed: forge.changed(*since).await?,
                    read_at: forge.opened_at,
                })
            }
            ErrandTask::ReadIssue {
                repository,
                number,
                since,
            } => {
                let forge = self.open(repository).await?;
                let reading = forge.read_issue(*number, *since).await?;
                Ok(ErrandResult::Issue(Box::new(reading)))
            }
            ErrandTask::ReadPullRequest(asked) => self.read_pull_request(asked).await,
            ErrandTask::FindTeams {
                repository,
                login,
                teams,
            } => {
                let forge = self.open(repository).await?;
                let teams = forge.teams_of(login, teams).await?;
                Ok(ErrandResult::Teams { teams })
            }
            ErrandTask::PostStatus {
                repository,
                number,
                status,
            } => {
                let forge = self.open(repository).await?;
                forge.post_status(*number, status).await?;
                Ok(ErrandResult::Done)
            }
            ErrandTask::PostReply {
                repository,
                number,
                key,
                text,
            } => {
                let forge = self.open(repository).await?;
                forge.post_reply(*number, key, text).await?;
                Ok(ErrandResult::Done)
            }
            ErrandTask::Acknowledge {
                repository,
                comment,
            } => {
                self.open(repository).await?.acknowledge(*comment).await?;
                Ok(ErrandResult::Done)
            }
            ErrandTask::Release(asked) => self.release(asked).await,
        }
    }

    /// Logs in to a repository's forge, if the policy lists the repository.
    async fn open(&self, repository: &RepoUrl) -> Result<Repository, NotDone> {
        self.policies.listing(repository)?;
        let Machine { config, net, .. } = self.machine;
        Ok(Repository::open(config, net, repository).await?)
    }

    async fn find_repositories(&self, pattern: &RepoPattern) -> Result<ErrandResult, NotDone> {
        // Otherwise the pattern could name another port of the forge's host, and get its token sent there.
        let files = self.policies.0.iter();
        let mut listed = files.flat_map(|file| &file.policy.repositories);
        if !listed.any(|listed| listed.overlaps(pattern)) {
            return Err(NotDone::NoneListed(Box::new(pattern.clone())));
        }
        let Machine { config, net, .. } = self.machine;
        let mut repositories = forge::find_repositories(config, net, pattern).await?;
        repositories.retain(|repository| self.policies.listing(repository).is_ok());
        Ok(ErrandResult::Repositories { repositories })
    }

    async fn read_pull_request(&self, asked: &ReadPullRequest) -> Result<ErrandResult, NotDone> {
        let repository = &asked.repository;
        let policy = &self.policies.listing(repository)?.policy;
        let branch = policy.git.admit_branch(Some(&asked.branch), self.errand)?;
        let forge = self.open(repository).await?;
        branch.apart_from(&forge.default_branch)?;

        let report = forge.read_pull_request(asked, &branch).await?;
        let mut reading = report.reading;
        if let Some(possible) = report.possible_conflict {
            let question = conflicts::Question {
                repository: repository.clone(),
                branch,
                possible,
            };
            reading.has_conflicts = conflicts::ask_git(self.machine, policy, question).await;
        }
        Ok(ErrandResult::PullRequest(Box::new(reading)))
    }

    async fn release(&self, asked: &Release) -> Result<ErrandResult, NotDone> {
        let request = release::Request {
            repository: &asked.repository,
            listed: true,
            branch: &asked.branch,
            commit: Some(&asked.commit),
        };
        release::release(self.machine, self.policies, request).await?;
        Ok(ErrandResult::Done)
    }
}
