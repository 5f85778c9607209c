use std::time::Duration;

use freshet_proto::v1;
use freshet_reason::Reason;
use freshet_service::address_guard::AddressRefused;
use freshet_service::program;
use http::StatusCode;

/// Why a fetch failed. The text goes into a status, so it must be the same for the same fault, and
/// quote neither a credential, a query nor a response's body.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Source(String),
    #[error("the Secret of secretRef {0}")]
    Credentials(&'static str),
    #[error(transparent)]
    Refused(#[from] AddressRefused),
    #[error("{url} answered {status}")]
    Status { url: String, status: StatusCode, retry_after: Option<Duration> },
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("TLS with {url} failed: {cause}")]
    Tls { url: String, cause: String },
    #[error("{url} timed out: {what}")]
    Timeout { url: String, what: String },
    #[error("the body of {url} is cut off or damaged: {cause}")]
    Body { url: String, cause: String },
    #[error("{url} is larger than {limit} bytes (--max-download-size)")]
    TooLarge { url: String, limit: usize },
    #[error("{url} redirects more than {limit} times (--max-redirects)")]
    TooManyRedirects { url: String, limit: usize },
    #[error("{url} gave a redirect that cannot be followed: {why}")]
    Redirect { url: String, why: String },
    /// What the origin lacks.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Denied(String),
    /// An answer that its protocol does not allow.
    #[error("{0}")]
    Protocol(String),
    #[error(
        "the rate limit at {host} is used up; sources with the same token wait until it is lifted"
    )]
    RateLimited { host: String, wait: Duration },
    #[error("{0}")]
    Mismatch(String),
    #[error("{0}")]
    Unsigned(String),
    #[error(transparent)]
    Content(#[from] freshet_manifest::Error),
    #[error(transparent)]
    Program(#[from] program::RunError),
    #[error("cannot read the head from the cache: {0}")]
    Cache(String),
    #[error("cannot publish to the cache: {0}")]
    Publish(String),
    #[error("{0}")]
    CacheLimit(String),
}

impl Error {
    pub fn unasked() -> Self {
        Self::Protocol("the origin says that nothing has changed, though that was not asked".into())
    }

    /// A condition's reason, and a metric's label.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Source(_) => "InvalidSource",
            Self::Credentials(_) => "InvalidCredentials",
            Self::Refused(_) => "AddressRefused",
            Self::Status { status, .. } => match status.as_u16() {
                401 | 403 | 407 => "Unauthorized",
                404 | 410 => "NotFound",
                429 => "RateLimited",
                _ => "OriginError",
            },
            Self::Unreachable { .. } => "Unreachable",
            Self::Tls { .. } => "TlsError",
            Self::Timeout { .. } => "Timeout",
            Self::Body { .. } => "IncompleteBody",
            Self::TooLarge { .. } | Self::TooManyRedirects { .. } | Self::CacheLimit(_) => {
                "LimitExceeded"
            }
            Self::Missing(_) => "NotFound",
            Self::Denied(_) => "Unauthorized",
            Self::Protocol(_) => "OriginError",
            Self::RateLimited { .. } => "RateLimited",
            Self::Mismatch(_) => "ChecksumMismatch",
            Self::Unsigned(_) => "InvalidSignature",
            Self::Content(error) => error.reason(),
            Self::Program(error) => error.reason().as_str(),
            Self::Redirect { .. } => "InvalidRedirect",
            Self::Cache(_) | Self::Publish(_) => Reason::CacheUnavailable.as_str(),
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            Self::RateLimited { wait, .. } => Some(*wait),
            _ => None,
        }
    }
}

impl From<freshet_proto::Invalid> for Error {
    fn from(invalid: freshet_proto::Invalid) -> Self {
        Self::Source(invalid.to_string())
    }
}

impl From<program::Error> for Error {
    fn from(error: program::Error) -> Self {
        Self::Program(error.into())
    }
}

impl From<Error> for v1::Failure {
    fn from(error: Error) -> Self {
        let seconds = error.retry_after().unwrap_or_default().as_secs();
        Self {
            retry_after_seconds: seconds.try_into().unwrap_or(u32::MAX),
            ..Self::new(error.reason(), error.to_string())
        }
    }
}
