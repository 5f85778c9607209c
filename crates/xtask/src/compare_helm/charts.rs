//! The charts of a folder, and the files beside them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use freshet_manifest::Limits;
use serde_json::{Value, json};

/// How deep in a chart's values a `podAnnotations` is looked for.
const DEPTH: usize = 2;

#[derive(Debug, Default)]
pub struct Chart {
    /// The name of the folder, or of the archive without `.tgz`.
    pub name: String,
    pub path: PathBuf,
    /// Values for every step.
    pub required: Vec<PathBuf>,
    /// Values that turn optional parts on.
    pub optional: Vec<PathBuf>,
    /// Objects that exist before the chart is installed.
    pub cluster: Vec<Value>,
}

impl Chart {
    /// The name without a version, as `cilium` for `cilium-1.20.0.tgz`.
    fn short_name(&self) -> &str {
        let is_version = |text: &str| {
            let major = text.trim_start_matches('v').split_once('.');
            major.is_some_and(|(major, _)| major.parse::<u64>().is_ok())
        };
        let mut dashes = self.name.match_indices('-').map(|(index, _)| index);
        &self.name[..dashes.find(|at| is_version(&self.name[at + 1..])).unwrap_or(self.name.len())]
    }

    /// What follows the chart's name in `stem`, and the length of that name.
    fn role_of<'a>(&self, stem: &'a str) -> Option<(usize, &'a str)> {
        [&*self.name, self.short_name()].into_iter().find_map(|name| {
            let role = stem.strip_prefix(name)?;
            (role.is_empty() || role.starts_with(['.', '-'])).then_some((name.len(), role))
        })
    }
}

/// The charts in `folder` that match one of `names`, or all of them if there are no names.
pub fn find(folder: &Path, names: &[String]) -> Result<Vec<Chart>> {
    let unreadable = || format!("cannot read the folder {}", folder.display());
    let entries = fs::read_dir(folder.canonicalize().with_context(unreadable)?);
    let entries = entries.with_context(unreadable)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<Result<Vec<_>>>()?;
    paths.sort();
    ensure!(
        !folder.join("Chart.yaml").exists(),
        "{} is a chart: name the folder above it, and then the chart",
        folder.display()
    );
    let (mut charts, mut files) = (Vec::new(), Vec::new());
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let without = |ends: [&str; 2]| ends.iter().find_map(|end| name.strip_suffix(end));
        if let Some(stem) = without([".yaml", ".yml"]).filter(|&stem| stem != "index") {
            files.push((stem.to_owned(), path));
        } else if let Some(stem) = without([".tgz", ".tar.gz"]) {
            charts.push(Chart { name: stem.into(), path, ..Chart::default() });
        } else if path.join("Chart.yaml").is_file() {
            charts.push(Chart { name, path, ..Chart::default() });
        }
    }
    ensure!(!charts.is_empty(), "{} has no chart", folder.display());
    for (stem, path) in files {
        assign(&mut charts, &stem, &path).with_context(|| path.display().to_string())?;
    }
    let is_named = |chart: &Chart, name: &String| {
        matches(name, &chart.name) || matches(name, chart.short_name())
    };
    if let Some(name) = names.iter().find(|name| !charts.iter().any(|it| is_named(it, name))) {
        bail!("{} has no chart {name}", folder.display());
    }
    charts.retain(|chart| names.is_empty() || names.iter().any(|name| is_named(chart, name)));
    Ok(charts)
}

/// Gives a file to the charts with the longest name that its own name begins with.
fn assign(charts: &mut [Chart], stem: &str, path: &Path) -> Result<()> {
    let longest = charts.iter().filter_map(|chart| chart.role_of(stem)).max();
    let (_, role) = longest.context("its name does not begin with the name of a chart")?;
    let mut documents = freshet_manifest::parse_documents(&fs::read(path)?, &Limits::default())?;
    documents.retain(|document| !document.is_null() && *document != json!({}));
    for chart in charts.iter_mut().filter(|chart| chart.role_of(stem) == longest) {
        match role {
            _ if documents.is_empty() => {}
            ".cluster" => chart.cluster.extend(documents.clone()),
            ".required" => chart.required.push(path.into()),
            _ => chart.optional.push(path.into()),
        }
    }
    Ok(())
}

/// In `pattern`, a `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|name| {
        (0..=name.len()).filter_map(|skip| name.get(skip..)).any(|end| matches(rest, end))
    })
}

/// A harmless change of a chart's `values`, for a chart that has no file of optional values.
pub fn small_change(values: &Value) -> Value {
    fn annotate(values: &Value, depth: usize) -> Option<Value> {
        let changes = values.as_object()?.iter().filter_map(|(key, value)| {
            let change = if key == "podAnnotations" && value.is_object() {
                json!({"compare-helm": "changed"})
            } else {
                annotate(value, depth.checked_sub(1)?)?
            };
            Some((key.clone(), change))
        });
        Some(Value::Object(changes.collect())).filter(|changes| *changes != json!({}))
    }
    annotate(values, DEPTH).unwrap_or_else(|| json!({"global": {"compareHelm": "changed"}}))
}

/// The next patch version.
pub fn next_version(version: &str) -> Result<String> {
    let release = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
    let numbers = release.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>();
    let numbers = numbers.with_context(|| format!("{version:?} is not a version"))?;
    let [major, minor, patch] = [0, 1, 2].map(|at| numbers.get(at).copied().unwrap_or_default());
    Ok(format!("{major}.{minor}.{}", patch.saturating_add(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_belongs_to_the_chart_with_the_longest_name() {
        let folder = freshet_testbed::Scratch::new().unwrap();
        for name in ["db/Chart.yaml", "db-ha-1.2.3.tgz", "db.required.yaml", "db-ha-values.yaml"] {
            folder.write(name, "a: 1").unwrap();
        }
        let found = |name: &str| find(folder.path(), &[name.into()]);
        let counts = |chart: &Chart| (chart.required.len(), chart.optional.len());
        assert_eq!(found("d*").unwrap().iter().map(counts).collect::<Vec<_>>(), [(1, 0), (0, 1)]);
        assert_eq!(found("db-ha").unwrap()[0].name, "db-ha-1.2.3");
        assert!(found("web").unwrap_err().to_string().ends_with("has no chart web"));
        folder.write("web.yaml", "a: 1").unwrap();
        assert!(found("db").unwrap_err().to_string().ends_with("web.yaml"));
    }
}
