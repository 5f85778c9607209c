//! Whether the cluster is as the model says. An error says what is stale, missing or left over.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::content::{HEAD, PASSWORD};
use super::timeline::Timeline;

/// As a label it has a Component's UID, and as an annotation its namespace and name.
const RECORD_OF: &str = "freshet.dev/record-of";

type Timelines = BTreeMap<String, Timeline>;
/// By name.
pub type Objects = BTreeMap<String, Value>;

pub fn config_maps(timelines: &Timelines, found: Objects) -> Result<()> {
    let mut wanted = BTreeMap::new();
    for (name, timeline) in timelines {
        for (part, number) in timeline.wanted().into_iter().flat_map(|it| &it.objects) {
            let has_password = timeline.is_chart && part == HEAD;
            wanted.insert(format!("{name}.{part}"), (number, has_password));
        }
    }
    for (name, mut map) in found {
        let (number, has_password) =
            wanted.remove(&name).with_context(|| format!("{name} is orphaned"))?;
        let (live, mut data) = (map["data"].take(), json!({"revision": number.to_string()}));
        if has_password {
            // The audit log shows whether it has changed.
            data[PASSWORD] = live[PASSWORD].clone();
        }
        ensure!(live == data, "{name} is stale: it has {live}, and the source {data}");
    }
    ensure!(wanted.is_empty(), "missing: {:?}", wanted.keys());
    Ok(())
}

pub fn components(timelines: &Timelines, found: &Objects) -> Result<()> {
    let live = || timelines.iter().filter_map(|(name, it)| Some((name, it, it.wanted()?)));
    ensure!(found.keys().eq(live().map(|it| it.0)), "the Components are {:?}", found.keys());
    for ((name, timeline, wanted), component) in live().zip(found.values()) {
        let status = &component["status"];
        let conditions = status["conditions"].as_array().into_iter().flatten();
        let complaints: Vec<_> = conditions
            .filter(|it| (it["status"] == "True") == (it["type"] == "Drifted"))
            .map(|it| it["reason"].as_str().unwrap_or_default().to_owned())
            .collect();
        let newest = timeline.releases.last().unwrap_or(wanted);
        ensure!(
            complaints.iter().cloned().eq(timeline.hold().map(|hold| format!("{hold:?}")))
                && status["appliedRevision"]["digest"] == *wanted.digest
                && status["availableRevision"]["digest"] == *newest.digest,
            "the status of {name} does not show {:?}. It has {complaints:?}, and says: {}",
            timeline.intent(),
            status["summary"]
        );
    }
    Ok(())
}

/// Each Component has one record, and no other record is left.
pub fn records(components: &Objects, secrets: &Objects) -> Result<()> {
    let records: BTreeSet<_> = secrets
        .values()
        .filter_map(|it| Some((record_owner(it)?, it["metadata"]["labels"][RECORD_OF].as_str())))
        .collect();
    ensure!(
        records.iter().map(|it| it.0).eq(components.keys()),
        "the records are of {records:?}, and the Components are {:?}",
        components.keys()
    );
    Ok(())
}

/// The name of the Component whose record has this Secret.
pub fn record_owner(secret: &Value) -> Option<&str> {
    secret["metadata"]["annotations"][RECORD_OF].as_str()?.rsplit('/').next()
}
