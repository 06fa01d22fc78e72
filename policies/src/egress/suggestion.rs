//! Writes into a denial the rule that would allow it, and reads that rule back.
//!
//! A receipt keeps a denial only as text, and `connectd policy learn` works from receipts. So the wording
//! here is also a stored format.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;
use toml::de::ValueDeserializer;

use super::denied::Denied;
use super::host::HostName;
use super::method::Method;
use super::path::UrlPattern;
use super::protocol::Protocol;
use super::rule::Rule;
use super::target::Target;

/// The words in a denial that come before the suggested rule.
const BEFORE_RULE: &str =
    "; to allow it, add this [[egress]] rule to the policy and ask for it in the phase: ";

/// The same words, in a denial that an MCP server has met.
const BEFORE_SERVERS_RULE: &str =
    "; to allow it, add this [[mcp.egress]] rule below the server's table in the policy: ";

/// The words in a denial that come before the keys which a new rule must copy from an existing one.
const BEFORE_KEYS: &str = "; a new rule needs these keys of rule ";

/// The longest path in a suggestion. A denial is cut at a few hundred characters, and the rule must survive that.
const MAX_PATH: usize = 160;

/// The characters that would make a pattern of a path, or end a TOML string.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'*').add(b'"').add(b'\\').add(b' ');

/// The narrowest rule that allows one denied thing. A phase chose the values, so each has a checked type.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SuggestedRule {
    pub(super) host: HostName,
    port: Option<u16>,
    protocol: Option<Protocol>,
    methods: Option<[Method; 1]>,
    paths: Option<[UrlPattern; 1]>,
}

impl SuggestedRule {
    /// Suggests a rule for a name that was looked up, which says nothing of the port.
    pub(super) fn for_host(host: &HostName) -> Self {
        Self {
            host: host.clone(),
            port: None,
            protocol: None,
            methods: None,
            paths: None,
        }
    }

    /// Suggests a rule for a connection or a request. Returns `None` if no narrow rule can allow it.
    pub(super) fn for_target(target: &Target) -> Option<Self> {
        let mut rule = Self::for_host(&target.host);
        if Some(target.port) != target.protocol.usual_port() {
            rule.port = Some(target.port);
        }
        // HTTPS is the default, except on port 80.
        if target.protocol != Protocol::Https || target.port == 80 {
            rule.protocol = Some(target.protocol);
        }
        if let Some(request) = &target.request {
            let method: Method = request.method.parse().ok()?;
            // A rule's methods are in capitals, and match no other spelling.
            if method.as_str() != request.method {
                return None;
            }
            rule.methods = Some([method]);
            rule.paths = Some([pattern_for(&request.path)?]);
        }
        Some(rule)
    }

    /// Reads back the rule that `denial` suggests, if it suggests one.
    pub(super) fn in_denial(denial: &Denied) -> Option<Self> {
        let (_why, table) = split_at_rule(denial)?;
        let deserializer = ValueDeserializer::parse(table).ok()?;
        Self::deserialize(deserializer).ok()
    }

    /// Returns `why`, followed by this rule as advice.
    pub(super) fn appended_to(&self, why: &str) -> String {
        if self.host.is_localhost() {
            return format!("{why}, and none can, because `localhost` names are the phase's own");
        }
        let mut keys = self.endpoint_keys();
        if let Some((method, path)) = self.request() {
            keys.push(toml_list("methods", [method], ", "));
            keys.push(toml_list("paths", [path], ", "));
        }
        format!("{why}{BEFORE_RULE}{{ {} }}", keys.join(", "))
    }

    /// Returns the keys that say where to connect, each as TOML.
    pub(super) fn endpoint_keys(&self) -> Vec<String> {
        let mut keys = vec![format!("host = \"{}\"", self.host)];
        if let Some(port) = self.port {
            keys.push(format!("port = {port}"));
        }
        if let Some(protocol) = self.protocol {
            keys.push(format!("protocol = \"{protocol}\""));
        }
        keys
    }

    /// Returns the method and the path, if a request was seen.
    pub(super) fn request(&self) -> Option<(&Method, &UrlPattern)> {
        let [method] = self.methods.as_ref()?;
        let [path] = self.paths.as_ref()?;
        Some((method, path))
    }
}

/// Returns a pattern for `path` alone or, if that is too long, for all below one of its folders.
fn pattern_for(path: &str) -> Option<UrlPattern> {
    let escaped = utf8_percent_encode(path, ESCAPED).to_string();
    if escaped.len() <= MAX_PATH {
        return escaped.parse().ok();
    }
    let (folder, _) = escaped[..MAX_PATH].rsplit_once('/')?;
    format!("{folder}/**").parse().ok()
}

/// Says which keys of `rule` a new rule for the same host needs too, if any.
///
/// The values are left out, because the phase reads this.
pub(super) fn keys_to_copy(rule: &Rule) -> Option<String> {
    let mut keys = Vec::new();
    if rule.connect_to.is_some() {
        keys.push("`connect_to`");
    }
    if !rule.private_ranges.is_empty() {
        keys.push("`private_ranges`");
    }
    if rule.credential.is_some() {
        keys.push("`credential`");
    }
    if keys.is_empty() {
        return None;
    }
    Some(format!(
        "{BEFORE_KEYS}\"{}\" too: {}",
        rule.name,
        keys.join(", ")
    ))
}

/// Reads back the rule's name and the keys that [`keys_to_copy`] wrote into `denial`.
pub(super) fn keys_to_copy_in(denial: &Denied) -> Option<&str> {
    let (why, _table) = split_at_rule(denial)?;
    let (_, keys) = why.split_once(BEFORE_KEYS)?;
    Some(keys)
}

/// Writes `key = ["item", …]`, with `separator` between the items.
pub(super) fn toml_list(
    key: &str,
    items: impl IntoIterator<Item = impl ToString>,
    separator: &str,
) -> String {
    // TOML reads the escapes of a JSON string.
    let quote = |text: String| serde_json::Value::from(text).to_string();
    let quoted: Vec<String> = items
        .into_iter()
        .map(|item| quote(item.to_string()))
        .collect();
    format!("{key} = [{}]", quoted.join(separator))
}

impl Denied {
    /// Words the advice for an MCP server, whose rules are not those of phases.
    pub fn of_mcp_server(self) -> Self {
        let rule = self.rule.replacen(BEFORE_RULE, BEFORE_SERVERS_RULE, 1);
        Self { rule, ..self }
    }
}

/// Returns the words of a denial that say why, and the rule that it suggests.
fn split_at_rule(denial: &Denied) -> Option<(&str, &str)> {
    let of_phase = denial.rule.split_once(BEFORE_RULE);
    of_phase.or_else(|| denial.rule.split_once(BEFORE_SERVERS_RULE))
}
