//! How a request to the API server can fail.

use std::time::Duration;

use freshet_reason::{Fault, Reason};
use kube::core::Status;

/// Why a request to the API server failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ApiError {
    /// The server answered with an error.
    #[error("{}", .0.message)]
    Status(Box<Status>),
    /// The server did not answer within this time.
    #[error("the API server did not answer within {0:?}")]
    Timeout(Duration),
    /// The connection failed.
    #[error("cannot reach the API server: {0}")]
    Transport(String),
    /// The address guard does not allow the server's address.
    #[error(transparent)]
    Refused(freshet_service::address_guard::AddressRefused),
    /// The write was stopped, because this process does not hold the leader Lease.
    #[error("this reconciler is not the leader now")]
    Fenced,
    /// The response is larger than the limit.
    #[error("the API server's response is too large")]
    TooLarge,
    /// The response could not be parsed. The parser's message is left out, because it could quote a
    /// Secret.
    #[error("the API server's response does not have the expected format")]
    Malformed,
}

impl ApiError {
    pub(super) fn from_response(code: http::StatusCode, body: &[u8]) -> Self {
        // A proxy, or the server for an unknown path, answers in plain text.
        let mut status: Status = serde_json::from_slice(body).unwrap_or_default();
        status.code = code.as_u16();
        if status.message.is_empty() {
            status.message = format!("the API server answered {code}");
        }
        Self::Status(status.into())
    }

    /// The HTTP status code, if the server answered with an error.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// The server's `Status`, if the server answered with an error.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Status(status) => Some(status),
            _ => None,
        }
    }

    /// The field and the message of each failed validation.
    pub(crate) fn causes(&self) -> impl Iterator<Item = (&str, &str)> {
        let details = self.status().and_then(|status| status.details.as_ref());
        details
            .into_iter()
            .flat_map(|details| &details.causes)
            .map(|cause| (&*cause.field, &*cause.message))
    }

    /// Whether validation, admission or authorization said no. Other errors say nothing about the
    /// request's content.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.code(), Some(400 | 403 | 422))
    }

    /// Whether a watch that fails with this error needs a new list, and cannot resume.
    pub(crate) fn ends_watch(&self) -> bool {
        matches!(self, Self::Status(_) | Self::TooLarge)
    }

    /// Whether this is a 404 for a resource that is not served, and not for a missing object or
    /// namespace.
    pub(crate) fn is_unknown_path(&self) -> bool {
        self.status().is_some_and(|status| {
            status.code == 404
                && status.details.as_ref().is_none_or(|details| details.name.is_empty())
        })
    }

    /// The category of the error, for a condition.
    pub fn typed_reason(&self) -> Reason {
        match self.status() {
            Some(status) => match status.code {
                401 | 403 => Reason::Forbidden,
                404 => Reason::NotFound,
                409 => Reason::Conflict,
                400 | 405 | 413 | 415 | 422 => Reason::Invalid,
                // The server answers 500 to a manifest that does not fit the schema.
                500 if status.message.starts_with("failed to create typed patch object") => {
                    Reason::Invalid
                }
                _ => Reason::ServerError,
            },
            None => Reason::ServerError,
        }
    }
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        Self::new(error.typed_reason(), error.to_string())
    }
}
