//! Writes a request to Anthropic's Messages API.

use serde_json::{Value, json};

use super::history;
use crate::agent::conversation::Conversation;
use crate::agent::tools::{Offer, Toolbox};
use crate::agent::turn::{Outcome, Turn};
use crate::model::reply::Part;

/// Returns the request's system prompt, messages and tools, marked for the provider's cache.
pub(super) fn request(conversation: &Conversation, toolbox: &Toolbox) -> Value {
    let first = text_block(&conversation.first_message());
    let mut messages = vec![json!({"role": "user", "content": [first]})];
    for turn in &conversation.turns {
        add_message(&mut messages, "assistant", reply_blocks(turn));
        add_message(&mut messages, "user", result_blocks(turn));
    }
    mark_last_user_messages(&mut messages);

    let mut system = text_block(&conversation.system);
    mark_for_cache(&mut system);
    let tools: Vec<Value> = toolbox.offered().map(tool).collect();
    json!({"system": [system], "messages": messages, "tools": tools})
}

fn tool(offer: Offer<'_>) -> Value {
    json!({
        "name": offer.name,
        "description": offer.description,
        "input_schema": offer.schema,
    })
}

fn add_message(messages: &mut Vec<Value>, role: &str, content: Vec<Value>) {
    if !content.is_empty() {
        messages.push(json!({"role": role, "content": content}));
    }
}

fn reply_blocks(turn: &Turn) -> Vec<Value> {
    let mut blocks = Vec::new();
    for part in history::parts(&turn.reply) {
        blocks.push(match part {
            Part::Text(text) => text_block(&text.content),
            Part::Call(call) => json!({
                "type": "tool_use",
                "id": call.id,
                "name": history::name(call),
                "input": history::arguments(call),
            }),
            Part::Reasoning(block) => block.clone(),
        });
    }
    blocks
}

fn result_blocks(turn: &Turn) -> Vec<Value> {
    let mut blocks = Vec::new();
    for outcome in &turn.outcomes {
        blocks.push(json!({
            "type": "tool_result",
            "tool_use_id": outcome.call_id,
            "content": result_content(outcome),
            "is_error": !outcome.ok,
        }));
    }
    if let Some(remark) = turn.remark() {
        blocks.push(text_block(&remark));
    }
    blocks
}

fn result_content(outcome: &Outcome) -> Value {
    if outcome.images.is_empty() {
        return outcome.text.as_str().into();
    }
    let mut blocks = vec![text_block(&outcome.text)];
    for image in &outcome.images {
        let source =
            json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
        blocks.push(json!({"type": "image", "source": source}));
    }
    blocks.into()
}

/// Marks the last two user messages.
/// The newest mark writes the cache, and the one before it finds what the last request wrote.
fn mark_last_user_messages(messages: &mut [Value]) {
    let newest_first = messages.iter_mut().rev();
    let from_user = newest_first.filter(|message| message["role"] == "user");
    for message in from_user.take(2) {
        if let Value::Array(blocks) = &mut message["content"]
            && let Some(last) = blocks.last_mut()
        {
            mark_for_cache(last);
        }
    }
}

fn mark_for_cache(block: &mut Value) {
    block["cache_control"] = history::cache_mark();
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
