//! Talks to one server: agrees on a revision of the protocol, lists its tools, and calls them.

use std::time::Duration;

use connect_policy::McpGrant;
use rmcp::model::{CallToolRequestParams, CallToolResponse, JsonObject, ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::IntoTransport;
use rmcp::{RoleClient, ServiceError};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::causes;
use super::error::Fault;
use super::output::ToolOutput;
use super::quota::Quota;
use super::refuser::{self, Refuser};
use crate::journal::{Events, one_line};

/// The most bytes in one message from a server.
pub(super) const LARGEST_MESSAGE: usize = 8 << 20;
/// How long a talk that broke waits for its server's exit, which says more than a closed pipe.
pub(super) const TIME_TO_EXIT: Duration = Duration::from_secs(5);
/// How long the end of an attempt waits for a server to hear of it.
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);
/// The most pages in a server's list of tools.
const MOST_PAGES: usize = 100;

/// A server that has answered. Dropping it hangs up.
pub(super) struct Connection {
    pub(super) grant: McpGrant,
    /// The revision of the protocol that it speaks.
    pub(super) revision: String,
    /// Held throughout a call, so that each has the whole deadline and quota to itself.
    service: Mutex<RunningService<RoleClient, Refuser>>,
    quota: Quota,
    events: Events,
}

impl Connection {
    /// Opens the talk over `transport`, and returns it with all the tools that the server has.
    pub(super) async fn open<E: std::error::Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        grant: &McpGrant,
        quota: Quota,
        events: &Events,
    ) -> Result<(Self, Vec<Tool>), Fault> {
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let refuser = Refuser::new(&grant.server.name, events);
        let opening = async {
            let service = serve_client_with_lifecycle(refuser, transport, lifecycle).await;
            let service = service.map_err(|error| Fault::NoList(causes::of_opening(&error)))?;
            let tools = service.list_all_tools_with_max_pages(MOST_PAGES).await;
            let tools = tools.map_err(|error| Fault::NoList(causes::of_request(&error)))?;
            Ok((service, tools.items))
        };
        let limit = grant.server.timeout;
        let opened = timeout(limit.0, opening).await;
        let (service, tools) = opened.unwrap_or(Err(Fault::Slow(limit)))?;

        let revision = service
            .peer_info()
            .map(|it| it.protocol_version.to_string());
        let connection = Self {
            grant: grant.clone(),
            revision: one_line(&revision.unwrap_or_default(), 20),
            service: Mutex::new(service),
            quota,
            events: events.clone(),
        };
        Ok((connection, tools))
    }

    /// Calls the tool that the server knows as `name`. An error is text for the model.
    pub(super) async fn call(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> Result<ToolOutput, String> {
        let service = self.service.lock().await;
        self.quota.renew();
        let server = &self.grant.server;
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        // Dropping the call tells the server that it is cancelled.
        let Ok(answer) = timeout(server.timeout.0, service.call_tool_once(request)).await else {
            return Err(format!(
                "the server did not answer within {}; the call may have taken effect all the same",
                server.timeout
            ));
        };
        match answer {
            Ok(CallToolResponse::Complete(result)) => ToolOutput::of(result),
            Ok(CallToolResponse::InputRequired(_)) => {
                refuser::deny_request(&server.name, &self.events);
                Err("the server asked for input, which it does not get".to_owned())
            }
            Ok(_) => Err("the server answered with something other than a result".to_owned()),
            Err(ServiceError::McpError(error)) => Err(one_line(&error.message, 2000)),
            Err(error)
                if self.quota.received() > LARGEST_MESSAGE || causes::was_too_large(&error) =>
            {
                Err("the result is larger than 8 MiB; ask for less".to_owned())
            }
            Err(error) => {
                self.wait_for_exit_after(&error).await;
                let cause = causes::of_request(&error);
                Err(format!(
                    "the call broke off, and may have taken effect all the same: {cause}"
                ))
            }
        }
    }

    /// Ends the session of a server over HTTP, which would otherwise keep it.
    pub(super) async fn close(&self) {
        if self.grant.server.stdio().is_none() {
            let closing = async { self.service.lock().await.close().await };
            // The attempt's work is done, whatever the server makes of this.
            let _ = timeout(TIME_TO_CLOSE, closing).await;
        }
    }

    /// Gives a stdio server whose pipes have closed the time to exit, which ends the attempt.
    async fn wait_for_exit_after(&self, error: &ServiceError) {
        let has_closed = matches!(
            error,
            ServiceError::TransportClosed | ServiceError::TransportSend(_)
        );
        if has_closed && self.grant.server.stdio().is_some() {
            sleep(TIME_TO_EXIT).await;
        }
    }
}
