//! `connect-orchestrator serve`, and its client commands.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use reqwest::RequestBuilder;
use serde_json::Value;
use tempfile::TempDir;

use super::Daemon;
use super::http::Http;
use crate::server::Authority;
use crate::{Running, World, binary, eventually, succeed};

pub struct Orchestrator {
    process: Option<Running>,
    pub http: Http,
    pub token: String,
    folder: TempDir,
}

impl Orchestrator {
    /// The content of the file `secret` beside `orchestrator.toml`.
    pub const SECRET: &str = "a-webhook-secret-for-tests";

    /// Serves TLS, under an authority of its own. `config` is the rest of `orchestrator.toml`.
    pub fn start(config: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("connectd-test-").tempdir().unwrap();
        let authority = Authority::default();
        let identity = authority.issue(&["127.0.0.1"]);
        let config = format!("{config}\n[tls]\ncert_file = \"cert.pem\"\nkey_file = \"key.pem\"\n");
        for (name, content) in [
            ("ca.pem", authority.pem().as_str()),
            ("cert.pem", &identity.certificate),
            ("key.pem", &identity.key),
            ("secret", Self::SECRET),
            ("orchestrator.toml", &config),
            ("task.md", "# Fix the sum\n\nIt subtracts.\n"),
        ] {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let (process, url) = launch(folder.path(), "127.0.0.1:0");
        let token = fs::read_to_string(folder.path().join("admin-token")).unwrap().trim().to_owned();
        Self { process: Some(process), http: Http::new(&url, &[folder.path().join("ca.pem")]), token, folder }
    }

    pub fn url(&self) -> &str {
        &self.http.url
    }

    /// In the data folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Starts it again at the same address.
    pub fn revive(&mut self) {
        self.process = Some(launch(self.folder.path(), self.url().trim_start_matches("https://")).0);
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary("connect-orchestrator"));
        command.current_dir(self.folder.path()).args(arguments).env("CONNECT_CA_FILE", self.path("ca.pem"));
        command.env("CONNECT_URL", self.url()).env("CONNECT_TOKEN", &self.token);
        command
    }

    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> String {
        succeed(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&succeed(self.command(arguments).arg("--json"))).unwrap()
    }

    /// What a command that must fail printed.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(!output.status.success(), "{arguments:?} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    /// `route` is a method and a path below `/api/v1`.
    pub fn api(&self, route: &str, token: &str) -> RequestBuilder {
        self.http.request(&route.replacen(' ', " /api/v1", 1)).bearer_auth(token)
    }

    /// Writes the design `test`, of which `rest` is all but the name, and returns its file.
    pub fn design(&self, rest: &str) -> &'static str {
        fs::write(self.path("design.toml"), format!("name = \"test\"\n{rest}")).unwrap();
        "design.toml"
    }

    #[track_caller]
    pub fn start_run(&self, design: &str, repository: &str, more: &[&str]) -> String {
        self.cli(
            &[&["run", "start", self.design(design), "--repo", repository, "--task", "task.md"], more]
                .concat(),
        )
    }

    pub fn show(&self, run: &str) -> Value {
        super::http::ok(self.api(&format!("GET /runs/{run}"), &self.token))
    }

    #[track_caller]
    pub fn until(&self, run: &str, reached: impl Fn(&Value) -> bool) -> Value {
        eventually("a run to get there", || Some(self.show(run)).filter(&reached))
    }

    /// Waits until the run is not running, and asserts its status and its [`super::path`].
    #[track_caller]
    pub fn expect(&self, run: &str, status: &str, path: &str) -> Value {
        let run = self.until(run, |run| run["status"] != "running");
        assert_eq!((super::text(&run["status"]), super::path(&run).as_str()), (status, path), "{run:#}");
        run
    }

    /// Writes `connectd.toml` to trust this orchestrator, with `more` after it.
    pub fn introduce(&self, world: &World, more: &str) {
        world.config(&format!("ca_files = [{:?}]\n{more}", self.path("ca.pem")));
    }

    /// Pairs `world` and starts its daemon, with a policy that lists `repository`.
    pub fn enlist(&self, world: World, repository: &str, config: &str) -> Daemon {
        self.introduce(&world, config);
        world.policy(&format!("repositories = [{repository:?}]\n"));
        let token = world.write("enrol.token", self.cli(&["enrol"]));
        succeed(world.connectd().args(["pair", self.url(), "--token-file"]).arg(token));
        Daemon::start(world)
    }
}

impl Drop for Orchestrator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- connect-orchestrator\n{}", fs::read_to_string(self.path("serve.log")).unwrap());
        }
    }
}

fn launch(folder: &Path, address: &str) -> (Running, String) {
    let log = File::options().create(true).append(true).open(folder.join("serve.log")).unwrap();
    let mut command = Command::new(binary("connect-orchestrator"));
    command.args(["serve", "--listen", address, "--data-dir"]).arg(folder).stdout(Stdio::piped()).stderr(log);
    command.args(postgres(folder).iter().flat_map(|url| ["--database", url]));
    let (mut process, mut line) = (Running::start(&mut command), String::new());
    BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let url = line.trim().strip_prefix("listening on ");
    (
        process,
        url.unwrap_or_else(|| panic!("{}", fs::read_to_string(folder.join("serve.log")).unwrap())).to_owned(),
    )
}

/// With `CONNECT_TEST_POSTGRES` set to a server's URL, each orchestrator gets a database of its own there.
fn postgres(folder: &Path) -> Option<String> {
    let server = std::env::var("CONNECT_TEST_POSTGRES").ok()?;
    let name = folder.file_name()?.to_str()?;
    if !folder.join("admin-token").exists() {
        succeed(Command::new("psql").args([
            &format!("{server}/postgres"),
            "-c",
            &format!("CREATE DATABASE {name:?}"),
        ]));
    }
    Some(format!("{server}/{name}"))
}
