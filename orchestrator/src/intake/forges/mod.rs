//! Turns each forge's webhooks into one kind of event.
//!
//! To add a forge, write a file with a [`Forge`], and list it in [`FORGES`].

mod event;
mod gitea;
mod github;
mod payload;

pub use self::event::{Forge, ForgeEvent, Webhook};

/// The forges, in the order in which a webhook is tried. Gitea sends GitHub's headers too.
pub const FORGES: &[Forge] = &[gitea::GITEA, github::GITHUB];
