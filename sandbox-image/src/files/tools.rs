//! Checks a call of a file tool against the grant, and runs it.

use std::io;
use std::path::Path;

use connect_shim::{FileCall, FileOperation, Grant, INBOX, OUTBOX, Reach, SKILLS, WORKSPACE};

use super::path::RootedPath;
use super::reach::{self, KERNEL_FOLDERS, LastLink, ReachError};
use super::replace::Occurrences;
use super::saved::{CONFINED_SEARCHES, SavedOutput};
use super::text::{Answer, shortened};
use super::{edit, read, search};

/// The most bytes of a path that an error quotes.
const MAX_QUOTED_PATH: usize = 300;

/// The most bytes in the explanation of a failure.
const MAX_EXPLANATION: usize = 8000;

/// Why a call has no result. The model reads these messages.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error("{path}: {why}")]
    NotReached { path: String, why: ReachError },
    #[error("{0} is read-only; write to {WORKSPACE} or {OUTBOX}")]
    ReadOnly(&'static str),
    #[error("an artefact must be in {OUTBOX}")]
    ArtefactElsewhere,
    #[error("this phase was not granted `{0}`")]
    NotGranted(&'static str),
    /// The tool ran and failed. The text names the path and the cause.
    #[error("{0}")]
    Failed(String),
}

/// The file tools of one sandbox.
pub(super) struct FileTools {
    grant: Grant,
    saved: SavedOutput,
}

impl FileTools {
    /// Makes the tools for a sandbox with `grant`.
    pub(super) fn new(grant: &Grant) -> Self {
        Self {
            grant: grant.clone(),
            saved: SavedOutput::default(),
        }
    }

    /// Runs `call` if the grant allows it, and returns the answer for the model.
    pub(super) fn call(&mut self, call: FileCall) -> Result<Answer, CallError> {
        let reach = if self.grant.spawn {
            call.reach
        } else {
            Reach::Folders
        };
        let path = resolve(&call.operation, reach)?;
        self.check_grant(&call.operation, &path)?;
        self.run(call.operation, &path, reach)
            .map_err(|error| explain(&error, &path))
    }

    /// Saves a command's output, and returns the file's path.
    pub(super) fn save(&mut self, output: &[u8]) -> io::Result<String> {
        self.saved.save(output, Reach::Container)
    }

    fn check_grant(&self, operation: &FileOperation, path: &RootedPath) -> Result<(), CallError> {
        match operation {
            FileOperation::Read { .. } => require_tool("read", self.grant.read),
            FileOperation::Search { .. } => require_tool("search", self.grant.search),
            FileOperation::Write { .. }
            | FileOperation::Replace { .. }
            | FileOperation::Delete { .. } => {
                require_tool("edit", self.grant.edit)?;
                require_writable(path)
            }
            // Every phase may leave artefacts.
            FileOperation::WriteArtefact { .. } if path.root == Path::new(OUTBOX) => Ok(()),
            FileOperation::WriteArtefact { .. } => Err(CallError::ArtefactElsewhere),
        }
    }

    fn run(
        &mut self,
        operation: FileOperation,
        path: &RootedPath,
        reach: Reach,
    ) -> io::Result<Answer> {
        let text = match operation {
            FileOperation::Read { offset, limit, .. } => return read::read(path, offset, limit),
            FileOperation::Search { query, .. } => {
                let save = |all: &[u8]| self.saved.save(all, reach);
                search::search(path, &query, save)?
            }
            FileOperation::Write { content, .. } => edit::write(path, &content)?,
            FileOperation::Replace { old, new, all, .. } => {
                let occurrences = if all {
                    Occurrences::All
                } else {
                    Occurrences::ExactlyOne
                };
                edit::replace(path, &old, &new, occurrences)?
            }
            FileOperation::Delete { .. } => edit::delete(path)?,
            FileOperation::WriteArtefact { content, .. } => {
                edit::write_exactly(path, content.as_bytes())?
            }
        };
        Ok(text.into())
    }
}

fn resolve(operation: &FileOperation, reach: Reach) -> Result<RootedPath, CallError> {
    let written = operation.path();
    let last_link = match operation {
        FileOperation::Delete { .. } => LastLink::Itself,
        _ => LastLink::Target,
    };
    let resolved = match reach {
        Reach::Folders => reach::in_folders(written),
        Reach::Container => reach::in_container(written, last_link),
    };
    resolved.map_err(|why| CallError::NotReached {
        path: shortened(written, MAX_QUOTED_PATH),
        why,
    })
}

fn require_tool(tool: &'static str, is_granted: bool) -> Result<(), CallError> {
    if is_granted {
        Ok(())
    } else {
        Err(CallError::NotGranted(tool))
    }
}

/// Refuses the root folders that may only be read. Elsewhere the mounts decide, as they do for a shell.
fn require_writable(path: &RootedPath) -> Result<(), CallError> {
    let mut read_only = [INBOX, SKILLS, CONFINED_SEARCHES]
        .into_iter()
        .chain(KERNEL_FOLDERS);
    match read_only.find(|folder| path.root == Path::new(folder)) {
        Some(folder) => Err(CallError::ReadOnly(folder)),
        None => Ok(()),
    }
}

/// Puts a failure at `path` into words that a model can act on.
fn explain(error: &io::Error, path: &RootedPath) -> CallError {
    let why = match error.kind() {
        io::ErrorKind::NotFound => {
            "no such file or folder; read its folder, or search for it".to_owned()
        }
        // With no error number, the denial is cap-std's and not the kernel's.
        io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            format!("a link leads outside {}", path.root.display())
        }
        _ => error.to_string(),
    };
    let explanation = format!("{}: {why}", shortened(&path.shown(), MAX_QUOTED_PATH));
    CallError::Failed(shortened(&explanation, MAX_EXPLANATION))
}
