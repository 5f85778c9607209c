//! Cursors and positions are one to one.
#![no_main]

// The file alone, with stand-ins for the two types that it names: its crate would bring in tonic.
#[path = "../../crates/proto/src/cursor.rs"]
mod cursor;

#[derive(Debug, PartialEq)]
struct Invalid(&'static str);

mod v1 {
    #[derive(Debug, PartialEq)]
    pub struct Position {
        pub epoch: String,
        pub sequence: u64,
    }
}

use v1::Position;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(text) = str::from_utf8(data)
        && let Ok(position) = Position::from_cursor(text)
    {
        assert_eq!(position.to_cursor(), text);
    }
    if let Some((sequence, epoch)) = data.split_first_chunk() {
        let position = Position::new(String::from_utf8_lossy(epoch), u64::from_le_bytes(*sequence));
        assert_eq!(Position::from_cursor(&position.to_cursor()), Ok(position));
    }
});
