//! The ways in which a fetch can fail, and the reason that each is reported with.

use std::time::Duration;

use freshet_proto::v1;
use freshet_reason::{Fault, Reason};
use freshet_service::address_guard::AddressRefused;
use freshet_service::program;
use http::StatusCode;

/// Why a fetch failed.
///
/// The message goes into a Component's status. It must be the same for the same fault, and must not
/// quote a credential, a URL's query or a response's body.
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
    #[error("the response from {url} is damaged or incomplete: {cause}")]
    Body { url: String, cause: String },
    #[error("{url} is larger than {limit} bytes (--max-download-size)")]
    TooLarge { url: String, limit: usize },
    #[error("{url} redirects more than {limit} times (--max-redirects)")]
    TooManyRedirects { url: String, limit: usize },
    #[error("{url} gave a redirect that cannot be followed: {why}")]
    Redirect { url: String, why: String },
    /// The origin does not have the version or the file.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Denied(String),
    /// The origin gave an answer that its protocol does not allow.
    #[error("{0}")]
    Protocol(String),
    #[error(
        "the rate limit at {host} is exceeded; sources with the same token wait until the \
         limit resets"
    )]
    RateLimited { host: String, wait: Duration },
    /// A login failed. Sources that share the login share the failure.
    #[error("{}", fault.message)]
    Login { fault: Fault, retry_after: Option<Duration> },
    #[error("{0}")]
    Mismatch(String),
    #[error("{0}")]
    Unsigned(String),
    #[error(transparent)]
    Content(#[from] freshet_manifest::Error),
    #[error(transparent)]
    Program(#[from] program::RunError),
    #[error("a process that git started was killed by signal {0}")]
    GitChildKilled(u8),
    #[error("the clone of {url} needs more than {limit} bytes, which is half of --max-clone-disk")]
    CloneTooLarge { url: String, limit: u64 },
    #[error("the clones that are in use need more than {0} bytes (--max-clone-disk)")]
    ClonesTooLarge(u64),
    #[error("{url} has more than {limit}; name a narrower prefix, or raise the limit")]
    BucketTooLarge { url: String, limit: String },
    #[error("the repository is too large to list: it has more than {0}")]
    IndexTooLarge(&'static str),
    #[error("cannot write to the folder for Git clones and downloads (--clone-dir): {0}")]
    Disk(std::io::ErrorKind),
    #[error(
        "another process uses the folder for Git clones; give each fetcher its own --clone-dir"
    )]
    CloneFolderInUse,
    #[error("the fetcher had an internal error on this source; please report this as a bug")]
    Panicked,
    #[error("cannot read the head from the cache: {0}")]
    Cache(String),
    #[error("cannot publish to the cache: {0}")]
    Publish(String),
    #[error("{0}")]
    CacheLimit(String),
}

impl Error {
    pub fn exact_or_range() -> Self {
        Self::Source("set either an exact version or semver, but not both".into())
    }

    pub fn invalid_range(text: &str) -> Self {
        Self::Source(format!("semver {text:?} is not a valid range; an example is \">=2.8 <3\""))
    }

    pub fn unexpected_not_modified() -> Self {
        Self::Protocol(
            "the server answered \"not modified\" to a request that was not conditional".into(),
        )
    }

    /// The reason for a condition and for a metric's label.
    pub fn reason(&self) -> Reason {
        match self {
            Self::Source(_) => Reason::InvalidSource,
            Self::Credentials(_) => Reason::InvalidCredentials,
            Self::Refused(_) => Reason::AddressRefused,
            Self::Status { status, .. } => match status.as_u16() {
                401 | 403 | 407 => Reason::Unauthorized,
                404 | 410 => Reason::NotFound,
                429 => Reason::RateLimited,
                _ => Reason::OriginError,
            },
            Self::Unreachable { .. } => Reason::Unreachable,
            Self::Tls { .. } => Reason::TlsError,
            Self::Timeout { .. } => Reason::Timeout,
            Self::Body { .. } => Reason::IncompleteBody,
            Self::TooLarge { .. }
            | Self::TooManyRedirects { .. }
            | Self::CloneTooLarge { .. }
            | Self::ClonesTooLarge(_)
            | Self::BucketTooLarge { .. }
            | Self::IndexTooLarge(_)
            | Self::CacheLimit(_) => Reason::LimitExceeded,
            Self::Missing(_) => Reason::NotFound,
            Self::Denied(_) => Reason::Unauthorized,
            Self::Protocol(_) => Reason::OriginError,
            Self::RateLimited { .. } => Reason::RateLimited,
            Self::Login { fault, .. } => fault.reason,
            Self::Mismatch(_) => Reason::ChecksumMismatch,
            Self::Unsigned(_) => Reason::InvalidSignature,
            Self::Content(error) => error.typed_reason(),
            Self::Program(error) => error.reason(),
            Self::GitChildKilled(_) => Reason::ProgramKilled,
            Self::Panicked | Self::Disk(_) | Self::CloneFolderInUse => Reason::InternalError,
            Self::Redirect { .. } => Reason::InvalidRedirect,
            Self::Cache(_) | Self::Publish(_) => Reason::CacheUnavailable,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } | Self::Login { retry_after, .. } => *retry_after,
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
            ..Fault::new(error.reason(), error.to_string()).into()
        }
    }
}
