//! Posts commit statuses.

use serde::Serialize;
use serde::de::IgnoredAny;

use super::opened::Repository;
use crate::forge::error::ForgeError;

/// A commit status to post. It takes the place of the last one of its name.
#[derive(Debug, Serialize)]
pub(crate) struct NewStatus {
    /// Its name.
    pub context: String,
    /// `pending`, `success`, `failure` or `error`.
    pub state: &'static str,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_url: Option<String>,
}

impl Repository {
    /// Posts a status on a commit.
    pub(crate) async fn post_commit_status(
        &self,
        commit: &str,
        status: &NewStatus,
    ) -> Result<(), ForgeError> {
        let path = self.api.path(&format!("statuses/{commit}"));
        let body = serde_json::json!(status);
        self.api.session.post::<IgnoredAny>(&path, &body).await?;
        Ok(())
    }
}
