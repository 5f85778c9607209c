//! What a chart draws at random: the fields in which two renders of one input differ. No I/O.
//!
//! Such a field keeps the value that it had. In one of several lines, only the lines that differ do,
//! so that a file with a password in it still takes new settings.

use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Problem;

/// By object and JSON pointer.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Drawn {
    values: BTreeMap<String, Value>,
    /// Of the Secrets and ConfigMaps that have such a field.
    basis: Option<Digest>,
}

impl Drawn {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

impl std::fmt::Debug for Drawn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.values.keys()).finish()
    }
}

/// Two renders.
pub struct Pair {
    first: Vec<Value>,
    second: Vec<Value>,
    /// The name of each object, and the pointers at which it differs.
    fields: Vec<(String, Vec<String>)>,
}

impl Pair {
    pub fn new(first: Vec<Value>, second: Vec<Value>) -> Result<Self, Problem> {
        if !first.iter().map(|body| &body["kind"]).eq(second.iter().map(|body| &body["kind"])) {
            return Err(Problem::new(
                "HelmFailed",
                "the chart gives other objects each time that it is rendered",
            ));
        }
        let mut seen = HashMap::<String, usize>::new();
        let fields = first.iter().zip(&second).map(|(one, other)| {
            let mut pointers = Vec::new();
            differences(one, other, "", &mut pointers);
            let name =
                Some(&one["metadata"]["name"]).filter(|name| **name == other["metadata"]["name"]);
            let name = format!(
                "{} {} {}",
                one["kind"],
                one["metadata"]["namespace"],
                name.unwrap_or(&Value::Null)
            );
            // Those with a random name, and hooks with one name, are told apart by their order.
            let namesakes = seen.entry(name.clone()).and_modify(|count| *count += 1).or_default();
            (format!("{name} {namesakes} "), pointers)
        });
        Ok(Self { fields: fields.collect(), first, second })
    }

    /// The objects with a random field that has no value yet. The cluster may have one.
    pub fn unknown_to(&self, drawn: &Drawn) -> Vec<(usize, &Value)> {
        let lacks = |(name, pointers): &(String, Vec<String>)| {
            pointers.iter().any(|pointer| !drawn.values.contains_key(&format!("{name}{pointer}")))
        };
        self.first.iter().enumerate().filter(|(index, _)| lacks(&self.fields[*index])).collect()
    }

    pub fn learn(&self, index: usize, live: &Value, drawn: &mut Drawn) {
        let (name, pointers) = &self.fields[index];
        for pointer in pointers {
            // The server keeps a Secret's stringData as data.
            let stored = pointer
                .strip_prefix("/stringData")
                .and_then(|key| decode(live["data"].pointer(key)?.as_str()?));
            if let Some(value) = live.pointer(pointer).cloned().or(stored.map(Value::from)) {
                drawn.values.entry(format!("{name}{pointer}")).or_insert(value);
            }
        }
    }

    /// The first render with the values of `previous`, and all the values that it then has.
    pub fn settle(mut self, previous: &Drawn) -> (Vec<Value>, Drawn) {
        let mut drawn = Drawn::default();
        // A pod's annotation is most often the checksum of such a Secret. It must change with that, or
        // the pod would not be restarted.
        let is_checksum = |pointer: &str| pointer.contains("/template/metadata/annotations/");
        self.restore(previous, &mut drawn, |pointer| !is_checksum(pointer));
        let holders = self.first.iter().zip(&self.fields).filter(|(body, (_, pointers))| {
            !pointers.is_empty() && matches!(body["kind"].as_str(), Some("Secret" | "ConfigMap"))
        });
        drawn.basis = Some(Digest::of(
            holders
                .map(|(body, _)| body["data"].to_string() + &body["stringData"].to_string())
                .collect::<String>(),
        ));
        let is_same = previous.basis.is_none() || previous.basis == drawn.basis;
        let nothing = Drawn::default();
        self.restore(if is_same { previous } else { &nothing }, &mut drawn, is_checksum);
        (self.first, drawn)
    }

    fn restore(&mut self, previous: &Drawn, drawn: &mut Drawn, is_due: impl Fn(&str) -> bool) {
        for ((body, other), (name, pointers)) in
            self.first.iter_mut().zip(&self.second).zip(&self.fields)
        {
            let is_secret = body["kind"] == "Secret";
            for pointer in pointers.iter().filter(|pointer| is_due(pointer)) {
                let (key, is_encoded) =
                    (format!("{name}{pointer}"), is_secret && pointer.starts_with("/data/"));
                let Some(value) = body.pointer_mut(pointer) else { continue };
                if let Some(old) = previous.values.get(&key) {
                    let texts = [Some(&*value), other.pointer(pointer), Some(old)].map(|value| {
                        value?.as_str().and_then(|text| {
                            if is_encoded { decode(text) } else { Some(text.into()) }
                        })
                    });
                    let merged = if let [Some(one), Some(other), Some(old)] = texts {
                        merge_lines(&one, &other, &old)
                    } else {
                        None
                    };
                    *value = merged.map_or_else(
                        || old.clone(),
                        |text| if is_encoded { BASE64_STANDARD.encode(text) } else { text }.into(),
                    );
                }
                drawn.values.insert(key, value.clone());
            }
        }
    }
}

fn decode(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

fn differences(one: &Value, other: &Value, at: &str, found: &mut Vec<String>) {
    match (one, other) {
        _ if one == other => {}
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            for (key, value) in a {
                differences(
                    value,
                    &b[key],
                    &format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")),
                    found,
                );
            }
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter()
                .zip(b)
                .enumerate()
                .for_each(|(index, (a, b))| differences(a, b, &format!("{at}/{index}"), found));
        }
        _ => found.push(at.into()),
    }
}

/// `one`, with each line that is random taken from `old`. `None` where the whole must be kept: it is
/// one line, or has PEM, whose lines are the same or not by chance.
fn merge_lines(one: &str, other: &str, old: &str) -> Option<String> {
    let [one, other, old] =
        [one, other, old].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    if one.len() < 2
        || one.len() != other.len()
        || one.iter().any(|line| line.contains("-----BEGIN "))
    {
        return None;
    }
    let key = |line: &str| line.split_once([':', '=']).map(|(key, _)| key.to_owned());
    let merged = one.iter().zip(&other).enumerate().map(|(index, (line, twin))| {
        if line == twin {
            return Some(*line);
        }
        let name = key(line).filter(|name| Some(name) == key(twin).as_ref())?;
        let is_namesake = |line: &&&str| key(line).as_ref() == Some(&name);
        Some(
            old.iter()
                .filter(is_namesake)
                .nth(one[..index].iter().filter(is_namesake).count())
                .copied()
                .unwrap_or(line),
        )
    });
    merged.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(password: &str, setting: &str) -> Vec<Value> {
        let file = format!("{setting}\nuser: a\npassword: {password}\n");
        let annotations = json!({"checksum/secret": Digest::of(&file).hex()});
        vec![
            json!({"kind": "Secret", "metadata": {"name": "a"}, "data": {"file": BASE64_STANDARD.encode(&file)}, "stringData": {"plain": password}}),
            json!({"kind": "Deployment", "metadata": {"name": "a"}, "spec": {"template": {"metadata": {"annotations": annotations}}}}),
            json!({"kind": "Job", "metadata": {"name": format!("job-{password}")}}),
        ]
    }

    fn pair(passwords: [&str; 2], setting: &str) -> Pair {
        Pair::new(render(passwords[0], setting), render(passwords[1], setting)).unwrap()
    }

    #[test]
    fn random_values_stay_and_the_rest_follows() {
        let (installed, drawn) = pair(["p1", "p2"], "level: 1").settle(&Drawn::default());
        assert_eq!(installed, render("p1", "level: 1"));
        let (again, drawn) = pair(["p3", "p4"], "level: 1").settle(&drawn);
        assert_eq!(again, installed);

        let (changed, drawn) = pair(["p5", "p6"], "level: 2\nmore: 3").settle(&drawn);
        let expected = render("p1", "level: 2\nmore: 3");
        assert_eq!([&changed[0], &changed[2]], [&expected[0], &expected[2]]);
        assert_ne!(changed[1], installed[1], "the pod would not be restarted");
        assert_eq!(pair(["p7", "p8"], "level: 2\nmore: 3").settle(&drawn).0, changed);
    }

    #[test]
    fn with_nothing_remembered_the_live_value_stays() {
        let (pair, mut drawn, mut live) = (
            pair(["p1", "p2"], "level: 1"),
            Drawn::default(),
            render("live", "level: 1").remove(0),
        );
        live["data"]["plain"] = BASE64_STANDARD.encode("live").into();
        live["stringData"].take();
        assert_eq!(pair.unknown_to(&drawn).len(), 3);
        pair.learn(0, &live, &mut drawn);
        assert_eq!(pair.settle(&drawn).0[0], render("live", "level: 1")[0]);
    }
}
