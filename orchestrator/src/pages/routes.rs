//! Lists the pages' addresses, and wraps their handlers in middleware.

use std::sync::Arc;

use axum::extract::Request;
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use axum::{Extension, Router};
use tokio::sync::Semaphore;

use super::visitor::Visitor;
use super::{
    artefact, assets, audit, connect, conversation, designs, guard, log, login, people, receipt,
    run, runs, runtime, session, sign_in, spend, start, tokens,
};
use crate::app::App;
use crate::error::Error;
use crate::{anonymous, offload};

/// How many pages are rendered at a time, which bounds the threads and the memory that they take.
static RENDER_SLOTS: Semaphore = Semaphore::const_new(8);

/// Returns the router of all pages.
pub(crate) fn router(app: Arc<App>) -> Router {
    let private = private_pages()
        .router
        .fallback(async || Error::NotFound("there is no such page".to_owned()))
        .layer(from_fn(render_in_slot))
        .layer(from_fn_with_state(app.clone(), session::admit));
    let public = public_pages()
        .router
        .route_layer(from_fn_with_state(sign_in::MAX_FORM, anonymous::buffer))
        .with_state(app.clone());
    private
        .merge(public)
        .layer(from_fn_with_state(app, guard::guard))
}

/// Lists the method and the path of every page.
pub(crate) fn routes() -> Vec<&'static str> {
    [public_pages().routes, private_pages().routes].concat()
}

/// The pages that need no session.
fn public_pages() -> Pages<Arc<App>> {
    Pages::new()
        .page("GET /sign-in", sign_in::show)
        .page("POST /sign-in", sign_in::submit)
        .page("GET /sign-in/start", sign_in::provider::start)
        .page("GET /sign-in/callback", sign_in::provider::callback)
        .page("GET /assets/{name}", assets::serve)
}

/// The pages that need a session. They have no state, so their handlers reach only what `access`
/// allows.
fn private_pages() -> Pages<()> {
    Pages::new()
        .page("GET /", home)
        .page("GET /runs", runs::list)
        .page("GET /runs/new", start::show)
        .page("POST /runs/new", start::submit)
        .page("GET /runs/{id}", run::show)
        .page("POST /runs/{id}", run::submit)
        .page("GET /runs/{id}/task", run::download_task)
        .page("GET /attempts/{id}/artefact", artefact::show)
        .page("GET /attempts/{id}/artefact/download", artefact::download)
        .page("GET /attempts/{id}/conversation", conversation::show)
        .page("GET /attempts/{id}/conversation/more", conversation::more)
        .page("GET /attempts/{id}/log", log::show)
        .page("GET /attempts/{id}/log/more", log::more)
        .page("GET /attempts/{id}/log/download", log::download)
        .page("GET /attempts/{id}/receipt", receipt::show)
        .page("GET /attempts/{id}/receipt/download", receipt::download)
        .page("GET /attempts/{id}/attestation", receipt::attestation)
        .page("GET /designs", designs::list)
        .page("GET /designs/{name}", designs::show)
        .page("GET /designs/{name}/compare", designs::compare::show)
        .page("GET /design-editor", designs::editor::show)
        .page("POST /design-editor", designs::editor::submit)
        .page("POST /design-editor/check", designs::editor::check)
        .page("GET /runtime", runtime::list)
        .page("POST /runtime", runtime::submit)
        .page("GET /connect", connect::show)
        .page("POST /connect", connect::submit)
        .page("GET /spend", spend::show)
        .page("GET /spend/download", spend::download)
        .page("GET /audit", audit::list)
        .page("GET /tokens", tokens::list)
        .page("POST /tokens", tokens::submit)
        .page("GET /people", people::list)
        .page("POST /people", people::submit)
        .page("GET /terminal", login::show)
        .page("POST /terminal", login::submit)
        .page("POST /sign-out", sign_in::sign_out)
}

/// A router, with the list of its routes.
struct Pages<S> {
    router: Router<S>,
    routes: Vec<&'static str>,
}

impl<S: Clone + Send + Sync + 'static> Pages<S> {
    fn new() -> Self {
        Self {
            router: Router::new(),
            routes: Vec::new(),
        }
    }

    /// Adds a page. `route` is a method and a path.
    fn page<T: 'static>(mut self, route: &'static str, handler: impl Handler<T, S>) -> Self {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        let method: Method = method.parse().expect("a method");
        let method = MethodFilter::try_from(method).expect("a method that axum routes");
        self.router = self.router.route(path, on(method, handler));
        self.routes.push(route);
        self
    }
}

async fn home(Extension(visitor): Extension<Visitor>) -> Response {
    visitor.redirect("/runs")
}

/// Waits for a slot, and renders the page off the async threads. The visitor has been admitted and
/// the form has been read by now, so a slow sender holds no slot.
async fn render_in_slot(request: Request, next: Next) -> Response {
    let _slot = RENDER_SLOTS.acquire().await;
    offload::request(request, next).await
}
