//! The text that a render parses.

use bytes::Bytes;

/// The text of one or more manifests, with the name that errors give it.
pub type NamedFile = (Option<String>, Bytes);
