//! A team takes an issue to its merge without leaving the forge. Each story is written once, for both forges.

mod evidence;
mod forge;
mod mishaps;
mod on_gitea;
mod on_github;
mod project;
mod story;
mod styles;

use connect_tests::github::Transcript;

use self::on_gitea::OnGitea;
use self::on_github::OnGitHub;

/// Plays the stories on the stand-in for GitHub, and returns what it was asked and what it said.
pub(crate) fn transcripts_on_github() -> [Transcript; 2] {
    let projects = [story::play::<OnGitHub>(), mishaps::play::<OnGitHub>()];
    projects.map(|project| project.forge.github.transcript())
}

#[test]
fn from_label_to_merge_on_gitea() {
    story::play::<OnGitea>();
}

#[test]
fn from_label_to_merge_on_github() {
    story::play::<OnGitHub>();
}

#[test]
fn mishaps_on_gitea() {
    mishaps::play::<OnGitea>();
}

#[test]
fn mishaps_on_github() {
    mishaps::play::<OnGitHub>();
}
