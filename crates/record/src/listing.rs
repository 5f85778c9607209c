//! Reads all records with a few lists, so that a start does not read each by itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};

use freshet_apply::{ApiError, Client, Owner, Resource};
use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;

use crate::names::SHARED;
use crate::provenance::{MARK, owner_in, root_name};
use crate::secrets::Root;

/// A list brings the parts too, and the roots wait in memory until their Components are listed. So after this
/// much it brings only names, and the other roots are read singly.
const LISTED_BYTES: usize = 64 << 20;

/// What a list has shown of one record.
#[doc(hidden)]
#[derive(Default)]
pub struct FoundRecord {
    /// The names of its own Secrets.
    pub names: BTreeSet<String>,
    pub(crate) root: Option<Box<Root>>,
}

impl FoundRecord {
    /// For when the root may have been written since the list.
    pub fn forget_root(&mut self) {
        self.root = None;
    }
}

/// As [`list_records`](crate::list_records), with each record's root.
#[doc(hidden)]
pub async fn list_with_roots(
    client: &Client,
    namespace: &str,
) -> Result<HashMap<Owner, FoundRecord>, ApiError> {
    let (mut found, listed) = (HashMap::<_, FoundRecord>::new(), AtomicUsize::new(0));
    let has_enough = || listed.load(Ordering::Relaxed) >= LISTED_BYTES;
    let on_secret = |secret: Value| {
        let data = secret["data"].as_object().into_iter().flat_map(|it| it.values());
        listed.fetch_add(data.filter_map(Value::as_str).map(str::len).sum(), Ordering::Relaxed);
        let owner = owner_in(&secret["metadata"]);
        let (name, root) =
            (secret["metadata"]["name"].as_str().unwrap_or_default(), root_name(&owner));
        // A copy that someone has made has the label too.
        if !name.starts_with(&root) {
            return;
        }
        let record = found.entry(owner).or_default();
        record.names.insert(name.into());
        if name == root && secret["data"].is_object() && !has_enough() {
            record.root =
                serde_json::from_value::<Secret>(secret).ok().map(|it| Root::of(it).into());
        }
    };
    let (collection, selector) =
        (Resource::SECRETS.collection(Some(namespace)), format!("{MARK},{MARK}!={SHARED}"));
    client.list_large_objects(&collection, &selector, has_enough, on_secret).await?;
    Ok(found)
}
