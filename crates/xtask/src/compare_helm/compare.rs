//! Compares the two clusters after a step. It does no I/O with them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::generated::Generated;
use super::kept::{self, Kept};
use super::object::{Event, Id, Object, Snapshot, each_difference, text_of};
use super::report::Findings;
use super::shape;

/// A shorter value can be a part of another value by chance.
const SHORTEST_SHARED_VALUE: usize = 8;
const SHOWN_CHARACTERS: usize = 120;

/// Helm's cluster, and then Freshet's.
pub type Both<T> = [T; 2];
type Index<'a> = BTreeMap<Id, &'a Object>;

/// A generated field in which the clusters differ.
struct Field {
    id: Id,
    pointer: String,
    values: Both<String>,
}

impl Field {
    /// Whether it is computed from other things, as a checksum is.
    fn is_checksum(&self) -> bool {
        let is_hash = |word: &str| word.len() >= 32 && word.bytes().all(|b| b.is_ascii_hexdigit());
        self.pointer.contains("/metadata/") && shape::words(&self.values[0]).any(is_hash)
    }
}

struct Comparison<'a> {
    generated: &'a Generated,
    findings: Findings,
    fields: Vec<Field>,
}

/// `earlier` has the clusters after each earlier step of the same life.
pub fn step(now: &Both<Snapshot>, earlier: &[Both<Snapshot>], generated: &Generated) -> Findings {
    let mut comparison =
        Comparison { generated, findings: Findings::default(), fields: Vec::new() };
    let objects = now.each_ref().map(|snapshot| generated.index(&snapshot.objects));
    comparison.objects(&objects, earlier);
    comparison.shared_values();
    comparison.shared_keys();
    if let Some(before) = earlier.last() {
        let before = before.each_ref().map(|snapshot| generated.index(&snapshot.objects));
        comparison.staying_values(&before);
        comparison.replacements(&before, &objects);
    }
    comparison.hooks(now);
    let mut seen = BTreeSet::new();
    comparison.findings.differences.retain(|difference| seen.insert(difference.clone()));
    comparison.findings
}

impl Comparison<'_> {
    fn differ(&mut self, text: String) {
        self.findings.differences.push(text);
    }

    fn objects(&mut self, [helm, freshet]: &Both<Index<'_>>, earlier: &[Both<Snapshot>]) {
        for (id, object) in helm {
            match freshet.get(id) {
                Some(twin) => self.bodies(id, [object, twin]),
                None => self.differ(format!("{id} exists only with Helm")),
            }
        }
        for (id, object) in freshet.iter().filter(|(id, _)| !helm.contains_key(id)) {
            let mut with_helm = earlier.iter().flat_map(|[helm, _]| &helm.objects);
            if id.is_protected() && (object.is_hook || with_helm.any(|old| old.id == *id)) {
                self.findings.kept.insert(Kept::ProtectedKindsStay);
            } else if id.is_crd() && !earlier.is_empty() {
                self.findings.kept.insert(Kept::UpgradesCreateCrds);
            } else {
                self.differ(format!("{id} exists only with Freshet"));
            }
        }
    }

    fn bodies(&mut self, id: &Id, objects: Both<&Object>) {
        each_difference("", objects.map(|object| &object.body), &mut |pointer, values| {
            let samples = self.generated.samples(id, pointer);
            let texts = values.map(text_of);
            let [helm, freshet] = &texts;
            let is_present = values.iter().all(|value| !value.is_null());
            if !samples.is_empty() && is_present && shape::is_same(helm, freshet, samples) {
                self.fields.push(Field { id: id.clone(), pointer: pointer.into(), values: texts });
            } else if !(values.iter().all(|it| it.is_string()) && shape::is_shuffle(helm, freshet))
            {
                let is_secret = id.kind == "Secret" && pointer.starts_with("/data");
                let [helm, freshet] = show(values, is_secret);
                let what = if samples.is_empty() { "" } else { " (generated)" };
                self.differ(format!("{id} {pointer}{what}: Helm has {helm}, Freshet {freshet}"));
            }
        });
    }

    /// A generated value that Helm has in two places, such as a CA, must be in both with Freshet.
    fn shared_values(&mut self) {
        let comparable: Vec<_> = (self.fields.iter())
            .filter(|field| !field.is_checksum() && !shape::has_time(&field.values[0]))
            .map(|field| (field, field.values.each_ref().map(|value| shape::decoded(value))))
            .filter(|(_, [helm, freshet])| !shape::is_shuffle(helm, freshet))
            .collect();
        for (whole, [helm, freshet]) in &comparable {
            let lost = comparable.iter().find(|(_, [helms_part, freshets_part])| {
                helms_part.len() >= SHORTEST_SHARED_VALUE
                    && helm.contains(helms_part.trim())
                    && !freshet.contains(freshets_part.trim())
            });
            if let Some((part, _)) = lost {
                self.findings.differences.push(format!(
                    "{} {} has the value of {} {} only with Helm",
                    whole.id, whole.pointer, part.id, part.pointer
                ));
            }
        }
    }

    /// A certificate must belong to the same key and the same CA as it does with Helm.
    fn shared_keys(&mut self) {
        let mut first_seen = BTreeMap::new();
        for field in &self.fields {
            let [helm, freshet] = field.values.each_ref().map(|value| shape::key_ids(value));
            for (helm, freshet) in helm.into_iter().zip(freshet) {
                let (other, expected) = first_seen.entry(helm).or_insert((field, freshet.clone()));
                if *expected != freshet {
                    self.findings.differences.push(format!(
                        "{} {} fits {} {}, as its key, CA or certificate, only with Helm",
                        field.id, field.pointer, other.id, other.pointer
                    ));
                }
            }
        }
    }

    /// What Freshet generated in an earlier step must still be there.
    fn staying_values(&mut self, before: &Both<Index<'_>>) {
        let old = |field: &Field| {
            let [helm, freshet] = before.each_ref().map(|index| {
                index.get(&field.id).and_then(|object| object.body.pointer(&field.pointer))
            });
            Some([text_of(helm?), text_of(freshet?)])
        };
        // A certificate for other names needs a new key, and a new CA if the CA's key is gone.
        let has_new_certificate = self.fields.iter().any(|field| {
            let new = shape::masked(&field.values[0]);
            new.contains("<certificate")
                && old(field).is_none_or(|[helm, _]| shape::masked(&helm) != new)
        });
        for field in self.fields.iter().filter(|field| !field.id.runs_to_completion()) {
            let Some([old_helm, old_freshet]) = old(field) else { continue };
            let [helm, freshet] = &field.values;
            let stays = if old_freshet == *freshet {
                if old_helm != *helm {
                    self.findings.kept.insert(Kept::GeneratedValuesStay);
                }
                true
            } else if old_helm == *helm {
                shape::is_shuffle(&old_freshet, freshet)
            } else {
                let has_keys = old_helm == old_freshet
                    || has_new_certificate
                    || shape::pem_blocks(&old_freshet).is_subset(&shape::pem_blocks(freshet));
                let [old_helm, old_freshet, freshet] =
                    [&old_helm, &old_freshet, freshet].map(|text| shape::masked(text));
                let known: BTreeSet<_> =
                    shape::words(&old_helm).chain(shape::words(&freshet)).collect();
                let has_words = shape::words(&old_freshet).all(|word| known.contains(word));
                field.is_checksum() || has_keys && has_words
            };
            if !stays {
                let Field { id, pointer, .. } = field;
                self.findings
                    .differences
                    .push(format!("{id} {pointer}: Freshet generated it again"));
            }
        }
    }

    fn replacements(&mut self, before: &Both<Index<'_>>, now: &Both<Index<'_>>) {
        for (id, object) in now[1].iter().filter(|(_, object)| !object.is_hook) {
            let is_replaced = before[1].get(id).is_some_and(|old| old.uid != object.uid);
            let with_helm = before[0].get(id).zip(now[0].get(id));
            if is_replaced && with_helm.is_some_and(|(old, new)| old.uid == new.uid) {
                self.differ(format!("{id} was deleted and created again only by Freshet"));
            }
        }
    }

    fn hooks(&mut self, now: &Both<Snapshot>) {
        let events = [now[0].events.clone(), self.without_repeats(&now[1].events)];
        let is_uninstall = !events[0].iter().any(|it| matches!(it, Event::Written(_)))
            && events[0].iter().any(is_delete_hook);
        let mut orders = events.each_ref().map(|events| self.order_of(events, is_uninstall));
        kept::align_orders(&mut orders);
        if orders[0] != orders[1] {
            let [helm, freshet] = orders.map(|order| order.join(", "));
            self.differ(format!("the hooks differ\nHelm:    {helm}\nFreshet: {freshet}"));
            return;
        }
        let [helm, freshet] = events.each_ref().map(|events| {
            events.iter().filter_map(|event| match event {
                Event::HookCreated(hook) if !hook.id.is_protected() => Some(&**hook),
                _ => None,
            })
        });
        for (helm, freshet) in helm.zip(freshet) {
            self.bodies(&self.generated.id_of(helm), [helm, freshet]);
        }
    }

    /// Leaves out each hook that Freshet ran again where Helm reuses the earlier run.
    fn without_repeats(&mut self, mut events: &[Event]) -> Vec<Event> {
        let mut left = Vec::new();
        loop {
            events = match events {
                [
                    Event::HookDeleted(old),
                    Event::HookCreated(new),
                    Event::HookEnded(_),
                    rest @ ..,
                ] if old.id == new.id
                    && kept::is_reused_by_helm(&new.body)
                    && !left.iter().any(
                        |event| matches!(event, Event::HookCreated(hook) if hook.uid == old.uid),
                    ) =>
                {
                    self.findings.kept.insert(Kept::HooksRunAgain);
                    rest
                }
                [first, rest @ ..] => {
                    left.push(first.clone());
                    rest
                }
                [] => return left,
            };
        }
    }

    /// Objects of protected kinds are left out: Freshet creates them first, and deletes none. So is
    /// pruning, which Helm does before the post-hooks, and Freshet after them.
    fn order_of(&self, events: &[Event], is_uninstall: bool) -> Vec<String> {
        let mut order = Vec::new();
        for event in events {
            let (verb, object) = match event {
                Event::HookCreated(hook) => (Some("create"), hook),
                Event::HookEnded(hook) => (Some("await"), hook),
                Event::HookDeleted(hook) => (Some("delete"), hook),
                Event::Deleted(_) if !is_uninstall => continue,
                Event::Written(object) | Event::Deleted(object) => (None, object),
            };
            let id = self.generated.id_of(object);
            match verb {
                _ if id.is_protected() => {}
                Some(verb) => order.push(format!("{verb} {} {}", id.kind, id.name)),
                None => order.push(kept::OBJECTS.to_owned()),
            }
        }
        order
    }
}

fn is_delete_hook(event: &Event) -> bool {
    let Event::HookCreated(hook) = event else { return false };
    hook.body["metadata"]["annotations"]["helm.sh/hook"]
        .as_str()
        .is_some_and(|it| it.contains("-delete"))
}

/// Two values for a message, from a little before the place where they begin to differ.
fn show(values: Both<&Value>, is_secret: bool) -> Both<String> {
    let texts = values.map(|value| shape::masked(&text_of(value)));
    let common = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let skipped = common.saturating_sub(SHOWN_CHARACTERS / 3);
    [0, 1].map(|side| {
        let text = &texts[side];
        let part: String = text.chars().skip(skipped).take(SHOWN_CHARACTERS).collect();
        let start = if skipped > 0 { "…" } else { "" };
        let end = if text.chars().count() > skipped + SHOWN_CHARACTERS { "…" } else { "" };
        match values[side] {
            Value::Null => "nothing".into(),
            _ if is_secret => format!("a secret of {} bytes", text_of(values[side]).len()),
            Value::String(_) => format!("{start}{part:?}{end}"),
            _ => format!("{start}{part}{end}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;

    fn object(kind: &str, name: &str, data: &Value) -> Object {
        let metadata = json!({"name": name});
        Object::new(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}))
    }

    fn map(password: &str, url: &str) -> Object {
        object("ConfigMap", "db", &json!({"password": password, "url": url}))
    }

    fn login(password: &str, host: &str) -> Object {
        map(password, &format!("db://{password}@{host}"))
    }

    fn both(objects: Both<Object>) -> Both<Snapshot> {
        objects.map(|object| Snapshot { objects: vec![Arc::new(object)], events: Vec::new() })
    }

    #[test]
    fn a_generated_value_may_differ_but_must_stay_and_follow_its_inputs() {
        let mut generated = Generated::default();
        generated.learn(&[login("11111111a", "new")], &[login("22222222b", "new")]);
        let before = [both([login("hhhhhhhhh", "old"), login("fffffffff", "old")])];
        for (freshet, expected) in [
            (login("fffffffff", "new"), None),
            (login("fffffffff", "old"), Some("/data/url (generated): Helm has")),
            (login("ggggggggg", "new"), Some("/data/password: Freshet generated it again")),
            (map("fffffffff", "db://ggggggggg@new"), Some("has the value of ConfigMap db")),
            (map("fff", "db://fffffffff@new"), Some("/data/password (generated)")),
        ] {
            let found = step(&both([login("iiiiiiiii", "new"), freshet]), &before, &generated);
            let first = found.differences.first();
            assert_eq!(first.is_some(), expected.is_some(), "{found:?}");
            assert!(first.zip(expected).is_none_or(|(a, b)| a.contains(b)), "{found:?}");
        }
    }

    #[test]
    fn only_a_protected_kind_may_outlive_its_deletion_by_helm() {
        for (kind, differences) in [("PersistentVolumeClaim", 0), ("Service", 1)] {
            let before = both([(); 2].map(|()| object(kind, "a", &Value::Null)));
            let now = [Snapshot::default(), before[1].clone()];
            let found = step(&now, &[before], &Generated::default());
            assert_eq!(found.differences.len(), differences, "{found:?}");
        }
    }

    #[test]
    fn a_hook_must_end_before_the_objects_are_written() {
        let [hook, other] = ["a", "b"].map(|name| Arc::new(object("Pod", name, &Value::Null)));
        let events =
            [Event::HookCreated(hook.clone()), Event::HookEnded(hook), Event::Written(other)];
        let differences = |order: [usize; 3]| {
            let now = [[0, 1, 2], order].map(|order| Snapshot {
                objects: Vec::new(),
                events: order.map(|index| events[index].clone()).into(),
            });
            step(&now, &[], &Generated::default()).differences.len()
        };
        assert_eq!([differences([0, 1, 2]), differences([0, 2, 1])], [0, 1]);
    }

    #[test]
    fn a_secret_is_not_shown() {
        let now = both(["one", "other"].map(|key| object("Secret", "a", &json!({"key": key}))));
        assert_eq!(
            step(&now, &[], &Generated::default()).differences,
            ["Secret a /data/key: Helm has a secret of 3 bytes, Freshet a secret of 5 bytes"]
        );
    }
}
