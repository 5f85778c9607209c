//! How items are compressed.
//!
//! Equal bytes give an equal result, which is what lets records share an item.

use std::io::Read;

use freshet_reason::{Fault, Reason};
use zstd::zstd_safe::{CCtx, CParameter, get_error_name};

pub const LEVEL: i32 = 3;
/// An inventory is mostly hashes, in which a longer search finds nothing.
pub const INVENTORY_LEVEL: i32 = 1;
/// The largest window that a zstd decoder accepts by default: 128 MiB.
const WINDOW_LOG: u32 = 27;
/// Shorter than a line of wrapped base64.
const SHORTEST_FAR_MATCH: u32 = 32;

/// Work on fewer bytes takes less time than handing it to another thread.
const SMALL_BYTES: usize = 16 << 10;

/// An item as it is stored.
pub struct Compressed {
    pub bytes: Vec<u8>,
    /// The compressed content that `bytes` are a difference from.
    pub base: Option<Vec<u8>>,
}

impl Compressed {
    /// The most that inflating it can give.
    pub fn size(&self) -> usize {
        stated_size(&self.bytes).filter(|_| self.base.is_none()).unwrap_or(usize::MAX)
    }

    /// `None` if it is damaged.
    pub fn inflate(&self) -> Option<Vec<u8>> {
        let base = self.base.as_ref().map_or(Some(Vec::new()), |it| decompress(it, &[]))?;
        decompress(&self.bytes, &base)
    }
}

pub fn compress(bytes: &[u8], level: i32) -> Result<Vec<u8>, Fault> {
    let mut compressed = zstd::bulk::compress(bytes, level).map_err(internal)?;
    // The buffer had room for the worst case, and an inline item stays in memory.
    compressed.shrink_to_fit();
    Ok(compressed)
}

/// Stores what repeats only once, however far apart the copies are, and leaves out what `base` has.
pub fn compress_far(bytes: &[u8], base: &[u8]) -> Result<Vec<u8>, Fault> {
    let failed = |code| internal(get_error_name(code));
    let mut context = CCtx::try_create().ok_or_else(|| internal("out of memory"))?;
    for parameter in [
        CParameter::CompressionLevel(LEVEL),
        CParameter::WindowLog(WINDOW_LOG),
        CParameter::EnableLongDistanceMatching(true),
        CParameter::LdmMinMatch(SHORTEST_FAR_MATCH),
        // One position in 16, so that most lines of a file have one.
        CParameter::LdmHashRateLog(4),
        CParameter::LdmHashLog(((bytes.len() + base.len()) >> 3).max(64).ilog2().min(21)),
    ] {
        context.set_parameter(parameter).map_err(failed)?;
    }
    context.ref_prefix(base).map_err(failed)?;
    let mut compressed = Vec::with_capacity(zstd::compress_bound(bytes.len()));
    context.compress2(&mut compressed, bytes).map_err(failed)?;
    compressed.shrink_to_fit();
    Ok(compressed)
}

/// `None` if `compressed` is damaged. `base` is empty, or what [`compress_far`] was given.
pub fn decompress(compressed: &[u8], base: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    zstd::Decoder::with_ref_prefix(compressed, base).ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The size of the bytes in `compressed`, if its header has that.
pub fn stated_size(compressed: &[u8]) -> Option<usize> {
    zstd::zstd_safe::get_frame_content_size(compressed).ok()??.try_into().ok()
}

/// Runs work that may take long on a thread of its own.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Fault> {
    // The panic's own message might quote a secret.
    tokio::task::spawn_blocking(work).await.map_err(|_| internal("the task stopped unexpectedly"))
}

/// As [`blocking`], unless the work is on few `bytes`.
pub async fn sized<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Fault> {
    if bytes <= SMALL_BYTES { Ok(work()) } else { blocking(work).await }
}

pub fn internal(error: impl std::fmt::Display) -> Fault {
    Fault::new(Reason::InternalError, format!("cannot encode the Component's record: {error}"))
}

#[cfg(test)]
pub mod tests {
    use freshet_proto::Digest;

    use super::*;

    /// Text that compresses to half of its size, and no further.
    pub fn noise(seed: &str, bytes: usize) -> String {
        (0..bytes / 64).map(|n| Digest::of(format!("{seed} {n}")).hex()).collect()
    }

    #[test]
    fn distant_copies_are_stored_once_and_any_decoder_reads_them() {
        let inputs = noise("values", 3 << 20);
        let history: String = (0..3).flat_map(|n| [n.to_string(), inputs.clone()]).collect();
        let compressed = compress_far(history.as_bytes(), &[]).unwrap();
        assert!(compressed.len() < inputs.len() * 6 / 10, "{}", compressed.len());
        assert!(zstd::decode_all(&compressed[..]).unwrap() == history.as_bytes());
    }

    #[test]
    fn lines_that_the_base_has_are_left_out() {
        let text = noise("file", 3 << 20);
        let lines: Vec<_> = text.as_bytes().chunks(76).collect();
        let (yaml, json) = (lines.join(&b"\n    "[..]), lines.join(&br"\\n"[..]));
        let compressed = compress_far(&json, &yaml).unwrap();
        assert!(compressed.len() < text.len() / 5, "{}", compressed.len());
        assert!(decompress(&compressed, &yaml).unwrap() == json);
    }
}
