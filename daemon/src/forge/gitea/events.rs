//! Reads the labels, the reviews and the ends of drafts from Gitea's timeline.
//!
//! A review is found through its entry there. The review itself has the time at which it was begun, not
//! submitted, and may have its author's private address.

use connect_protocol::forge::{Act, Activity, LineComment, Person};
use jiff::Timestamp;
use serde::Deserialize;

use super::drafts::is_draft_title;
use crate::forge::dialect::{RepoApi, Subject};
use crate::forge::error::{ForgeError, if_found};
use crate::forge::wire::{Named, User};

/// How many empty pages in a row end the timeline. Gitea takes the line comments out of a page after it
/// has cut the page, so a long review leaves empty ones, and no header tells them from the end.
const EMPTY_PAGES_AT_THE_END: usize = 5;

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    user: Option<User>,
    created_at: Timestamp,
    /// For a label, `1` if it was added.
    body: String,
    label: Option<Named>,
    old_title: String,
    new_title: String,
    review_id: u64,
}

#[derive(Deserialize)]
struct Review {
    state: String,
    body: String,
    dismissed: bool,
}

#[derive(Deserialize)]
struct ReviewComment {
    id: u64,
    path: String,
    body: String,
    /// The line in the new file, or 0.
    position: u64,
    /// The line in the old file, or 0.
    original_position: u64,
}

/// Describes the author of a comment or of a timeline's entry. Gitea shows those as it would to someone
/// who is not signed in, and so with their no-reply address.
pub(super) fn person(user: User) -> Person {
    Person {
        login: user.login,
        email: user.email.filter(|email| !email.is_empty()),
    }
}

/// Lists what people have done at `since` or later, apart from comments.
pub(super) async fn since(
    api: &RepoApi,
    subject: Subject,
    since: Timestamp,
) -> Result<Vec<Activity>, ForgeError> {
    let number = subject.number;
    let mut activities = Vec::new();
    for entry in timeline(api, subject, since).await? {
        let act = match entry.kind.as_str() {
            "label" if entry.body == "1" => {
                entry.label.map(|label| Act::Labelled { label: label.name })
            }
            "change_title" => {
                let is_marked_ready =
                    is_draft_title(&entry.old_title) && !is_draft_title(&entry.new_title);
                is_marked_ready.then_some(Act::MarkedReady)
            }
            "review" => requested_changes(api, number, entry.review_id).await?,
            _ => None,
        };
        if let (Some(act), Some(user)) = (act, entry.user) {
            activities.push(Activity {
                by: person(user),
                at: entry.created_at,
                act,
            });
        }
    }
    Ok(activities)
}

async fn timeline(
    api: &RepoApi,
    subject: Subject,
    since: Timestamp,
) -> Result<Vec<Entry>, ForgeError> {
    let number = subject.number;
    let path = api.path(&format!("issues/{number}/timeline"));
    let since = since.to_string();
    let query = [("since", since.as_str())];
    let mut entries = Vec::new();
    let mut empty_pages = 0;
    for page in 1.. {
        // An entry that Gitea cannot load is null.
        let listed: Vec<Option<Entry>> = api.session.page(&path, &query, "", page).await?.body;
        empty_pages = if listed.is_empty() {
            empty_pages + 1
        } else {
            0
        };
        let has_no_line_comments = !subject.is_pull_request;
        if empty_pages == EMPTY_PAGES_AT_THE_END || (empty_pages > 0 && has_no_line_comments) {
            break;
        }
        entries.extend(listed.into_iter().flatten());
    }
    Ok(entries)
}

/// Reads a review, if it still exists and still asks for changes.
async fn requested_changes(api: &RepoApi, number: u64, id: u64) -> Result<Option<Act>, ForgeError> {
    let path = api.path(&format!("pulls/{number}/reviews/{id}"));
    let review = if_found(api.session.get::<Review>(&path).await)?;
    let Some(review) =
        review.filter(|review| review.state == "REQUEST_CHANGES" && !review.dismissed)
    else {
        return Ok(None);
    };
    let mut comments: Vec<ReviewComment> = api.session.get(&format!("{path}/comments")).await?;
    comments.sort_by_key(|comment| comment.id);
    Ok(Some(Act::RequestedChanges {
        review: id,
        text: review.body,
        line_comments: comments.into_iter().map(line_comment).collect(),
    }))
}

fn line_comment(comment: ReviewComment) -> LineComment {
    let line = comment.position.max(comment.original_position);
    LineComment {
        path: comment.path,
        line: (line > 0).then_some(line),
        first_line: None,
        is_on_removed_line: comment.original_position > 0,
        text: comment.body,
    }
}
