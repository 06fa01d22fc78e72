//! Plays an orchestrator that hands a real daemon whatever errand the test likes.

use std::collections::{BTreeMap, VecDeque};
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::Uri;
use bytes::Bytes;
use connect_tests::fleet::{Daemon, text};
use connect_tests::server::Server;
use connect_tests::{World, eventually};
use serde_json::{Value, json};

#[derive(Default)]
struct Queue {
    due: VecDeque<Value>,
    results: BTreeMap<String, Value>,
}

/// A daemon whose container engine is down, and its orchestrator.
pub(super) struct Played {
    pub daemon: Daemon,
    queue: Arc<Mutex<Queue>>,
    _server: Server,
}

impl Played {
    /// Starts a daemon that has `token` for the Gitea on loopback, and whose policy lists `repositories`.
    pub(super) fn start(token: &str, repositories: &[&str]) -> Self {
        let queue = Arc::new(Mutex::new(Queue::default()));
        let shared = queue.clone();
        let handler = async move |uri: Uri, body: Bytes| {
            let answer = answer(&mut shared.lock().unwrap(), uri.path(), &body);
            ([("connect-protocol", "1")], answer.to_string())
        };
        let server = Server::plain(Router::new().fallback(handler));

        let world = World::new();
        world
            .state()
            .pretend_pairing(&format!("http://{}", server.address));
        world.write("forge.token", token);
        world.config(
            "[credentials.forge]\nhost = '127.0.0.1'\ntoken_file = 'forge.token'\n\
             [forges.main]\napi = 'gitea'\nhost = '127.0.0.1'\n",
        );
        world.policy(&format!("repositories = {repositories:?}"));
        let no_engine = format!("unix://{}", world.path("no-engine.sock").display());
        Self {
            daemon: Daemon::start_with(world, &[("DOCKER_HOST", &no_engine)]),
            queue,
            _server: server,
        }
    }

    /// Returns the command with which an operator of the same machine delivers `agent/x`, for `alice` to review.
    pub(super) fn delivery(&self, repository: &str) -> Command {
        let phase = "name = 'deliver'\ndeliver = 'pull_request'\nreviewers = ['alice']";
        let (mut run, _) = self.daemon.world.run_command(phase, repository);
        run.args(["--branch", "agent/x"]);
        run
    }

    /// Queues an errand, and returns its id.
    pub(super) fn give(&self, task: &Value) -> String {
        let id = format!("errand-{}", rand::random::<u32>());
        let errand = json!({"id": id, "task": task});
        self.queue.lock().unwrap().due.push_back(errand);
        id
    }

    /// Waits for an errand's result.
    #[track_caller]
    pub(super) fn result(&self, id: &str) -> Value {
        eventually("an errand's result", || {
            self.queue.lock().unwrap().results.remove(id)
        })
    }

    /// Has an errand done, and returns its result, which must be of this `kind`.
    #[track_caller]
    pub(super) fn expect(&self, task: &Value, kind: &str) -> Value {
        let result = self.result(&self.give(task));
        assert_eq!(result["kind"], kind, "{result:#}");
        result
    }

    /// Returns why an errand is not done. Its result must be of this `kind`.
    #[track_caller]
    pub(super) fn why(&self, task: &Value, kind: &str) -> String {
        text(&self.expect(task, kind)["why"]).to_owned()
    }
}

fn answer(queue: &mut Queue, path: &str, body: &[u8]) -> Value {
    match path.rsplit('/').collect::<Vec<_>>()[..] {
        ["errands", ..] => json!({"errand": queue.due.pop_front()}),
        [id, "errands", ..] => {
            let result = serde_json::from_slice(body).unwrap();
            queue.results.insert(id.to_owned(), result);
            Value::Null
        }
        _ => Value::Null,
    }
}

/// Returns `task` with the keys of `changes` set in it.
pub(super) fn with(task: &Value, changes: Value) -> Value {
    let mut task = task.clone();
    for (key, value) in changes.as_object().unwrap() {
        task[key] = value.clone();
    }
    task
}
