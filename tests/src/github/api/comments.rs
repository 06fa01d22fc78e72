//! Keeps the comments in the conversations of issues and pull requests, and the reactions to them.

use serde_json::{Value, json};

use super::issues::number_in;
use crate::github::call::{Answer, Call, Handled};
use crate::github::shapes::{self, joined};
use crate::github::state::{Comment, State, now};
use crate::github::webhooks::announce;

const MAX_CHARACTERS: usize = 65_536;

pub(in crate::github) fn list(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    let since = call.since()?;
    let comments = state.comments.iter();
    let wanted = comments.filter(|it| it.issue == number && it.updated_at >= since);
    Ok(call.page(wanted.map(|it| shapes::comment(state, it)).collect()))
}

pub(in crate::github) fn create(state: &mut State, call: &Call) -> Handled {
    let comment = Comment {
        issue: number_in(state, call)?,
        body: body_in(call)?,
        id: state.new_id(),
        author: call.user.clone(),
        created_at: now(),
        updated_at: now(),
        reactions: Vec::new(),
    };
    state.comments.push(comment);
    let index = state.comments.len() - 1;
    let shown = tell_of(state, index, call, json!({"action": "created"}));
    Ok(Answer::created(shown))
}

pub(in crate::github) fn update(state: &mut State, call: &Call) -> Handled {
    let index = index_in(state, call)?;
    let comment = &mut state.comments[index];
    let old = std::mem::replace(&mut comment.body, body_in(call)?);
    comment.updated_at = now();
    let change = json!({"action": "edited", "changes": {"body": {"from": old}}});
    Ok(Answer::ok(tell_of(state, index, call, change)))
}

pub(in crate::github) fn delete(state: &mut State, call: &Call) -> Handled {
    let index = index_in(state, call)?;
    tell_of(state, index, call, json!({"action": "deleted"}));
    state.comments.remove(index);
    Ok(Answer::new(204, Value::Null))
}

pub(in crate::github) fn list_reactions(state: &mut State, call: &Call) -> Handled {
    let index = index_in(state, call)?;
    Ok(call.page(state.comments[index].reactions.clone()))
}

/// Adds a reaction, or answers 200 with the same one that the user gave before.
pub(in crate::github) fn react(state: &mut State, call: &Call) -> Handled {
    let index = index_in(state, call)?;
    let content = call.text("content")?;
    let user = shapes::user(state, &call.user);
    let mut given = state.comments[index].reactions.iter();
    if let Some(same) = given.find(|it| it["user"] == user && it["content"] == content) {
        return Ok(Answer::ok(same.clone()));
    }
    let id = state.new_id();
    let reaction = json!({
        "id": id,
        "node_id": shapes::node_id("REA", id),
        "user": user,
        "content": content,
        "created_at": now(),
    });
    state.comments[index].reactions.push(reaction.clone());
    Ok(Answer::created(reaction))
}

fn index_in(state: &State, call: &Call) -> Result<usize, Answer> {
    let id = call.number("comment_id")?;
    let index = state.comments.iter().position(|comment| comment.id == id);
    index.ok_or_else(Answer::not_found)
}

fn body_in(call: &Call) -> Result<String, Answer> {
    let body = call.text("body")?;
    if body.trim().is_empty() || body.chars().count() > MAX_CHARACTERS {
        return Err(Answer::invalid("body is blank or too long"));
    }
    Ok(body.to_owned())
}

/// Sends the webhook for a change to a comment, and returns the comment.
fn tell_of(state: &mut State, index: usize, call: &Call, change: Value) -> Value {
    let number = state.comments[index].issue;
    state.change_issue(number);
    let comment = shapes::comment(state, &state.comments[index]);
    let subject = json!({"comment": comment, "issue": shapes::issue(state, state.issue(number))});
    announce(
        state,
        "issue_comment",
        &call.user,
        joined([change, subject]),
    );
    comment
}
