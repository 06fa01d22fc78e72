//! Runs `connect-orchestrator serve`, and its client commands.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use connect_protocol::Receipt;
use reqwest::RequestBuilder;
use serde_json::Value;
use tempfile::TempDir;

use super::daemon::Daemon;
use super::http::{Http, ok};
use super::run::Run;
use crate::process::{Running, binary, eventually, open_log, succeed};
use crate::scratch::new_folder;
use crate::server::Authority;
use crate::state::DataFolder;
use crate::text::text;
use crate::world::World;

const ANY_PORT: &str = "127.0.0.1:0";

/// A real orchestrator that serves TLS under an authority of its own. It is killed when dropped.
pub struct Orchestrator {
    /// `None` after [`Self::kill`].
    process: Option<Running>,
    /// Calls the port for the API and the pages.
    pub http: Http,
    /// Calls the port for metrics.
    pub monitor: Http,
    /// An admin's token.
    pub token: String,
    /// The data folder, which also holds the test's files. Replicas share it.
    folder: Arc<TempDir>,
}

// The server.
impl Orchestrator {
    /// The content of the file `secret` beside `orchestrator.toml`.
    pub const SECRET: &str = "a-webhook-secret-for-tests";
    /// The content of the file `pool.token` beside `orchestrator.toml`.
    pub const POOL_TOKEN: &str = "a-token-of-a-pool-that-is-long-enough";
    /// The settings of the pool `main`, which has that token and the label `linux`.
    pub const POOL: &str = "[pools.main]\ntoken_file = 'pool.token'\nlabels = ['linux']\n";

    /// Starts one. `config` is all of `orchestrator.toml` but `[tls]`.
    pub fn start(config: &str) -> Self {
        Self::try_start(config, &[]).unwrap()
    }

    /// Starts one with `variables` in its environment. The error is the log of a server that refused to start.
    pub fn try_start(config: &str, variables: &[(&str, &str)]) -> Result<Self, String> {
        let folder = new_folder();
        write_settings(folder.path(), config);
        Self::start_in(Arc::new(folder), variables)
    }

    /// Starts one on a copy of a data folder.
    pub fn start_on(data: &Path, config: &str) -> Self {
        let folder = new_folder();
        succeed(Command::new("cp").arg("-RT").arg(data).arg(folder.path()));
        write_settings(folder.path(), config);
        Self::start_in(Arc::new(folder), &[]).unwrap()
    }

    /// Starts another server with the same data folder.
    pub fn replica(&self) -> Self {
        let mut replica = Self::start_in(self.folder.clone(), &[]).unwrap();
        replica.token.clone_from(&self.token);
        replica
    }

    fn start_in(folder: Arc<TempDir>, variables: &[(&str, &str)]) -> Result<Self, String> {
        let (process, url) = launch(folder.path(), ANY_PORT, variables)?;
        // Only the first replica of a database writes a token.
        let token_file = DataFolder::at(folder.path()).admin_token_file();
        let token = fs::read_to_string(token_file).unwrap_or_default();
        Ok(Self {
            process: Some(process),
            http: Http::new(&url, &[folder.path().join("ca.pem")]),
            monitor: latest_monitor(folder.path()),
            token: token.trim().to_owned(),
            folder,
        })
    }

    /// Kills the server, as `kill -9` does.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Starts it again at the same address.
    pub fn revive(&mut self) {
        self.try_revive().unwrap();
    }

    /// Starts it again at the same address. The error is the log of a server that refused to start.
    pub fn try_revive(&mut self) -> Result<(), String> {
        let address = self.url().trim_start_matches("https://");
        let (process, _) = launch(self.folder.path(), address, &[])?;
        self.process = Some(process);
        self.monitor = latest_monitor(self.folder.path());
        Ok(())
    }

    /// Replaces `orchestrator.toml` as [`Self::start`] writes it, and sends the server SIGHUP.
    /// It does not wait for the effect.
    pub fn reload(&self, config: &str) {
        fs::write(self.path("orchestrator.toml"), with_tls(config)).unwrap();
        succeed(Command::new("kill").args(["-HUP", &self.pid().to_string()]));
    }

    /// Returns the server's process.
    pub fn process(&mut self) -> &mut Running {
        self.process.as_mut().unwrap()
    }

    /// Returns the id of the server's process.
    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    /// Returns its `https://` address.
    pub fn url(&self) -> &str {
        &self.http.url
    }

    /// Returns the path of one of the test's files, in the folder where client commands run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns what the server stores.
    pub fn data(&self) -> DataFolder {
        DataFolder::at(self.folder.path())
    }

    /// Returns what all servers on its data folder have logged.
    pub fn log(&self) -> String {
        read_log(self.folder.path())
    }

    /// Returns the value of a series of metrics, which is given as a name with its labels.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let page = ok(self.monitor.request("GET /metrics"));
        let prefix = format!("{series} ");
        let mut lines = text(&page).lines();
        lines.find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
    }
}

// Client commands and the API.
impl Orchestrator {
    /// Returns a client command that calls this server as its admin.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary("connect-orchestrator"));
        command
            .current_dir(self.folder.path())
            .args(arguments)
            .env("CONNECT_CA_FILE", self.path("ca.pem"))
            .env("CONNECT_URL", self.url())
            .env("CONNECT_TOKEN", &self.token);
        command
    }

    /// Runs a client command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> String {
        succeed(&mut self.command(arguments))
    }

    /// Runs a client command with `--json`, and returns what it printed.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let printed = succeed(self.command(arguments).arg("--json"));
        serde_json::from_str(&printed).unwrap()
    }

    /// Returns all audit events, as `audit --json` prints them.
    #[track_caller]
    pub fn audit_trail(&self) -> Vec<Value> {
        let printed = self.cli(&["audit", "--json"]);
        let parse = |line| serde_json::from_str(line).unwrap();
        printed.lines().map(parse).collect()
    }

    /// Runs a client command that must fail, and returns its standard error.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(!output.status.success(), "{arguments:?} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Returns a request with `token`. `route` is a method and a path below `/api/v1`.
    pub fn api(&self, route: &str, token: &str) -> RequestBuilder {
        self.http.api(route, token)
    }

    /// Writes the design `test`, of which `rest` is all but the name, and returns its file.
    pub fn design(&self, rest: &str) -> &'static str {
        let file = "design.toml";
        fs::write(self.path(file), format!("name = \"test\"\n{rest}")).unwrap();
        file
    }

    /// Starts a trial of a [`Self::design`], with `more` arguments for `run start`. Returns the run's id.
    #[track_caller]
    pub fn start_run(&self, design: &str, repository: &str, more: &[&str]) -> String {
        let mut start = self.command(&["run", "start", self.design(design)]);
        start.args(["--repo", repository, "--task", "task.md"]);
        succeed(start.args(more))
    }

    /// Returns a run as it is now.
    #[track_caller]
    pub fn show(&self, run: &str) -> Run {
        Run::from_json(ok(self.api(&format!("GET /runs/{run}"), &self.token)))
    }

    /// Waits until `reached` holds for a run, and returns the run as it was then.
    #[track_caller]
    pub fn until(&self, run: &str, reached: impl Fn(&Run) -> bool) -> Run {
        eventually("a run to get there", || {
            Some(self.show(run)).filter(&reached)
        })
    }

    /// Waits until the run is not running, and asserts its status and its [`Run::path`].
    #[track_caller]
    pub fn expect(&self, run: &str, status: &str, path: &str) -> Run {
        let run = self.until(run, |run| !run.is_running());
        run.assert_is(status, path);
        run
    }

    /// Returns an attempt's receipt.
    #[track_caller]
    pub fn receipt(&self, attempt: &str) -> Receipt {
        serde_json::from_value(self.receipt_json(attempt)).unwrap()
    }

    /// Returns an attempt's receipt as JSON, for tests of its shape or of all its text.
    #[track_caller]
    pub fn receipt_json(&self, attempt: &str) -> Value {
        ok(self.api(&format!("GET /attempts/{attempt}/receipt"), &self.token))
    }
}

// Pairing.
impl Orchestrator {
    /// Writes `connectd.toml` to trust this orchestrator, with `more` after it.
    pub fn introduce(&self, world: &World, more: &str) {
        world.config(&format!("ca_files = [{:?}]\n{more}", self.path("ca.pem")));
    }

    /// Pairs `world` and starts its daemon, with a policy that lists `repository`.
    pub fn enlist(&self, world: World, repository: &str, config: &str) -> Daemon {
        self.pair_at(self.url(), &world, repository, config);
        Daemon::start(world)
    }

    /// Gives `world` the token of [`Self::POOL`], and returns the `[pairing]` table with which it joins.
    pub fn pairing_table(&self, world: &World) -> String {
        world.write("pool.token", Self::POOL_TOKEN);
        let url = self.url();
        format!("[pairing]\nurl = {url:?}\ntoken_file = 'pool.token'\n")
    }

    fn pair_at(&self, url: &str, world: &World, repository: &str, config: &str) {
        self.introduce(world, config);
        world.policy(&format!("repositories = [{repository:?}]\n"));
        let token_file = world.write("enrol.token", self.cli(&["enrol"]));
        let mut pair = world.connectd();
        succeed(pair.args(["pair", url, "--token-file"]).arg(token_file));
    }
}

impl Drop for Orchestrator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- connect-orchestrator\n{}", self.log());
        }
    }
}

/// Pairs a world, with a policy that lists its own remote. `url` leads to the orchestrator, perhaps through a proxy.
pub fn pair(world: World, orchestrator: &Orchestrator, url: &str, config: &str) -> World {
    orchestrator.pair_at(url, &world, &world.remote_url(), config);
    world
}

/// Writes `orchestrator.toml`, the files that it may name, and a task.
fn write_settings(folder: &Path, config: &str) {
    let authority = Authority::default();
    let identity = authority.issue(&["127.0.0.1"]);
    let config = with_tls(config);
    for (name, content) in [
        ("ca.pem", authority.pem().as_str()),
        ("cert.pem", &identity.certificate),
        ("key.pem", &identity.key),
        ("secret", Orchestrator::SECRET),
        ("pool.token", Orchestrator::POOL_TOKEN),
        ("orchestrator.toml", &config),
        ("task.md", "# Fix the sum\n\nIt subtracts.\n"),
    ] {
        fs::write(folder.join(name), content).unwrap();
    }
}

fn with_tls(config: &str) -> String {
    format!("{config}\n[tls]\ncert_file = \"cert.pem\"\nkey_file = \"key.pem\"\n")
}

/// Starts a server, and returns it with its URL. The error is the log of a server that refused to start.
fn launch(
    folder: &Path,
    address: &str,
    variables: &[(&str, &str)],
) -> Result<(Running, String), String> {
    let mut command = Command::new(binary("connect-orchestrator"));
    command
        .args(["serve", "--listen", address, "--metrics-listen", ANY_PORT])
        .arg("--data-dir")
        .arg(folder)
        .envs(variables.iter().copied())
        .stdout(Stdio::piped())
        .stderr(open_log(&folder.join("serve.log")));
    if let Some(url) = external_database(folder) {
        command.args(["--database", &url]);
    }
    let mut process = Running::start(&mut command);

    let mut stdout = BufReader::new(process.0.stdout.take().unwrap());
    let mut first_line = String::new();
    stdout.read_line(&mut first_line).unwrap();
    match first_line.trim().strip_prefix("listening on ") {
        Some(url) => Ok((process, url.to_owned())),
        None => Err(read_log(folder)),
    }
}

fn read_log(folder: &Path) -> String {
    fs::read_to_string(folder.join("serve.log")).unwrap()
}

/// Returns a client for the metrics of the server that started last.
fn latest_monitor(folder: &Path) -> Http {
    let log = read_log(folder);
    let announcement = log.rsplit_once("metrics on ");
    match announcement.and_then(|(_, rest)| rest.split_once("/metrics")) {
        Some((url, _)) => Http::new(url, &[]),
        // A quiet server does not log the address, and its tests call no metrics.
        None => Http::new("", &[]),
    }
}

/// Returns the URL of a database of the folder's own, if `CONNECT_TEST_POSTGRES` has a server's URL.
fn external_database(folder: &Path) -> Option<String> {
    let server = std::env::var("CONNECT_TEST_POSTGRES").ok()?;
    let name = folder.file_name()?.to_str()?;
    let is_first_start = !DataFolder::at(folder).admin_token_file().exists();
    if is_first_start {
        let mut psql = Command::new("psql");
        psql.arg(format!("{server}/postgres"));
        succeed(psql.args(["-c", &format!("CREATE DATABASE {name:?}")]));
    }
    Some(format!("{server}/{name}"))
}
