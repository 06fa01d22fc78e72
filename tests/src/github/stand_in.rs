//! Starts the stand-in, and lets a test act on it.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::access::{APP_ID, token_of};
use super::git::Git;
use super::state::{FIRST_NAME, Pull, Settings, State};
use super::transcript::Transcript;
use super::{actions, server, webhooks};
use crate::fleet::Orchestrator;
use crate::fleet::http::{Http, send};
use crate::process::{succeed, wait_until};
use crate::server::Server;

/// A stand-in for GitHub Enterprise, whose admin is `alice`. It stops when dropped.
pub struct GitHub {
    _server: Server,
    http: Http,
    state: Arc<Mutex<State>>,
}

impl GitHub {
    /// Starts one, with a new repository and a new key for its App.
    pub fn start() -> Self {
        let git = Git::new();
        for line in [
            "genrsa -traditional -out app.pem 2048",
            "rsa -in app.pem -RSAPublicKey_out -outform DER -out app.der",
        ] {
            let mut openssl = Command::new("openssl");
            succeed(openssl.current_dir(git.world.root()).args(line.split(' ')));
        }
        let app_key = fs::read(git.world.path("app.der")).unwrap();

        let state = Arc::new(Mutex::new(State::new(git, app_key)));
        let server = Server::plain(server::router(state.clone()));
        let http = Http::new(&format!("http://{}", server.address), &[]);
        state.lock().unwrap().origin.clone_from(&http.url);
        Self {
            _server: server,
            http,
            state,
        }
    }

    /// Returns the address that the repository has at first.
    pub fn repository(&self) -> String {
        format!("{}/{FIRST_NAME}.git", self.http.url)
    }

    /// Returns the address with which `user` can fetch and push.
    pub fn git_url(&self, user: &str) -> String {
        let login = format!("://{user}:{}@", token_of(user));
        self.repository().replace("://", &login)
    }

    /// Returns `[forges.main]` for a daemon that has the App, and no other credential.
    pub fn app_config(&self) -> String {
        let key_file = self.state().git.world.path("app.pem");
        format!(
            "[forges.main]\napi = 'github'\nhost = '127.0.0.1'\n\
             app_id = {APP_ID}\napp_key_file = {key_file:?}\n"
        )
    }

    /// Sends all webhooks to an orchestrator from now on.
    pub fn send_webhooks_to(&self, orchestrator: &Orchestrator) {
        let http = orchestrator.http.clone();
        let outbox = webhooks::deliver_to(http, "POST /api/v1/webhooks", Orchestrator::SECRET);
        self.state().outbox = Some(outbox);
    }

    /// Changes how it behaves.
    pub fn set(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.state().settings);
    }

    /// Ends all tokens that the installation has been issued.
    pub fn expire_tokens(&self) {
        self.state().installation_tokens.clear();
    }

    /// Makes a call as `user`, and returns the status and the body. `route` is a method and a path below `/api/v3`.
    pub fn try_call(&self, user: &str, route: &str, body: Value) -> (u16, Value) {
        let route = route.replacen(' ', " /api/v3", 1);
        self.send(user, &route, body)
    }

    /// Makes a call as [`Self::try_call`] does, which must succeed.
    #[track_caller]
    pub fn call(&self, user: &str, route: &str, body: Value) -> Value {
        let (status, answer) = self.try_call(user, route, body);
        assert!((200..300).contains(&status), "{route}: {status} {answer}");
        answer
    }

    /// Makes a call of the GraphQL API as `user`, which must succeed.
    #[track_caller]
    pub fn graphql(&self, user: &str, body: Value) {
        let (_, answer) = self.send(user, "POST /api/graphql", body);
        assert!(answer.get("errors").is_none(), "{answer}");
    }

    /// Runs git in the repository. No webhook tells of what it changes.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut state = self.state();
        let printed = state.git.world.git(arguments);
        state.branches = state.git.branches();
        printed
    }

    /// Opens a pull request from a branch of `user`'s fork, and returns its number.
    pub fn open_from_fork(&self, user: &str, branch: &str) -> u64 {
        let mut state = self.state();
        let main = state.branches["main"].clone();
        let number = state.add_issue(user, "From a fork", None);
        state.change_issue(number).pull = Some(Pull {
            branch: branch.to_owned(),
            head: main.clone(),
            is_from_fork: true,
            base_branch: "main".to_owned(),
            base: main,
            ..Pull::default()
        });
        number
    }

    /// Lists the commits for which the workflow has been started, oldest first.
    pub fn tested_commits(&self) -> Vec<String> {
        let state = self.state();
        state.jobs.iter().map(|job| job.commit.clone()).collect()
    }

    /// Waits for a job on `commit`, and ends it with this log.
    #[track_caller]
    pub fn finish_job(&self, commit: &str, has_passed: bool, log: &str) {
        wait_until("a job of GitHub Actions", || {
            actions::finish(&mut self.state(), commit, has_passed, log)
        });
    }

    /// Returns all calls and webhooks so far.
    pub fn transcript(&self) -> Transcript {
        self.state().transcript.clone()
    }

    fn send(&self, user: &str, route: &str, body: Value) -> (u16, Value) {
        let request = self.http.request(route).bearer_auth(token_of(user));
        let request = request.header("user-agent", "connect-tests");
        match body {
            Value::Null => send(request),
            body => send(request.json(&body)),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for GitHub {
    /// Fails the test if anyone made a call that the stand-in lacks, since a 404 may have passed for an answer.
    fn drop(&mut self) {
        let state = self.state();
        let exchanges = state.transcript.exchanges.iter();
        if std::thread::panicking() {
            for refused in exchanges.filter(|exchange| exchange.status >= 400) {
                eprintln!("--- GitHub refused {refused:?}");
            }
            return;
        }
        let unknown: Vec<_> = exchanges.filter(|call| call.operation.is_none()).collect();
        assert!(unknown.is_empty(), "the stand-in lacks {unknown:#?}");
    }
}
