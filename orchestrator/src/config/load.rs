//! Reads `orchestrator.toml`, and collects all its mistakes.

use std::cell::OnceCell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use connect_policy::document::{self, Mistake, Mistakes};

use super::files::{read_with_mark, without_mark};
use super::fingerprint::Fingerprint;
use super::mistakes;
use super::places::{Finding, locate};
use super::settings::Config;
use crate::text::printable;
use crate::token::sha256;

/// The name of the file in the data folder.
pub(crate) const FILE_NAME: &str = "orchestrator.toml";

/// Why settings cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}", mistakes.join("\n"))]
pub(crate) struct LoadError {
    /// One line for each mistake. It starts with `FILE:LINE:COLUMN:` if the mistake is in one place.
    pub mistakes: Vec<String>,
    /// The file's hash, if it could be read.
    pub sha256: Option<String>,
}

/// Settings that have been read, with the mistakes that have been found so far.
pub(crate) struct Draft {
    path: PathBuf,
    text: String,
    sha256: Option<String>,
    /// All that the parser understood. It is `None` if the file is unreadable, or no TOML.
    pub(super) config: Option<Config>,
    in_file: Vec<Mistake>,
    /// The mistakes that are in no file, such as a flag's.
    elsewhere: Vec<String>,
}

/// Loads the settings that [`Draft::read`] finds.
pub(crate) fn load_for(argument: Option<&Path>, data_dir: &Path) -> Result<Config, LoadError> {
    Draft::read(argument, data_dir).finish()
}

impl Draft {
    /// Reads `--config`, or else the data folder's `orchestrator.toml`, or else takes the defaults.
    /// The paths in a file are relative to its folder.
    pub(crate) fn read(argument: Option<&Path>, data_dir: &Path) -> Self {
        let mut draft = Self {
            path: argument.map_or_else(|| data_dir.join(FILE_NAME), Path::to_owned),
            text: String::new(),
            sha256: None,
            config: None,
            in_file: Vec::new(),
            elsewhere: Vec::new(),
        };
        if argument.is_none() && is_absent(&draft.path) {
            draft.config = Some(Config::default());
            return draft;
        }
        match read_with_mark(&draft.path) {
            Ok(content) => draft.parse(&content),
            Err(error) => draft.add_elsewhere(error),
        }
        draft
    }

    fn parse(&mut self, content: &str) {
        self.sha256 = Some(sha256(content));
        self.text = without_mark(content).to_owned();
        let folder = self.path.parent().unwrap_or(Path::new(""));

        // The parser leaves out what it cannot read, and has the rest checked.
        let understood = OnceCell::new();
        let parsed = document::parse_checked(&self.text, |parsed: &Config| {
            let mut config = parsed.clone();
            config.fingerprint = Fingerprint::of(&self.text, self.sha256.clone());
            config.file = std::path::absolute(&self.path).ok();
            resolve_paths(&mut config, folder);
            let mut findings = mistakes::find(&config);
            findings.extend(read_identity(&mut config).err().unwrap_or_default());
            understood.get_or_init(|| config);
            locate(findings, &self.text)
        });
        self.config = understood.into_inner();
        if let Err(Mistakes(mistakes)) = parsed {
            self.in_file = mistakes.into_iter().map(without_value).collect();
        }
    }

    /// Returns all that the parser understood, so that more can be checked.
    pub(crate) fn config(&self) -> Option<&Config> {
        self.config.as_ref()
    }

    /// Adds mistakes that are in the file.
    pub(crate) fn add(&mut self, findings: Vec<Finding>) {
        if !findings.is_empty() {
            self.in_file.extend(locate(findings, &self.text));
        }
    }

    /// Adds a mistake that is in no file.
    pub(crate) fn add_elsewhere(&mut self, mistake: impl ToString) {
        self.elsewhere.push(mistake.to_string());
    }

    /// Returns the settings, or else all mistakes, in the order of their lines.
    pub(crate) fn finish(mut self) -> Result<Config, LoadError> {
        let start = |mistake: &Mistake| mistake.span.as_ref().map(|span| span.start);
        self.in_file.sort_by_key(start);
        let name = self.path.display().to_string();
        let describe = |mistake| Mistakes(vec![mistake]).brief(&name, &self.text);
        let lines = self.in_file.into_iter().map(describe).chain(self.elsewhere);
        let mistakes: Vec<_> = lines
            .map(|line| printable(&line).replace('\n', " "))
            .collect();
        match self.config {
            Some(config) if mistakes.is_empty() => Ok(config),
            _ => Err(LoadError {
                mistakes,
                sha256: self.sha256,
            }),
        }
    }

    /// Returns the path of the file, which need not exist.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

/// Whether nothing has this name. A broken link, or a folder that may not be read, is no absence.
fn is_absent(path: &Path) -> bool {
    let found = path.symlink_metadata();
    found.is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// Reads the files of `[tls]` into `config`. A renewed certificate counts as a change of that table.
fn read_identity(config: &mut Config) -> Result<(), Vec<Finding>> {
    if let Some(tls) = &config.tls {
        let identity = tls.read()?;
        for certificate in &identity.chain {
            config.fingerprint.add("tls", certificate);
        }
        config.identity = Some(identity);
    }
    Ok(())
}

/// Takes the text out of a mistake about text in the wrong place. Someone who writes
/// `database = "postgres://…"` must not find their password in the log.
fn without_value(mut mistake: Mistake) -> Mistake {
    if mistake.message.starts_with("invalid type: string")
        && let Some((_, expected)) = mistake.message.rsplit_once(", expected ")
    {
        let is_table = expected.starts_with("struct ") || expected == "a map";
        let expected = if is_table { "a [table]" } else { expected };
        mistake.message = format!("invalid type: string, expected {expected}");
    }
    mistake
}

/// Puts `folder` before every relative path in `config`.
fn resolve_paths(config: &mut Config, folder: &Path) {
    let resolve = |file: &mut PathBuf| *file = folder.join(&*file);
    let resolve_if_set = |file: &mut Option<PathBuf>| {
        if let Some(file) = file {
            resolve(file);
        }
    };

    resolve_if_set(&mut config.database.password_file);
    if let Some(tls) = &mut config.tls {
        resolve(&mut tls.cert_file);
        resolve(&mut tls.key_file);
    }
    if let Some(notify) = &mut config.notify {
        resolve_if_set(&mut notify.secret_file);
        notify.ca_files.iter_mut().for_each(resolve);
    }
    if let Some(s3) = &mut config.s3 {
        s3.files_mut().into_iter().for_each(resolve);
    }
    if let Some(oidc) = &mut config.oidc {
        oidc.files_mut().into_iter().for_each(resolve);
    }
    for pool in config.pools.values_mut() {
        resolve(&mut pool.token_file);
    }
    for rule in &mut config.intake {
        resolve(&mut rule.secret_file);
    }
}
