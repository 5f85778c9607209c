//! Where a Component's bytes come from. No I/O.
//!
//! An inline or ConfigMap source is local: its bytes are in the cluster. Any other source is
//! remote: the fetcher downloads it, and the cache holds it.

mod local;
mod remote;

pub use self::local::LocalSource;
pub use self::remote::{credentials_of, remote_source};
pub(crate) use self::remote::{identified, origin_of, verification};
