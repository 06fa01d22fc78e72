//! Reaches a server over streamable HTTP.
//!
//! The HTTP client cannot be given a dialler. So it connects to a socket in the attempt's scratch folder, and a
//! relay there passes each connection on through the one dialler. TLS runs from the client to the server.

use std::io;
use std::os::fd::AsRawFd;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use connect_policy::{HttpServer, McpGrant};
use connect_protocol::Reason;
use fs_err::File;
use rmcp::model::Tool;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::io::{AsyncRead, copy};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio_util::io::InspectReader;
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connection, LARGEST_MESSAGE};
use super::error::{Fault, cause};
use super::quota::Quota;
use crate::egress::credential_header;
use crate::journal::{Event, Events};
use crate::net::{Net, Route};
use crate::sandbox::SandboxContext;

/// The way to one server. Dropping it cuts its connections, and adds them to the receipt.
pub(super) struct Link {
    server: HttpServer,
    relay: Arc<Relay>,
    client: reqwest::Client,
    events: Events,
    _relaying: AbortOnDropHandle<()>,
    /// The socket's path leads through this descriptor, because the folder's own may be too long for one.
    _folder: File,
}

/// What the connections to one server share.
struct Relay {
    net: Net,
    route: Route,
    quota: Quota,
    /// Why the server could not be dialled. The client sees only a connection that closes.
    failure: OnceLock<String>,
    connections: AtomicU64,
    sent: AtomicU64,
    received: AtomicU64,
}

impl Link {
    /// Reads the server's credential, and starts the relay. Nothing is dialled yet.
    pub(super) fn new(
        grant: &McpGrant,
        server: &HttpServer,
        context: &SandboxContext<'_>,
    ) -> Result<Self, Reason> {
        let name = &grant.server.name;
        let unusable = |error: &dyn std::error::Error| Fault::Machine(cause(error)).of(name);
        let headers = credential_header(
            &server.rule,
            &context.config.credentials,
            context.repository,
        )?;

        let folder = File::open(&context.scratch.root).map_err(|error| unusable(&error))?;
        let socket = format!("/proc/self/fd/{}/mcp-{name}", folder.as_raw_fd());
        let listener = UnixListener::bind(&socket).map_err(|error| unusable(&error))?;
        let builder = context
            .net
            .http_client()
            .map_err(|error| unusable(&error))?;
        let client = builder.unix_socket(socket).default_headers(headers).build();
        let client = client.map_err(|error| unusable(&error))?;

        let relay = Arc::new(Relay {
            net: context.net.clone(),
            route: Route::new(&server.rule, &server.host),
            quota: Quota::new(name, &context.events),
            failure: OnceLock::new(),
            connections: AtomicU64::new(0),
            sent: AtomicU64::new(0),
            received: AtomicU64::new(0),
        });
        Ok(Self {
            server: server.clone(),
            _relaying: AbortOnDropHandle::new(tokio::spawn(relay.clone().serve(listener))),
            relay,
            client,
            events: context.events.in_sandbox(&server.rule.name),
            _folder: folder,
        })
    }

    /// Opens the talk with the server, and returns it with all its tools.
    pub(super) async fn open(&self, grant: &McpGrant) -> Result<(Connection, Vec<Tool>), Fault> {
        let settings = StreamableHttpClientTransportConfig::with_uri(self.server.url.as_str())
            .max_json_response_size(LARGEST_MESSAGE)
            .max_sse_event_size(LARGEST_MESSAGE);
        let transport = StreamableHttpClientTransport::with_client(self.client.clone(), settings);
        let quota = self.relay.quota.clone();
        let opened = Connection::open(transport, grant, quota, &self.events).await;
        opened.map_err(|fault| match self.relay.failure.get() {
            Some(why) => Fault::Unreachable(why.clone()),
            None => fault,
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let total = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        if total(&self.relay.connections) == 0 {
            return;
        }
        self.events
            .emit(Event::Connected(connect_protocol::Connection {
                host: self.server.host.to_string(),
                port: self.server.rule.port,
                rule: self.server.rule.name.clone(),
                count: total(&self.relay.connections),
                bytes_sent: total(&self.relay.sent),
                bytes_received: total(&self.relay.received),
                sandbox: None,
            }));
    }
}

impl Relay {
    async fn serve(self: Arc<Self>, listener: UnixListener) {
        let mut open = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            while open.try_join_next().is_some() {}
            open.spawn(self.clone().pass_on(client));
        }
    }

    /// Dials the server, and copies both ways until either side hangs up.
    async fn pass_on(self: Arc<Self>, mut client: UnixStream) -> io::Result<u64> {
        let mut server = match self.net.dial(&self.route).await {
            Ok(server) => server,
            Err(error) => {
                self.failure.get_or_init(|| cause(&error));
                return Ok(0);
            }
        };
        self.connections.fetch_add(1, Ordering::Relaxed);
        let (from_client, mut to_client) = client.split();
        let (from_server, mut to_server) = server.split();
        let mut from_client = pin!(counted(from_client, &self.sent));
        let mut from_server = pin!(counted(self.quota.watch(from_server), &self.received));
        tokio::select! {
            ended = copy(&mut from_client, &mut to_server) => ended,
            ended = copy(&mut from_server, &mut to_client) => ended,
        }
    }
}

fn counted(source: impl AsyncRead, total: &AtomicU64) -> impl AsyncRead {
    InspectReader::new(source, |bytes| {
        total.fetch_add(bytes.len() as u64, Ordering::Relaxed);
    })
}
