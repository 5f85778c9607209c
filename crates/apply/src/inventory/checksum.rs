//! Tells whether an inventory must be stored again, without encoding it.
//!
//! A repair of a ConfigMap or a Secret changes only that object's fingerprint. An old fingerprint is safe: it
//! costs one read after a restart. So a few of them are not worth a write.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use super::{Entry, Inventory};

/// With this many new fingerprints, the inventory is stored.
const STALE_FINGERPRINTS: usize = 16;

static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// Stands for an inventory as it was stored. It is valid only within this process.
#[doc(hidden)]
#[derive(Default)]
pub struct InventoryChecksum {
    fingerprints: Vec<Option<u32>>,
    rest: u64,
}

impl InventoryChecksum {
    pub fn of(inventory: &Inventory) -> Self {
        let (mut hasher, mut fields) = (KEYS.build_hasher(), Fields::default());
        for (id, entry) in &inventory.0 {
            (id, id.concealed.0).hash(&mut fields);
            hash_without_fingerprint(entry, &mut fields);
            hasher.write_u64(fields.finish());
            fields.0.clear();
        }
        let fingerprints =
            inventory.0.values().map(|it| it.fingerprint.map(crate::hash::Hash::prefix));
        Self { fingerprints: fingerprints.collect(), rest: hasher.finish() }
    }

    /// Whether this inventory must be stored in place of `stored`.
    pub fn must_replace(&self, stored: &Self) -> bool {
        let pairs = self.fingerprints.iter().zip(&stored.fingerprints);
        self.rest != stored.rest || pairs.filter(|(a, b)| a != b).count() >= STALE_FINGERPRINTS
    }
}

/// Collects the fields of one entry. Hashing them together is faster than one by one.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Hasher for Fields {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        KEYS.hash_one(&self.0)
    }
}

fn hash_without_fingerprint(entry: &Entry, hasher: &mut impl Hasher) {
    // With no `..`, so that a new field cannot be forgotten.
    #[rustfmt::skip]
    let Entry {
        version, uid, sent, fingerprint: _, ours, ignored, kept, left, wave, uses, record, failed, fresh,
        awaits_wave, outlives_manifest, outlives_owner, foreign, hook, approved, restored, unfinished, completed,
    } = entry;
    (version, uid, sent, ours, ignored, kept, left, wave, uses, record).hash(hasher);
    #[rustfmt::skip]
    let flags = [
        failed, fresh, awaits_wave, outlives_manifest, outlives_owner, foreign, hook, approved, restored,
        unfinished, completed,
    ];
    hasher.write(&flags.map(|flag| u8::from(*flag)));
}

#[cfg(test)]
mod tests {
    use freshet_manifest::{Concealed, ObjectId};

    use super::*;

    #[test]
    fn any_change_is_stored_at_once_but_fingerprints_wait_until_there_are_many() {
        let id = |number: usize| ObjectId {
            group: String::new(),
            kind: "ConfigMap".into(),
            namespace: None,
            name: number.to_string(),
            concealed: Concealed::default(),
        };
        let stored = Inventory((0..20).map(|it| (id(it), Entry::default())).collect());
        let must_store = |count: usize, change: fn(&mut Entry)| {
            let mut now = stored.clone();
            now.0.values_mut().take(count).for_each(change);
            InventoryChecksum::of(&now).must_replace(&InventoryChecksum::of(&stored))
        };
        let repair = |it: &mut Entry| it.fingerprint = Some(crate::hash::Hash::of(b"new"));
        assert!(!must_store(15, repair) && must_store(16, repair));
        assert!(must_store(1, |it| it.uid = Some("new".into())));
        assert!(must_store(1, |it| it.approved = true));
    }
}
