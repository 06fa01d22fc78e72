//! Loads the policy files, and finds the one that governs a repository.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use connect_policy::{Policy, Refusal, RepoUrl, STARTER_POLICY};
use sha2::{Digest, Sha256};

use super::error::FileError;
use super::file::read_toml;
use super::locations::{POLICY_FILE, own_file, usual_policy};

/// A policy, and the file that it came from.
#[derive(Debug, Clone)]
pub struct PolicyFile {
    /// The file's name, for messages. It leaves the machine, so it has no folder.
    pub name: String,
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// The hash of the file's text, in hexadecimal.
    pub sha256: String,
    pub policy: Policy,
}

impl PolicyFile {
    /// Reads and parses one policy file.
    pub(crate) fn load(path: &Path) -> Result<Self, FileError> {
        let (policy, text) = read_toml(path, Policy::parse)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            folder: path.parent().unwrap_or(path).to_owned(),
            ..Self::new(&name, &text, policy)
        })
    }

    /// Describes a policy that was parsed from `text` and has no folder.
    pub(crate) fn new(name: &str, text: &str, policy: Policy) -> Self {
        Self {
            name: name.to_owned(),
            folder: PathBuf::new(),
            sha256: hex::encode(Sha256::digest(text)),
            policy,
        }
    }
}

/// The machine's policy files, as they were when loaded.
#[derive(Debug, Clone)]
pub struct Policies(pub Vec<PolicyFile>);

impl Policies {
    /// Loads a file, or each `*.toml` of a folder, or with no path the usual file.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self, FileError> {
        let mut files = Vec::new();
        for file in Self::files(path)? {
            files.push(PolicyFile::load(&file)?);
        }
        Ok(Self(files))
    }

    /// Loads as [`Self::load`] does, but gives the starter policy to a machine that has none at all.
    pub(crate) fn load_or_starter(path: Option<&Path>) -> Result<Self, FileError> {
        if path.is_some() || usual_policy().is_some() {
            return Self::load(path);
        }
        let policy = Policy::parse(STARTER_POLICY).expect("the starter policy is valid");
        let starter = PolicyFile::new("the starter policy", STARTER_POLICY, policy);
        Ok(Self(vec![starter]))
    }

    /// Returns the files that [`Self::load`] reads, in order of name.
    pub(crate) fn files(path: Option<&Path>) -> Result<Vec<PathBuf>, FileError> {
        let path = match path {
            Some(path) => path.to_owned(),
            None => usual_policy().unwrap_or_else(|| own_file(POLICY_FILE)),
        };
        if !path.is_dir() {
            return Ok(vec![path]);
        }
        match toml_files_in(&path) {
            Ok(files) if files.is_empty() => Err(FileError::NoPolicyInFolder { folder: path }),
            Ok(files) => Ok(files),
            Err(cause) => Err(FileError::Unreadable { path, cause }),
        }
    }

    /// Returns the one file that lists `repository`.
    pub(crate) fn listing(&self, repository: &RepoUrl) -> Result<&PolicyFile, Refusal> {
        let lists_it = |file: &&PolicyFile| file.policy.admit_repository(repository).is_ok();
        let mut files = self.0.iter().filter(lists_it);
        let fix = match (files.next(), files.next()) {
            (Some(only), None) => return Ok(only),
            (Some(a), Some(b)) => format!("both {} and {} list it; keep it in one", a.name, b.name),
            (None, _) => "add it to `repositories` in the policy".to_owned(),
        };
        Err(Refusal {
            rule: "repositories",
            subject: format!("\"{repository}\""),
            fix,
        })
    }

    /// Returns the file that governs a repository which the operator named by hand.
    ///
    /// A sole policy governs it, whether it lists it or not.
    pub(crate) fn for_operator(&self, repository: &RepoUrl) -> Result<&PolicyFile, Refusal> {
        if let [only] = self.0.as_slice() {
            return Ok(only);
        }
        self.listing(repository).map_err(|refusal| Refusal {
            fix: format!(
                "{}, run `connectd init` in it, or choose a file with --policy",
                refusal.fix
            ),
            ..refusal
        })
    }
}

/// Names each file with the start of its hash.
impl fmt::Display for Policies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |file: &PolicyFile| format!("{} ({:.12})", file.name, file.sha256);
        let files: Vec<_> = self.0.iter().map(describe).collect();
        f.write_str(&files.join(", "))
    }
}

fn toml_files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        // Editors leave hidden copies beside the files that they edit.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if extension.eq_ignore_ascii_case("toml") && !is_hidden {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
