//! The orchestrator, daemon, model and site that all stories share.

use std::sync::mpsc::{Receiver, channel};

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use connect_tests::fleet::{Daemon, Fleet, Orchestrator};
use connect_tests::provider::{Api, Provider};
use connect_tests::server::{Authority, Server};
use connect_tests::upstream::Upstream;
use connect_tests::{World, git_server, mcp};
use tokio::sync::oneshot;

use super::design::DEVCONTAINER;
use super::model;
use super::team::Team;

/// The credential that the gateway adds for the site.
pub(super) const TOKEN: &str = "tok-5f1c9a7e42b8d630";

/// A sandbox that has called the site, and waits for a script.
pub(super) struct Visit {
    /// `phase`, `check`, `setup` or `setup as root`.
    pub(super) caller: String,
    pub(super) answer: oneshot::Sender<String>,
}

/// The programs and servers that all stories share. The daemon pairs by itself, as one of a pool.
pub(super) struct Machines {
    pub(super) fleet: Fleet,
    pub(super) team: Team,
    pub(super) site: Upstream,
    pub(super) visits: Receiver<Visit>,
    pub(super) provider: Provider,
    /// The remote's address on `_git_server`. A local repository would get no hold.
    pub(super) repository: String,
    _git_server: Server,
}

impl Machines {
    /// Starts them all, and commits the files that the stories change.
    pub(super) fn start() -> Self {
        let authority = Authority::default();
        let (router, visits) = site();
        let site = Upstream::tls(router, &authority.issue(&["site.test", "unlisted.test"]));
        let provider = model::start();

        let orchestrator = Orchestrator::start(Orchestrator::POOL);
        let world = World::new();
        let git_server = Server::plain(git_server::router(world.root(), None));
        let repository = format!("http://{}/remote.git", git_server.address);
        world.write("ca.pem", authority.pem());
        world.write("key.token", TOKEN);
        world.write("tracker.token", mcp::TOKEN);
        world.config(&format!(
            "ca_files = ['ca.pem', {:?}]\n[credentials.key]\nhost = 'site.test'\ntoken_file = 'key.token'\n\
             [credentials.tracker]\nhost = 'site.test'\ntoken_file = 'tracker.token'\n{}{}",
            orchestrator.path("ca.pem"),
            orchestrator.pairing_table(&world),
            provider.config(&world, Api::Messages),
        ));
        world.policy(&format!(
            "repositories = [{repository:?}]\nroot_setup = true\nshare_conversation = true\n\
             [limits]\ndaily_budget_usd = 1000\n\
             [[egress]]\nname = 'site'\nhost = 'site.test'\ncredential = 'key'\n{}\n{}",
            site.connect_to(),
            mcp::Revision::Current.stdio_table("tracker", "tools = ['get_token']"),
        ));
        world.commit(&[
            (
                ".agents/skills/deed/SKILL.md",
                &format!("---\ndescription: {}\n---\n", model::SKILL),
            ),
            (".devcontainer.json", DEVCONTAINER),
            (
                ".gitea/workflows/ci.yml",
                "on: {push: {paths: ['work/**']}}",
            ),
            (".gitignore", "/cache\n"),
            ("AGENTS.md", model::GUIDE),
            ("shared.txt", "first\n"),
            ("work/seed.txt", "seed\n"),
        ]);
        let fleet = Fleet {
            daemon: Daemon::start(world),
            orchestrator,
        };
        Self {
            team: Team::found(&fleet, &repository),
            fleet,
            site,
            visits,
            provider,
            repository,
            _git_server: git_server,
        }
    }

    /// Returns the daemon's machine.
    pub(super) fn world(&self) -> &World {
        &self.fleet.daemon.world
    }

    /// Returns the commit of a branch on the remote.
    pub(super) fn tip(&self, branch: &str) -> Option<String> {
        let listed = self.world().git(&[
            "for-each-ref",
            "--format=%(objectname)",
            &format!("refs/heads/{branch}"),
        ]);
        (!listed.is_empty()).then_some(listed)
    }

    /// Whether `commit` has the message of a commit that holds CI.
    pub(super) fn is_hold(&self, commit: &str) -> bool {
        let subject = self.world().git(&["log", "-1", "--format=%s", commit]);
        subject.starts_with("Hold CI")
    }

    /// Whether `commit` is in the history of `of`, on the remote.
    pub(super) fn is_ancestor(&self, commit: &str, of: &str) -> bool {
        self.world()
            .git(&["rev-list", commit, "--not", of])
            .is_empty()
    }
}

fn site() -> (Router, Receiver<Visit>) {
    let (visitors, visits) = channel();
    let receive = async move |Path(caller): Path<String>| {
        let (answer, script) = oneshot::channel();
        visitors.send(Visit { caller, answer }).unwrap();
        script.await.unwrap_or_default()
    };
    (Router::new().route("/{caller}", get(receive)), visits)
}
