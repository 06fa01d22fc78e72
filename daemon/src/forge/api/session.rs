//! Makes authenticated calls to a forge's API, and repeats those that are safe to repeat.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use connect_client::{BaseUrl, read_bounded};
use reqwest::header::HeaderMap;
use reqwest::{Method, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::rate_limit;
use crate::forge::error::{CallError, ForgeError};
use crate::net::Net;

pub(super) const DEADLINE: Duration = Duration::from_secs(60);
const MAX_RESPONSE: usize = 32 << 20;
/// The longest that one call waits for rate limits in all. A longer wait is the caller's to decide on.
const PATIENCE: Duration = Duration::from_secs(15);

/// The parameters of a URL's query.
pub(in crate::forge) type Query<'a> = &'a [(&'a str, &'a str)];

/// Takes a line that tells a person why a call is waiting.
pub(in crate::forge) type Notes = Arc<dyn Fn(String) + Send + Sync>;

/// A forge's API and the token for it.
#[derive(Clone)]
pub(in crate::forge) struct Session {
    pub net: Net,
    pub http: reqwest::Client,
    pub api: BaseUrl,
    pub token: SecretString,
    /// Names whoever the forge counts the calls against. It holds no secret.
    pub account: String,
    /// The parameter and the value that ask for the longest pages.
    pub page_size: (&'static str, &'static str),
    pub notes: Notes,
}

/// A successful answer.
pub(in crate::forge) struct Answer<T> {
    pub headers: HeaderMap,
    pub body: T,
}

impl Session {
    /// Reads `path`, which is below the API's address.
    pub(in crate::forge) async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
    ) -> Result<T, ForgeError> {
        Ok(self.call(Method::GET, self.url(path), None).await?.body)
    }

    /// Creates something at `path`. The call is not repeated after a fault, or it could be done twice.
    pub(in crate::forge) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &Value,
    ) -> Result<T, ForgeError> {
        let answer = self.call(Method::POST, self.url(path), Some(body)).await?;
        Ok(answer.body)
    }

    /// Changes what is at `path`.
    pub(in crate::forge) async fn patch(&self, path: &str, body: &Value) -> Result<(), ForgeError> {
        self.send(&Method::PATCH, &self.url(path), Some(body))
            .await?;
        Ok(())
    }

    /// Deletes what is at `path`.
    pub(in crate::forge) async fn delete(
        &self,
        path: &str,
        body: Option<&Value>,
    ) -> Result<(), ForgeError> {
        self.send(&Method::DELETE, &self.url(path), body).await?;
        Ok(())
    }

    /// Appends `path` to the API's address, with each of its parts escaped.
    pub(in crate::forge) fn url(&self, path: &str) -> Url {
        self.url_of_parts(path.split_terminator('/'))
    }

    /// Appends these parts to the API's address. A slash within one is escaped too.
    pub(in crate::forge) fn url_of_parts<'a>(
        &self,
        parts: impl IntoIterator<Item = &'a str>,
    ) -> Url {
        let mut url = self.api.url().clone();
        url.path_segments_mut()
            .expect("an HTTP address")
            .pop_if_empty()
            .extend(parts);
        url
    }

    /// Makes a call to an address on the API's host, and reads the answer as JSON.
    pub(in crate::forge) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Answer<T>, ForgeError> {
        let failed = |cause| call_failed(&method, &url, cause);
        let response = self.send(&method, &url, body).await?;
        let headers = response.headers().clone();
        let bytes = read_body(response).await.map_err(failed)?;
        match serde_json::from_slice(&bytes) {
            Ok(body) => Ok(Answer { headers, body }),
            Err(error) => Err(failed(CallError::UnexpectedAnswer(error))),
        }
    }

    /// Notes the rate limit that an answer with these headers told of, and returns the error for it.
    pub(in crate::forge) fn rate_limited(&self, headers: &HeaderMap) -> ForgeError {
        let wait = rate_limit::wait_asked_for(headers);
        rate_limit::begin(&self.account, wait);
        ForgeError::RateLimited(wait)
    }

    /// Sends a request until it succeeds, through short rate limits and, if that is safe, through faults.
    pub(super) async fn send(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<Response, ForgeError> {
        let mut patience = PATIENCE;
        loop {
            while let Some(wait) = rate_limit::left(&self.account) {
                let limited = ForgeError::RateLimited(wait);
                let Some(rest) = patience.checked_sub(wait) else {
                    return Err(limited);
                };
                patience = rest;
                (self.notes)(format!("waiting, because {limited}"));
                tokio::time::sleep(wait).await;
            }
            let answer = (|| self.send_once(method, url, body))
                .retry(ExponentialBuilder::default())
                .when(|error| method != Method::POST && error.is_transient())
                .await;
            if !matches!(answer, Err(ForgeError::RateLimited(_))) {
                return answer;
            }
        }
    }

    async fn send_once(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<Response, ForgeError> {
        let failed = |cause| call_failed(method, url, cause);
        let mut request = self
            .http
            .request(method.clone(), url.clone())
            .timeout(DEADLINE)
            .bearer_auth(self.token.expose_secret())
            .header("accept", "application/json");
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(broken).map_err(failed)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }

        let headers = response.headers().clone();
        if status.is_redirection()
            && let Some(location) = rate_limit::text(&headers, "location")
            && let Ok(location) = url.join(location)
        {
            return Err(failed(CallError::Redirected(Box::new(location))));
        }
        let refusal = read_body(response).await.map_err(failed)?;
        if rate_limit::is_reached(status, &headers, &refusal) {
            return Err(self.rate_limited(&headers));
        }
        // An app's own tokens last minutes, and are not among the secrets that the process masks.
        let explanation = explain(status, &refusal).replace(self.token.expose_secret(), "***");
        Err(failed(CallError::Refused {
            status,
            explanation,
        }))
    }
}

/// Returns the error for a call that failed. It leaves out the address's query.
pub(super) fn call_failed(method: &Method, url: &Url, cause: CallError) -> ForgeError {
    ForgeError::Call {
        method: method.clone(),
        path: url.path().to_owned(),
        cause,
    }
}

/// Returns the cause for a call that got no whole answer.
pub(super) fn broken(error: reqwest::Error) -> CallError {
    CallError::Transport(error.without_url())
}

async fn read_body(response: Response) -> Result<Vec<u8>, CallError> {
    let body = read_bounded(response, MAX_RESPONSE).await.map_err(broken)?;
    body.ok_or(CallError::TooLarge)
}

/// Describes a refusal: its status, the forge's own words and the fix.
fn explain(status: StatusCode, body: &[u8]) -> String {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut parts = vec![status.as_str()];
    for message in [&answer["message"], &answer["errors"][0]["message"]] {
        if let Some(message) = message.as_str() {
            parts.push(message);
        }
    }
    if matches!(status.as_u16(), 401 | 403 | 404) {
        parts.push(
            "check that the credential may write this repository's pull requests, issues and commit statuses",
        );
    }
    parts.join("; ")
}
