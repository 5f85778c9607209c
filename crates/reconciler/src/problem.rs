/// What a condition reports: a stable reason, and a message that holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub reason: String,
    pub message: String,
}

impl Problem {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into() }
    }
}

impl From<freshet_manifest::Error> for Problem {
    fn from(error: freshet_manifest::Error) -> Self {
        Self::new(error.reason(), error.to_string())
    }
}

impl From<freshet_proto::v1::Failure> for Problem {
    fn from(failure: freshet_proto::v1::Failure) -> Self {
        Self { reason: failure.reason, message: failure.message }
    }
}

impl From<tokio::task::JoinError> for Problem {
    /// A panic's own message might quote the input.
    fn from(_: tokio::task::JoinError) -> Self {
        Self::new(
            "InternalError",
            "the reconciler failed on this content; please report it as a bug",
        )
    }
}

impl From<freshet_service::program::Error> for Problem {
    fn from(error: freshet_service::program::Error) -> Self {
        Self::new(error.reason(), error.to_string())
    }
}
