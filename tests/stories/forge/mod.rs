//! A labelled issue becomes a pull request, on a real Gitea and on a stand-in for GitHub.

mod gitea;
mod github;
mod github_server;
mod hold;
mod intake;
mod messages;
mod rendering;
mod steering;
mod support;
