//! Reads and writes issues, pull requests and checks on GitHub, Gitea and Forgejo.
//!
//! Start at [`Repository`]. Its methods are all that is done with a forge's credential. None merges,
//! approves or changes a rule.
//!
//! ```text
//! repository/   what the daemon does, written once, with the calls on which the forges agree
//! dialect       the interface to all that differs between forges
//! github/       its two implementations
//! gitea/
//! api/          HTTP: addresses, retries, pages and rate limits
//! page          the Markdown of pull requests and comments
//! ```
//!
//! To add a forge, implement `Dialect`, and give it a variant of `config::forges::Api` in `login.rs`.

mod api;
mod dialect;
mod error;
mod gitea;
mod github;
mod login;
pub(crate) mod page;
mod patience;
mod repository;
mod wire;

pub(crate) use self::error::ForgeError;
pub(crate) use self::login::{find_repositories, git_token, is_set_up};
pub(crate) use self::patience::Patience;
pub(crate) use self::repository::{NewPullRequest, PossibleConflict, Repository, Tip};
pub(crate) use self::wire::PullRequest;
