//! Why an import as a whole fails.

use freshet_apply::ApiError;
use freshet_ops::checkout::CheckoutError;

/// Why nothing was imported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// The cluster could not be read.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// A folder or a file could not be read.
    #[error(transparent)]
    Checkout(#[from] CheckoutError),
    /// No old object has a name that was asked for.
    #[error("found no object named {0} to import")]
    UnknownName(String),
    /// A dry run was asked for, and the folder has these clusters.
    #[error("the folder has several clusters ({0}); to check one, pass its folder to -f")]
    SeveralClusters(String),
    /// The rewritten repository could not be saved.
    #[error("cannot write {path}")]
    Unwritable {
        /// The file or the folder.
        path: String,
        /// The cause.
        source: std::io::Error,
    },
}
