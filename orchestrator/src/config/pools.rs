//! Defines `[pools.NAME]`, checks it, and finds the pool that a token belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use connect_policy::Name;
use serde::Deserialize;

use super::files::{FileError, read_secret};
use super::places::Finding;
use crate::token::sha256;

/// The fewest characters of a pool's token. Guesses at it are not limited, and it never expires.
const SHORTEST_TOKEN: usize = 32;

/// All pools, by their names.
pub(super) type Pools = BTreeMap<Name, Pool>;

/// `[pools.NAME]`: machines that are alike, pair by themselves, and come and go.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pool {
    /// Holds the token that pairs any number of them. It is read at each use.
    pub token_file: PathBuf,
    /// Their labels, whatever they say themselves.
    #[serde(default)]
    pub labels: BTreeSet<Name>,
}

/// Why a pool's token cannot be used.
#[derive(Debug, thiserror::Error)]
enum TokenError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "the token must be one word of {SHORTEST_TOKEN} or more ASCII characters; \
         make one with `openssl rand -hex 32`"
    )]
    Weak,
}

impl Pool {
    /// Reads the token, and returns its hash. Comparing hashes tells a caller nothing by its time.
    fn token_sha256(&self) -> Result<String, TokenError> {
        let token = read_secret(&self.token_file)?;
        let is_one_word = token.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_one_word || token.len() < SHORTEST_TOKEN {
            return Err(TokenError::Weak);
        }
        Ok(sha256(token))
    }
}

/// Lists what is wrong with the pools. Of two that share a token, the later name is blamed.
pub(super) fn mistakes(pools: &Pools) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut owners = BTreeMap::new();
    for (name, pool) in pools {
        let why = match pool.token_sha256().map(|hash| owners.insert(hash, name)) {
            Ok(None) => continue,
            Ok(Some(other)) => format!("[pools.{other}] has the same token; give each its own"),
            Err(error) => error.to_string(),
        };
        let keys = ["pools", name.as_str(), "token_file"];
        found.push(Finding::at(&keys, format!("[pools.{name}]: {why}")));
    }
    found
}

/// Finds the pool whose token this is. A pool whose file is of no use lets nobody in.
pub(super) fn with_token<'a>(pools: &'a Pools, token: &str) -> Option<(&'a Name, &'a Pool)> {
    let shown = sha256(token);
    pools.iter().find(|(name, pool)| match pool.token_sha256() {
        Ok(own) => own == shown,
        Err(error) => {
            tracing::error!("[pools.{name}]: {error}");
            false
        }
    })
}
