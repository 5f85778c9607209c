//! Where a Component's bytes come from.
//!
//! An inline or ConfigMap source is local: its bytes are in the cluster. Any other source is
//! remote: the fetcher downloads it, and the cache holds it.

mod identity;
mod local;
mod remote;
mod verify;

pub use self::identity::request_token;
pub use self::local::LocalSource;
pub use self::remote::{credentials_of, remote_source};
pub(crate) use self::remote::{identified, origin_of};
pub(crate) use self::verify::verification;
