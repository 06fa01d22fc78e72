//! Names what a person did, so that it is known again whichever way it is heard of.

use connect_protocol::forge::{Act, Activity};

use crate::store::Thread;
use crate::token;

/// Returns the key of an activity.
///
/// A comment and a review have an id. A label and a draft's end have none in a webhook, so theirs
/// only tell one reading from the next.
pub(super) fn key_of(thread: &Thread, activity: &Activity) -> String {
    let time = activity.at.as_second();
    let what = match &activity.act {
        Act::Commented { comment, .. } => format!("comment {comment}"),
        Act::RequestedChanges { review, .. } => format!("review {review}"),
        Act::Labelled { label } => format!("label {label} at {time}"),
        Act::MarkedReady => format!("ready at {time}"),
    };
    token::sha256(format!("{} {what}", thread.key()))
}
