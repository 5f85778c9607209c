//! Plans are carried out on simulated members, which apply what they may and are then healthy or not.

use std::collections::BTreeMap;

use freshet_api::ComponentSetSpec;
use serde_json::{Value, json};

use super::*;
use crate::{Entry, SetIdentity, members};

struct World {
    spec: Value,
    objects: BTreeMap<String, Value>,
    status: ComponentSetStatus,
    approved_prune: Option<String>,
    /// What the source has. Content or a path with `bad` in it fails.
    head: &'static str,
    is_checked: bool,
    seconds: i64,
    writes: usize,
    /// The members that began a revision, in groups that did so together.
    log: Vec<String>,
}

fn merge(object: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) => fields.iter().for_each(|(key, it)| merge(&mut object[key], it)),
        None => *object = patch.clone(),
    }
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, it| !it.is_null());
    }
}

impl World {
    /// The first name is the canary.
    fn new(names: &str, last_wave: &Value) -> Self {
        let spec = json!({
            "template": {"metadata": {"name": "{{name}}"}, "spec": {"source": {"http": {"url": "https://example.com/a"}}}},
            "rollout": {"waves": [{"selector": {"matchLabels": {"name": "a"}}, "healthyFor": "10m"}, last_wave]},
        });
        let mut world = Self {
            spec,
            objects: BTreeMap::new(),
            status: ComponentSetStatus::default(),
            approved_prune: None,
            head: "one",
            is_checked: true,
            seconds: 0,
            writes: 0,
            log: Vec::new(),
        };
        world.list(names);
        world
    }

    fn installed(names: &str, last_wave: &Value) -> Self {
        let mut world = Self::new(names, last_wave);
        world.wait(0);
        world.wait(601);
        assert_eq!(world.states(), "Done Done");
        world
    }

    fn list(&mut self, names: &str) {
        let entries: Vec<_> = names.split_whitespace().map(|name| json!({"name": name})).collect();
        self.spec["forEach"] = json!({"list": entries});
    }

    fn states(&self) -> String {
        self.status.waves.iter().map(|it| &*it.state).collect::<Vec<_>>().join(" ")
    }

    /// Lets time pass, and then runs until nothing changes. Returns who began a revision.
    fn wait(&mut self, seconds: i64) -> String {
        self.seconds += seconds;
        for _ in 0..200 {
            let before = self.objects.clone();
            self.run_members();
            self.run_set();
            if self.objects == before {
                return std::mem::take(&mut self.log).join(", ");
            }
        }
        panic!("it does not come to rest");
    }

    fn run_set(&mut self) {
        let spec: ComponentSetSpec = serde_json::from_value(self.spec.clone()).unwrap();
        let set =
            SetIdentity { namespace: "shop".into(), name: "set".into(), ..SetIdentity::default() };
        let entries = spec.for_each.list.iter().flatten().cloned().map(Entry::new).collect();
        let live = |(name, object): (&String, _)| {
            (name.clone(), LiveMember { is_checked: self.is_checked, ..LiveMember::new(object) })
        };
        let fleet = Fleet {
            set: &set,
            uid: "set",
            generation: 1,
            spec: &spec,
            approved_prune: self.approved_prune.as_deref(),
            shown: &self.status,
            live: &self.objects.iter().map(live).collect(),
            refused: &BTreeMap::new(),
            now: Timestamp::from_second(self.seconds).unwrap(),
        };
        let Plan { changes, status, .. } = plan(fleet, &members(&set, &spec, entries).unwrap());
        self.writes += changes.len() + usize::from(status != self.status);
        self.status = status;
        for (name, change) in changes {
            let object = self.objects.entry(name.clone()).or_default();
            match change {
                Change::Delete(_) => drop(self.objects.remove(&name)),
                Change::Patch(patch) => merge(object, &patch),
                Change::Create(mut body) | Change::Apply(mut body) => {
                    let generation = object["metadata"]["generation"].as_i64().unwrap_or(0);
                    body["metadata"]["generation"] = (generation + 1).into();
                    body["metadata"]["uid"] = name.into();
                    let now = json!(Timestamp::from_second(self.seconds).unwrap().to_string());
                    let created_at = Some(object["metadata"]["creationTimestamp"].take());
                    body["metadata"]["creationTimestamp"] =
                        created_at.filter(Value::is_string).unwrap_or(now);
                    body["status"] = object["status"].take();
                    *object = body;
                }
            }
        }
    }

    /// A member that begins a revision is in progress for one round.
    fn run_members(&mut self) {
        let (time, before) = (Timestamp::from_second(self.seconds).unwrap(), self.objects.clone());
        let applied =
            |it: &Value| it["status"]["appliedRevision"]["digest"].as_str().map(str::to_owned);
        let mut begun = Vec::new();
        for (name, object) in &mut self.objects {
            let annotations = &object["metadata"]["annotations"];
            let is_free =
                annotations[PROMOTED_ANNOTATION].as_str().is_none_or(|it| it == self.head);
            let start =
                annotations[START_FROM_ANNOTATION].as_str().and_then(|it| applied(&before[it]));
            let content = is_free.then(|| self.head.to_owned()).or(applied(object)).or(start);
            let revision = content.as_ref().map(|it| format!("{it} {}", object["spec"]["path"]));
            let is_new = object["status"]["summary"].as_str() != revision.as_deref();
            let generation = &object["metadata"]["generation"];
            let condition = |name, status, reason| {
                json!({
                    "type": name, "status": status, "reason": reason, "message": reason,
                    "observedGeneration": generation, "lastTransitionTime": "1970-01-01T00:00:00Z",
                })
            };
            let mut conditions = match &revision {
                Some(it) if it.contains("bad") && !is_new => {
                    vec![condition("Healthy", "False", "Unhealthy")]
                }
                Some(_) if !is_new => {
                    vec![
                        condition("Healthy", "True", "Healthy"),
                        condition("Ready", "True", "Ready"),
                    ]
                }
                _ => Vec::new(),
            };
            if content.as_deref() != Some(self.head) {
                conditions.push(condition("UpToDate", "False", "AwaitingPromotion"));
            }
            let mut history = object["status"]["history"].as_array().cloned().unwrap_or_default();
            if is_new {
                begun.push(name.clone());
                history = vec![json!({
                    "revision": 1, "digest": content, "time": k8s_openapi::apimachinery::pkg::apis::meta::v1::Time(time),
                    "cause": "", "outcome": "Applied", "healthy": true, "created": 0, "configured": 0, "deleted": 0,
                })];
            }
            object["status"] = json!({
                "summary": revision,
                "conditions": conditions,
                "history": history,
                "availableRevision": {"digest": self.head},
                "appliedRevision": content.map(|it| json!({"digest": it})),
            });
        }
        self.log.extend((!begun.is_empty()).then(|| begun.join(" ")));
    }

    fn revision_of(&self, name: &str) -> &str {
        self.objects[name]["status"]["summary"].as_str().unwrap_or("nothing")
    }
}

#[test]
fn the_first_install_new_bytes_and_a_new_template_all_move_wave_by_wave() {
    let mut world = World::new("a b c d e f", &json!({"maxUnavailable": "40%"}));
    for change in 0..3 {
        match change {
            1 => world.head = "two",
            2 => world.spec["template"]["spec"]["path"] = "new".into(),
            _ => {}
        }
        assert_eq!((&*world.wait(0), &*world.states()), ("a", "Verifying Waiting"), "{change}");
        assert_eq!(world.wait(600), "");
        assert_eq!((&*world.wait(1), &*world.states()), ("b c, d e, f", "Done Done"), "{change}");
    }
    world.writes = 0;
    assert_eq!((&*world.wait(5000), world.writes), ("", 0));
}

#[test]
fn a_bad_change_stops_at_its_wave_and_the_mended_one_starts_from_the_first() {
    for is_template in [false, true] {
        let mut world = World::installed("a b c", &json!({}));
        let change = |world: &mut World, to| {
            if is_template {
                world.spec["template"]["spec"]["path"] = json!(to);
            } else {
                world.head = to;
            }
        };
        change(&mut world, "bad");
        assert_eq!(world.wait(0) + &world.wait(5000), "a");
        assert_eq!(world.states(), "Failed Waiting");
        assert_eq!(world.status.summary.as_deref(), Some("wave 1 of 2: a: Unhealthy"));
        change(&mut world, "good");
        assert_eq!([world.wait(0), world.wait(601)], ["a", "b c"]);
    }
}

#[test]
fn a_newer_revision_overtakes_one_that_has_not_passed() {
    let mut world = World::installed("a b", &json!({}));
    world.head = "two";
    assert_eq!(world.wait(0) + &world.wait(500), "a");
    world.head = "three";
    assert_eq!(world.wait(0) + &world.wait(500), "a");
    assert_eq!((&*world.wait(101), world.revision_of("b")), ("b", "three null"));
}

#[test]
fn failed_members_use_up_max_unavailable_and_get_the_cure_first() {
    let mut world = World::installed("a b c d", &json!({"maxUnavailable": 1}));
    world.spec["template"]["spec"]["path"] = "{{mood}}".into();
    let entries = ["a", "b", "c", "d"]
        .map(|it| json!({"name": it, "mood": if it == "c" { "bad" } else { "fine" }}));
    world.spec["forEach"]["list"] = json!(entries);
    assert_eq!([world.wait(0), world.wait(601)], ["a", "b, c"]);
    assert_eq!(world.states(), "Done Failed");
    world.spec["forEach"]["list"][2]["mood"] = "fine".into();
    assert_eq!(world.wait(0), "c, d");
}

#[test]
fn a_member_that_joins_gets_what_its_wave_last_had() {
    let mut world = World::installed("a b", &json!({}));
    (world.head, world.spec["template"]["spec"]["path"]) = ("bad", "new".into());
    world.wait(0);
    world.list("a b c");
    assert_eq!((&*world.wait(0), world.revision_of("c")), ("c", "one null"));
    world.head = "two";
    assert_eq!([world.wait(0), world.wait(601)], ["a", "b c"]);
    assert_eq!((world.revision_of("c"), world.status.templates.len()), ("two \"new\"", 1));
}

#[test]
fn nothing_is_promoted_on_an_unchecked_status_or_while_the_set_is_suspended() {
    let mut world = World::installed("a b", &json!({}));
    world.head = "two";
    world.wait(0);
    world.is_checked = false;
    assert_eq!(world.wait(601), "");
    (world.is_checked, world.spec["suspend"]) = (true, true.into());
    assert_eq!(world.wait(0), "");
    world.spec["suspend"] = false.into();
    assert_eq!(world.wait(0), "b");
}

#[test]
fn an_edit_of_a_member_is_undone() {
    let mut world = World::installed("a b", &json!({}));
    let before = world.objects["b"].clone();
    let edit = json!({"spec": {"source": {"http": {"url": "https://example.com/b"}}}, "metadata": {"ownerReferences": null}});
    merge(world.objects.get_mut("b").unwrap(), &edit);
    world.wait(0);
    for path in ["/spec", "/metadata/ownerReferences"] {
        assert_eq!(world.objects["b"].pointer(path), before.pointer(path));
    }
}

#[test]
fn a_member_is_deleted_only_if_the_set_says_so_and_within_the_limit() {
    let mut world = World::installed("a b c d", &json!({}));
    let names = |world: &mut World| {
        world.wait(0);
        world.objects.keys().cloned().collect::<Vec<_>>().join(" ")
    };
    world.list("");
    assert_eq!((&*names(&mut world), world.status.left_over.len()), ("a b c d", 4));
    assert_eq!(world.status.condition("Ready").unwrap().reason, "NoEntries");
    world.spec["prune"] = json!({"enabled": true});
    assert_eq!(names(&mut world), "a b c d");
    let for_all = world.status.held_prune.clone().unwrap().id;

    world.list("a b NOT_A_NAME");
    assert_eq!(names(&mut world), "a b c d");
    world.list("a b c");
    assert_eq!(names(&mut world), "a b c");
    world.list("a");
    world.approved_prune = Some(for_all);
    assert_eq!(names(&mut world), "a b c");
    world.approved_prune = world.status.held_prune.clone().map(|it| it.id);
    assert_eq!(names(&mut world), "a");
}

#[test]
fn a_member_with_no_entry_gets_new_bytes_last() {
    let mut world = World::installed("a b c", &json!({}));
    world.list("a c");
    world.head = "two";
    assert_eq!([world.wait(0), world.wait(601)], ["a", "c, b"]);
}

#[test]
fn new_entries_do_not_make_up_for_those_that_are_gone() {
    let mut world = World::installed("a b", &json!({}));
    world.spec["prune"] = json!({"enabled": true});
    world.list("c d e");
    assert_eq!(world.wait(0) + &world.wait(5000), "c d e");
    assert_eq!(world.status.left_over, ["a", "b"]);
    world.list("a c d e");
    world.wait(0);
    assert!(!world.objects.contains_key("b"));
}

/// Makes one plan after `patch` has changed these members, and returns whom that plan wrote to.
fn written_after(world: &mut World, names: &[&str], patch: &Value) -> Vec<String> {
    for name in names {
        merge(world.objects.get_mut(*name).unwrap(), patch);
    }
    let before = world.objects.clone();
    world.run_set();
    before.into_iter().filter(|(name, it)| world.objects[name] != *it).map(|it| it.0).collect()
}

#[test]
fn a_member_that_has_rolled_back_keeps_its_place_among_the_unavailable() {
    for (rejected, next) in [(json!({"digest": "two"}), &[][..]), (Value::Null, &["c"][..])] {
        let mut world = World::installed("a b c", &json!({"maxUnavailable": 1}));
        world.head = "two";
        world.wait(0);
        world.seconds += 601;
        world.run_set();
        world.run_members();
        world.run_members();
        let patch = json!({"status": {"rejectedRevision": rejected}});
        assert_eq!(written_after(&mut world, &["b"], &patch), next);
    }
}

#[test]
fn a_follower_gets_its_turn_only_for_what_has_earned_promotion() {
    let mut world = World::installed("a b c", &json!({}));
    world.spec["rollout"]["waves"] = json!([{"maxUnavailable": 1}]);
    world.wait(0);
    world.head = "two";
    world.run_members();
    let with = |earned| {
        json!({
            "spec": {"revision": {"follow": {"component": "staging"}}},
            "status": {"candidates": [{"digest": "two", "earned": earned}]},
        })
    };
    assert_eq!(written_after(&mut world, &["a", "b", "c"], &with(false)), [""; 0]);
    assert_eq!(world.states(), "Done");
    assert_eq!(written_after(&mut world, &["a", "b", "c"], &with(true)), ["a"]);
}

#[test]
fn a_pinned_member_holds_up_the_later_waves_and_is_named() {
    let mut world = World::installed("a b", &json!({}));
    let mut pinned = world.objects["a"].clone();
    let mut hold = pinned["status"]["conditions"][0].clone();
    merge(&mut hold, &json!({"type": "UpToDate", "status": "False", "reason": "Pinned"}));
    pinned["status"]["conditions"].as_array_mut().unwrap().push(hold);
    pinned["spec"]["revision"]["pin"] = "one".into();
    world.head = "two";
    world.run_members();
    assert_eq!(written_after(&mut world, &["a"], &pinned), [""; 0]);
    let summary = world.status.summary.unwrap();
    assert!(
        summary.ends_with("waiting for a of an earlier wave, which is pinned to other content"),
        "{summary}"
    );
}

#[test]
fn a_member_that_only_waits_has_not_failed_and_still_holds_up_the_next_wave() {
    for (reason, failure, states) in [
        ("CertManagerMissing", "", "Progressing Waiting"),
        ("RecordIncomplete", "", "Progressing Waiting"),
        ("ApplyFailed", "Paused", "Progressing Waiting"),
        ("ApplyFailed", "Invalid", "Failed Waiting"),
    ] {
        let mut world = World::installed("a b", &json!({}));
        let conditions = ["Ready", "Applied"].map(|name| {
            let mut condition = world.objects["a"]["status"]["conditions"][0].clone();
            merge(&mut condition, &json!({"type": name, "status": "False", "reason": reason}));
            condition
        });
        let failures = [
            json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "reason": failure, "message": ""}),
        ];
        world.spec["template"]["spec"]["path"] = "new".into();
        world.run_set();
        let patch = json!({"status": {"conditions": conditions, "failures": failures}});
        world.seconds += 601;
        assert_eq!(written_after(&mut world, &["a"], &patch), [""; 0]);
        assert_eq!(world.states(), states, "{reason} {failure}");
    }
}
