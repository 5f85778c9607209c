//! Reads data of unknown size into one buffer, without holding it twice.

use std::io::{self, Read};

/// A buffer that grows is copied, and the data is then in memory twice. So past this size, a buffer
/// gets its whole limit at once. The part that stays unused takes addresses, and no memory.
const LARGE_BYTES: usize = 4 << 20;

/// Appends to `buffer` until `reader` ends, or `buffer` has one byte more than `limit`.
pub(crate) fn read_past(reader: impl Read, limit: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
    let most = limit.saturating_add(1);
    let mut reader = reader.take(most.saturating_sub(buffer.len()) as u64);
    let mut piece = [0; 16 << 10];
    loop {
        let count = reader.read(&mut piece)?;
        if count == 0 {
            return Ok(());
        } else if buffer.len() >= LARGE_BYTES {
            // If the system refuses so many addresses, the buffer grows as usual.
            let _ = buffer.try_reserve_exact(most - buffer.len());
        }
        buffer.extend_from_slice(&piece[..count]);
    }
}
