//! Builds the API's router and its OpenAPI document together, so that the two cannot differ.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{MethodFilter, MethodRouter, on};
use connect_protocol::{Problem, VERSION};
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::middleware;
use super::signature::Signature;
use crate::anonymous;
use crate::app::App;

/// The limit on a request's body.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    /// At most this many bytes, which are read once the sender is authenticated.
    Bytes(usize),
    /// At most this many bytes, which are read before the sender is known; see [`anonymous`].
    Anonymous(usize),
    /// The handler reads the body as it arrives, and sets the limit. There is no deadline.
    Streamed,
}

impl Limit {
    fn bytes(self) -> Option<usize> {
        match self {
            Self::Bytes(bytes) | Self::Anonymous(bytes) => Some(bytes),
            Self::Streamed => None,
        }
    }
}

/// The API's routes, and the OpenAPI document that describes them.
pub(super) struct Api {
    /// The calls of people. They have no state, so their handlers reach only what `access` allows.
    pub for_people: Router,
    /// The calls of devices, forges and strangers.
    pub for_machines: Router<Arc<App>>,
    pub document: Value,
}

/// Collects calls into an [`Api`].
pub(super) struct ApiBuilder {
    for_people: Router,
    for_machines: Router<Arc<App>>,
    /// The document's `paths` object.
    paths: Value,
    schemas: SchemaGenerator,
}

impl Default for ApiBuilder {
    fn default() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Self {
            for_people: Router::new(),
            for_machines: Router::new(),
            paths: json!({}),
            schemas: settings.into_generator(),
        }
    }
}

impl ApiBuilder {
    /// Adds a call that needs a person's token. `route` is a method and a path below `/api/v1`, such
    /// as `GET /runs/{id}`.
    pub(super) fn person<H, T: 'static, Arguments>(
        mut self,
        route: &str,
        limit: Limit,
        handler: H,
        summary: &str,
    ) -> Self
    where
        H: Handler<T, ()> + Signature<Arguments>,
    {
        let (method, path) = self.describe::<H, Arguments>(route, limit, summary);
        let endpoint = add_middleware(on(method, handler), limit);
        self.for_people = self.for_people.route(&path, endpoint);
        self
    }

    /// Adds a call whose handler checks the caller itself.
    pub(super) fn machine<H, T: 'static, Arguments>(
        mut self,
        route: &str,
        limit: Limit,
        handler: H,
        summary: &str,
    ) -> Self
    where
        H: Handler<T, Arc<App>> + Signature<Arguments>,
    {
        let (method, path) = self.describe::<H, Arguments>(route, limit, summary);
        let endpoint = add_middleware(on(method, handler), limit);
        self.for_machines = self.for_machines.route(&path, endpoint);
        self
    }

    /// Adds a call to the document, and returns its method and its whole path.
    fn describe<H: Signature<Arguments>, Arguments>(
        &mut self,
        route: &str,
        limit: Limit,
        summary: &str,
    ) -> (MethodFilter, String) {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        let path = format!("/api/v1{path}");
        let operation = self.operation::<H, Arguments>(&path, limit, summary);
        self.paths[&path][method.to_lowercase()] = operation;
        (method_filter(method), path)
    }

    /// Completes the document with the security schemes and the schemas that the calls use.
    pub(super) fn finish(mut self) -> Api {
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "connect-orchestrator", "version": VERSION},
            "paths": self.paths,
            "components": {
                "securitySchemes": security_schemes(),
                "schemas": self.schemas.take_definitions(true),
            },
        });
        Api {
            for_people: self.for_people,
            for_machines: self.for_machines,
            document,
        }
    }

    /// Returns the document's operation object for the handler `H`.
    fn operation<H: Signature<Arguments>, Arguments>(
        &mut self,
        path: &str,
        limit: Limit,
        summary: &str,
    ) -> Value {
        let problem = self.schemas.subschema_for::<Problem>();
        let mut operation = json!({
            "summary": summary,
            "operationId": operation_id::<H>(),
            "security": [],
            "parameters": path_parameters(path),
            "responses": {
                "default": {
                    "description": "A refusal",
                    "content": {"application/json": {"schema": problem}},
                },
            },
        });
        H::describe(&mut operation, &mut self.schemas);
        if let Some(bytes) = limit.bytes()
            && let Some(body) = operation.get_mut("requestBody")
        {
            body["description"] = format!("At most {} KiB.", bytes / 1024).into();
        }
        operation
    }
}

fn method_filter(method: &str) -> MethodFilter {
    let method: Method = method.parse().expect("a method");
    MethodFilter::try_from(method).expect("a method that axum routes")
}

/// Wraps a handler in its middleware. The layer that is added last sees a request first.
fn add_middleware<S>(endpoint: MethodRouter<S>, limit: Limit) -> MethodRouter<S>
where
    S: Clone + Send + Sync + 'static,
{
    let mut endpoint = endpoint.layer(from_fn(middleware::offload_unless_small));
    if let Limit::Anonymous(bytes) = limit {
        endpoint = endpoint.layer(from_fn_with_state(bytes, anonymous::buffer));
    }
    if let Some(bytes) = limit.bytes() {
        endpoint = endpoint.layer((DefaultBodyLimit::max(bytes), from_fn(middleware::deadline)));
    }
    endpoint
}

/// Returns the handler's module below `api` and its name, such as `runs_start`.
fn operation_id<H>() -> String {
    let full_path = std::any::type_name::<H>();
    let path = full_path.rsplit("api::").next().unwrap_or_default();
    let module = path.split("::").next().unwrap_or_default();
    let function = path.rsplit("::").next().unwrap_or_default();
    format!("{module}_{function}")
}

/// Describes each `{name}` in a path.
fn path_parameters(path: &str) -> Vec<Value> {
    let mut parameters = Vec::new();
    for segment in path.split('/') {
        if let Some(rest) = segment.strip_prefix('{')
            && let Some(name) = rest.strip_suffix('}')
        {
            parameters.push(json!({
                "name": name,
                "in": "path",
                "required": true,
                "schema": {"type": "string"},
            }));
        }
    }
    parameters
}

fn security_schemes() -> Value {
    let bearer =
        |description| json!({"type": "http", "scheme": "bearer", "description": description});
    json!({
        "admin": bearer("The data folder's admin-token, or a named or personal token with the role `admin`."),
        "developer": bearer("A token with the role `developer` or `admin`."),
        "viewer": bearer("A token with any role."),
        "device": bearer("What pairing returns."),
        "enrolment": bearer("A pairing token: one that an admin has made, or a pool's."),
        "signature": {"type": "apiKey", "in": "header", "name": "X-Hub-Signature-256"},
    })
}
