//! Serves repositories over HTTP, with git's own backend.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Serves the repositories below `root` for fetch and push.
///
/// With a `token`, every request needs it as the password of basic authentication.
pub fn router(root: &Path, token: Option<&str>) -> Router {
    let root = root.to_owned();
    let token = token.map(str::to_owned);
    Router::new().fallback(async move |request: Request| {
        if token.is_some() && password(&request) != token {
            return ask_for_login();
        }
        serve(root, "test", request).await
    })
}

/// Answers one request of git's for `user`, whom the repository's hooks see as `REMOTE_USER`.
pub(crate) async fn serve(root: PathBuf, user: &str, request: Request) -> Response {
    cgi_response(&run_backend(root, user, request).await)
}

/// Returns the password of a request's basic authentication.
pub(crate) fn password(request: &Request) -> Option<String> {
    let header = request.headers().get("authorization")?.to_str().ok()?;
    let encoded = header.strip_prefix("Basic ")?;
    let login = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let (_, password) = login.split_once(':')?;
    Some(password.to_owned())
}

/// Returns the answer that has git send its credentials.
pub(crate) fn ask_for_login() -> Response {
    Response::builder()
        .status(401)
        .header("www-authenticate", "Basic realm=\"git\"")
        .body(Body::empty())
        .unwrap()
}

/// Runs `git http-backend` as a CGI program, and returns what it printed.
async fn run_backend(root: PathBuf, user: &str, request: Request) -> Vec<u8> {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let header = |name| match head.headers.get(name) {
        Some(value) => value.to_str().unwrap(),
        None => "",
    };
    let mut child = Command::new("git")
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", root)
        .envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", user),
            ("REQUEST_METHOD", head.method.as_str()),
            ("PATH_INFO", head.uri.path()),
            ("QUERY_STRING", head.uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    tokio::spawn(async move { stdin.write_all(&body).await });
    child.wait_with_output().await.unwrap().stdout
}

/// Turns a CGI program's output, which is headers, an empty line and a body, into a response.
fn cgi_response(output: &[u8]) -> Response {
    const EMPTY_LINE: &[u8] = b"\r\n\r\n";
    let mut windows = output.windows(EMPTY_LINE.len());
    let head_length = windows.position(|bytes| bytes == EMPTY_LINE).unwrap();
    let head = str::from_utf8(&output[..head_length]).unwrap();
    let body = output[head_length + EMPTY_LINE.len()..].to_vec();

    let mut response = Response::builder();
    for line in head.lines() {
        response = match line.split_once(": ") {
            Some(("Status", status)) => response.status(&status[..3]),
            Some((name, value)) => response.header(name, value),
            None => response,
        };
    }
    response.body(body.into()).unwrap()
}
