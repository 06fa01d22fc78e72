//! Has an attempt's servers at hand for as long as its phase runs.

use std::sync::Arc;

use connect_policy::{McpGrant, Transport};
use connect_protocol::Reason;
use futures_util::TryFutureExt;
use futures_util::future::{join_all, try_join_all};
use rmcp::model::Tool;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, TIME_TO_EXIT};
use super::error::Fault;
use super::http::Link;
use super::stdio::{Pipes, Program};
use super::tools::McpTools;
use crate::deadline::Deadline;
use crate::journal::Events;
use crate::sandbox::{SandboxContext, Sandboxes};

/// The way to one server.
enum Way {
    Http(Box<Link>),
    Stdio(oneshot::Receiver<Pipes>),
}

/// Lists the tools of the grant's servers, and then does `work` with them.
///
/// It returns once the servers' containers are gone. As with a sandbox, end the attempt to cut it short.
pub(crate) async fn with_tools<T>(
    sandboxes: &Sandboxes<'_>,
    deadline: &Deadline,
    work: impl AsyncFnOnce(Arc<McpTools>) -> Result<T, Reason>,
) -> Result<T, Reason> {
    let context = sandboxes.context();
    let mut ways = Vec::new();
    let mut programs = Vec::new();
    for (index, grant) in context.grant.mcp.iter().enumerate() {
        ways.push(match &grant.server.transport {
            Transport::Http(server) => Way::Http(Box::new(Link::new(grant, server, context)?)),
            Transport::Stdio(server) => {
                let (pipes, receiver) = oneshot::channel();
                programs.push(Program {
                    index,
                    grant,
                    server,
                    pipes,
                });
                Way::Stdio(receiver)
            }
        });
    }

    let done = CancellationToken::new();
    let programs: Vec<_> = programs
        .into_iter()
        .map(|it| it.run(sandboxes, deadline, &done))
        .collect();
    let working = async {
        let _stops_the_programs = done.drop_guard_ref();
        let listed = tokio::select! {
            listed = list_tools(context, &mut ways) => listed,
            reason = context.events.ended() => Err(reason),
        };
        let tools = Arc::new(listed.inspect_err(|reason| context.events.end(reason.clone()))?);
        // A server exits when its input closes, so it is told to stop before the tools go.
        let worked = work(tools.clone()).await;
        done.cancel();
        tools.close().await;
        worked
    };
    let (worked, _) = tokio::join!(working, join_all(programs));
    worked
}

/// Opens the talk with every server at once, and takes their tools.
async fn list_tools(context: &SandboxContext<'_>, ways: &mut [Way]) -> Result<McpTools, Reason> {
    let mut opening = Vec::new();
    for (grant, way) in context.grant.mcp.iter().zip(ways) {
        let name = &grant.server.name;
        opening.push(open(grant, way, &context.events).map_err(|fault| fault.of(name)));
    }
    let mut tools = McpTools::new(context);
    for (connection, offered) in try_join_all(opening).await? {
        tools.add(connection, offered)?;
    }
    Ok(tools)
}

async fn open(
    grant: &McpGrant,
    way: &mut Way,
    events: &Events,
) -> Result<(Connection, Vec<Tool>), Fault> {
    let started = match way {
        Way::Http(link) => return link.open(grant).await,
        Way::Stdio(started) => started,
    };
    let Ok(pipes) = started.await else {
        // Its program has not started, and ends the attempt with the cause.
        return std::future::pending().await;
    };
    let opened = pipes.open(grant, events).await;
    if matches!(opened, Err(Fault::NoList(_))) {
        sleep(TIME_TO_EXIT).await;
    }
    opened
}
