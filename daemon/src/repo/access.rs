//! Gives git what it needs to reach a remote. Secrets go in its environment, never in an argument or a URL.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use connect_policy::RepoUrl;
use fs_err::os::unix::fs::OpenOptionsExt;
use secrecy::{ExposeSecret, SecretString};

use super::app_token::AppToken;
use super::context::RepoContext;
use super::error::Error;
use super::git::config_variables;
use crate::secrets::SecretSource;

/// The command for SSH: no agent, no file of the user's, and no host key but the pinned ones.
const SSH: &str = "ssh -F none -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none \
    -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o GlobalKnownHostsFile=/dev/null \
    -o ConnectTimeout=30 -o ServerAliveInterval=30 -o \"$CONNECTD_SSH_KEY\" -o \"$CONNECTD_SSH_HOSTS\"";

/// The user name that goes with a token, unless a credential has its own.
const TOKEN_USER: &str = "x-access-token";

/// The settings and variables with which git reaches one remote.
#[derive(Clone, Default)]
pub(super) struct Access {
    settings: Vec<(String, String)>,
    variables: Vec<(OsString, OsString)>,
    pub(super) has_credential: bool,
    /// What logs git in where no credential fits.
    app: Option<Arc<AppToken>>,
}

impl Access {
    /// Looks up the way to `target`, which is the attempt's repository or a submodule of it.
    pub(super) fn to(target: &RepoUrl, context: RepoContext<'_>) -> Result<Self, Error> {
        let mut access = Self::default();
        // A redirect would take the credential, and the attempt, to a place that policy has not seen.
        access.set("http.followRedirects", "false");
        access.set("http.lowSpeedLimit", "1");
        access.set("http.lowSpeedTime", "300");
        let scheme = target.url().scheme();
        access.set_variable("GIT_ALLOW_PROTOCOL", scheme);

        let mut over_http = target.clone();
        match scheme {
            "ssh" => {
                access.add_key(target, context)?;
                // Large files still come over HTTPS.
                let address = format!("https://{}/lfs", host_of(target));
                over_http = address.parse().map_err(unusable)?;
            }
            // git serves another user's repository only if the machine's `safe.directory` says so.
            "file" if is_another_users(target) => access.set_variable("GIT_CONFIG_NOSYSTEM", "0"),
            "file" => {}
            _ => access.add_token(target, context)?,
        }
        let of_network = context.net.git_environment(&over_http).map_err(unusable)?;
        access.variables.extend(of_network);
        Ok(access)
    }

    /// Adds one of git's settings.
    pub(super) fn set(&mut self, key: &str, value: &str) {
        self.settings.push((key.to_owned(), value.to_owned()));
    }

    /// Returns the variables to run git with. They hold the settings too.
    pub(super) async fn environment(&self) -> Vec<(OsString, OsString)> {
        let mut settings = self.settings.clone();
        if let Some(app) = &self.app
            && let Some(token) = app.get().await
        {
            settings.push(login_setting(&app.repository, TOKEN_USER, &token));
        }
        let mut variables = self.variables.clone();
        for (name, value) in config_variables(&settings) {
            variables.push((name.into(), value.into()));
        }
        variables
    }

    /// Returns what to do about a refused login, if that was up to a GitHub App.
    pub(super) fn fix_for_app(&self) -> Option<String> {
        self.app.as_deref().map(AppToken::fix)
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// Adds the machine's token for `target`, if it has one and nobody can read it on the way.
    fn add_token(&mut self, target: &RepoUrl, context: RepoContext<'_>) -> Result<(), Error> {
        if !target.is_confidential() {
            return Ok(());
        }
        let found = context
            .config
            .credential_for(host_of(target), context.repository);
        let Some((table, credential)) = found else {
            self.app = AppToken::of(target, context).map(Arc::new);
            return Ok(());
        };
        let source = credential.token_source().map_err(unusable)?;
        let token = source.read().map_err(|error| Error::Token {
            table: table.to_string(),
            why: error.to_string(),
        })?;
        let username = credential.username.as_deref().unwrap_or(TOKEN_USER);
        self.settings.push(login_setting(target, username, &token));
        self.has_credential = true;
        Ok(())
    }

    /// Adds the machine's SSH key for `target`. One that lists its repositories prevails over one for all.
    fn add_key(&mut self, target: &RepoUrl, context: RepoContext<'_>) -> Result<(), Error> {
        let host = host_of(target);
        let keys = context.config.ssh.iter().filter(|(_, key)| {
            host.parse().as_ref() == Ok(&key.host) && key.is_open_to(context.repository)
        });
        let Some((table, key)) = keys.min_by_key(|(_, key)| key.repositories.is_none()) else {
            return Err(Error::NoSshKey {
                repository: target.to_string(),
                host: host.to_owned(),
            });
        };

        let files = [
            ("CONNECTD_SSH_KEY", "IdentityFile", &key.key_file),
            (
                "CONNECTD_SSH_HOSTS",
                "UserKnownHostsFile",
                &key.known_hosts_file,
            ),
        ];
        for (variable, option, file) in files {
            let copy = private_copy(file, context).map_err(|cause| Error::SshFile {
                table: table.to_string(),
                cause: Box::new(cause),
            })?;
            self.set_variable(
                variable,
                &format!("{option}=\"{}\"", escaped_for_ssh(&copy)),
            );
        }
        self.set_variable("GIT_SSH_COMMAND", SSH);
        self.set_variable("GIT_SSH_VARIANT", "ssh");
        self.has_credential = true;
        Ok(())
    }
}

/// Returns the setting with which git logs in to `target`.
fn login_setting(target: &RepoUrl, username: &str, token: &SecretString) -> (String, String) {
    let login = BASE64_STANDARD.encode(format!("{username}:{}", token.expose_secret()));
    // For this origin alone: an LFS server sends its clients on to other hosts.
    let origin = target.url().origin().ascii_serialization();
    (
        format!("http.{origin}/.extraHeader"),
        format!("Authorization: Basic {login}"),
    )
}

/// Copies a key file into the form that OpenSSH takes, and returns the copy's path.
///
/// OpenSSH refuses a key that others may read, that has CRLF or that lacks its last line end.
/// The copy is in a part of the scratch folder that no phase can read.
pub(super) fn private_copy(file: &Path, context: RepoContext<'_>) -> Result<PathBuf, Error> {
    let text = crate::config::read_text(file).map_err(unusable)?;
    if text.contains("PRIVATE KEY") {
        // Reading it as a secret has it masked from now on.
        let _ = SecretSource::File(file.to_owned()).read();
    }
    let path = context.scratch.fresh("ssh");
    let mut copy = fs_err::OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)?;
    for line in text.trim_start_matches('\u{feff}').trim().lines() {
        writeln!(copy, "{}", line.trim())?;
    }
    Ok(path)
}

fn host_of(repository: &RepoUrl) -> &str {
    repository.url().host_str().unwrap_or_default()
}

fn is_another_users(local: &RepoUrl) -> bool {
    let Ok(folder) = local.url().to_file_path() else {
        return false;
    };
    let own_uid = nix::unistd::geteuid().as_raw();
    folder
        .metadata()
        .is_ok_and(|folder| folder.uid() != own_uid)
}

fn escaped_for_ssh(path: &Path) -> String {
    path.to_string_lossy()
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('%', "%%")
}

fn unusable(error: impl Display) -> Error {
    Error::Settings(error.to_string())
}
