//! Finds the chart of a HelmRelease, from `chart` or `chartRef`.

use serde_json::{Value, json};

use super::ignore;
use super::source::{self, FluxSource};
use crate::fields::{clean_path, text};
use crate::import::{ImportContext, chart_version, is_exact_version};
use crate::spec_reader::{Refusal, SpecReader};

/// The fields of a Component that name a chart.
#[derive(Default)]
pub(super) struct Chart {
    pub source: Value,
    pub path: String,
    pub exclude: Vec<String>,
    pub values_files: Vec<String>,
}

pub(super) fn of(
    namespace: &str,
    release: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Chart, Refusal> {
    let (namespace, mut template) = if release.peek("chartRef.kind") == "HelmChart" {
        let (object, reader) = source::referenced(namespace, "chartRef", release, context)?;
        (object.id().namespace.as_deref().unwrap_or(namespace), reader)
    } else if release.has("chartRef") {
        let FluxSource { source, path, .. } =
            source::of(namespace, "chartRef", String::new(), release, context)?;
        return Ok(Chart { source: as_helm_source(source), path, ..Chart::default() });
    } else {
        release.discard("chart.metadata");
        (namespace, release.nested("chart.spec"))
    };
    let chart = of_template(namespace, &mut template, context)?;
    release.absorb(template);
    Ok(chart)
}

/// Converts the spec of a HelmChart.
fn of_template(
    namespace: &str,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Chart, Refusal> {
    let (name, version) = (reader.required("chart")?, reader.discard("version"));
    let version = version.as_str().map_or_else(|| version.to_string(), Into::into);
    let is_in_repository = reader.peek("sourceRef.kind") == "HelmRepository";
    let FluxSource { mut source, ignore, path } =
        source::of(namespace, "sourceRef", name.clone(), reader, context)?;
    let interval = reader.duration("interval")?;
    if source["interval"].is_null() {
        source["interval"] = interval.into();
    }
    if reader.has("verify") {
        source["verify"] = source::verification(reader, "OCIRepository", namespace)?;
    }
    if reader.discard("reconcileStrategy") != "Revision" && !is_in_repository {
        let text = "Freshet applies every change to the chart, also if its version stays the same";
        reader.note("reconcileStrategy", text);
    }
    let files = values_files(if is_in_repository { "" } else { &name }, reader)?;
    if !is_in_repository {
        let exclude = ignore::to_exclude(&ignore, &path);
        return Ok(Chart { source, path, exclude, values_files: files });
    }
    source["helm"]["chart"] = name.into();
    let (field, version) = chart_version(if version == "null" { "" } else { &version });
    source["helm"][field] = version.into();
    Ok(Chart { source, values_files: files, ..Chart::default() })
}

/// Flux's paths start at the root of the source, where the chart is at `chart`. Freshet's start at
/// the chart.
fn values_files(chart: &str, reader: &mut SpecReader) -> Result<Vec<String>, Refusal> {
    let chart = clean_path(chart);
    let chart = chart.split('/').filter(|it| !it.is_empty());
    let from_chart = |file: &String| {
        let file = clean_path(file);
        let shared = chart.clone().zip(file.split('/')).take_while(|(a, b)| a == b).count();
        let up = chart.clone().skip(shared).map(|_| "..");
        up.chain(file.split('/').skip(shared)).collect::<Vec<_>>().join("/")
    };
    let mut files: Vec<_> = reader.text("valuesFile")?.into_iter().collect();
    files.extend(reader.take::<Vec<String>>("valuesFiles")?.unwrap_or_default());
    let mut files: Vec<_> = files.iter().map(from_chart).collect();
    if files.first().is_some_and(|first| first == "values.yaml") {
        files.remove(0);
    } else if !files.is_empty() && !files.iter().any(|it| it == "values.yaml") {
        reader.note("valuesFiles", "the chart's values.yaml counts too, which Flux left out");
    }
    reader.drop_because("ignoreMissingValuesFiles", "remove each file that does not exist");
    Ok(files)
}

/// A `helm` source reads a tag as Helm does. It cannot name a digest, or a tag that is no version.
fn as_helm_source(mut source: Value) -> Value {
    let oci = &source["oci"];
    let version = text(&oci["version"]).replace('_', "+");
    let place = text(&oci["repository"]).rsplit_once('/');
    if let Some((repository, chart)) =
        place.filter(|_| version.is_empty() || is_exact_version(&version) || version.contains("${"))
    {
        source["helm"] = json!({
            "repository": format!("oci://{repository}"),
            "chart": chart,
            "version": Some(version).filter(|it| !it.is_empty()),
            "semver": oci["semver"],
            "plainHttp": oci["plainHttp"],
        });
        source["oci"].take();
    }
    source
}
