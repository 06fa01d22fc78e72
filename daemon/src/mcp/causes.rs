//! Says in a few words why a talk with a server failed. The library's own messages are full of its types' names.

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::error::cause;
use crate::journal::one_line;

type HttpError = StreamableHttpError<reqwest::Error>;

/// Says why the talk could not be opened.
pub(super) fn of_opening(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_opening(fallback),
        other => cause(other),
    }
}

/// Says why a request got no answer.
pub(super) fn of_request(error: &ServiceError) -> String {
    match error {
        ServiceError::TransportSend(error) => of_transport(error),
        other => cause(other),
    }
}

/// Tells whether an answer was turned down for the length that its header gave.
pub(super) fn was_too_large(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(error) = error else {
        return false;
    };
    matches!(
        error.error.downcast_ref(),
        Some(HttpError::ResponseBodyTooLarge { .. })
    )
}

fn of_transport(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref() {
        Some(HttpError::Client(error)) => cause(error),
        Some(HttpError::AuthRequired(_)) => with_fix("HTTP 401"),
        Some(HttpError::InsufficientScope(_)) => with_fix("HTTP 403"),
        Some(HttpError::UnexpectedServerResponse(answer)) => with_fix(answer),
        _ => cause(error.error.as_ref()),
    }
}

/// Adds what to do to the words for an answer, which start with its status if it is an error.
fn with_fix(answer: &str) -> String {
    let status = answer.strip_prefix("HTTP ").and_then(|rest| rest.get(..3));
    let fix = match status.unwrap_or_default() {
        "401" | "403" => "; give it a `credential` with a token that it takes",
        "301" | "302" | "307" | "308" | "404" | "405" => "; correct its `url`",
        "421" => "; in its `url`, use a host name that it knows itself by",
        _ => "",
    };
    format!("{}{fix}", one_line(answer, 200).trim_end_matches(':'))
}
