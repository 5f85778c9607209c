//! Converts the generator of an ApplicationSet to `spec.forEach`. No I/O.

use freshet_api::FoldersGenerator;
use freshet_manifest::{ListingEntry, Object};
use freshet_sets::Entry;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Generated, ImportedSet, clusters, generator_refusal as refusal};
use crate::fields::{entries, given, items, text};
use crate::import::GeneratorSource;
use crate::spec_reader::{Refusal, SpecReader, is_blank};

/// The limit of `spec.forEach.folders.exclude`.
const MAX_EXCLUSIONS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GeneratorKind {
    List,
    Clusters,
    Folders,
}

/// The generator of one ApplicationSet.
pub struct ForEach<'a> {
    pub kind: GeneratorKind,
    /// What is under the generator's key. Of several lists, this is the first.
    pub settings: &'a Value,
}

impl<'a> ForEach<'a> {
    pub fn of(set: &'a Object, reader: &mut SpecReader) -> Result<Self, Refusal> {
        reader.discard("generators");
        let all = items(&set.body()["spec"]["generators"]).iter().map(Self::of_one);
        let mut all = all.collect::<Result<Vec<_>, _>>()?;
        match all.len() {
            0 => Err(refusal("there is no generator")),
            2.. if all.iter().any(|it| it.kind != GeneratorKind::List) => {
                Err(refusal("a set has one generator, and only lists can be joined"))
            }
            _ => Ok(all.swap_remove(0)),
        }
    }

    fn of_one(generator: &'a Value) -> Result<Self, Refusal> {
        let own = entries(generator).find(|(key, _)| *key != "selector");
        let (name, settings) = own.ok_or_else(|| refusal("a generator is empty"))?;
        let kind = match &**name {
            "list" => GeneratorKind::List,
            "clusters" => GeneratorKind::Clusters,
            "git" if items(&settings["files"]).is_empty() => GeneratorKind::Folders,
            "git" => return Err(refusal("a set has no generator for the files of a repository")),
            _ => return Err(refusal(format!("a set has no generator like {name}"))),
        };
        let unsupported = [
            ("selector", generator["selector"].is_object()),
            ("template", !is_blank(&settings["template"])),
            ("elementsYaml", !settings["elementsYaml"].is_null()),
            ("flatList", settings["flatList"] == true),
        ];
        match unsupported.into_iter().find(|(_, is_set)| *is_set) {
            Some((field, _)) => Err(refusal(format!("the generator has its own {field}"))),
            None => Ok(Self { kind, settings }),
        }
    }

    /// The field of an entry that has the value of one of Argo CD's parameters. `all` are the parameters
    /// of each Application.
    pub fn field_for(&self, parameter: &str, all: &[&Value]) -> Option<String> {
        match self.kind {
            GeneratorKind::List => {
                let placeholder = format!("{{{{{parameter}}}}}");
                let has_it = |it: &&Value| Entry::new(mapping(it)).fill_text(&placeholder).is_ok();
                all.iter().all(has_it).then(|| parameter.into())
            }
            GeneratorKind::Clusters => clusters::field_for(parameter),
            GeneratorKind::Folders => {
                let own = parameter.strip_prefix(&self.prefix())?;
                let numbered = own.strip_prefix("path[").and_then(|it| it.strip_suffix(']'));
                match (own, numbered.or(own.strip_prefix("path.segments."))) {
                    ("path" | "path.path", _) => Some("path".into()),
                    ("path.basename", _) => Some("folder".into()),
                    ("path.basenameNormalized", _) => Some("name".into()),
                    (_, index) => Some(format!("segments.{}", index?.parse::<usize>().ok()?)),
                }
            }
        }
    }

    fn prefix(&self) -> String {
        given(&self.settings["pathParamPrefix"]).map(|it| format!("{it}.")).unwrap_or_default()
    }

    /// The entry that the set would have for an Application.
    pub(super) fn entry(&self, one: &Generated<'_>) -> Option<Entry> {
        match self.kind {
            GeneratorKind::List => Some(Entry::new(mapping(&one.parameters))),
            GeneratorKind::Clusters => clusters::entry(one),
            GeneratorKind::Folders => {
                let folder = self.folder_of(one);
                let generator = json!({"source": {"inline": ""}, "glob": self.patterns(false).0});
                let file = (format!("{folder}/file"), ListingEntry::File("".into()));
                let generator = FoldersGenerator::deserialize(generator).ok()?;
                let all = Entry::of_folders(&generator, &[file].into_iter().collect()).ok()?;
                all.into_iter()
                    .find(|entry| entry.fields.get("path").is_some_and(|it| it == folder))
            }
        }
    }

    fn folder_of<'p>(&self, one: &'p Generated<'_>) -> &'p str {
        let prefix = given(&self.settings["pathParamPrefix"]);
        let path = &prefix.map_or(&one.parameters, |prefix| &one.parameters[prefix])["path"];
        let applied = || one.conversion?.components.first()?["spec"]["path"].as_str();
        path.as_str().or(path["path"].as_str()).or_else(applied).unwrap_or_default()
    }

    /// The patterns of the folders to include or to exclude: as one pattern, and as a list.
    fn patterns(&self, excludes: bool) -> (String, Vec<String>) {
        let rules = items(&self.settings["directories"]).iter();
        let rules = rules.filter(|rule| (rule["exclude"] == true) == excludes);
        // In Argo CD, `**` matches within one name, as `*` does.
        let all = rules.map(|rule| text(&rule["path"]));
        let all: Vec<_> =
            all.filter(|it| !is_read_differently(it)).map(|it| it.replace("**", "*")).collect();
        (if let [one] = &all[..] { one.clone() } else { format!("{{{}}}", all.join(",")) }, all)
    }

    /// `spec.forEach` with `entries`, and without those of `left_out`. `made` gets the Secrets that it
    /// needs.
    pub(super) fn written(
        &self,
        template: &Value,
        entries: &[&Entry],
        left_out: &[&Generated<'_>],
        source_of: impl Fn(&Value) -> Result<GeneratorSource, Refusal>,
        made: &mut ImportedSet,
    ) -> Result<Value, Refusal> {
        match self.kind {
            GeneratorKind::List => {
                let template = template.to_string();
                let is_used = |key: &str| {
                    ["}}", "."].iter().any(|end| template.contains(&format!("{{{{{key}{end}")))
                };
                let used = |entry: &&Entry| -> Value {
                    entry.fields.clone().into_iter().filter(|(key, _)| is_used(key)).collect()
                };
                Ok(json!({"list": entries.iter().map(used).collect::<Vec<_>>()}))
            }
            GeneratorKind::Clusters => {
                let selector = clusters::selector(&self.settings["selector"], left_out)?;
                Ok(json!({"clusters": {"kind": "Secret", "selector": selector}}))
            }
            GeneratorKind::Folders => {
                let ((glob, included), (_, mut exclude)) =
                    (self.patterns(false), self.patterns(true));
                let is_entry = |path: &str| {
                    entries.iter().any(|it| it.fields.get("path").is_some_and(|it| it == path))
                };
                let others = left_out.iter().map(|it| self.folder_of(it));
                exclude.extend(
                    others.filter(|it| !it.is_empty() && !is_entry(it)).map(globset::escape),
                );
                if included.is_empty() {
                    return Err(refusal("the generator has no pattern that can match a directory"));
                } else if exclude.len() > MAX_EXCLUSIONS {
                    return Err(refusal("the set would have to leave out more than 100 folders"));
                }
                let GeneratorSource { source, secrets, notes } = source_of(self.settings)?;
                made.notes = notes;
                made.secrets.extend(secrets);
                let mut folders = json!({"source": source, "glob": glob});
                if !exclude.is_empty() {
                    folders["exclude"] = exclude.into();
                }
                Ok(json!({"folders": folders}))
            }
        }
    }

    pub fn unread_note(&self) -> &'static str {
        match self.kind {
            GeneratorKind::Clusters => {
                "the clusters are not known, so there are no Secrets for them, and no Component for \
                 Argo CD's own cluster; import with --live to get those"
            }
            _ => "the repository was not read, so it is not known which members the set makes",
        }
    }

    pub fn note_differences(&self, reader: &mut SpecReader) {
        match self.kind {
            GeneratorKind::List => {}
            GeneratorKind::Clusters => reader.note("generators", clusters::HOW_TO_JOIN),
            GeneratorKind::Folders => reader.note(
                "generators",
                "a new folder gets the settings of the template, whether it has a chart, \
                 a kustomization or plain files",
            ),
        }
    }
}

/// Whether a pattern matches no directory in Argo CD, and could match one in a set.
fn is_read_differently(pattern: &str) -> bool {
    pattern.starts_with(['/', '.']) || pattern.ends_with('/') || pattern.contains('{')
}

fn mapping(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}
