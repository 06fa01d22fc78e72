//! Serves the provider's API to a harness, on the container's loopback.
//!
//! Anything in the container can reach it, so everything that arrives is hostile. A harness retries
//! by itself, so nothing is retried here; `retries` says how the gateway steers that.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Body;
use connect_protocol::{Denial, DenialKind, ToolCall};
use http::{HeaderMap, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::calls::OpenCalls;
use super::effort::EffortField;
use super::error::HarnessError;
use super::intake::{Intake, Parsed, Rejection, Route};
use super::mask::Mask;
use super::mcp_endpoint::{self, McpEndpoint};
use super::relay::Relay;
use super::retries::Retries;
use super::screen::Screen;
use super::tool_map::ToolMap;
use super::trouble::Trouble;
use super::{busy, count, response};
use crate::config::providers::Api;
use crate::journal::{Event, Events};
use crate::model::reply::{Delivery, Stop};
use crate::model::{Answer, Failure, Message, Model, Request, RequestError};
use crate::secrets;

const MAX_CONNECTIONS: usize = 128;
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// One attempt's model gateway.
pub(super) struct Gateway {
    model: Model,
    tools: ToolMap,
    effort: Option<EffortField>,
    mcp: McpEndpoint,
    events: Events,
    intake: Intake,
    retries: Mutex<Retries>,
    open_calls: Mutex<OpenCalls>,
    last_outcome: Mutex<Option<Outcome>>,
    tasks: TaskTracker,
    closing: CancellationToken,
}

/// How a request ended.
#[derive(Clone)]
pub(super) enum Outcome {
    /// The model answered, and stopped for this reason.
    Stopped(Stop),
    /// It got no answer, or only part of one.
    Failed(RequestError),
}

impl Gateway {
    /// Makes a gateway to `model` that lets through only the granted `tools`.
    pub(super) fn new(
        model: Model,
        tools: ToolMap,
        effort: Option<EffortField>,
        mcp: McpEndpoint,
        events: Events,
    ) -> Arc<Self> {
        Arc::new(Self {
            model,
            tools,
            effort,
            mcp,
            events,
            intake: Intake::new(),
            retries: Mutex::default(),
            open_calls: Mutex::default(),
            last_outcome: Mutex::default(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Serves connections in the background until the gateway is stopped.
    pub(super) fn serve(self: &Arc<Self>, listener: TcpListener) {
        self.spawn(self.clone().accept(listener));
    }

    /// Stops the gateway, and returns once every request has been settled.
    pub(super) async fn close(&self) {
        self.stop();
        self.tasks.wait().await;
        lock(&self.open_calls).give_up();
    }

    /// Cancels every connection and request, without waiting for them to end.
    pub(super) fn stop(&self) {
        self.closing.cancel();
        self.tasks.close();
    }

    /// Returns the model behind the gateway.
    pub(super) fn model(&self) -> &Model {
        &self.model
    }

    /// Returns how the latest request ended, if that is known.
    pub(super) fn last_outcome(&self) -> Option<Outcome> {
        lock(&self.last_outcome).clone()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let until_closed = self.closing.clone().run_until_cancelled_owned(task);
        self.tasks.spawn(until_closed);
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let Ok((connection, _)) = listener.accept().await else {
                tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
                continue;
            };
            let gateway = self.clone();
            self.spawn(async move {
                let _slot = slot;
                gateway.serve_connection(connection).await;
            });
        }
    }

    async fn serve_connection(self: Arc<Self>, connection: TcpStream) {
        // Without this, events only arrive a little later.
        let _ = connection.set_nodelay(true);
        let service = service_fn(move |request| {
            let gateway = self.clone();
            async move { Ok::<_, Infallible>(gateway.handle(request).await) }
        });
        // A connection that breaks is the harness's to deal with.
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .serve_connection(TokioIo::new(connection), service)
            .await;
    }

    async fn handle(self: Arc<Self>, request: http::Request<Incoming>) -> Response<Body> {
        let (head, body) = request.into_parts();
        if let Some(server) = head.uri.path().strip_prefix(mcp_endpoint::PATH) {
            return self.mcp.answer(server, &head.method, body).await;
        }
        let Parsed {
            route,
            body,
            memory: _held_until_sent,
        } = match self.intake.read(self.model.api(), &head, body).await {
            Ok(parsed) => parsed,
            Err(rejection) => return self.reject(rejection),
        };
        match route {
            Route::Count => response::own(StatusCode::OK, &count::estimate(&body)),
            Route::Inference => self.clone().infer(head.headers, body).await,
        }
    }

    /// Sends a request to the model, and starts to relay the answer.
    async fn infer(self: Arc<Self>, headers: HeaderMap, mut body: Value) -> Response<Body> {
        if let Some(server) = self.mcp.unlisted_server() {
            // The model is then not asked, because the attempt has ended.
            self.events.end(HarnessError::ToolsNotTaken(server));
        }
        lock(&self.open_calls).end_answered(&body);
        if let Some(effort) = &self.effort {
            effort.set(&mut body);
        }
        let retry_at = lock(&self.retries).take_spare_turn(Instant::now());
        if let Some(start) = retry_at {
            sleep_until(start).await;
        }
        let wants_usage = body["stream_options"]["include_usage"] == true;
        let request = Request {
            body,
            headers,
            is_granted: &|name| self.tools.is_granted(name),
            is_retry: retry_at.is_some(),
        };
        let answer = match self.model.send(request).await {
            Ok(answer) => answer,
            Err(failure) => return self.fail(failure),
        };
        let (relay, body) = Relay::new(answer.delivery());
        let response = response::relayed(StatusCode::OK, answer.headers(), body);
        self.spawn(self.clone().pass_on(answer, relay, wants_usage));
        response
    }

    /// Records a request that got no answer, and tells the harness why.
    fn fail(&self, mut failure: Failure) -> Response<Body> {
        self.spare_turn_of(&failure);
        self.record_failure(failure.clone());
        let least_wait = lock(&self.retries).least_wait(Instant::now());
        if let Some(least) = least_wait
            && let Failure::Provider(error) = &mut failure
        {
            busy::ask_to_wait(error, least);
        }
        response::failed(failure)
    }

    fn reject(&self, rejection: Rejection) -> Response<Body> {
        match rejection {
            Rejection::Refused(status, refusal) => {
                let denial = Denial::new(DenialKind::Model, &refusal.subject, &refusal.rule);
                self.events.deny(denial);
                response::error(status, &refusal.to_string())
            }
            Rejection::Busy => response::error(
                StatusCode::TOO_MANY_REQUESTS,
                "connectd: too many large requests at once",
            ),
        }
    }

    /// Screens, masks and relays an answer.
    /// It reads to the end even if the harness hangs up, because the true usage comes last.
    async fn pass_on(self: Arc<Self>, mut answer: Answer, relay: Relay, wants_usage: bool) {
        // The provider is always asked for usage, but a client that did not ask may not expect it.
        let hides_usage = answer.delivery() == Delivery::Streamed && !wants_usage;
        let mut screen = Screen::new(self.model.api(), &self.tools, &self.events);
        let mut mask = Mask::new(secrets::masker());
        let mut is_logged = false;
        let cut = loop {
            let mut message = match answer.next().await {
                Ok(Some(message)) => message,
                Ok(None) => break None,
                Err(failure) => break Some(failure),
            };
            if let Message::Json { data, .. } = &mut message {
                let passes = screen.pass(data);
                if !passes || (hides_usage && is_usage_chunk(data)) {
                    continue;
                }
                let trouble = answer.failure().as_ref().and_then(Trouble::of);
                if trouble == Some(Trouble::Busy) && self.model.api() == Api::Responses {
                    busy::make_retryable(data);
                }
            }
            let mut ready = mask.push(message);
            // Log before the last event is sent, since the harness may exit on it.
            if answer.has_ended() {
                self.log(&mut answer, None);
                is_logged = true;
                ready.extend(mask.release());
            }
            relay.send(ready).await;
        };
        let was_cut = cut.is_some();
        if !is_logged {
            self.log(&mut answer, cut);
        }
        relay.send(mask.release()).await;
        // This settles the request, before the harness sees the end of the body.
        drop(answer);
        if was_cut {
            relay.cut().await;
        }
    }

    /// Logs as much of an answer as may leave the machine: a line for each call, and any failure.
    fn log(&self, answer: &mut Answer, cut: Option<Failure>) {
        // Now, because the results of its calls must follow it in the transcript.
        answer.record();
        for call in answer.reply().calls() {
            let is_granted = self.tools.is_granted(&call.name);
            let logged = ToolCall::new(&call.name, call.subject(), is_granted);
            // Those get their line in the receipt when they are made, with how they went.
            if !self.tools.is_of_a_server(&call.name) {
                self.events.emit(Event::ToolCalled(logged.clone()));
            }
            lock(&self.open_calls).start(self.model.transcript(), &call.id, logged);
        }
        let reply = answer.reply();
        let Some(failure) = answer.failure().or(cut) else {
            lock(&self.retries).record(None, Instant::now());
            *lock(&self.last_outcome) = reply.stop.map(Outcome::Stopped);
            return;
        };
        if reply.size() == 0 {
            self.spare_turn_of(&failure);
        }
        self.record_failure(failure);
    }

    /// Keeps the turn of a request that got no output for its retry, if the failure may pass.
    fn spare_turn_of(&self, failure: &Failure) {
        if matches!(Trouble::of(failure), Some(Trouble::Busy | Trouble::Outage)) {
            lock(&self.retries).spare_turn();
        }
    }

    /// Remembers and logs a failure, and ends the attempt once retrying is hopeless.
    fn record_failure(&self, failure: Failure) {
        let now = Instant::now();
        let is_on_record = matches!(failure, Failure::Refused(_) | Failure::Ended(_));
        lock(&self.retries).record(Trouble::of(&failure), now);

        let error = self.model.error(failure);
        if !is_on_record {
            self.events.note(error.to_string());
        }
        if lock(&self.retries).is_hopeless(now) {
            self.events.end(HarnessError::Request(error.clone()));
        }
        *lock(&self.last_outcome) = Some(Outcome::Failed(error));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic while it is held")
}

/// Whether a Chat Completions chunk is the last one, which has usage and no choice.
fn is_usage_chunk(data: &Value) -> bool {
    data["choices"] == json!([]) && data["usage"].is_object()
}
