//! A GitHub App alone is enough to fetch, to push and to release.

use connect_tests::github::GitHub;
use connect_tests::repository::edit;
use connect_tests::{AWAIT_RELEASE, Ran, World, succeed};
use jiff::SignedDuration;

#[test]
fn an_attempt_outlasts_its_token_and_a_refused_app_is_named() {
    let github = GitHub::start();
    // Each token is as near its end as one is after a long attempt.
    github.set(|settings| settings.token_life = SignedDuration::from_mins(5));
    let world = World::new();
    world.config(&github.app_config());
    let repository = github.repository();

    let phase = World::script_phase(&format!("touch new; {AWAIT_RELEASE}"), "");
    let (mut command, out) = world.run_command(&phase, &repository);
    command.args(["--branch", "agent/a"]);
    let (_, finish) = world.begin((command, out));
    github.expire_tokens();
    world.release();
    let ran = finish().completed();
    assert_eq!(github.git(&["rev-parse", "agent/a^"]), ran.commit());

    let arguments = ["release", "agent/a", "--repo", &repository];
    succeed(world.connectd().args(arguments));
    assert_eq!(github.git(&["rev-parse", "agent/a"]), ran.commit());

    github.set(|settings| drop(settings.app_permissions.remove("contents")));
    let (mut command, out) = world.run_command(&edit("new"), &repository);
    Ran::new(command.output().unwrap(), out).refused("GitHub App");
}
