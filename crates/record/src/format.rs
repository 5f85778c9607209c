//! The two formats of `record.json`. No I/O.
//!
//! Format 1 is the fields of [`Header`](crate::header::Header), and `parts`. Format 2 adds what a build that
//! knows only format 1 would misread: shared items, differences from those, a packed `rendered`, and the
//! `overflow` item. A record has format 2 only while it uses one of those.

use std::collections::BTreeMap;

use freshet_reason::Fault;
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::compression::internal;
use crate::layout::{HEADER, Layout, OVERFLOW, Place};
use crate::names::SharedItem;
use crate::packing::Packing;
use crate::secrets::{Data, Parts};

pub const NEWEST_FORMAT: u64 = 2;
/// A larger header has its large fields in the `overflow` item.
const MAX_HEADER_BYTES: usize = 256 << 10;
const LARGE_FIELD_BYTES: usize = 16 << 10;

/// The fields of a header, by name.
pub type Fields = Map<String, Value>;

#[derive(Serialize, Deserialize)]
struct HeaderJson<F> {
    format: u64,
    #[serde(flatten)]
    fields: F,
    /// The items in the record's own parts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    parts: BTreeMap<String, Parts>,
    /// Format 2 always has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sharing: Option<Sharing>,
}

#[derive(Default, Serialize, Deserialize)]
struct Sharing {
    items: BTreeMap<String, SharedItem>,
    /// The inline items that are differences, each with its base.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    bases: BTreeMap<String, SharedItem>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    packing: Option<Packing>,
}

/// Why a root cannot be read.
#[derive(Debug, PartialEq)]
pub enum Unreadable {
    Damaged,
    /// The header does not have the form of any format that this build knows.
    Format(Value),
}

/// Takes the large fields out of a header that is too large, whichever fields those are. Returns the JSON
/// of the `overflow` item.
pub fn take_overflow(fields: &mut Fields) -> Option<Vec<u8>> {
    let sizes =
        fields.iter().map(|(key, it)| (key.clone(), it.to_string().len())).collect::<Vec<_>>();
    if sizes.iter().map(|(_, bytes)| bytes).sum::<usize>() <= MAX_HEADER_BYTES {
        return None;
    }
    let large = sizes.into_iter().filter(|(_, bytes)| *bytes > LARGE_FIELD_BYTES);
    let overflow: Fields = large.filter_map(|(key, _)| fields.remove_entry(&key)).collect();
    Some(Value::Object(overflow).to_string().into())
}

pub fn encode(fields: &Fields, layout: &Layout) -> Result<Vec<u8>, Fault> {
    let (items, bases) = (layout.shared().map(|(key, item)| (key.clone(), item)))
        .partition(|(key, _)| matches!(layout.places[key], Place::Shared(_)));
    let is_first =
        layout.shared().next().is_none() && layout.packing.is_none() && !layout.contains(OVERFLOW);
    let header = HeaderJson {
        format: if is_first { 1 } else { NEWEST_FORMAT },
        fields,
        parts: layout.own().map(|(key, parts)| (key.clone(), parts.clone())).collect(),
        sharing: (!is_first).then(|| Sharing { items, bases, packing: layout.packing.clone() }),
    };
    serde_json::to_vec(&header).map_err(internal)
}

/// The fields lack those of the `overflow` item.
pub fn decode(mut root: Data) -> Result<(Fields, Layout), Unreadable> {
    let json = root.remove(HEADER).ok_or(Unreadable::Damaged)?.0;
    let header: Value = serde_json::from_slice(&json).map_err(|_| Unreadable::Damaged)?;
    let format = &header["format"];
    if *format != 1 && !(*format == NEWEST_FORMAT && header["sharing"].is_object()) {
        return Err(Unreadable::Format(format.clone()));
    }
    let HeaderJson::<Fields> { fields, parts, sharing, .. } =
        serde_json::from_value(header).map_err(|_| Unreadable::Damaged)?;
    let Sharing { items, bases, packing } = sharing.unwrap_or_default();
    let inline = root.into_iter().map(|(key, ByteString(bytes))| match bases.get(&key) {
        Some(&base) => (key, Place::Difference { base, bytes }),
        None => (key, Place::Inline(bytes)),
    });
    let own = parts.into_iter().map(|(key, parts)| (key, Place::Own(parts)));
    let shared = items.into_iter().map(|(key, item)| (key, Place::Shared(item)));
    let places = inline.chain(own).chain(shared).collect();
    Ok((fields, Layout { places, packing, header_bytes: json.len(), ..Layout::default() }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::layout::{INVENTORY, RENDERED};
    use crate::names::SECRET_BYTES;

    fn decoded(header: &Value) -> Result<(Fields, Layout), Unreadable> {
        decode([(HEADER.into(), ByteString(header.to_string().into()))].into())
    }

    fn encoded(fields: &Fields, layout: &Layout) -> Value {
        serde_json::from_slice(&encode(fields, layout).unwrap()).unwrap()
    }

    #[test]
    fn both_formats_are_written_back_as_they_were_read() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        let parts = json!({
            "inventory": {"hash": "0123456789abcdef", "count": 2},
            "rendered": {"hash": "fedcba9876543210", "count": 1, "key": "second"},
        });
        let sharing = json!({
            "items": {"rendered": {"digest": digest, "bytes": 1_000_000}},
            "packing": {"texts": ["a", "b"], "base": digest},
        });
        let own = json!({"overflow": {"hash": "0123456789abcdef", "count": 1, "bytes": 40_000}});
        for header in [
            json!({"format": 1, "cluster": "uid"}),
            json!({"format": 1, "cluster": "uid", "parts": parts}),
            json!({"format": 2, "cluster": "uid", "sharing": sharing}),
            json!({"format": 2, "cluster": "uid", "parts": own, "sharing": {"items": {}}}),
        ] {
            let (fields, layout) = decoded(&header).unwrap();
            assert_eq!(encoded(&fields, &layout), header);
        }
    }

    #[test]
    fn a_difference_keeps_its_base() {
        let place = Place::Difference { base: SharedItem::of(b"base"), bytes: b"rest".into() };
        let layout = Layout { places: [("content-1".into(), place)].into(), ..Layout::default() };
        let header = encode(&Fields::new(), &layout).unwrap();
        assert!(decode(layout.root(header)).unwrap().1.places == layout.places);
        assert_eq!(encoded(&Fields::new(), &layout)["format"], 2);
    }

    #[test]
    fn a_later_format_is_refused() {
        let refusal = decoded(&json!({"format": 3, "sharing": {"items": {}}})).err();
        assert_eq!(refusal, Some(Unreadable::Format(3.into())));
    }

    #[test]
    fn no_header_and_inline_items_together_pass_the_size_of_a_secret() {
        for field_bytes in [100, 10 << 10, LARGE_FIELD_BYTES - 2, 200 << 10] {
            let field = |n| (format!("field{n}"), json!("x".repeat(field_bytes)));
            let mut fields: Fields = (0..30).map(field).collect();
            let overflow = take_overflow(&mut fields).unwrap_or_else(|| "{}".into());
            let overflow: Fields = serde_json::from_slice(&overflow).unwrap();
            assert_eq!(fields.len() + overflow.len(), 30);

            let mut layout = Layout::default();
            for (key, kib) in [(INVENTORY, 512), (RENDERED, 128), ("a", 128), ("b", 32), ("c", 32)]
            {
                layout.places.insert(key.into(), Place::Inline(vec![0; kib << 10]));
            }
            let header = encode(&fields, &layout).unwrap();
            layout.header_bytes = header.len();
            while let Some((key, _)) = layout.item_to_move() {
                layout.places.remove(&key);
            }
            let bytes: usize = layout.root(header).values().map(|it| it.0.len()).sum();
            assert!(bytes <= SECRET_BYTES, "{field_bytes}: {bytes}");
        }
    }
}
