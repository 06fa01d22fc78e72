//! Puts together what the model said, in one form, from the answer of any API.
//!
//! Each API has a file that reads its messages into a [`Reply`].

mod chat;
mod messages;
mod numbering;
mod parts;
mod reasoning;
mod responses;

use serde_json::Value;

pub(crate) use self::numbering::Numbering;
pub(crate) use self::parts::{Call, Part, Reply, Stop, subject_of};
pub(crate) use self::responses::qualified_name;
pub(super) use self::responses::qualify;
use crate::config::providers::Api;

/// How an answer arrives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// As server-sent events.
    Streamed,
    /// As one JSON body.
    Whole,
}

/// Builds a [`Reply`] from the messages of one answer.
pub(super) struct Reader {
    api: Api,
    delivery: Delivery,
    reply: Reply,
    numbering: Numbering,
}

impl Reader {
    /// Starts with an empty reply.
    pub(super) fn new(api: Api, delivery: Delivery) -> Self {
        Self {
            api,
            delivery,
            reply: Reply::default(),
            numbering: Numbering::default(),
        }
    }

    /// Adds the next message to the reply.
    pub(super) fn read(&mut self, data: &Value) {
        let reply = &mut self.reply;
        match (self.api, self.delivery) {
            (Api::Messages, Delivery::Whole) => messages::read_whole(reply, data),
            (Api::Messages, Delivery::Streamed) => messages::read_event(reply, data),
            (Api::Chat, Delivery::Whole) => chat::read_whole(reply, data),
            (Api::Chat, Delivery::Streamed) => chat::read_event(reply, data, &mut self.numbering),
            (Api::Responses, Delivery::Whole) => responses::read_whole(reply, data),
            (Api::Responses, Delivery::Streamed) => responses::read_event(reply, data),
        }
    }

    /// Returns the reply so far.
    pub(super) fn reply(&self) -> &Reply {
        &self.reply
    }
}
