//! Describes a sandbox before it exists.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::Bytes;

use super::docker::setup::result::SetupResult;
use super::docker::workspace::Layout;
use super::role::Role;
use crate::inbox::Inbox;

/// What one sandbox is to hold.
///
/// Its image, limits, programs, egress and services follow from its role and the attempt's grant, so a
/// spec cannot ask for more than was admitted.
pub(crate) struct SandboxSpec<'a> {
    pub role: Role,
    /// The files of `/workspace`. A service has none.
    pub workspace: Option<Layout>,
    /// The files of `/inbox`. A sandbox with a workspace and no inbox gets an empty one.
    pub inbox: Option<&'a Inbox>,
    /// The folders that a set-up command has filled.
    pub setup: Option<&'a SetupResult>,
    /// Environment variables beside the grant's.
    pub variables: BTreeMap<String, String>,
    /// Read-only files below `/.connectd`.
    pub files: Vec<ProvidedFile>,
    pub extra_program: Option<ExtraProgram>,
    /// Called once the container is up, and before any program starts in it.
    pub on_start: Option<&'a (dyn Fn() + Sync)>,
}

impl SandboxSpec<'_> {
    /// Returns the spec of a sandbox that has nothing but its image.
    pub(crate) fn new(role: Role) -> Self {
        Self {
            role,
            workspace: None,
            inbox: None,
            setup: None,
            variables: BTreeMap::new(),
            files: Vec::new(),
            extra_program: None,
            on_start: None,
        }
    }
}

/// A file that the daemon brings into a sandbox, such as one of a skill.
#[derive(Debug, Clone)]
pub(crate) struct ProvidedFile {
    pub path: String,
    pub content: Bytes,
    pub is_program: bool,
}

/// A program that the daemon brings into a sandbox, such as an outside harness.
#[derive(Debug, Default)]
pub(crate) struct ExtraProgram {
    /// Read-only files, by their paths in the sandbox.
    pub files: Vec<(String, Vec<u8>)>,
    /// Folders that the operator's settings name, and where the sandbox sees each, read-only.
    pub folders: Vec<(PathBuf, String)>,
    /// Programs and folders of programs that may run beside the grant's `commands`.
    pub allowed: Vec<String>,
}
