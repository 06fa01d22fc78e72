//! Starts Gitea, and calls its API.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fleet::http::{Http, ok, send};
use crate::process::{Running, open_log, succeed, test_tool, wait_until};
use crate::scratch::new_folder;
use crate::text::text;

/// Every user's password.
pub const PASSWORD: &str = "only-for-this-test-1";

/// The scopes that the manual asks for.
const TOKEN_SCOPES: [&str; 4] = [
    "write:repository",
    "write:issue",
    "read:user",
    "read:organization",
];

/// A Gitea whose admin is `alice`. It is killed when dropped.
pub struct Gitea {
    _process: Running,
    pub(super) http: Http,
    folder: TempDir,
}

impl Gitea {
    /// Starts one on `port`, and returns once it answers. Its webhooks trust the authority in `ca_file`.
    pub fn start(port: u16, ca_file: &Path) -> Self {
        let folder = new_folder();
        fs::write(folder.path().join("app.ini"), settings(port)).unwrap();
        let gitea = || command(folder.path(), ca_file);

        succeed(gitea().arg("migrate"));
        let add_admin = "admin user create --admin --username alice --email alice@example.com";
        succeed(
            gitea()
                .args(add_admin.split(' '))
                .args(["--password", PASSWORD]),
        );

        let log = open_log(&folder.path().join("log"));
        let mut server = gitea();
        server
            .arg("web")
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let process = Running::start(&mut server);
        let http = Http::new(&format!("http://127.0.0.1:{port}"), &[]);
        wait_until("Gitea", || send(http.request("GET /api/healthz")).0 == 200);
        Self {
            _process: process,
            http,
            folder,
        }
    }

    /// Makes a call as `user` that must succeed. `route` is a method and a path below `/api/v1`.
    #[track_caller]
    pub fn call(&self, user: &str, route: &str, body: Value) -> Value {
        ok(self.request(user, route).json(&body))
    }

    /// Makes a call as `user` that may fail, and returns the status and the body.
    pub fn try_call(&self, user: &str, route: &str, body: Value) -> (u16, Value) {
        send(self.request(user, route).json(&body))
    }

    /// Reads a path below `/api/v1` as the admin.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        ok(self.request("alice", &format!("GET {path}")))
    }

    /// Returns the address with which `user` can fetch from `repository`, and push to it.
    pub fn git_url(&self, user: &str, repository: &str) -> String {
        let login = format!("://{user}:{PASSWORD}@");
        format!("{}/{repository}.git", self.http.url.replace("://", &login))
    }

    /// Adds a user who has no rights yet.
    pub fn add_user(&self, name: &str) {
        let user = json!({
            "username": name,
            "email": format!("{name}@example.com"),
            "password": PASSWORD,
            "must_change_password": false,
        });
        self.call("alice", "POST /admin/users", user);
    }

    /// Adds a user who may write to `repository`, and returns a token of theirs.
    pub fn collaborator(&self, name: &str, repository: &str) -> String {
        self.add_user(name);
        let route = format!("PUT /repos/{repository}/collaborators/{name}");
        self.call("alice", &route, json!({"permission": "write"}));

        let wanted = json!({"name": "connectd", "scopes": TOKEN_SCOPES});
        let token = self.call(name, &format!("POST /users/{name}/tokens"), wanted);
        text(&token["sha1"]).to_owned()
    }

    /// Commits a new file to a branch, as the admin. Returns the commit.
    #[track_caller]
    pub fn add_file(&self, repository: &str, branch: &str, path: &str, content: &str) -> String {
        let route = format!("POST /repos/{repository}/contents/{path}");
        let file = json!({"branch": branch, "content": BASE64_STANDARD.encode(content)});
        text(&self.call("alice", &route, file)["commit"]["sha"]).to_owned()
    }

    fn request(&self, user: &str, route: &str) -> reqwest::RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self.http.request(&format!("{method} /api/v1{path}"));
        request.basic_auth(user, Some(PASSWORD))
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
            eprintln!("--- gitea\n{log}");
        }
    }
}

fn command(folder: &Path, ca_file: &Path) -> Command {
    let mut command = Command::new(test_tool("gitea/bin/gitea"));
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", folder)
        .env("SSL_CERT_FILE", ca_file)
        .env("USER", "gitea")
        .env("GITEA_WORK_DIR", folder)
        .arg("--config")
        .arg(folder.join("app.ini"));
    command
}

fn settings(port: u16) -> String {
    format!(
        "\
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
; One round, because every call of a test has a password.
PASSWORD_HASH_ALGO = pbkdf2$1$50
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"
    )
}
