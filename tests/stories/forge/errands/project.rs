//! Sets up a private repository, `acme/app`, on a real Gitea.

use connect_tests::gitea::Gitea;
use connect_tests::repository::person;
use connect_tests::server::Authority;
use connect_tests::{World, free_port, wait_until};
use serde_json::{Value, json};

/// The path of the repository in the API.
pub(super) const REPO: &str = "/repos/acme/app";
/// A time before anything was done.
pub(super) const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// The repository, in which `alice` is an owner and `bot` may write.
pub(super) struct Project {
    pub gitea: Gitea,
    /// The forge's address, with no final slash.
    pub origin: String,
    pub repository: String,
    /// The token of `bot`.
    pub token: String,
    /// Has the clone in which `alice` works.
    desk: World,
}

impl Project {
    pub(super) fn start() -> Self {
        let desk = World::new();
        let port = free_port();
        let gitea = Gitea::start(port, &desk.write("ca.pem", Authority::default().pem()));
        gitea.call("alice", "POST /orgs", json!({"username": "acme"}));
        let app = json!({"name": "app", "private": true, "default_branch": "main"});
        gitea.call("alice", "POST /orgs/acme/repos", app);
        let url = gitea.git_url("alice", "acme/app");
        person(
            &desk,
            &format!("git remote set-url origin {url}; git push -q origin main"),
        );
        wait_until("Gitea to note the push", || {
            gitea.get(REPO)["empty"] == false
        });
        let origin = format!("http://127.0.0.1:{port}");
        Self {
            token: gitea.collaborator("bot", "acme/app"),
            repository: format!("{origin}/acme/app"),
            origin,
            gitea,
            desk,
        }
    }

    /// Makes a call below the repository as `user`. `route` is a method and the rest of the path.
    #[track_caller]
    pub(super) fn call(&self, user: &str, route: &str, body: Value) -> Value {
        let route = route.replacen(' ', &format!(" {REPO}/"), 1);
        self.gitea.call(user, &route, body)
    }

    /// Reads a path below the repository.
    #[track_caller]
    pub(super) fn get(&self, path: &str) -> Value {
        self.gitea.get(&format!("{REPO}/{path}"))
    }

    /// Runs a script in the clone of `alice`, pushes the branch that it ends on, and returns its tip.
    #[track_caller]
    pub(super) fn push(&self, script: &str) -> String {
        let script = format!("({script}) >&2; git push -qf origin HEAD; git rev-parse HEAD");
        person(&self.desk, &script)
    }
}

/// Returns the value at `pointer` in each entry of a list.
pub(super) fn each(list: &Value, pointer: &str) -> Vec<Value> {
    let entries = list.as_array().unwrap().iter();
    entries
        .map(|entry| entry.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}
