//! Turns bytes into text. Handles gzip, byte-order marks and UTF-16.

use std::borrow::Cow;

use flate2::read::MultiGzDecoder;

use crate::buffer::read_past;
use crate::{Error, Limits, Location, Problem};

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub fn unpack<'a>(bytes: &'a [u8], limits: &Limits) -> Result<Cow<'a, [u8]>, Problem> {
    if !bytes.starts_with(&GZIP_MAGIC) {
        return Ok(bytes.into());
    }
    let mut unpacked = Vec::new();
    read_past(MultiGzDecoder::new(bytes), limits.unpacked_bytes, &mut unpacked)
        .map_err(|_| Problem::Encoding("the gzip data is damaged or incomplete"))?;
    if unpacked.len() > limits.unpacked_bytes {
        return Err(Problem::TooLarge(limits.unpacked_bytes));
    }
    Ok(unpacked.into())
}

/// Decodes UTF-8 or UTF-16. Invalid bytes are an error, whereas kubectl replaces them with U+FFFD.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let text: Cow<'_, str> = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?.into(),
        _ => str::from_utf8(bytes)
            .map_err(|e| refuse(bytes, e.valid_up_to(), "the file is not UTF-8; save it as UTF-8"))?
            .trim_start_matches('\u{feff}')
            .into(),
    };
    let is_control = |b: u8| b < b' ' && !matches!(b, b'\t' | b'\n' | b'\r');
    // Unlike `any`, a fold has no early exit, so the compiler can vectorise it.
    let has_control = text.bytes().fold(false, |found, b| found | is_control(b));
    if has_control && let Some(offset) = text.bytes().position(is_control) {
        let why =
            "the file has a control character; is it binary, or UTF-16 without a byte-order mark?";
        return Err(refuse(text.as_bytes(), offset, why));
    }
    // Concatenated files can each have a byte-order mark.
    if text.contains("\n\u{feff}") {
        return Ok(text.replace("\n\u{feff}", "\n").into());
    }
    Ok(text)
}

pub fn count_line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().map(|&b| usize::from(b == b'\n')).sum()
}

fn refuse(bytes: &[u8], offset: usize, why: &'static str) -> Error {
    let line = Some(1 + count_line_breaks(&bytes[..offset]));
    Problem::Encoding(why).at(Location { line, ..Location::default() })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Problem> {
    let damaged = Problem::Encoding("the UTF-16 text is damaged or incomplete");
    let (pairs, []) = bytes.as_chunks() else {
        return Err(damaged);
    };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().or(Err(damaged))
}
