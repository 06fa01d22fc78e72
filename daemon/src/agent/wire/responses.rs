//! Writes a request to OpenAI's Responses API, which caches a repeated prefix unasked.

use serde_json::{Value, json};

use super::history;
use crate::agent::conversation::Conversation;
use crate::agent::tools::{Offer, Toolbox};
use crate::agent::turn::Outcome;
use crate::model::reply::Part;

/// Returns the request's instructions, input and tools.
pub(super) fn request(conversation: &Conversation, toolbox: &Toolbox) -> Value {
    let mut input = vec![json!({"role": "user", "content": conversation.first_message()})];
    for turn in &conversation.turns {
        for part in history::parts(&turn.reply) {
            input.push(item(part));
        }
        for outcome in &turn.outcomes {
            input.push(json!({
                "type": "function_call_output",
                "call_id": outcome.call_id,
                "output": output(outcome),
            }));
        }
        if let Some(remark) = turn.remark() {
            input.push(json!({"role": "user", "content": remark}));
        }
    }
    let tools: Vec<Value> = toolbox.offered().map(tool).collect();
    json!({"instructions": conversation.system, "input": input, "tools": tools})
}

fn tool(offer: Offer<'_>) -> Value {
    json!({
        "type": "function",
        "name": offer.name,
        "description": offer.description,
        "parameters": offer.schema,
        // Strict is the default here, and would make every parameter required.
        "strict": false,
    })
}

fn output(outcome: &Outcome) -> Value {
    if outcome.images.is_empty() {
        return outcome.text.as_str().into();
    }
    let mut parts = vec![json!({"type": "input_text", "text": outcome.text})];
    for image in &outcome.images {
        parts.push(json!({"type": "input_image", "image_url": history::data_url(image)}));
    }
    parts.into()
}

fn item(part: &Part) -> Value {
    match part {
        Part::Text(text) => {
            let mut message = json!({"role": "assistant", "content": text.content});
            if let Some(phase) = &text.phase {
                message["phase"] = phase.as_str().into();
            }
            message
        }
        Part::Call(call) => json!({
            "type": "function_call",
            "call_id": call.id,
            "name": history::name(call),
            "arguments": history::arguments(call).to_string(),
        }),
        Part::Reasoning(item) => item.clone(),
    }
}
