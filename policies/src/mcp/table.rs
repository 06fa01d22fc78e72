//! Turns an `[[mcp]]` table into a server.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU16;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::names::{ServerName, ToolPattern, ToolsHash};
use super::server::{HttpServer, McpServer, StdioServer, Transport};
use crate::checked::{Invalid, as_text, require};
use crate::egress::{
    EgressTable, Endpoint, Host, HostName, HostPattern, Mode, Range, RegistryTable, Rule, Rules,
};
use crate::image::{ImageRef, ROOT_SETUP_IMAGE};
use crate::names::{EnvName, Name};
use crate::quantities::{Size, Span};
use crate::service::Service;

const USUAL_TIMEOUT: Span = Span(Duration::from_secs(60));

/// One MCP server that phases may ask for. It has either a `url` or an `image`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct McpTable {
    pub(crate) name: ServerName,
    /// The tools that phases may be granted. Left out, none.
    #[serde(default)]
    tools: Vec<ToolPattern>,
    /// Those that change nothing, whatever their names say. This only quiets `policy check`.
    #[serde(default)]
    read_only: Vec<ToolPattern>,
    /// Refuses the server unless the descriptions of `tools` have this hash.
    tools_sha256: Option<ToolsHash>,
    /// How long its start, and each call, may take; 60s by default.
    timeout: Option<Span>,

    /// For a server that speaks streamable HTTP.
    url: Option<ServerUrl>,
    /// A credential of connectd.toml, which the daemon adds to its requests.
    credential: Option<Name>,
    /// Dial here instead of where the name resolves.
    connect_to: Option<Endpoint>,
    /// Special address ranges to which the name may resolve.
    #[serde(default)]
    private_ranges: Vec<Range>,

    /// For a server that speaks over standard input and output, in a container of its own.
    image: Option<ImageRef>,
    /// Replaces the image's command, and follows its entrypoint.
    command: Option<Vec<String>>,
    #[serde(default)]
    env: BTreeMap<EnvName, String>,
    /// Variables, each with the credential of connectd.toml whose token it gets.
    #[serde(default)]
    secrets: BTreeMap<EnvName, Name>,
    /// Its part of the attempt's memory. By default it shares a quarter with the services.
    memory: Option<Size>,
    /// The hosts that its container may reach. No phase can ask for them.
    #[serde(default)]
    egress: Vec<EgressTable>,
    /// The same, for package registries.
    #[serde(default)]
    registry: Vec<RegistryTable>,
}

impl McpTable {
    /// Returns the table's server, or says which of its keys contradict each other.
    pub(crate) fn server(&self) -> Result<McpServer, &'static str> {
        let transport = match (&self.url, &self.image) {
            (Some(url), None) => Transport::Http(Box::new(self.http(url)?)),
            (None, Some(image)) => Transport::Stdio(Box::new(self.stdio(image)?)),
            (Some(_), Some(_)) => return Err("it has both `url` and `image`; keep one"),
            (None, None) => {
                return Err(
                    "it needs a `url`, or an `image` in which to run; no server runs on the host",
                );
            }
        };
        Ok(McpServer {
            name: self.name.clone(),
            transport,
            tools: self.tools.clone(),
            read_only: self.read_only.clone(),
            tools_sha256: self.tools_sha256.clone(),
            timeout: self.timeout.unwrap_or(USUAL_TIMEOUT),
        })
    }

    fn http(&self, url: &ServerUrl) -> Result<HttpServer, &'static str> {
        let has_container_key = self.command.is_some()
            || self.memory.is_some()
            || !self.env.is_empty()
            || !self.secrets.is_empty()
            || !self.egress.is_empty()
            || !self.registry.is_empty();
        require(
            !has_container_key,
            "`command`, `env`, `secrets`, `memory`, `egress` and `registry` go with `image`, not with `url`",
        )?;
        let is_encrypted = url.url.scheme() == "https";
        let rule = Rule {
            name: format!("mcp {}", self.name),
            host: HostPattern::Exact(url.host.clone()),
            port: url.port,
            mode: if is_encrypted {
                Mode::Terminate
            } else {
                Mode::PlainHttp
            },
            credential: self.credential.clone(),
            connect_to: self.connect_to.clone().or(url.on_this_machine.clone()),
            private_ranges: self.private_ranges.iter().map(|range| range.0).collect(),
            registry: None,
            registry_url: None,
            requests: Vec::new(),
        };
        rule.check()?;
        Ok(HttpServer {
            url: url.url.clone(),
            host: url.host.clone(),
            rule,
        })
    }

    fn stdio(&self, image: &ImageRef) -> Result<StdioServer, &'static str> {
        require(
            self.credential.is_none()
                && self.connect_to.is_none()
                && self.private_ranges.is_empty(),
            "`credential`, `connect_to` and `private_ranges` go with `url`; \
             for a container, put them in its [[mcp.egress]]",
        )?;
        require(
            !image.is_id() && image.name() != ROOT_SETUP_IMAGE,
            "write its `image` as NAME:TAG or NAME@sha256:ID",
        )?;
        require(
            !self.secrets.keys().any(|name| self.env.contains_key(name)),
            "a variable is in both `env` and `secrets`; keep one",
        )?;
        let mut rules = Vec::new();
        for table in &self.egress {
            rules.push(table.rule()?);
        }
        for table in &self.registry {
            rules.extend(table.rules()?);
        }
        let container = Service {
            image: image.clone(),
            name: self.name.as_str().parse().ok(),
            env: self.env.clone(),
            command: self.command.clone(),
            port: None,
            ready: None,
            health_check: None,
            memory: self.memory,
            writable: Vec::new(),
        };
        Ok(StdioServer {
            container,
            secrets: self.secrets.clone(),
            egress: Rules::new(rules),
        })
    }
}

/// The address of a server that speaks HTTP.
#[derive(Debug, Clone)]
struct ServerUrl {
    url: Url,
    host: HostName,
    port: u16,
    /// Where to dial, if the URL is for loopback. No name that is looked up may lead there.
    on_this_machine: Option<Endpoint>,
}

impl FromStr for ServerUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // The text is not quoted, because it may hold a password.
        let invalid = |why: &str| Invalid(format!("this is not an MCP server's URL: {why}"));
        let url = Url::parse(text.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "https" | "http"));
        let url = url.ok_or_else(|| invalid("write https://HOST/PATH"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("put the login in a `credential`"));
        }
        let port = url.port_or_known_default().and_then(NonZeroU16::new);
        let port = port.ok_or_else(|| invalid("its port cannot be 0"))?.get();
        let host: Host = url.host_str().unwrap_or_default().parse()?;
        let name = match &host {
            Host::Name(name) => name.clone(),
            Host::Address(_) if host.is_loopback() => "localhost".parse()?,
            Host::Address(_) => {
                return Err(invalid(
                    "its host must be a name; write one that the server knows itself by, \
                     and add connect_to = \"ADDRESS:PORT\"",
                ));
            }
        };
        Ok(Self {
            url,
            host: name,
            port,
            on_this_machine: host.is_loopback().then_some(Endpoint { host, port }),
        })
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

as_text!(ServerUrl, "an MCP server's URL");
