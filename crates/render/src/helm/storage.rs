//! Helm's release Secrets. Each has one revision of a release, as gzipped JSON in base64.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use freshet_manifest::Limits;
use serde_json::Value;

/// The label `owner` of a copy that Helm does not see. A forced takeover leaves such a copy for a
/// Component that has not adopted its release yet.
pub const COPY_OWNER: &str = "freshet-takeover";

/// The release in a Secret. `None` if it cannot be read.
pub fn decode(secret: &Value, limits: &Limits) -> Option<Value> {
    let stored = BASE64_STANDARD.decode(secret["data"]["release"].as_str()?).ok()?;
    let packed = BASE64_STANDARD.decode(stored).ok()?;
    let mut json = Vec::new();
    GzDecoder::new(&packed[..]).take(limits.unpacked_bytes as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

/// The value of `data.release` for a release.
pub fn encode(release: &Value) -> std::io::Result<String> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(release.to_string().as_bytes())?;
    Ok(BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed.finish()?)))
}

/// The number of the revision in a Secret with this metadata.
pub fn revision(metadata: &Value) -> Option<u32> {
    metadata["labels"]["version"].as_str()?.parse().ok()
}
