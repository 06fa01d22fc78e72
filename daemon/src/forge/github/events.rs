//! Reads the labels, the reviews and the ends of drafts on GitHub.

use connect_protocol::forge::{Act, Activity, LineComment, Person};
use jiff::Timestamp;
use serde::Deserialize;

use crate::forge::dialect::RepoApi;
use crate::forge::error::ForgeError;
use crate::forge::wire::{Named, User};

#[derive(Deserialize)]
struct Event {
    event: String,
    actor: Option<User>,
    created_at: Timestamp,
    label: Option<Named>,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<User>,
    /// It becomes `DISMISSED` when the review is.
    state: String,
    body: Option<String>,
    submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ReviewComment {
    pull_request_review_id: Option<u64>,
    path: String,
    body: String,
    /// Null once a later commit has changed the line.
    line: Option<u64>,
    start_line: Option<u64>,
    original_line: Option<u64>,
    original_start_line: Option<u64>,
    side: Option<String>,
    subject_type: Option<String>,
}

/// Describes a user with the no-reply address that GitHub gives every account.
pub(super) fn person(api: &RepoApi, user: User) -> Person {
    let User { id, login, .. } = user;
    let email = format!("{id}+{login}@users.noreply.{}", api.host);
    Person {
        login,
        email: Some(email),
    }
}

/// Lists the labels that were added, and the times that a draft was marked ready.
pub(super) async fn of_issue(api: &RepoApi, number: u64) -> Result<Vec<Activity>, ForgeError> {
    let path = api.path(&format!("issues/{number}/events"));
    let events: Vec<Event> = api.session.list(&path, &[]).await?;
    let activity = |event: Event| {
        let act = match event.event.as_str() {
            "labeled" => Act::Labelled {
                label: event.label?.name,
            },
            "ready_for_review" => Act::MarkedReady,
            _ => return None,
        };
        Some(Activity {
            by: person(api, event.actor?),
            at: event.created_at,
            act,
        })
    };
    Ok(events.into_iter().filter_map(activity).collect())
}

/// Lists the reviews that ask for changes, and that were submitted at `since` or later.
pub(super) async fn of_reviews(
    api: &RepoApi,
    number: u64,
    since: Timestamp,
) -> Result<Vec<Activity>, ForgeError> {
    let path = api.path(&format!("pulls/{number}/reviews"));
    let mut reviews: Vec<Review> = api.session.list(&path, &[]).await?;
    reviews
        .retain(|review| review.state == "CHANGES_REQUESTED" && review.submitted_at >= Some(since));
    if reviews.is_empty() {
        return Ok(Vec::new());
    }

    // A review's own list of comments has their places in the diff, but not their lines.
    let path = api.path(&format!("pulls/{number}/comments"));
    let comments: Vec<ReviewComment> = api.session.list(&path, &[]).await?;
    let activity = |review: Review| {
        let is_its_own =
            |comment: &&ReviewComment| comment.pull_request_review_id == Some(review.id);
        let line_comments = comments
            .iter()
            .filter(is_its_own)
            .map(line_comment)
            .collect();
        Some(Activity {
            by: person(api, review.user?),
            at: review.submitted_at?,
            act: Act::RequestedChanges {
                review: review.id,
                text: review.body.unwrap_or_default(),
                line_comments,
            },
        })
    };
    Ok(reviews.into_iter().filter_map(activity).collect())
}

fn line_comment(comment: &ReviewComment) -> LineComment {
    let (first_line, line) = if comment.subject_type.as_deref() == Some("file") {
        (None, None)
    } else if comment.line.is_some() {
        (comment.start_line, comment.line)
    } else {
        (comment.original_start_line, comment.original_line)
    };
    LineComment {
        path: comment.path.clone(),
        line,
        first_line,
        is_on_removed_line: comment.side.as_deref() == Some("LEFT"),
        text: comment.body.clone(),
    }
}
