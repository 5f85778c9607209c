//! Where each item of a record is: inline in the root, in the record's own parts, or in shared parts.
//! No I/O.
//!
//! The root is written far more often than content changes, so only small items are inline.

use std::collections::BTreeMap;

use freshet_proto::Digest;
use k8s_openapi::ByteString;

use crate::names::{SECRET_BYTES, SharedItem};
use crate::packing::Packing;
use crate::secrets::{Data, Parts};
use crate::usage::Usage;

pub const HEADER: &str = "record.json";
pub const INVENTORY: &str = "inventory";
pub const REVISIONS: &str = "revisions";
pub const OVERFLOW: &str = "overflow";
pub const RENDERED: &str = "rendered";
/// The items that a record cannot be opened without. They are never shared.
pub const STATE: [&str; 3] = [INVENTORY, REVISIONS, OVERFLOW];

const INLINE_INVENTORY_BYTES: usize = 512 << 10;
pub const INLINE_RENDERED_BYTES: usize = 128 << 10;
/// For `revisions`, for `overflow`, and for each content.
const INLINE_OTHER_BYTES: usize = 32 << 10;
/// Content is inline only while all of those items together stay under this.
const ALL_INLINE_OTHER_BYTES: usize = 128 << 10;

pub fn content_key(digest: Digest) -> String {
    format!("content-{}", digest.hex())
}

/// Where one item is.
#[derive(Clone, PartialEq)]
pub enum Place {
    Inline(Vec<u8>),
    Own(Parts),
    Shared(SharedItem),
    /// A content that is inline as its difference from an earlier one, which is shared.
    Difference {
        base: SharedItem,
        bytes: Vec<u8>,
    },
}

impl Place {
    pub fn usage(&self) -> Usage {
        let own = match self {
            Self::Own(parts) => parts.bytes(),
            _ => self.inline().map_or(0, Vec::len),
        };
        Usage { own, shared: self.shared().map(|it| (it.digest, it.bytes)).into_iter().collect() }
    }

    /// The bytes that are in the root.
    fn inline(&self) -> Option<&Vec<u8>> {
        match self {
            Self::Inline(bytes) | Self::Difference { bytes, .. } => Some(bytes),
            Self::Own(_) | Self::Shared(_) => None,
        }
    }

    /// The shared item that the item is, or needs.
    pub fn shared(&self) -> Option<SharedItem> {
        match self {
            Self::Shared(item) | Self::Difference { base: item, .. } => Some(*item),
            Self::Inline(_) | Self::Own(_) => None,
        }
    }

    /// How many Secrets the item takes beside the root.
    pub fn count(&self) -> usize {
        match self {
            Self::Inline(_) => 0,
            Self::Own(parts) => parts.count,
            Self::Shared(item) | Self::Difference { base: item, .. } => item.count(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Layout {
    pub places: BTreeMap<String, Place>,
    /// Of `rendered`. `None` if that item is plain JSON.
    pub packing: Option<Packing>,
    /// The digest of each [`STATE`] item, before compression.
    pub digests: BTreeMap<&'static str, Digest>,
    pub header_bytes: usize,
}

impl Layout {
    pub fn contains(&self, key: &str) -> bool {
        self.places.contains_key(key)
    }

    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        self.places.retain(|key, _| keeps(key));
        self.digests.retain(|key, _| keeps(key));
        self.packing.take_if(|_| !keeps(RENDERED));
    }

    /// The key of the content that `rendered` cannot be read without.
    pub fn base_key(&self) -> Option<String> {
        self.packing.as_ref()?.base.map(content_key)
    }

    pub fn own(&self) -> impl Iterator<Item = (&String, &Parts)> {
        self.places.iter().filter_map(|(key, place)| match place {
            Place::Own(parts) => Some((key, parts)),
            Place::Inline(_) | Place::Shared(_) | Place::Difference { .. } => None,
        })
    }

    /// The shared item that each item is, or needs.
    pub fn shared(&self) -> impl Iterator<Item = (&String, SharedItem)> {
        self.places.iter().filter_map(|(key, place)| Some((key, place.shared()?)))
    }

    fn inline(&self) -> impl Iterator<Item = (&String, &Vec<u8>)> {
        self.places.iter().filter_map(|(key, place)| Some((key, place.inline()?)))
    }

    /// The data of the root.
    pub fn root(&self, header: Vec<u8>) -> Data {
        let inline = self.inline().map(|(key, bytes)| (key.clone(), ByteString(bytes.clone())));
        inline.chain([(HEADER.into(), ByteString(header))]).collect()
    }

    /// What the header and the items for which `counts` is true take.
    pub fn usage(&self, counts: impl Fn(&str) -> bool) -> Usage {
        let header = Usage { own: self.header_bytes, ..Usage::default() };
        let places = self.places.iter().filter(|(key, _)| counts(key));
        places.fold(header, |sum, (_, place)| sum.and(&place.usage()))
    }

    pub fn fits_inline(&self, key: &str, bytes: usize) -> bool {
        let limit = match key {
            INVENTORY => INLINE_INVENTORY_BYTES,
            RENDERED => INLINE_RENDERED_BYTES,
            REVISIONS | OVERFLOW => INLINE_OTHER_BYTES,
            _ => {
                let others = self.inline().filter(|it| ![INVENTORY, RENDERED].contains(&&**it.0));
                let used = others.map(|(_, bytes)| bytes.len()).sum();
                ALL_INLINE_OTHER_BYTES.saturating_sub(used).min(INLINE_OTHER_BYTES)
            }
        };
        bytes <= limit
    }

    /// The inline item to move to a part, if the root is too large. The inventory changes most often,
    /// so it goes last.
    pub fn item_to_move(&self) -> Option<(String, Vec<u8>)> {
        let inline_bytes: usize = self.inline().map(|(_, bytes)| bytes.len()).sum();
        let movable = self.inline().filter(|_| inline_bytes + self.header_bytes > SECRET_BYTES);
        let movable = movable.filter(|(key, _)| self.places[*key].shared().is_none());
        let (key, bytes) = movable.max_by_key(|(key, bytes)| (*key != INVENTORY, bytes.len()))?;
        Some((key.clone(), bytes.clone()))
    }
}
