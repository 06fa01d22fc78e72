//! Writes a request to OpenAI's Chat Completions API.

use serde_json::{Value, json};

use super::history;
use crate::agent::conversation::Conversation;
use crate::agent::tools::{Offer, Toolbox};
use crate::agent::turn::Turn;
use crate::model::reply::{Call, Part, Reply};

/// Returns the request's messages and tools.
pub(super) fn request(conversation: &Conversation, toolbox: &Toolbox) -> Value {
    let mut messages = vec![
        json!({"role": "system", "content": conversation.system}),
        json!({"role": "user", "content": conversation.first_message()}),
    ];
    for turn in &conversation.turns {
        messages.push(assistant_message(&turn.reply));
        for outcome in &turn.outcomes {
            messages.push(json!({
                "role": "tool",
                "tool_call_id": outcome.call_id,
                "content": outcome.text,
            }));
        }
        messages.extend(user_message(turn));
    }
    let tools: Vec<Value> = toolbox.offered().map(tool).collect();
    json!({"messages": messages, "tools": tools})
}

/// Adds Anthropic's cache marks, which routers pass on to Claude: on the system prompt, and where this
/// request and the one before it end.
pub(super) fn mark_for_cache(body: &mut Value) {
    let Some(messages) = body["messages"].as_array_mut() else {
        return;
    };
    let last_reply = messages
        .iter()
        .rposition(|message| message["role"] == "assistant");
    let mut places = vec![0, messages.len() - 1];
    places.extend(last_reply.map(|index| index - 1));
    for index in places {
        mark(&mut messages[index]);
    }
}

/// Marks a tool's result as a whole, and any other message on its last text.
fn mark(message: &mut Value) {
    let mark = history::cache_mark();
    if message["role"] == "tool" {
        message["cache_control"] = mark;
        return;
    }
    let content = &mut message["content"];
    if content.is_string() {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    if let Some(last) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
        last["cache_control"] = mark;
    }
}

/// Returns the message after a turn's results, with the loop's remark and the images, which a result cannot hold.
fn user_message(turn: &Turn) -> Option<Value> {
    let mut parts = Vec::new();
    for image in turn.images() {
        let url = history::data_url(image);
        parts.push(json!({"type": "image_url", "image_url": {"url": url}}));
    }
    if parts.is_empty() {
        return Some(json!({"role": "user", "content": turn.remark()?}));
    }
    let mut text = "These are the images that you read, in order.".to_owned();
    if let Some(remark) = turn.remark() {
        text = format!("{text}\n\n{remark}");
    }
    parts.push(json!({"type": "text", "text": text}));
    Some(json!({"role": "user", "content": parts}))
}

fn tool(offer: Offer<'_>) -> Value {
    let function = json!({
        "name": offer.name,
        "description": offer.description,
        "parameters": offer.schema,
    });
    json!({"type": "function", "function": function})
}

fn assistant_message(reply: &Reply) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text()});
    let mut calls = Vec::new();
    for part in reply.parts() {
        match part {
            Part::Text(_) => {}
            Part::Reasoning(fields) => {
                for (key, value) in fields.as_object().into_iter().flatten() {
                    message[key] = value.clone();
                }
            }
            Part::Call(call) => calls.push(tool_call(call)),
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
        // LiteLLM would put a notice of its own in the model's mouth for an empty text.
        if message["content"] == "" {
            message["content"] = Value::Null;
        }
    }
    message
}

fn tool_call(call: &Call) -> Value {
    let function = json!({
        "name": history::name(call),
        "arguments": history::arguments(call).to_string(),
    });
    let mut tool_call = json!({"id": call.id, "type": "function", "function": function});
    if let Some(extra) = &call.extra_content {
        tool_call["extra_content"] = extra.clone();
    }
    tool_call
}
