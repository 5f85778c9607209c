//! The latest writes that were seen in a cluster. While the cluster still has them, its storage has
//! not gone back. No I/O.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::resource::escape;

/// Two watches may deliver their events in another order than they were written, by up to this.
const WATCH_LAG: Duration = Duration::from_secs(1);
/// No real name, namespace or UID is longer.
const LONGEST_NAME: usize = 512;

/// The metadata that tells one write of an object from all others.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stamp {
    pub name: String,
    namespace: Option<String>,
    uid: String,
    resource_version: String,
    managed_fields: Vec<Manager>,
    pub deletion_timestamp: Option<jiff::Timestamp>,
}

#[derive(Debug, Default, Clone, Deserialize)]
struct Manager {
    time: Option<jiff::Timestamp>,
}

impl Stamp {
    pub fn of(object: &Value) -> Option<Self> {
        Self::deserialize(object.get("metadata")?).ok()
    }

    /// After a restore, a resourceVersion is given out a second time. The time of the write differs.
    fn written_at(&self) -> Option<jiff::Timestamp> {
        self.managed_fields.iter().filter_map(|manager| manager.time).max()
    }
}

/// Each role has its own witness, because an aggregated API may number its writes by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The Lease that an API server renews for itself.
    Heartbeat,
    /// An object of Kubernetes' own groups.
    BuiltIn,
    /// An object of any other group.
    Extension,
    /// An object that was deleted, or that left a watch's selector.
    Deletion,
}

/// One write that was seen.
#[derive(Debug, Clone)]
pub struct Witness {
    pub role: Role,
    /// The path of the object's collection.
    pub collection: String,
    pub name: String,
    pub version: u64,
    uid: String,
    written_at: Option<jiff::Timestamp>,
    seen_at: Instant,
}

impl Witness {
    /// `path` is that of the request that gave `stamp`. `role` is by default that of the path's group.
    pub fn new(path: &str, stamp: &Stamp, role: Option<Role>, now: Instant) -> Option<Self> {
        let segments: Vec<_> = path.split('?').next()?.split('/').skip(1).collect();
        let (root, rest) =
            segments.split_at_checked(if *segments.first()? == "api" { 2 } else { 3 })?;
        let rest = match rest {
            ["namespaces", _, rest @ ..] if stamp.namespace.is_some() => rest,
            rest => rest,
        };
        let ([plural] | [plural, _] | [plural, _, "status"]) = rest else { return None };
        let texts = [&stamp.name, &stamp.uid].into_iter().chain(&stamp.namespace);
        // Events expire, and often have an etcd of their own.
        if *plural == "events" || texts.map(String::len).any(|it| it == 0 || it > LONGEST_NAME) {
            return None;
        }
        let is_built_in = !root[1].contains('.') || root[1].ends_with(".k8s.io");
        let namespace = stamp.namespace.as_ref().map(|it| format!("namespaces/{}/", escape(it)));
        Some(Self {
            role: role.unwrap_or(if is_built_in { Role::BuiltIn } else { Role::Extension }),
            collection: format!("/{}/{}{plural}", root.join("/"), namespace.unwrap_or_default()),
            name: stamp.name.clone(),
            version: stamp.resource_version.parse().ok()?,
            uid: stamp.uid.clone(),
            written_at: stamp.written_at(),
            seen_at: now,
        })
    }

    /// Whether the cluster still has the write, given the object of that name. `None` if the object
    /// has changed or gone since, which can happen with and without a restore.
    pub fn is_confirmed_by(&self, live: Option<&Stamp>) -> Option<bool> {
        let version = live.and_then(|live| live.resource_version.parse::<u64>().ok());
        if self.role == Role::Deletion {
            return Some(version.is_none_or(|version| version >= self.version));
        }
        let (live, version) = live.zip(version).filter(|(_, version)| *version <= self.version)?;
        Some(
            version == self.version && live.uid == self.uid && live.written_at() == self.written_at,
        )
    }
}

/// The latest witness of each role.
#[derive(Debug, Default)]
pub struct Witnesses([Option<Witness>; 4]);

impl Witnesses {
    pub fn add(&mut self, witness: Witness) {
        let known = &mut self.0[witness.role as usize];
        if known.as_ref().is_none_or(|known| known.version < witness.version) {
            *known = Some(witness);
        }
    }

    /// The witnesses to check. The heartbeat stands for all that was written before it.
    pub fn to_check(&self) -> Vec<Witness> {
        let heartbeat = self.0[Role::Heartbeat as usize].as_ref().map_or(0, |it| it.version);
        self.0.iter().flatten().filter(|it| it.version >= heartbeat).cloned().collect()
    }

    /// How many witnesses have a higher version than a write that was made just now.
    pub fn ahead_of(&self, version: u64, now: Instant) -> usize {
        let is_ahead = |it: &&Witness| it.version > version && now >= it.seen_at + WATCH_LAG;
        self.0.iter().flatten().filter(is_ahead).count()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stamp(uid: &str, version: u64, second: u8) -> Stamp {
        let metadata = json!({
            "name": "a", "namespace": "n", "uid": uid, "resourceVersion": version.to_string(),
            "managedFields": [{"time": format!("2024-04-01T10:00:{second:02}Z")}],
        });
        Stamp::of(&json!({"metadata": metadata})).unwrap()
    }

    fn witness(role: Role, version: u64, now: Instant) -> Witness {
        Witness::new("/api/v1/secrets", &stamp("u", version, 0), Some(role), now).unwrap()
    }

    #[test]
    fn the_collection_comes_from_any_request_for_the_object() {
        let found = |path| {
            Witness::new(path, &stamp("u", 1, 0), None, Instant::now())
                .map(|it| (it.collection, it.role))
        };
        let secrets = Some(("/api/v1/namespaces/n/secrets".into(), Role::BuiltIn));
        assert_eq!(found("/api/v1/secrets?labelSelector=a/b"), secrets);
        assert_eq!(found("/api/v1/namespaces/n/secrets/a?fieldManager=m"), secrets);
        assert_eq!(
            found("/apis/example.com/v1/namespaces/n/things/a/status"),
            Some(("/apis/example.com/v1/namespaces/n/things".into(), Role::Extension))
        );
        for path in ["/api/v1/namespaces/n/events", "/apis/apps/v1/deployments/a/scale", "/version"]
        {
            assert_eq!(found(path), None, "{path}");
        }
    }

    #[test]
    fn only_the_same_write_confirms_a_witness() {
        let now = Instant::now();
        let (written, deleted) = (witness(Role::BuiltIn, 9, now), witness(Role::Deletion, 9, now));
        for (live, of_write, of_deletion) in [
            (Some(stamp("u", 9, 0)), Some(true), Some(true)),
            (Some(stamp("u", 8, 0)), Some(false), Some(false)),
            (Some(stamp("u", 9, 1)), Some(false), Some(true)),
            (Some(stamp("other", 9, 0)), Some(false), Some(true)),
            (Some(stamp("u", 10, 0)), None, Some(true)),
            (None, None, Some(true)),
        ] {
            assert_eq!(written.is_confirmed_by(live.as_ref()), of_write, "{live:?}");
            assert_eq!(deleted.is_confirmed_by(live.as_ref()), of_deletion, "{live:?}");
        }
    }

    #[test]
    fn the_heartbeat_stands_for_earlier_writes_and_shows_a_counter_that_went_back() {
        let (mut all, now) = (Witnesses::default(), Instant::now());
        for (role, version) in
            [(Role::BuiltIn, 5), (Role::Heartbeat, 7), (Role::Extension, 9), (Role::Extension, 8)]
        {
            all.add(witness(role, version, now));
        }
        assert_eq!(all.to_check().iter().map(|it| it.version).collect::<Vec<_>>(), [7, 9]);
        assert_eq!(all.ahead_of(8, now), 0, "one watch may lag behind another");
        assert_eq!(all.ahead_of(8, now + WATCH_LAG), 1);
        assert_eq!(all.ahead_of(10, now + WATCH_LAG), 0);
    }
}
