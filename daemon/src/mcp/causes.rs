//! Says in a few words why a talk with a server failed. The library's own messages are full of its types' names.

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::error::cause;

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
        Some(HttpError::AuthRequired(_)) => "HTTP 401; check its `credential`".to_owned(),
        Some(HttpError::InsufficientScope(_)) => "HTTP 403; its token needs more rights".to_owned(),
        _ => cause(error.error.as_ref()),
    }
}
