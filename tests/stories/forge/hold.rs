//! On a real Gitea, a hold starts no workflow, and its release starts those that the change should.

use std::collections::BTreeSet;

use connect_tests::fleet::text;
use connect_tests::gitea::{Gitea, workflow};
use connect_tests::repository::edit;
use connect_tests::server::Authority;
use connect_tests::{Ran, World, free_port, succeed, wait_until};
use serde_json::json;

const APP: &str = "alice/app";
const EVENTS: [&str; 2] = ["push", "pull_request"];
/// Each filter's name, and its YAML. The agent changes `src`.
const FILTERS: [(&str, &str); 4] = [
    ("any", "{branches: ['**']}"),
    ("src", "{paths: ['src/**']}"),
    ("not-docs", "{paths-ignore: ['docs/**']}"),
    ("docs", "{paths: ['docs/**']}"),
];

/// A Gitea whose repository has a workflow for each event and filter, and a machine that may push there.
struct Forge {
    gitea: Gitea,
    world: World,
    url: String,
}

impl Forge {
    fn start() -> Self {
        let world = World::new();
        let port = free_port();
        let gitea = Gitea::start(port, &world.write("ca.pem", Authority::default().pem()));
        gitea.call(
            "alice",
            "POST /user/repos",
            json!({"name": "app", "private": true}),
        );
        world.write("token", gitea.collaborator("bot", APP));
        world.config(
            "[credentials.gitea]\nhost = '127.0.0.1'\ntoken_file = 'token'\n\
             [forges.gitea]\napi = 'gitea'\nhost = '127.0.0.1'",
        );
        for event in EVENTS {
            for (name, filter) in FILTERS {
                let file = format!("seed/.gitea/workflows/{event}-{name}.yml");
                world.write(file, workflow(&format!("{{{event}: {filter}}}")));
            }
        }
        world.commit(&[]);
        world.seed(&["push", &gitea.git_url("alice", APP), "main"]);
        let url = format!("http://127.0.0.1:{port}/{APP}");
        Self { gitea, world, url }
    }

    fn run(&self, branch: &str) -> Ran {
        let (mut command, out) = self.world.run_command(&edit("src/new"), &self.url);
        command.args(["--branch", branch]);
        Ran::new(command.output().unwrap(), out)
    }

    /// Has an agent push to `branch`, opens a draft from it, and returns the work commit.
    fn propose(&self, branch: &str) -> String {
        let ran = self.run(branch).completed();
        // Gitea knows a branch only once its queue has got to the push.
        let draft = json!({"title": "WIP: New", "head": branch, "base": "main"});
        let route = format!("POST /repos/{APP}/pulls");
        wait_until("the draft", || {
            self.gitea.try_call("bot", &route, draft.clone()).0 == 201
        });
        ran.commit().to_owned()
    }

    /// Names the workflows that have started on `commit`.
    fn started_on(&self, commit: &str) -> BTreeSet<String> {
        let listed = self
            .gitea
            .get(&format!("/repos/{APP}/actions/runs?head_sha={commit}"));
        let runs = listed["workflow_runs"].as_array().unwrap();
        let name = |path: &str| path.split_once(".yml").unwrap().0.to_owned();
        runs.iter().map(|run| name(text(&run["path"]))).collect()
    }

    fn await_workflows(&self, commit: &str, names: &[&str]) {
        wait_until("the workflows", || {
            let started = self.started_on(commit);
            names.iter().all(|name| started.contains(*name))
        });
    }
}

#[test]
fn a_release_starts_the_workflows_that_a_hold_kept_back_also_with_path_filters() {
    let forge = Forge::start();
    let released = forge.propose("agent/released");
    let dropped = forge.propose("agent/dropped");

    // Gitea works through pushes in their order, and reads a branch only when it gets there. So once
    // a later push has its run, it has seen both holds.
    let remote = forge.gitea.git_url("alice", APP);
    let arguments = ["commit-tree", "-p", "main", "-m", "Later", "main^{tree}"];
    let later = forge.world.seed(&arguments);
    let refspec = format!("{later}:refs/heads/later");
    forge.world.seed(&["push", &remote, &refspec]);
    forge.await_workflows(&later, &["push-any"]);
    let main = forge.world.seed(&["rev-parse", "main"]);
    let mut runs = forge.gitea.actions_runs(APP);
    runs.retain(|run| run.commit != main && run.commit != later);
    assert_eq!(runs, []);

    // The control: a person drops the empty commit in one step, which no push filter sees as a change.
    forge.world.seed(&["fetch", &remote, "agent/dropped"]);
    let refspec = format!("+{dropped}:refs/heads/agent/dropped");
    forge.world.seed(&["push", &remote, &refspec]);
    let without_push_filters = [
        "pull_request-any",
        "pull_request-not-docs",
        "pull_request-src",
        "push-any",
    ];
    forge.await_workflows(&dropped, &without_push_filters);

    let arguments = ["release", "agent/released", "--repo", &forge.url];
    succeed(forge.world.connectd().args(arguments));
    let all = [&without_push_filters[..], &["push-not-docs", "push-src"]].concat();
    forge.await_workflows(&released, &all);
    assert_eq!(Vec::from_iter(forge.started_on(&released)), all);
    assert_eq!(
        Vec::from_iter(forge.started_on(&dropped)),
        without_push_filters
    );
    // The rewind has started none.
    let mut runs = forge.gitea.actions_runs(APP);
    runs.retain(|run| ![&main, &later, &dropped, &released].contains(&&run.commit));
    assert_eq!(runs, []);

    let pull = forge.gitea.get(&format!("/repos/{APP}/pulls/1"));
    assert_eq!(pull["head"]["sha"], released);
    assert_eq!(pull["state"], "open");
    assert_eq!(pull["title"], "New");

    // git's failure names a renamed repository.
    forge.gitea.call(
        "alice",
        &format!("PATCH /repos/{APP}"),
        json!({"name": "renamed"}),
    );
    let moved = format!("it has moved to {}", forge.url.replace("app", "renamed"));
    forge.run("agent/late").refused(&moved);
}
