//! Joins a forge, an orchestrator and a daemon, and does there what people do alike on every forge.

use std::process::Command;

use connect_protocol::forge::HOLD_STATUS;
use connect_tests::fleet::{Daemon, Orchestrator, Run, text};
use connect_tests::{World, eventually, succeed, wait_until};
use serde_json::{Value, json};

use super::forge::Forge;
use crate::forge::support::{run_after, runs_of};

pub(super) const DELIVER: &str = "[[phase]]\nname = 'deliver'\ndeliver = 'pull_request'\n";

/// A repository in which the label `agent` starts a run. `alice` and the team `acme/core` may steer.
pub(super) struct Project<F> {
    /// It comes first, so that it stops while the others are still there.
    pub daemon: Daemon,
    pub orchestrator: Orchestrator,
    pub forge: F,
}

impl<F: Forge> Project<F> {
    /// Starts all with these `[[phase]]` tables. `more_config` returns more of `connectd.toml`.
    pub(super) fn start(phases: &str, more_config: impl FnOnce(&World) -> String) -> Self {
        let (forge, orchestrator) = F::start(|repository| {
            // With a wildcard, a device has to find the repository.
            let (organisation, _) = repository.rsplit_once('/').unwrap();
            Orchestrator::start(&format!(
                "[[intake]]\nrepository = '{organisation}/*'\nlabel = 'agent'\ndesign = 'test'\n\
                 secret_file = 'secret'\nallow = ['alice', 'acme/core']\n"
            ))
        });
        orchestrator.cli(&["design", "save", orchestrator.design(phases)]);

        let world = World::new();
        world.seed(&["clone", &forge.git_url(), "../clone"]);
        let config = more_config(&world) + &forge.daemon_config(&world);
        let daemon = orchestrator.enlist(world, &forge.repository(), &config);
        Self {
            daemon,
            orchestrator,
            forge,
        }
    }

    /// Runs a script in `alice`'s clone, after a fetch.
    #[track_caller]
    pub(super) fn in_clone(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("git fetch -q origin; {script}")]);
        shell.current_dir(self.daemon.world.path("clone"));
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "alice");
            shell.env(format!("GIT_{role}_EMAIL"), "alice@example.com");
        }
        succeed(&mut shell)
    }

    /// Makes a call that must succeed. `route` is a method and a path below the repository's.
    #[track_caller]
    pub(super) fn call(&self, user: &str, route: &str, body: Value) -> Value {
        let (status, answer) = self.forge.try_call(user, route, body);
        assert!((200..300).contains(&status), "{route}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub(super) fn get(&self, path: &str) -> Value {
        self.call("alice", &format!("GET {path}"), Value::Null)
    }

    /// Reads a list, of which Gitea sends an empty one as null at times.
    #[track_caller]
    fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).as_array().cloned().unwrap_or_default()
    }
}

// Issues and comments.
impl<F: Forge> Project<F> {
    /// Opens an issue as `alice`, labels it as `user`, and returns its number.
    #[track_caller]
    pub(super) fn label_new_issue(&self, user: &str, title: &str, body: &str) -> u64 {
        let issue = self.call(
            "alice",
            "POST /issues",
            json!({"title": title, "body": body}),
        );
        let number = issue["number"].as_u64().unwrap();
        let route = format!("POST /issues/{number}/labels");
        self.call(user, &route, json!({"labels": ["agent"]}));
        number
    }

    /// Writes a comment on an issue or a pull request, and returns its id.
    #[track_caller]
    pub(super) fn comment(&self, user: &str, number: u64, body: &str) -> u64 {
        let route = format!("POST /issues/{number}/comments");
        let comment = self.call(user, &route, json!({"body": body}));
        comment["id"].as_u64().unwrap()
    }

    /// Writes a comment, and waits for the daemon's thumbs-up.
    #[track_caller]
    pub(super) fn command(&self, user: &str, number: u64, body: &str) {
        let comment = self.comment(user, number, body);
        self.await_thumbs_up(number, comment);
    }

    /// Waits until the daemon has put its thumbs-up on a comment. It must have refused nobody but `mallory` there.
    #[track_caller]
    pub(super) fn await_thumbs_up(&self, number: u64, comment: u64) {
        wait_until("a thumbs-up", || {
            let mut replies = self.replies(number);
            replies.retain(|reply| !reply.contains("mallory"));
            assert_eq!(replies, [""; 0]);
            self.is_acknowledged(comment)
        });
    }

    /// Writes a comment, and returns the reply in which the daemon refuses it.
    #[track_caller]
    pub(super) fn refused_command(&self, user: &str, number: u64, body: &str) -> String {
        let earlier = self.replies(number).len();
        let comment = self.comment(user, number, body);
        let reply = eventually("a refusal", || {
            self.replies(number).into_iter().nth(earlier)
        });
        assert!(!self.is_acknowledged(comment), "{reply}");
        reply
    }

    fn is_acknowledged(&self, comment: u64) -> bool {
        let reactions = self.list(&format!("/issues/comments/{comment}/reactions"));
        let is_thumbs_up = |it: &Value| it["content"] == "+1" && it["user"]["login"] == F::BOT;
        reactions.iter().any(is_thumbs_up)
    }

    /// Waits until the status comment has `part`, and returns it. There must never be two.
    #[track_caller]
    pub(super) fn status_with(&self, number: u64, part: &str) -> String {
        let mut last_seen = Vec::new();
        eventually(&format!("{part:?} in the status of #{number}"), || {
            let mut statuses = self.daemons_comments(number);
            statuses.retain(|comment| self.is_status(comment));
            assert!(statuses.len() <= 1, "{statuses:#?}");
            if statuses != last_seen {
                eprintln!("status of #{number}: {statuses:?}");
                last_seen.clone_from(&statuses);
            }
            statuses.pop().filter(|status| status.contains(part))
        })
    }

    /// Lists the daemon's comments apart from the status.
    pub(super) fn replies(&self, number: u64) -> Vec<String> {
        let mut comments = self.daemons_comments(number);
        comments.retain(|comment| !self.is_status(comment));
        comments
    }

    fn is_status(&self, comment: &str) -> bool {
        comment.contains(&format!("{}/runs/", self.orchestrator.url()))
    }

    fn daemons_comments(&self, number: u64) -> Vec<String> {
        let mut comments = self.list(&format!("/issues/{number}/comments"));
        comments.retain(|comment| comment["user"]["login"] == F::BOT);
        let bodies = comments.iter().map(|comment| text(&comment["body"]));
        bodies.map(str::to_owned).collect()
    }
}

// Runs and their pull requests.
impl<F: Forge> Project<F> {
    /// Lists the ids of all runs, oldest first.
    pub(super) fn runs(&self) -> Vec<String> {
        runs_of(&self.orchestrator)
    }

    /// Does `act`, which must start exactly one run. Returns that run's id, and what `act` returned.
    #[track_caller]
    pub(super) fn starting_a_run<T>(&self, act: impl FnOnce() -> T) -> (String, T) {
        let earlier = self.runs().len();
        let result = act();
        (self.run_after(earlier), result)
    }

    /// Waits until there is exactly one run more than `earlier`, and returns its id.
    #[track_caller]
    pub(super) fn run_after(&self, earlier: usize) -> String {
        run_after(&self.orchestrator, earlier)
    }

    pub(super) fn pull_request(&self, number: u64) -> Value {
        self.get(&format!("/pulls/{number}"))
    }

    /// Counts the pull requests, open or not.
    pub(super) fn count_pull_requests(&self) -> usize {
        self.list("/pulls?state=all").len()
    }

    /// Waits until a run's pull request is a draft whose head is a pending hold on `work`.
    #[track_caller]
    pub(super) fn await_hold(&self, run: &Run, work: &str) {
        let branch = format!("origin/{}", run.branch());
        let hold = self.in_clone(&format!("git rev-parse {branch}"));
        assert_eq!(self.in_clone(&format!("git rev-parse {hold}^")), work);
        assert_eq!(self.in_clone(&format!("git diff {work} {hold}")), "");
        wait_until("a held draft", || {
            self.is_marked(number_of(run), &hold, true, "pending")
        });
    }

    /// Waits until a pull request is ready, with `work` for its head and no pending hold.
    #[track_caller]
    pub(super) fn await_release(&self, number: u64, work: &str) {
        wait_until("a release", || {
            self.is_marked(number, work, false, "success")
        });
    }

    pub(super) fn is_marked(
        &self,
        number: u64,
        head: &str,
        is_draft: bool,
        hold_state: &str,
    ) -> bool {
        let pull_request = self.pull_request(number);
        let combined = self.get(&format!("/commits/{head}/status"));
        let mut statuses = combined["statuses"].as_array().into_iter().flatten();
        let hold = statuses.find(|status| status["context"] == HOLD_STATUS);
        // GitHub calls it `state`, and Gitea `status`.
        let state = hold.and_then(|hold| hold.get("state").or(hold.get("status")));
        pull_request["head"]["sha"] == head
            && pull_request["draft"] == is_draft
            && state.is_some_and(|state| state == hold_state)
    }

    /// Waits until a run has recorded that its pull request is `merged` or `closed`.
    #[track_caller]
    pub(super) fn await_recorded(&self, run: &str, state: &str) {
        let has_recorded = |run: &Run| run.json["pull_request_state"] == state;
        self.orchestrator.until(run, has_recorded);
    }
}

/// Returns the number of the pull request that a run must have.
#[track_caller]
pub(super) fn number_of(run: &Run) -> u64 {
    let address = run.pull_request.as_deref().unwrap();
    address.rsplit('/').next().unwrap().parse().unwrap()
}
