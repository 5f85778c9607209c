//! What a chart draws at random: the fields in which two renders of one input differ. No I/O.
//!
//! Such a field keeps the value that it had. In one of several lines, only the lines that differ do,
//! so that a file with a password in it still takes new settings.

mod field;

use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::field::Field;
use crate::Problem;

/// A shorter value could stand in another by chance.
const SHORTEST_SHARED: usize = 8;
/// How the hashes of Helm's `bcrypt` and `htpasswd` begin.
const BCRYPT: &str = "$2a$10$";
const MAX_PASSWORDS: usize = 200;

/// By object and field.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Drawn {
    values: BTreeMap<String, Value>,
    /// Of the Secrets and ConfigMaps that have such a field.
    basis: Option<Digest>,
}

impl Drawn {
    /// Keeps the values that `later` lacks, for a revision that has them again.
    pub fn extend(&mut self, later: Self) {
        self.values.extend(later.values);
        self.basis = later.basis.or(self.basis);
    }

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
    /// Of each object, with the key that its value is kept under.
    fields: Vec<Vec<(String, Field)>>,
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
            Field::differing(one, other)
                .into_iter()
                .map(|field| (format!("{name} {namesakes} {field}"), field))
                .collect()
        });
        Ok(Self { fields: fields.collect(), first, second })
    }

    /// The objects with a random field that has no value yet. The cluster may have one.
    pub fn unknown_to(&self, drawn: &Drawn) -> Vec<(usize, &Value)> {
        let lacks = |index: usize| {
            self.fields[index].iter().any(|(key, _)| !drawn.values.contains_key(key))
        };
        self.first.iter().enumerate().filter(|(index, _)| lacks(*index)).collect()
    }

    pub fn learn(&self, index: usize, live: &Value, drawn: &mut Drawn) {
        for (key, field) in &self.fields[index] {
            // The server keeps a Secret's stringData as data.
            let stored = field
                .pointer
                .strip_prefix("/stringData")
                .and_then(|key| decode(live["data"].pointer(key)?.as_str()?));
            if let Some(value) = field.find(live).cloned().or(stored.map(Value::from)) {
                drawn.values.entry(key.clone()).or_insert(value);
            }
        }
    }

    /// The first render with the values of `previous`, and all the values that it then has. `given`
    /// are the user's values.
    pub fn settle(mut self, previous: &Drawn, given: &Value) -> (Vec<Value>, Drawn) {
        let mut drawn = Drawn::default();
        // A pod's annotation is most often the checksum of such a Secret. It must change with that, or
        // the pod would not be restarted.
        let is_checksum = |field: &Field| field.pointer.contains("/template/metadata/annotations/");
        self.restore(previous, given, &mut drawn, |field| !is_checksum(field));
        let holders = self.first.iter().zip(&self.fields).filter(|(body, fields)| {
            !fields.is_empty() && matches!(body["kind"].as_str(), Some("Secret" | "ConfigMap"))
        });
        drawn.basis = Some(Digest::of(
            holders
                .map(|(body, _)| body["data"].to_string() + &body["stringData"].to_string())
                .collect::<String>(),
        ));
        let (is_same, nothing) =
            (previous.basis.is_none() || previous.basis == drawn.basis, Drawn::default());
        self.restore(if is_same { previous } else { &nothing }, given, &mut drawn, is_checksum);
        (self.first, drawn)
    }

    fn restore(
        &mut self,
        previous: &Drawn,
        given: &Value,
        drawn: &mut Drawn,
        is_due: impl Fn(&Field) -> bool,
    ) {
        // What was drawn just now, and what stands in its place. A new field may use it too.
        let mut replaced = Vec::<(String, String)>::new();
        for is_known in [true, false] {
            for ((body, other), fields) in self.first.iter_mut().zip(&self.second).zip(&self.fields)
            {
                for (key, field) in fields.iter().filter(|(key, field)| {
                    is_due(field) && previous.values.contains_key(key) == is_known
                }) {
                    let is_encoded =
                        body["kind"] == "Secret" && field.pointer.starts_with("/data/");
                    let Some(value) = body.pointer_mut(&field.pointer) else { continue };
                    let old = previous.values.get(key);
                    let texts = [Some(&*value), other.pointer(&field.pointer), old].map(|value| {
                        value?.as_str().and_then(|text| {
                            if is_encoded { decode(text) } else { Some(text.into()) }
                        })
                    });
                    let text = match texts {
                        [Some(one), _, Some(old)] if is_outdated_hash(&one, &old, given) => {
                            Some(one)
                        }
                        [Some(one), Some(other), Some(old)] => {
                            let kept = merge_lines(&one, &other, &old).unwrap_or(old);
                            replaced.extend([
                                (BASE64_STANDARD.encode(&one), BASE64_STANDARD.encode(&kept)),
                                (one, kept.clone()),
                            ]);
                            Some(kept)
                        }
                        [Some(one), ..] if !is_known => {
                            let shared =
                                replaced.iter().filter(|(fresh, _)| fresh.len() >= SHORTEST_SHARED);
                            Some(shared.fold(one, |text, (fresh, kept)| text.replace(fresh, kept)))
                        }
                        _ => None,
                    };
                    if let Some(kept) = text
                        .map(|text| {
                            if is_encoded { BASE64_STANDARD.encode(text) } else { text }.into()
                        })
                        .or(old.cloned())
                    {
                        *value = kept;
                    }
                    drawn.values.insert(key.clone(), value.clone());
                }
            }
        }
    }
}

fn decode(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

/// A hash has a random salt. The old one must go if the new one is of a given password and it is not.
fn is_outdated_hash(new: &str, old: &str, given: &Value) -> bool {
    let hashes = |text: &'_ str| -> Vec<String> {
        text.match_indices(BCRYPT)
            .take(4)
            .filter_map(|(at, _)| Some(text.get(at..at + 60)?.into()))
            .collect()
    };
    let (new, old) = (hashes(new), hashes(old));
    let is_of = |hashes: &[String], password: &str| {
        hashes.iter().any(|hash| bcrypt::verify(password, hash).unwrap_or(false))
    };
    let mut open = vec![given];
    let texts = std::iter::from_fn(|| {
        let value = open.pop()?;
        open.extend(
            value
                .as_array()
                .into_iter()
                .flatten()
                .chain(value.as_object().into_iter().flat_map(|map| map.values())),
        );
        Some(value.as_str())
    });
    !new.is_empty()
        && texts
            .flatten()
            .take(MAX_PASSWORDS)
            .any(|password| is_of(&new, password) && !is_of(&old, password))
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
        let (installed, drawn) =
            pair(["p1", "p2"], "level: 1").settle(&Drawn::default(), &Value::Null);
        assert_eq!(installed, render("p1", "level: 1"));
        let (again, drawn) = pair(["p3", "p4"], "level: 1").settle(&drawn, &Value::Null);
        assert_eq!(again, installed);

        let (changed, drawn) = pair(["p5", "p6"], "level: 2\nmore: 3").settle(&drawn, &Value::Null);
        let expected = render("p1", "level: 2\nmore: 3");
        assert_eq!([&changed[0], &changed[2]], [&expected[0], &expected[2]]);
        assert_ne!(changed[1], installed[1], "the pod would not be restarted");
        assert_eq!(pair(["p7", "p8"], "level: 2\nmore: 3").settle(&drawn, &Value::Null).0, changed);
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
        assert_eq!(pair.settle(&drawn, &Value::Null).0[0], render("live", "level: 1")[0]);
    }

    /// `make` is given what is drawn. The second revision is returned.
    fn upgraded(
        given: &Value,
        before: impl Fn(&str) -> Value,
        after: impl Fn(&str) -> Value,
    ) -> Value {
        let pair =
            |make: &dyn Fn(&str) -> Value, a, b| Pair::new(vec![make(a)], vec![make(b)]).unwrap();
        let (live, mut drawn) =
            pair(&before, "first-drawn", "second-drawn").settle(&Drawn::default(), given);
        let pair = pair(&after, "third-drawn", "fourth-drawn");
        pair.learn(0, &live[0], &mut drawn);
        pair.settle(&drawn, given).0.remove(0)
    }

    #[test]
    fn a_value_follows_its_element_through_a_list_that_grows() {
        let pod = |drawn: &str, more: &[&str]| {
            let plain = |name: &&str| json!({"name": name, "value": "plain"});
            let env: Vec<_> = more
                .iter()
                .map(plain)
                .chain([json!({"name": "PASSWORD", "value": drawn}), plain(&"LAST")])
                .collect();
            let args: Vec<_> = more
                .iter()
                .map(|&word| word.into())
                .chain([format!("--key={drawn}"), "last".into()])
                .collect();
            json!({"kind": "Pod", "env": env, "args": args})
        };
        assert_eq!(
            upgraded(&Value::Null, |drawn| pod(drawn, &[]), |drawn| pod(drawn, &["new"])),
            pod("first-drawn", &["new"])
        );
    }

    #[test]
    fn a_new_use_of_a_value_gets_the_one_that_is_kept() {
        let secret = |drawn: &str| json!({"kind": "Secret", "data": {"server": BASE64_STANDARD.encode(drawn)}});
        let more = |drawn: &str| {
            let mut secret = secret(drawn);
            (secret["bundle"], secret["url"]) =
                (BASE64_STANDARD.encode(drawn).into(), format!("a:{drawn}@b").into());
            secret
        };
        assert_eq!(upgraded(&Value::Null, secret, more), more("first-drawn"));
    }

    #[test]
    fn a_hash_is_kept_until_its_password_changes() {
        let hashed = |password: &'static str| {
            move |drawn: &str| {
                let hash = bcrypt::hash_with_salt(password, 10, [drawn.as_bytes()[1]; 16]).unwrap();
                json!({"kind": "A", "users": format!("me:{}", hash.format_for_version(bcrypt::Version::TwoA))})
            }
        };
        assert_eq!(
            upgraded(&json!({"a": ["old"]}), hashed("old"), hashed("old")),
            hashed("old")("first-drawn")
        );
        assert_eq!(
            upgraded(&json!({"a": ["new"]}), hashed("old"), hashed("new")),
            hashed("new")("third-drawn")
        );
    }
}
