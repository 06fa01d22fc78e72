//! Reads the credentials that a phase's rules name, and turns them into headers and maskers.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use connect_policy::egress::{Host, HostName, RegistryKind, Rule, Rules};
use connect_policy::{Name, RepoUrl};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;

use super::error::{GatewayError, Mismatch, TokenError, UnusableCredential};
use crate::config::Credential;
use crate::secrets::Masker;

/// The user name for git when the credential has none. Forges take any name with a token, but git's
/// endpoints want basic authentication.
const GIT_USER: &str = "x-access-token";

/// The credentials of one phase, as they were when it started.
pub(super) struct Credentials {
    headers: HashMap<HeaderKey, Header>,
    maskers: HashMap<HostName, Masker>,
}

#[derive(PartialEq, Eq, Hash)]
struct HeaderKey {
    credential: Name,
    /// The one host that gets the credential.
    host: HostName,
    /// git gets the token in another form than an API does.
    is_git: bool,
}

/// The header that carries a credential.
pub(super) struct Header {
    pub name: HeaderName,
    pub value: HeaderValue,
}

impl Credentials {
    /// Reads each credential that `rules` name, if an attempt on `repository` may use them all.
    pub(super) fn read(
        rules: &Rules,
        known: &BTreeMap<Name, Credential>,
        repository: &RepoUrl,
    ) -> Result<Self, GatewayError> {
        let mut headers = HashMap::new();
        let mut secrets_by_host: HashMap<HostName, Vec<String>> = HashMap::new();
        for rule in rules.granted() {
            let Some(name) = &rule.credential else {
                continue;
            };
            let (credential, host) = credential_for(rule, rules, known, Some(repository))?;
            let (header, secrets) =
                read_header(credential, rule).map_err(|cause| GatewayError::Token {
                    credential: name.clone(),
                    cause,
                })?;
            headers.insert(HeaderKey::new(name, host, rule), header);
            secrets_by_host
                .entry(host.clone())
                .or_default()
                .extend(secrets);
        }
        let maskers = secrets_by_host
            .into_iter()
            .map(|(host, secrets)| (host, Masker::new(secrets)))
            .collect();
        Ok(Self { headers, maskers })
    }

    /// Returns the header to add to a request for `host` that `rule` allowed.
    pub(super) fn header(&self, rule: &Rule, host: &HostName) -> Option<&Header> {
        let name = rule.credential.as_ref()?;
        self.headers.get(&HeaderKey::new(name, host, rule))
    }

    /// Returns the masker for everything that `host` sends, if it gets a credential.
    ///
    /// It applies under every rule, because a server may repeat what it got on another path.
    pub(super) fn masker(&self, host: &HostName) -> Option<&Masker> {
        self.maskers.get(host)
    }
}

impl HeaderKey {
    fn new(credential: &Name, host: &HostName, rule: &Rule) -> Self {
        Self {
            credential: credential.clone(),
            host: host.clone(),
            is_git: is_git(rule),
        }
    }
}

/// Returns the header with the credential that `rule` names, if it names one, for the daemon's own requests.
pub(crate) fn credential_header(
    rule: &Rule,
    known: &BTreeMap<Name, Credential>,
    repository: &RepoUrl,
) -> Result<HeaderMap, GatewayError> {
    let credentials = Credentials::read(&Rules::new(vec![rule.clone()]), known, repository)?;
    let headers = credentials.headers.into_values();
    Ok(headers.map(|header| (header.name, header.value)).collect())
}

/// Lists each credential that one of `rules` names, and that an attempt on `repository` may not use.
pub(crate) fn unusable_credentials(
    rules: &Rules,
    known: &BTreeMap<Name, Credential>,
    repository: Option<&RepoUrl>,
) -> impl Iterator<Item = UnusableCredential> {
    let naming_one = rules
        .granted()
        .iter()
        .filter(|rule| rule.credential.is_some());
    naming_one.filter_map(move |rule| credential_for(rule, rules, known, repository).err())
}

/// Returns the credential that `rule` names and its host, if an attempt on `repository` may use it.
///
/// With no repository, the credential's `repositories` are not checked.
fn credential_for<'a>(
    rule: &Rule,
    rules: &Rules,
    known: &'a BTreeMap<Name, Credential>,
    repository: Option<&RepoUrl>,
) -> Result<(&'a Credential, &'a HostName), UnusableCredential> {
    let name = rule.credential.as_ref();
    let unusable = |mismatch| UnusableCredential {
        rule: rule.name.clone(),
        credential: name.map(Name::to_string).unwrap_or_default(),
        mismatch,
    };
    let Some(credential) = name.and_then(|name| known.get(name)) else {
        return Err(unusable(Mismatch::Missing));
    };
    if let Some(repository) = repository
        && !credential.is_open_to(repository)
    {
        return Err(unusable(Mismatch::Repository(repository.to_string())));
    }
    match &credential.host {
        Host::Name(host) if covers(rule, rules, host) => Ok((credential, host)),
        other => Err(unusable(Mismatch::Host {
            configured: other.to_string(),
            wanted: rule.host.to_string(),
        })),
    }
}

/// Whether `rule`, or another part of the same registry, is for `host`.
///
/// A registry is several rules of one name. Some may be on other hosts, which then get no credential.
fn covers(rule: &Rule, rules: &Rules, host: &HostName) -> bool {
    if rule.host.matches(host) {
        return true;
    }
    if rule.registry.is_none() {
        return false;
    }
    rules.granted().iter().any(|part| {
        part.name == rule.name && part.credential == rule.credential && part.host.matches(host)
    })
}

fn is_git(rule: &Rule) -> bool {
    rule.registry == Some(RegistryKind::Git)
}

/// Reads the token, and returns its header for `rule` and the secrets in that header.
fn read_header(credential: &Credential, rule: &Rule) -> Result<(Header, Vec<String>), TokenError> {
    let token = credential.token_source()?.read()?;
    let token = token.expose_secret();
    if Masker::new([token]).is_empty() {
        return Err(TokenError::TooShort);
    }
    let mut secrets = vec![token.to_owned()];
    let (name, value) = if let Some(name) = credential.header_name()? {
        (name, token.to_owned())
    } else if credential.username.is_some() || is_git(rule) {
        let username = credential.username.as_deref().unwrap_or(GIT_USER);
        let pair = BASE64_STANDARD.encode(format!("{username}:{token}"));
        secrets.push(pair.clone());
        (AUTHORIZATION, format!("Basic {pair}"))
    } else {
        (AUTHORIZATION, format!("Bearer {token}"))
    };
    let mut value = HeaderValue::try_from(value).map_err(|_| TokenError::NotOneLine)?;
    value.set_sensitive(true);
    Ok((Header { name, value }, secrets))
}
