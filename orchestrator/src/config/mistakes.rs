//! Checks what the types of the settings cannot. The files that they name are read once here, so
//! that a missing one is found before it is needed.

use std::net::IpAddr;
use std::slice;

use connect_policy::Size;

use super::files::read_secret;
use super::intake::Intake;
use super::places::Finding;
use super::settings::{Config, Notify};
use super::{pools, teams};

/// The largest object that S3 takes in one request.
const LARGEST_S3_UPLOAD: Size = Size::mib(5 << 10);

/// Lists what is wrong with settings that have parsed.
pub(super) fn find(config: &Config) -> Vec<Finding> {
    let mut found = in_limits(config);
    found.extend(in_max_upload(config));
    if let Some(s3) = &config.s3 {
        let mistakes = s3.mistakes().into_iter();
        found.extend(mistakes.map(|why| Finding::at(&["s3"], why)));
    }
    if let Some(oidc) = &config.oidc {
        let mistakes = oidc.mistakes().into_iter();
        found.extend(mistakes.map(|why| Finding::at(&["oidc"], why)));
    }
    if let Some(notify) = &config.notify {
        found.extend(in_notify(notify));
    }
    for (name, team) in &config.teams {
        found.extend(team.mistakes(name, &config.teams));
        if let Some(environment) = &team.environment
            && !config.environments.contains_key(environment)
        {
            let fix = format!("add [environments.{environment}], or correct `environment`");
            found.push(teams::finding(name, "environment", &fix));
        }
    }
    found.extend(pools::mistakes(&config.pools));
    for rule in &config.intake {
        found.extend(rule.mistakes());
        found.extend(in_rule_environment(rule, config));
    }
    found
}

fn in_limits(config: &Config) -> Vec<Finding> {
    let mut found = Vec::new();
    if !(1..=3600).contains(&config.lease.0.as_secs()) {
        found.push(Finding::at(&["lease"], "`lease` must be between 1s and 1h"));
    }
    if !(1..=86_400).contains(&config.forge_poll.0.as_secs()) {
        let why = "`forge_poll` must be between 1s and 1d";
        found.push(Finding::at(&["forge_poll"], why));
    }
    if config.database.connections == 0 {
        let why = "[database]: `connections` must be 1 or more";
        found.push(Finding::at(&["database", "connections"], why));
    }
    if config.trusted_proxies.covers_everything() {
        let why = "`trusted_proxies` covers every address, so any caller could claim to be anyone; \
                   list only your proxies";
        found.push(Finding::at(&["trusted_proxies"], why));
    }
    found
}

/// Checks that the storage takes an upload of `max_upload`.
pub(super) fn in_max_upload(config: &Config) -> Option<Finding> {
    let is_too_large = config.s3.is_some() && config.max_upload > LARGEST_S3_UPLOAD;
    let why = "[s3] takes a `max_upload` of at most 5GiB";
    is_too_large.then(|| Finding::at(&["max_upload"], why))
}

fn in_notify(notify: &Notify) -> Vec<Finding> {
    let mut found = Vec::new();
    if let Some(file) = &notify.secret_file
        && let Err(error) = read_secret(file)
    {
        found.push(Finding::at(&["notify", "secret_file"], error));
    }
    for file in &notify.ca_files {
        if let Err(error) = connect_client::trusting(slice::from_ref(file)) {
            found.push(Finding::at(&["notify", "ca_files"], error));
        }
    }
    found
}

/// Checks that a rule's environment exists, and that its runs may be charged there.
fn in_rule_environment(rule: &Intake, config: &Config) -> Option<Finding> {
    let environment = rule.environment.as_ref()?;
    let finding = |why: String| Some(rule.finding("environment", &why));
    if !config.environments.contains_key(environment) {
        return finding(format!(
            "add [environments.{environment}], or correct `environment`"
        ));
    }

    let matched = teams::overlapping(&config.teams, &rule.repository);
    for (name, team) in &matched {
        if let Some(own) = team.environment.as_ref().filter(|own| *own != environment) {
            return finding(format!(
                "runs of the team `{name}` are always charged to `{own}`; remove `environment`"
            ));
        }
    }

    let mut all_teams = config.teams.iter();
    let (owner, _) = all_teams.find(|(_, team)| team.environment.as_ref() == Some(environment))?;
    let has_other_team = matched.iter().any(|(_, team)| team.environment.is_none());
    if matched.is_empty() || has_other_team {
        return finding(format!(
            "`{environment}` is the environment of the team `{owner}`, and this rule is for \
             others' repositories; name another `environment`, or none"
        ));
    }
    None
}

/// Checks that the server may listen on `address` under these settings.
pub(crate) fn in_listening(config: &Config, address: IpAddr) -> Option<Finding> {
    if !config.is_for_proxies_only(address) {
        return None;
    }
    if config.trusted_proxies.is_empty() {
        let why = format!(
            "plain HTTP is for loopback only, and the server listens on {address}; \
             add [tls], or list the proxies that have TLS in `trusted_proxies`"
        );
        return Some(Finding::at(&["trusted_proxies"], why));
    }
    let public_url = config.public_url.as_ref();
    if public_url.is_some_and(|url| url.url().scheme() == "https") {
        return None;
    }
    let key = match public_url {
        Some(_) => "public_url",
        None => "trusted_proxies",
    };
    let why = "behind `trusted_proxies`, set `public_url` to the proxies' https:// address";
    Some(Finding::at(&[key], why))
}
