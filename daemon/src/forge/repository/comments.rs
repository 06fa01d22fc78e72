//! Writes the comments of the device's account, and finds them again.
//!
//! A comment begins with a marker that the forge does not show. Anyone can paste that, so it counts only
//! in a comment of the device's own account.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use connect_policy::Id;
use connect_protocol::status::RunStatus;
use reqwest::StatusCode;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::OnceCell;

use super::opened::Repository;
use crate::forge::api::session::Query;
use crate::forge::error::{ForgeError, if_found};
use crate::forge::page;
use crate::forge::wire::Comment;

const STATUS_MARKER: &str = "<!-- connectd status -->";

/// The login of each token that this process has used, by its session's `account`.
static LOGINS: Mutex<BTreeMap<String, Arc<OnceCell<String>>>> = Mutex::new(BTreeMap::new());

fn logins() -> MutexGuard<'static, BTreeMap<String, Arc<OnceCell<String>>>> {
    LOGINS.lock().expect("no panic while it is locked")
}

impl Repository {
    /// Posts the status comment of an issue or a pull request, or rewrites it if it says something else.
    pub(crate) async fn post_status(
        &self,
        number: u64,
        status: &RunStatus,
    ) -> Result<(), ForgeError> {
        let body = format!("{STATUS_MARKER}\n\n{}", page::status(status, number));
        let comment = self.post_once(number, STATUS_MARKER, &body).await?;
        if comment.body.trim_end() == body.trim_end() {
            return Ok(());
        }
        let path = self.comment_path(comment.id);
        self.api.session.patch(&path, &json!({"body": body})).await
    }

    /// Posts a reply, unless one with this key is there.
    pub(crate) async fn post_reply(
        &self,
        number: u64,
        key: &Id,
        text: &str,
    ) -> Result<(), ForgeError> {
        let marker = format!("<!-- connectd reply {key} -->");
        let body = format!("{marker}\n\n{}", page::reply(text));
        self.post_once(number, &marker, &body).await?;
        Ok(())
    }

    /// Puts a thumbs-up on a comment. A second one changes nothing.
    pub(crate) async fn acknowledge(&self, comment: u64) -> Result<(), ForgeError> {
        let path = format!("{}/reactions", self.comment_path(comment));
        let thumbs_up = json!({"content": "+1"});
        match self.api.session.post::<IgnoredAny>(&path, &thumbs_up).await {
            Ok(_) => Ok(()),
            Err(error) => Err(error.or_gone(format!("comment {comment}"))),
        }
    }

    /// Lists the comments in the conversation of an issue or a pull request, oldest first.
    pub(super) async fn comments(
        &self,
        number: u64,
        query: Query<'_>,
    ) -> Result<Vec<Comment>, ForgeError> {
        let path = self.api.path(&format!("issues/{number}/comments"));
        let mut listed = self.api.session.list::<Comment>(&path, query).await;
        // Gitea answers 500 for the comments of an issue that does not exist.
        if let Err(error) = &listed
            && error.status() == Some(StatusCode::INTERNAL_SERVER_ERROR)
        {
            let path = self.api.path(&format!("issues/{number}"));
            listed = self.api.session.get::<IgnoredAny>(&path).await.and(listed);
        }
        let mut comments = listed.map_err(|error| error.or_gone(format!("#{number}")))?;
        comments.sort_by_key(|comment| comment.id);
        comments.dedup_by_key(|comment| comment.id);
        Ok(comments)
    }

    /// Returns the login of the device's account, for work on the issue or pull request `number`.
    pub(super) async fn own_login(&self, number: u64) -> Result<String, ForgeError> {
        if let Some(login) = &self.api.login {
            return Ok(login.clone());
        }
        let account = self.api.session.account.clone();
        let known = logins().entry(account).or_default().clone();
        let login = known.get_or_try_init(|| self.dialect.own_login(&self.api, number));
        login.await.cloned()
    }

    /// Returns the one comment with this marker. It posts `body` if there is none.
    ///
    /// A forge has no way to post only once. So whoever posts looks again, and all keep the oldest.
    async fn post_once(
        &self,
        number: u64,
        marker: &str,
        body: &str,
    ) -> Result<Comment, ForgeError> {
        if let Some(comment) = self.keep_oldest(number, marker).await? {
            return Ok(comment);
        }
        let path = self.api.path(&format!("issues/{number}/comments"));
        let posted = self.api.session.post(&path, &json!({"body": body})).await;
        // It may be there also after an error, if only the answer was lost.
        if let Some(comment) = self.keep_oldest(number, marker).await? {
            return Ok(comment);
        }
        if posted.is_ok() {
            // The account may have been renamed, and then knows none of its comments under the old login.
            logins().remove(&self.api.session.account);
            if let Some(comment) = self.keep_oldest(number, marker).await? {
                return Ok(comment);
            }
        }
        posted
    }

    /// Returns the account's oldest comment with this marker, and deletes its others.
    async fn keep_oldest(&self, number: u64, marker: &str) -> Result<Option<Comment>, ForgeError> {
        let mut comments = self.comments(number, &[]).await?;
        comments.retain(|comment| comment.body.starts_with(marker));
        if comments.is_empty() {
            return Ok(None);
        }
        let login = self.own_login(number).await?;
        comments.retain(|comment| {
            comment
                .user
                .as_ref()
                .is_some_and(|user| user.login == login)
        });

        let mut comments = comments.into_iter();
        let oldest = comments.next();
        for doubled in comments {
            let path = self.comment_path(doubled.id);
            if_found(self.api.session.delete(&path, None).await)?;
        }
        Ok(oldest)
    }

    fn comment_path(&self, comment: u64) -> String {
        self.api.path(&format!("issues/comments/{comment}"))
    }
}

/// Whether this is the status comment of the account with this login.
pub(super) fn is_status_of(comment: &Comment, login: &str) -> bool {
    let is_own = comment
        .user
        .as_ref()
        .is_some_and(|user| user.login == login);
    is_own && comment.body.starts_with(STATUS_MARKER)
}
