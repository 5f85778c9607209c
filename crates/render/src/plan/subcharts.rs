//! Finds the schemas of a staged chart and of its subcharts, and bundles each with the remote
//! schemas that it needs.
//!
//! Helm checks no values for a subchart that is turned off, so nothing is fetched for one.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use freshet_manifest::{Limits, unpack_chart};
use freshet_reason::Reason;
use serde_json::Value;

use super::chart::{MAX_DEPENDENCY_DEPTH, allows, is_subchart, text_of};
use super::{Walked, Walker, below, branch, child, refuse, schema};
use crate::include::Include;

const SCHEMA: &str = "values.schema.json";
const MOUNTED_SCHEMA: &str = "schema.json";

/// The files of a chart, by their paths in the chart.
type ChartFiles = BTreeMap<String, Bytes>;

/// One pass over a chart and its subcharts.
struct Pass<'a> {
    /// Where the outermost chart is in the source.
    from: &'a str,
    /// What all packaged subcharts together may still unpack to.
    limits: Limits,
}

fn files_under(files: &ChartFiles, folder: &str) -> ChartFiles {
    let start = child(folder, "");
    let inner = files.range(start..).map_while(|(path, it)| Some((below(folder, path)?, it)));
    inner.map(|(path, bytes)| (path.into(), bytes.clone())).collect()
}

impl Walker<'_> {
    /// The chart from `from` is staged at `to`. `values` override its own, and are `None` if they
    /// are not known.
    pub(super) fn bundle_schemas(
        &mut self,
        from: &str,
        to: &str,
        values: Option<&Value>,
    ) -> Walked<()> {
        // The files that turn a subchart off may be among those that are still missing.
        if self.files.is_from_first_release || self.files.has_needs() {
            return Ok(());
        }
        let before = files_under(&self.staged, to);
        let mut files = before.clone();
        if self.bundle_chart(&mut files, values, 0, &mut Pass { from, limits: *self.limits })? {
            for path in before.keys().filter(|path| !files.contains_key(*path)) {
                self.staged.remove(&child(to, path));
            }
            for (path, bytes) in files {
                self.stage(&child(to, &path), bytes, None)?;
            }
        }
        Ok(())
    }

    /// Returns whether `files` have changed.
    fn bundle_chart(
        &mut self,
        files: &mut ChartFiles,
        values: Option<&Value>,
        depth: usize,
        pass: &mut Pass<'_>,
    ) -> Walked<bool> {
        if depth > 2 * MAX_DEPENDENCY_DEPTH {
            return Ok(false);
        }
        let bundled = branch(self.bundled_schema(files, pass.from))?.flatten();
        let mut has_changed = bundled.is_some();
        files.extend(bundled.map(|bytes| (SCHEMA.into(), bytes)));

        let entries = files.keys().filter_map(|path| below("charts", path));
        let entries = entries.map(|it| it.split_once('/').map_or((it, false), |it| (it.0, true)));
        let entries: BTreeSet<_> = entries
            .filter(|(name, is_folder)| is_subchart(name, *is_folder))
            .map(|(name, _)| child("charts", name))
            .collect();
        let mut parent = None;
        for entry in entries {
            let package = files.get(&entry).cloned();
            let mut inner =
                package.as_ref().map_or_else(|| files_under(files, &entry), |it| pass.unpack(it));
            if !inner
                .keys()
                .any(|path| path.ends_with(SCHEMA) || path.strip_suffix(".tgz").is_some())
            {
                continue;
            }
            let parent =
                parent.get_or_insert_with(|| Parent::of(files, values, depth, self.limits));
            let Use::On(values) = parent.use_of(&inner, self.limits) else { continue };
            if self.bundle_chart(&mut inner, values.as_ref(), depth + 1, pass)? {
                has_changed = true;
                files.retain(|path, _| *path != entry && below(&entry, path).is_none());
                // Helm takes an entry whose name ends in .tgz for a package.
                let folder = if package.is_some() { format!("{entry}.unpacked") } else { entry };
                files.extend(inner.into_iter().map(|(path, bytes)| (child(&folder, &path), bytes)));
            }
        }
        Ok(has_changed)
    }

    fn bundled_schema(&mut self, files: &ChartFiles, from: &str) -> Walked<Option<Bytes>> {
        let Some(own) = files.get(SCHEMA) else { return Ok(None) };
        let chart = text_of(&parsed(files, "Chart.yaml", self.limits)["name"]);
        let name = format!("{SCHEMA} of the chart {chart}");
        schema::bundle(own, &name, self.limits, &mut |include: &Include| {
            let path =
                child(&self.files.mount(include, from, MOUNTED_SCHEMA, false)?, MOUNTED_SCHEMA);
            if !self.files.is_file(&path)? {
                return refuse(
                    Reason::InvalidInclude,
                    format!("{name} refers to the archive {include}"),
                );
            }
            self.files.read(&path)
        })
    }
}

impl Pass<'_> {
    /// No files if the package cannot be read, which Helm reports.
    fn unpack(&mut self, package: &[u8]) -> ChartFiles {
        let Ok(tree) = unpack_chart(package, &self.limits) else {
            self.limits.unpacked_bytes = 0;
            return ChartFiles::new();
        };
        let size = tree.files_under("").map(|(path, bytes)| path.len() + bytes.len()).sum();
        self.limits.unpacked_bytes = self.limits.unpacked_bytes.saturating_sub(size);
        tree.files_under("").map(|(path, bytes)| (path.clone(), bytes.clone())).collect()
    }
}

fn parsed(files: &ChartFiles, name: &str, limits: &Limits) -> Value {
    files.get(name).and_then(|it| freshet_manifest::parse(it, limits).ok()).unwrap_or_default()
}

/// The chart's default values under `given`. `None` if they cannot be read.
fn with_defaults(files: &ChartFiles, given: Option<&Value>, limits: &Limits) -> Option<Value> {
    fn merge(base: &mut Value, over: &Value) {
        match (base, over) {
            (Value::Object(base), Value::Object(over)) => {
                for (key, value) in over {
                    merge(base.entry(key).or_insert(Value::Null), value);
                }
            }
            (base, over) => base.clone_from(over),
        }
    }
    let text = files.get("values.yaml").map_or(&[][..], |bytes| bytes);
    let defaults = freshet_manifest::parse_documents(text, limits).ok()?;
    let mut values = serde_json::json!({});
    for layer in defaults.iter().chain(given).filter(|layer| layer.is_object()) {
        merge(&mut values, layer);
    }
    Some(values)
}

/// What a chart says about its subcharts.
struct Parent {
    dependencies: Vec<Value>,
    /// `None` if they are not known.
    values: Option<Value>,
    /// `tags` and `global` are known only for the outermost chart.
    is_outermost: bool,
}

/// Whether Helm renders a subchart. In doubt it is on.
enum Use {
    Off,
    /// With the values from its parent, if they are known.
    On(Option<Value>),
}

impl Parent {
    fn of(files: &ChartFiles, given: Option<&Value>, depth: usize, limits: &Limits) -> Self {
        let listed = |name| parsed(files, name, limits)["dependencies"].as_array().cloned();
        Self {
            dependencies: listed("requirements.yaml")
                .or_else(|| listed("Chart.yaml"))
                .unwrap_or_default(),
            values: given.and_then(|_| with_defaults(files, given, limits)),
            is_outermost: depth == 0,
        }
    }

    fn use_of(&self, subchart: &ChartFiles, limits: &Limits) -> Use {
        let about = parsed(subchart, "Chart.yaml", limits);
        let entries: Vec<_> =
            self.dependencies.iter().filter(|it| it["name"] == about["name"]).collect();
        // Helm gives a chart no alias unless its version is in the entry's range.
        let is_applied = |entry: &&Value| {
            let range = text_of(&entry["version"]);
            entry["alias"].is_null()
                || !range.is_empty() && allows(&range, &text_of(&about["version"]))
        };
        let is_known = !entries.is_empty() && entries.iter().all(is_applied);
        let Some(values) = self.values.as_ref().filter(|_| is_known) else { return Use::On(None) };
        let mut enabled = entries.into_iter().filter_map(|entry| {
            let own = with_defaults(subchart, values.get(key_of(entry)), limits);
            (!own.as_ref().is_some_and(|own| self.is_off(entry, values, own))).then_some(own)
        });
        match (enabled.next(), enabled.next()) {
            (None, _) => Use::Off,
            (Some(own), None) => Use::On(own),
            (Some(_), Some(_)) => Use::On(None),
        }
    }

    /// The first condition that has a value decides, and else the tags do. `own` are the values of
    /// the subchart.
    fn is_off(&self, entry: &Value, values: &Value, own: &Value) -> bool {
        for condition in text_of(&entry["condition"]).split(',').filter(|it| !it.is_empty()) {
            let mut keys = condition.split('.');
            let first = keys.next().unwrap_or_default();
            let is_own = first == key_of(entry);
            let is_global = condition.split('.').any(|key| key == "global");
            if is_global && (is_own || !self.is_outermost) {
                return false;
            }
            let start = if is_own { own } else { &values[first] };
            match keys.try_fold(start, |value, key| value.get(key)) {
                Some(Value::Bool(is_on)) => return !is_on,
                // The defaults of another subchart may have the value.
                None if is_own || self.dependencies.iter().all(|it| key_of(it) != first) => {}
                _ => return false,
            }
        }
        let tags = entry["tags"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let set: Vec<_> = tags.filter_map(|tag| values["tags"].get(tag)).collect();
        self.is_outermost && !set.is_empty() && set.iter().all(|it| **it == false)
    }
}

/// The key of a dependency's values among those of its parent.
fn key_of(entry: &Value) -> &str {
    let alias = entry["alias"].as_str().filter(|alias| !alias.is_empty());
    alias.or(entry["name"].as_str()).unwrap_or_default()
}
