//! A real daemon, paired with a loopback server that sends it whatever the test likes.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::http::Uri;
use axum::response::Response;
use bytes::Bytes;
use connect_tests::archives::{archive, bad_archives};
use connect_tests::fleet::{Daemon, text};
use connect_tests::server::Server;
use connect_tests::{World, eventually, wait_until};
use serde_json::{Value, json};

#[derive(Default)]
struct Script {
    /// Answers to claims.
    jobs: VecDeque<Response>,
    errands: VecDeque<Value>,
    inboxes: BTreeMap<String, Body>,
    /// The body of each decline and result, by attempt or errand.
    endings: BTreeMap<String, Value>,
}

struct Hostile {
    daemon: Daemon,
    script: Arc<Mutex<Script>>,
    _server: Server,
}

fn reply(body: impl Into<Body>) -> Response {
    Response::builder()
        .header("connect-protocol", "1")
        .body(body.into())
        .unwrap()
}

fn answer(script: &mut Script, path: &str, body: &[u8]) -> Response {
    match path.rsplit('/').collect::<Vec<_>>()[..] {
        ["claim", ..] => script
            .jobs
            .pop_front()
            .unwrap_or_else(|| reply(r#"{"kind": "idle"}"#)),
        ["errands", ..] => reply(json!({"errand": script.errands.pop_front()}).to_string()),
        ["lease", ..] => reply(r#"{"state": "held", "length": "10m"}"#),
        ["inbox", attempt, ..] => reply(script.inboxes.remove(attempt).unwrap_or_default()),
        ["log", ..] => reply(json!({"offset": u64::MAX}).to_string()),
        ["decline" | "result", attempt, ..] | [attempt, "errands", ..] => {
            script
                .endings
                .insert(attempt.to_owned(), serde_json::from_slice(body).unwrap());
            reply("null")
        }
        _ => reply("null"),
    }
}

impl Hostile {
    fn new(setup: impl FnOnce(&World)) -> Self {
        let script = Arc::new(Mutex::new(Script::default()));
        let world = World::new();
        let shared = script.clone();
        let handler = async move |uri: Uri, body: Bytes| {
            answer(&mut shared.lock().unwrap(), uri.path(), &body)
        };
        let server = Server::plain(Router::new().fallback(handler));
        world
            .state()
            .pretend_pairing(&format!("http://{}", server.address));
        world.policy(&format!("repositories = [{:?}]", world.remote_url()));
        setup(&world);
        Self {
            daemon: Daemon::start(world),
            script,
            _server: server,
        }
    }

    fn send(&self, response: Response) {
        self.script.lock().unwrap().jobs.push_back(response);
    }

    /// Sends an attempt that writes a file, with `changes` laid over it.
    fn assign(&self, attempt: &str, changes: Value) {
        let mut job = json!({
            "kind": "attempt", "attempt": attempt, "run": "r", "repository": self.daemon.world.remote_url(),
            "phase": {"name": "p", "run": "date +%N >> made", "tools": ["shell", "edit"]}, "max_upload": "1GiB",
        });
        job.as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        self.send(reply(job.to_string()));
    }

    fn ending(&self, attempt: &str) -> Value {
        eventually("a decline or a result", || {
            self.script.lock().unwrap().endings.remove(attempt)
        })
    }

    #[track_caller]
    fn complains(&self, expected: &str) {
        wait_until(expected, || self.daemon.log().contains(expected));
    }

    /// The control: after all that, a sound attempt runs, and is the only one to have pushed.
    #[track_caller]
    fn still_works(&self) {
        assert_eq!(self.daemon.world.branches(), ["main"]);
        self.assign("sound", json!({}));
        assert_eq!(self.ending("sound")["result"]["outcome"], "completed");
        assert_eq!(self.daemon.world.branches(), ["agent/r", "main"]);
        self.daemon.idle();
    }
}

#[test]
fn what_the_policy_does_not_allow_is_declined_by_its_rule() {
    let hostile = Hostile::new(|_| {});
    let other = World::new();
    let phase = |key: &str, value: Value| json!({"phase": {"name": "p", "run": "true", "tools": ["shell"], key: value}});
    for (changes, rule) in [
        (json!({"repository": other.remote_url()}), "`repositories`"),
        (json!({"branch": "main"}), "`git.branch_prefix`"),
        (
            json!({"branch": "release/1", "phase": {"name": "p", "deliver": "pull_request"}}),
            "`git.branch_prefix`",
        ),
        (phase("image", "localhost/other".into()), "`images`"),
        (phase("egress", json!(["anywhere"])), "`egress`"),
        (
            phase("limits", json!({"memory": "64GiB"})),
            "`limits.memory`",
        ),
    ] {
        hostile.assign("a", changes);
        assert!(
            text(&hostile.ending("a")["reason"]).contains(rule),
            "{rule}"
        );
    }
    hostile.still_works();
    hostile.assign("sound", json!({}));
    assert!(
        text(&hostile.ending("sound")["reason"]).contains("already run"),
        "a receipt could be replaced"
    );
}

#[test]
fn ids_and_names_that_are_paths_or_options_are_not_understood() {
    let hostile = Hostile::new(|_| {});
    for (changes, expected) in [
        (
            json!({"attempt": "../../outside"}),
            "\"../../outside\" is not an id",
        ),
        (
            json!({"run": "x/../../main"}),
            "\"x/../../main\" is not an id",
        ),
        (
            json!({"base": "--upload-pack=touch"}),
            "\"--upload-pack=touch\" is not a branch name",
        ),
        (
            json!({"branch": "agent/../main"}),
            "\"agent/../main\" is not a branch name",
        ),
        (
            json!({"repository": "ext::sh -c true"}),
            "is not a repository URL",
        ),
        (
            json!({"phase": {"name": "../p", "run": "true", "tools": ["shell"]}}),
            "is not a phase name",
        ),
    ] {
        hostile.assign("a", changes);
        hostile.complains(expected);
        // An answer that is understood ends the daemon's growing pauses.
        hostile.send(reply(r#"{"kind": "idle"}"#));
    }
    hostile.still_works();
}

#[test]
fn an_inbox_with_links_escapes_or_no_end_is_refused() {
    let hostile = Hostile::new(|world| world.config("[device]\nmax_inbox = '1MiB'"));
    let outside = hostile.daemon.world.path("outside");
    let files =
        (0..).map(|number| Ok::<_, Infallible>(archive(&[(b'0', &format!("f{number}"), 512)])));
    let endless = (
        Body::from_stream(futures_util::stream::iter(files)),
        "larger than 1MiB",
    );
    let inboxes = bad_archives(&outside)
        .into_iter()
        .map(|(bytes, expected)| (bytes.into(), expected));
    for (number, (inbox, expected)) in inboxes.chain([endless]).enumerate() {
        let attempt = format!("a{number}");
        hostile
            .script
            .lock()
            .unwrap()
            .inboxes
            .insert(attempt.clone(), inbox);
        hostile.assign(&attempt, json!({}));
        let receipt = &hostile.ending(&attempt)["receipt"];
        assert!(
            text(&receipt["reason"]["message"]).contains(expected),
            "{expected}: {receipt}"
        );
        assert_eq!(receipt["image_digest"], Value::Null, "a container started");
    }
    assert!(!outside.exists());
    hostile.still_works();
}

#[test]
fn endless_answers_redirects_escapes_and_other_versions_do_no_harm() {
    let hostile = Hostile::new(|_| {});
    let visits = Arc::new(Mutex::new(0));
    let counted = visits.clone();
    let elsewhere =
        Server::plain(Router::new().fallback(async move || *counted.lock().unwrap() += 1));

    let blanks =
        futures_util::stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![b' '; 1 << 16])));
    hostile.send(reply(Body::from_stream(blanks)));
    hostile.complains("answer is larger than");
    let refusal = |status: u16| {
        Response::builder()
            .status(status)
            .header("connect-protocol", "1")
    };
    hostile.send(
        refusal(307)
            .header("location", format!("http://{}/", elsewhere.address))
            .body(Body::empty())
            .unwrap(),
    );
    hostile.complains("status 307");
    let problem = json!({"error": "x", "error_description": "\x1b[2Jwiped\n forged line"});
    hostile.send(refusal(400).body(problem.to_string().into()).unwrap());
    hostile.complains("no work: wiped  forged line");
    hostile.send(
        Response::builder()
            .header("connect-protocol", "2")
            .body(Body::empty())
            .unwrap(),
    );
    hostile.complains("upgrade the older one");
    hostile.still_works();
    assert_eq!(*visits.lock().unwrap(), 0);
}

#[test]
fn a_forge_credential_goes_only_to_listed_repositories() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let record = asked.clone();
    let forge = Server::plain(
        Router::new()
            .fallback(async move |uri: Uri| record.lock().unwrap().push(uri.path().to_owned())),
    );
    let url = |path: &str| format!("http://{}/{path}", forge.address);
    let hostile = Hostile::new(|world| {
        world.write("token", "forge-token-for-tests");
        world.config("[forges.f]\napi = 'gitea'\nhost = '127.0.0.1'\ntoken_file = 'token'");
        world.policy(&format!("repositories = [{:?}]", url("acme/**")));
    });
    let aim = |attempt: &str, path: &str| {
        let task = json!({"kind": "acknowledge", "repository": url(path), "comment": 1});
        let errand = json!({"id": "errand", "task": task});
        hostile.script.lock().unwrap().errands.push_back(errand);
        assert_eq!(hostile.ending("errand")["kind"], "failed");
        hostile.assign(
            attempt,
            json!({"repository": url(path), "phase": {"name": "p", "deliver": "pull_request"}}),
        );
        hostile.ending(attempt);
    };
    aim("unlisted", "other/secret");
    aim("nested", "acme/x/other/secret");
    assert_eq!(*asked.lock().unwrap(), Vec::<String>::new());
    aim("listed", "acme/app");
    // One for the errand, and one for the pull request.
    assert_eq!(*asked.lock().unwrap(), ["/api/v1/repos/acme/app"; 2]);
}
