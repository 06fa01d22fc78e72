//! Routes `/healthz` and `/metrics`, and counts the server's responses.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use super::{fleet_gauges, health};
use crate::app::{App, AppState};

const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Returns the routes of the metrics port, which need no token.
pub(crate) fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/healthz", get(health::answer))
        .route("/metrics", get(metrics))
        .with_state(app)
}

/// Counts the responses of the public `router`, and adds the health check for load balancers.
pub(crate) fn observe(router: Router, app: Arc<App>) -> Router {
    let counter = middleware::map_response_with_state(app.clone(), count_response);
    router
        .layer(counter)
        .route("/healthz", get(health::answer).with_state(app))
}

async fn count_response(State(app): AppState, response: Response) -> Response {
    app.metrics.count_response(response.status());
    response
}

async fn metrics(State(app): AppState) -> Response {
    let mut registry = app.metrics.registry();
    add_gauges(&app, &mut registry).await;

    let mut text = String::new();
    match prometheus_client::encoding::text::encode(&mut text, &registry) {
        Ok(()) => ([(CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Adds the values that are read anew for each scrape. The fleet's are left out if the database
/// does not answer.
async fn add_gauges(app: &App, registry: &mut Registry) {
    let load = match timeout(DATABASE_TIMEOUT, app.store.load()).await {
        Ok(Ok(load)) => Some(load),
        Ok(Err(_)) | Err(_) => None,
    };
    let waiting = app.waiting_devices.waiting().len();

    let mut gauge = |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
    gauge(
        "database_up",
        "Whether the database answered this scrape",
        i64::from(load.is_some()),
    );
    gauge(
        "devices_waiting",
        "Devices that ask this replica for work",
        i64::try_from(waiting).unwrap_or(i64::MAX),
    );
    if let Some(load) = load {
        fleet_gauges::add(&load, registry);
    }
}
