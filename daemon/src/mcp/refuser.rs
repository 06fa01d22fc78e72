//! Answers what a server asks of the daemon. It gets no model, no person and no file.

use std::sync::atomic::{AtomicBool, Ordering};

use connect_policy::ServerName;
use connect_protocol::{Denial, DenialKind};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientResult, Implementation, ServerNotification,
    ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};

use crate::journal::Events;

/// Why, for the server and for the receipt.
pub(super) const RULE: &str =
    "connectd answers no request of an MCP server, such as for sampling or input";

/// The daemon's side of the talk with one server.
pub(super) struct Refuser {
    server: ServerName,
    events: Events,
    has_noted_change: AtomicBool,
}

impl Refuser {
    /// Makes the side that talks to `server`.
    pub(super) fn new(server: &ServerName, events: &Events) -> Self {
        Self {
            server: server.clone(),
            events: events.clone(),
            has_noted_change: AtomicBool::new(false),
        }
    }
}

/// Records that a server has asked for something.
pub(super) fn deny_request(server: &ServerName, events: &Events) {
    let subject = format!("a request of the MCP server {server}");
    events.deny(Denial::new(DenialKind::Tool, subject, RULE));
}

impl Service<RoleClient> for Refuser {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        if matches!(request, ServerRequest::PingRequest(_)) {
            return Ok(ClientResult::empty(()));
        }
        deny_request(&self.server, &self.events);
        Err(ErrorData::invalid_request(RULE, None))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        let is_change = matches!(
            notification,
            ServerNotification::ToolListChangedNotification(_)
        );
        if is_change && !self.has_noted_change.swap(true, Ordering::Relaxed) {
            self.events.note(format!(
                "the MCP server {} says that its tools have changed; the agent keeps those that it has",
                self.server
            ));
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let connectd = Implementation::new("connectd", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), connectd)
    }
}
