//! Takes HTTP requests: checks the credential, the rate limit and the repository's name, and passes each on.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, Request};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use jiff::Timestamp;
use reqwest::Url;
use serde_json::{Value, json};

use super::access::{Caller, Need};
use super::api::graphql;
use super::call::{Answer, Call, Handled};
use super::pushes;
use super::routes::{self, Route};
use super::state::{FIRST_NAME, REPOSITORY_ID, RateLimit, State};
use super::transcript::Exchange;
use crate::git_server;

type Shared = Arc<Mutex<State>>;
type WithState = axum::extract::State<Shared>;

/// Serves the API, and git at all other addresses.
pub(super) fn router(state: Shared) -> Router {
    Router::new()
        .route("/api/{*path}", any(serve_api))
        .route("/storage/logs/{job}", get(serve_log))
        .fallback(serve_git)
        .with_state(state)
}

async fn serve_api(
    state: WithState,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut state = state.lock().unwrap();
    let url = Url::parse(&format!("{}{uri}", state.origin)).unwrap();
    let mut exchange = Exchange {
        user: None,
        request: format!("{method} {}", url.path().trim_start_matches("/api/v3")),
        operation: None,
        query: url.query_pairs().into_owned().collect(),
        body: serde_json::from_str(&body).unwrap_or_default(),
        status: 0,
        answer: Value::Null,
    };
    let (Ok(answer) | Err(answer)) = handle(&mut state, &mut exchange, url, &headers);
    exchange.status = answer.status;
    exchange.answer = answer.body.clone();
    state.transcript.exchanges.push(exchange);

    let mut response = match answer.body {
        Value::Null => ().into_response(),
        body => Json(body).into_response(),
    };
    *response.status_mut() = StatusCode::from_u16(answer.status).unwrap();
    for (name, value) in answer.headers {
        response.headers_mut().insert(name, value.parse().unwrap());
    }
    response
}

/// Answers a call, and notes in `exchange` whose it is and which operation.
fn handle(state: &mut State, exchange: &mut Exchange, url: Url, headers: &HeaderMap) -> Handled {
    let by_id = format!(" /repositories/{REPOSITORY_ID}");
    let by_name = format!(" /repos/{}", state.settings.name);
    let found = routes::find(&exchange.request.replace(&by_id, &by_name));
    let is_graphql = exchange.request == graphql::OPERATION;
    exchange.operation = match &found {
        Some((route, _)) => Some(route.0),
        None => is_graphql.then_some(graphql::OPERATION),
    };

    let caller = authenticate(state, headers)?;
    exchange.user = Some(caller.login().to_owned());
    if matches!(caller, Caller::Installation(_)) {
        check_rate_limit(state)?;
    }
    if is_graphql {
        return Ok(graphql::answer(state, &caller, &exchange.body));
    }

    let (Route(operation, need, handler), path) = found.ok_or_else(Answer::not_found)?;
    if let (Some(owner), Some(name)) = (path.get("owner"), path.get("repo")) {
        check_name(state, &format!("{owner}/{name}"), operation, &url)?;
    }
    if !caller.meets(*need) {
        return Err(Answer::refusal(
            403,
            "Resource not accessible by integration",
        ));
    }
    let call = Call {
        user: caller.login().to_owned(),
        url,
        path,
        body: exchange.body.clone(),
    };
    let answer = handler(state, &call)?;
    let loses = &mut state.settings.loses_answer_to;
    match loses.take_if(|lost| lost == operation) {
        Some(_) => Err(Answer::refusal(502, "Server Error")),
        None => Ok(answer),
    }
}

fn authenticate(state: &State, headers: &HeaderMap) -> Result<Caller, Answer> {
    if !headers.contains_key("user-agent") {
        return Err(Answer::refusal(403, "A User-Agent header is required"));
    }
    let header = headers.get("authorization");
    let header = header.and_then(|value| value.to_str().ok());
    let token = header.and_then(|header| header.strip_prefix("Bearer "));
    let caller = token.and_then(|token| Caller::with_token(state, token));
    caller.ok_or_else(|| Answer::refusal(401, "Bad credentials"))
}

fn check_rate_limit(state: &State) -> Result<(), Answer> {
    let now = Timestamp::now();
    match state.settings.rate_limit {
        Some(RateLimit::Primary(end)) if now < end => {
            let refusal = Answer::refusal(403, "API rate limit exceeded for installation");
            Err(refusal
                .header("x-ratelimit-limit", 5000)
                .header("x-ratelimit-remaining", 0)
                .header("x-ratelimit-reset", end.as_second()))
        }
        Some(RateLimit::Secondary(end)) if now < end => {
            let refusal = Answer::refusal(429, "You have exceeded a secondary rate limit");
            Err(refusal.header("retry-after", end.as_second() - now.as_second()))
        }
        _ => Ok(()),
    }
}

/// Refuses a name that is not the repository's. A call for its earlier name is redirected to its id.
fn check_name(state: &State, name: &str, operation: &str, url: &Url) -> Result<(), Answer> {
    if name.eq_ignore_ascii_case(&state.settings.name) {
        return Ok(());
    }
    if name != FIRST_NAME {
        return Err(Answer::not_found());
    }
    let by_id = format!("/repositories/{REPOSITORY_ID}");
    let location = url.as_str().replacen(&format!("/repos/{name}"), &by_id, 1);
    let status = if operation.starts_with("GET ") {
        301
    } else {
        307
    };
    let body = json!({"message": "Moved Permanently", "url": location});
    Err(Answer::new(status, body).header("location", location))
}

/// Serves a job's log, as the storage does to which the API redirects. That takes no token of GitHub's.
async fn serve_log(state: WithState, Path(id): Path<u64>, headers: HeaderMap) -> Response {
    if headers.contains_key("authorization") {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let state = state.lock().unwrap();
    let job = state.jobs.iter().find(|job| job.id == id);
    match job.and_then(|job| job.ending.as_ref()) {
        Some(ending) => ending.log.clone().into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// Serves git, under the repository's name and under its earlier one.
async fn serve_git(state: WithState, mut request: Request) -> Response {
    let (caller, root, name) = {
        let state = state.lock().unwrap();
        let token = git_server::password(&request);
        let caller = token.and_then(|token| Caller::with_token(&state, &token));
        let root = state.git.world.root().to_owned();
        (caller, root, state.settings.name.clone())
    };
    let Some(caller) = caller else {
        return git_server::ask_for_login();
    };
    let address = request.uri().to_string().replacen(".git/", "/", 1);
    let below = |name: &str| address.strip_prefix(&format!("/{name}/"));
    let Some(rest) = below(&name).or_else(|| below(FIRST_NAME)) else {
        return (StatusCode::NOT_FOUND, "Repository not found.").into_response();
    };

    let is_push = rest.ends_with("git-receive-pack");
    let need = if is_push { Need::Write } else { Need::Read };
    if !caller.meets(need("contents")) {
        let refusal = "Write access to repository not granted.";
        return (StatusCode::FORBIDDEN, refusal).into_response();
    }
    let sends_commits = is_push && request.method() == Method::POST;
    *request.uri_mut() = format!("/remote.git/{rest}").parse().unwrap();
    let response = git_server::serve(root, caller.login(), request).await;
    if sends_commits {
        pushes::notice(&mut state.lock().unwrap(), caller.login());
    }
    response
}
