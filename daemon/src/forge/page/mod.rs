//! Writes all the text that goes to a forge: a pull request's title and description, and comments.
//!
//! Agents and the orchestrator wrote most of it, and neither is trusted. A forge reads the text twice:
//! rendered, and raw once a description has become a squash message. Bots read comments raw too. So
//! `markdown` parses it and writes it again with only harmless markup, and `orders` then breaks up
//! whatever would be an order in the raw text, in code as well.

mod check_status;
mod description;
mod drop_holds;
mod inline;
mod markdown;
mod orders;
mod run;
mod status;
mod test_runs;
#[cfg(test)]
mod tests;

pub(crate) use self::check_status::{CheckState, CheckStatus};
pub(crate) use self::description::{pull_request, title};
pub(crate) use self::drop_holds::drop_holds_command;
pub(crate) use self::status::{reply, status};
