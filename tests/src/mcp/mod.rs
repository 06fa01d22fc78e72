//! Runs `server.py`, an MCP server that is written with PyPI's `mcp`. `tests/setup/mcp.sh` installs that.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::process::{Running, test_tool, wait_until};
use crate::scratch::{free_port, new_folder};
use crate::server::Authority;
use crate::world::World;

/// The token that the server wants, and knows.
pub const TOKEN: &str = "tracker-7c1e9b04d2a85f63";
/// The host name of a server over HTTP.
pub const HOST: &str = "mcp.example.com";

const SOURCE: &str = include_str!("server.py");

/// A revision of the protocol, and so a version of the library.
#[derive(Debug, Clone, Copy)]
pub enum Revision {
    Current,
    Previous,
}

impl Revision {
    /// Both of them.
    pub const BOTH: [Self; 2] = [Self::Current, Self::Previous];

    /// Returns its name in the protocol.
    pub fn date(self) -> &'static str {
        match self {
            Self::Current => "2026-07-28",
            Self::Previous => "2025-11-25",
        }
    }

    fn folder(self) -> &'static str {
        match self {
            Self::Current => "mcp-current",
            Self::Previous => "mcp-previous",
        }
    }

    /// Returns a policy's table for the server in a container. `more` follows its other keys.
    pub fn stdio_table(self, name: &str, more: &str) -> String {
        format!(
            "[[mcp]]\nname = '{name}'\nimage = 'localhost/connectd-test-mcp'\ncommand = {}\n\
             env.PYTHONPATH = '/opt/{}'\nsecrets.TRACKER_TOKEN = 'tracker'\n{more}\n",
            json!(["python3", "-c", SOURCE]),
            self.folder(),
        )
    }
}

/// Has `world` trust `authority` and keep the token as the credential `tracker`, beside its other settings.
pub fn add_credential(world: &World, authority: &Authority) {
    world.write("mcp-ca.pem", authority.pem());
    world.write("tracker.token", TOKEN);
    let config = fs::read_to_string(world.path("connectd.toml")).unwrap();
    let credential =
        format!("[credentials.tracker]\nhost = '{HOST}'\ntoken_file = 'tracker.token'");
    let mut settings: toml::Table = format!("{config}\n{credential}").parse().unwrap();
    let trusted = settings
        .entry("ca_files")
        .or_insert(toml::Value::Array(Vec::new()));
    trusted.as_array_mut().unwrap().push("mcp-ca.pem".into());
    world.write("connectd.toml", settings.to_string());
}

/// The server, over HTTPS on a free port.
pub struct Tracker {
    pub port: u16,
    _process: Running,
    folder: TempDir,
}

impl Tracker {
    /// Starts it with these variables, and returns once it listens.
    pub fn start(revision: Revision, authority: &Authority, variables: &[(&str, &str)]) -> Self {
        let folder = new_folder();
        let identity = authority.issue(&[HOST]);
        fs::write(folder.path().join("cert.pem"), identity.certificate).unwrap();
        fs::write(folder.path().join("key.pem"), identity.key).unwrap();

        let port = free_port();
        let mut python = Command::new(test_tool(revision.folder()).join("bin/python"));
        python
            .args(["-c", SOURCE, &port.to_string()])
            .arg(folder.path());
        python
            .env("TRACKER_TOKEN", TOKEN)
            .envs(variables.iter().copied());
        let mut process = Running::start(&mut python);
        wait_until("the MCP server to listen", || {
            assert!(process.is_alive(), "the MCP server exited");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self {
            port,
            _process: process,
            folder,
        }
    }

    /// Returns a policy's table for it. `more` follows its other keys.
    pub fn table(&self, name: &str, more: &str) -> String {
        format!(
            "[[mcp]]\nname = '{name}'\nurl = 'https://{HOST}/mcp'\ncredential = 'tracker'\n\
             connect_to = '127.0.0.1:{}'\n{more}\n",
            self.port
        )
    }

    /// Lists the calls of `get_issue` and `close_issue` that have reached it, with `cancelled` for each `hang` that was.
    pub fn calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.folder.path().join("calls")).unwrap_or_default();
        calls.lines().map(str::to_owned).collect()
    }
}
