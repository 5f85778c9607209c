//! The Helm charts of a kustomization.
//!
//! kustomize pulls a chart only if its chart home lacks that chart. So each chart is staged in a
//! chart home inside the kustomization's folder, and kustomize runs Helm as it always does.

use freshet_reason::Reason;
use serde_json::{Map, Value, json};

use super::chart::{reads_files, text_of, trim_repository};
use super::files::Files;
use super::kustomize_fields::{texts_at, values_at};
use super::{FileRole, Walked, Walker, below, branch, child};
use crate::include::Include;

const STAGED_HOME: &str = ".freshet/charts";
/// The fields of `helmChartInflationGenerator`, each with its name in `helmCharts`.
const DEPRECATED_FIELDS: [(&str, &str); 7] = [
    ("chartName", "name"),
    ("chartVersion", "version"),
    ("chartRepoUrl", "repo"),
    ("values", "valuesFile"),
    ("valuesLocal", "valuesInline"),
    ("valuesMerge", "valuesMerge"),
    ("releaseName", "releaseName"),
];

fn field(value: &mut Value, key: &str) -> String {
    values_at(value, &[key]).pop().map(|value| text_of(value)).unwrap_or_default()
}

/// Removes a field, whatever the case of its key.
fn take(value: &mut Value, key: &str) -> Value {
    let mut taken = Value::Null;
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|own, value| {
            let is_it = own.eq_ignore_ascii_case(key);
            if is_it {
                taken = value.take();
            }
            !is_it
        });
    }
    taken
}

impl Walker<'_> {
    pub(super) fn helm_charts(&mut self, folder: &str, fields: &mut Value) -> Walked<()> {
        let keys = ["helmCharts", "helmChartInflationGenerator"];
        if !fields.is_object()
            || keys.iter().all(|key| values_at(fields, &[key]).iter().all(|it| it.is_null()))
        {
            return Ok(());
        }
        let mut home = field(&mut take(fields, "helmGlobals"), "chartHome");
        let mut charts = take(fields, keys[0]).as_array().cloned().unwrap_or_default();
        for old in
            values_at(&mut take(fields, keys[1]), &[]).into_iter().filter(|it| it.is_object())
        {
            home = Some(field(old, "chartHome")).filter(|it| !it.is_empty()).unwrap_or(home);
            let renamed =
                DEPRECATED_FIELDS.iter().map(|(from, to)| ((*to).into(), take(old, from)));
            charts
                .push(renamed.filter(|(_, value)| !value.is_null()).collect::<Map<_, _>>().into());
        }
        for chart in &mut charts {
            branch(self.helm_chart(folder, &home, chart))?;
        }
        fields[keys[0]] = charts.into();
        fields["helmGlobals"] = json!({"chartHome": STAGED_HOME});
        Ok(())
    }

    /// The configuration of a `HelmChartInflationGenerator`, which has a chart home of its own.
    pub(super) fn helm_chart_plugin(&mut self, folder: &str, plugin: &mut Value) -> Walked<()> {
        let home = text_of(&take(plugin, "chartHome"));
        take(plugin, "configHome");
        plugin["chartHome"] = STAGED_HOME.into();
        branch(self.helm_chart(folder, &home, plugin)).map(drop)
    }

    fn helm_chart(&mut self, folder: &str, home: &str, chart: &mut Value) -> Walked<()> {
        self.kustomize.runs_helm = true;
        // With this, kustomize's error would quote all that the chart renders.
        take(chart, "debug");
        let [name, version, repo, release] =
            ["name", "version", "repo", "releaseName"].map(|key| field(chart, key));
        let in_home = if version.is_empty() || repo.is_empty() {
            name.clone()
        } else {
            format!("{name}-{version}/{name}")
        };
        let is_plain =
            freshet_manifest::join_path("", &in_home).is_some_and(|plain| plain == in_home);
        if name.is_empty() || !is_plain || release.starts_with('-') {
            return self.invalid(
                folder,
                Reason::KustomizeFailed,
                "has a Helm chart whose name, version or releaseName is not valid",
            );
        }
        let home = Files::join(folder, if home.is_empty() { "charts" } else { home });
        let local = home.map(|home| child(&home, &in_home));
        let staged = child(STAGED_HOME, &in_home);
        let is_local = match &local {
            Some(local) => self.files.is_file(&child(local, "Chart.yaml"))?,
            None => false,
        };

        let mut needs_all_files = reads_files(chart.to_string().as_bytes());
        for key in ["valuesFile", "additionalValuesFiles"] {
            for entry in texts_at(chart, &[key]) {
                let path = Files::join(folder, entry).zip(local.as_ref()).filter(|_| !is_local);
                // A values file may be one of the chart's own, at the place where kustomize pulls it.
                if let Some(inner) = path.as_ref().and_then(|(path, local)| below(local, path)) {
                    *entry = child(&staged, inner);
                    needs_all_files = true;
                } else if let Some(bytes) =
                    branch(self.named_file(folder, entry, Some(FileRole::Values)))?
                {
                    needs_all_files |= reads_files(&bytes);
                }
            }
        }

        let from = match local {
            Some(local) if is_local => local,
            _ if repo.is_empty() => {
                let why = format!(
                    "has the Helm chart {name} with no repo, and its chart home lacks that chart"
                );
                return self.invalid(folder, Reason::InvalidInclude, &why);
            }
            _ => {
                let is_devel = values_at(chart, &["devel"]).pop().is_some_and(|it| *it == true);
                let newest = if is_devel { ">0.0.0-0" } else { "*" };
                let version = if version.is_empty() { newest.into() } else { version };
                let repository = trim_repository(&repo).into();
                self.remote_chart(&Include::Chart { repository, name, version }, folder)?
            }
        };
        self.chart(&from, &child(folder, &staged), needs_all_files)
    }
}
