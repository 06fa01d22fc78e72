//! Finds the new name of a repository. GitHub redirects its old address to one with only its id.

use serde::Deserialize;
use url::Url;

use crate::forge::api::session::Session;

/// Returns the id in an address such as `…/repositories/7/pulls`.
pub(super) fn repository_id(location: &Url) -> Option<u64> {
    let mut parts = location.path_segments()?;
    parts.find(|part| *part == "repositories")?;
    parts.next()?.parse().ok()
}

/// Returns the `OWNER/NAME` of the repository with this id, if the session can read it.
pub(super) async fn name_of(session: &Session, id: u64) -> Option<String> {
    #[derive(Deserialize)]
    struct Found {
        full_name: String,
    }
    let found: Found = session.get(&format!("repositories/{id}")).await.ok()?;
    Some(found.full_name)
}
