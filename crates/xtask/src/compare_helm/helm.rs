//! The real Helm, and the packages that both tools install.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use freshet_manifest::Limits;
use freshet_testbed::{Scratch, run, tools};
use serde_json::Value;

use super::charts::{self, Chart};
use super::cluster::{Cluster, NAMESPACE};
use super::object::{Object, text_of};

/// How a tool ended a step: with success, or with its message.
pub type Outcome = Result<(), String>;

const LONGEST_RELEASE_NAME: usize = 53;

/// One version of a chart.
pub struct Package {
    pub name: String,
    pub version: String,
    pub archive: PathBuf,
}

impl Package {
    pub fn release_name(&self) -> String {
        let name = self.name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        name[..name.len().min(LONGEST_RELEASE_NAME)].trim_matches('-').into()
    }
}

/// Helm with a home of its own, for one chart.
pub struct Helm {
    home: Scratch,
    kubeconfig: PathBuf,
    pub server_side: bool,
}

impl Helm {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        let kubeconfig = cluster.kube.kubeconfig().into();
        Ok(Self { home: Scratch::new()?, kubeconfig, server_side: true })
    }

    /// The chart as it is and with the next version, and a file with a small change of its values.
    pub async fn package(&self, chart: &Chart) -> Result<([Package; 2], PathBuf)> {
        let mut folder = chart.path.clone();
        if folder.is_file() {
            folder = self.home.path().join("unpacked");
            fs::create_dir(&folder)?;
            let mut tar = Command::new("tar");
            tar.args(["--strip-components=1", "-xzf"]).arg(&chart.path).arg("-C").arg(&folder);
            run(tar, "").await?.success().context("cannot unpack the chart")?;
        }
        let read = |name: &str| -> Result<Value> {
            Ok(freshet_manifest::parse(&fs::read(folder.join(name))?, &Limits::default())?)
        };
        let metadata = read("Chart.yaml").context("cannot read Chart.yaml")?;
        let [name, version] = ["name", "version"].map(|field| text_of(&metadata[field]));
        let mut packages = [version.clone(), charts::next_version(&version)?].map(|version| {
            let archive = self.home.path().join(format!("{name}-{version}.tgz"));
            Package { name: name.clone(), version, archive }
        });
        let is_packed = chart.path.is_file();
        if is_packed {
            packages[0].archive.clone_from(&chart.path);
        }
        for package in &packages[usize::from(is_packed)..] {
            let mut helm = self.command()?;
            helm.arg("package").arg(&folder).args(["--version", &package.version]);
            run(helm, "").await?.success().context("Helm cannot package the chart")?;
        }
        let change = charts::small_change(&read("values.yaml").unwrap_or_default());
        Ok((packages, self.home.write("change.yaml", change.to_string())?))
    }

    pub async fn upgrade(&self, package: &Package, values: &[PathBuf]) -> Result<Outcome> {
        let mut helm = self.with_chart("upgrade", package, values)?;
        // Without values, an upgrade would reuse those of the last step.
        helm.args(["--install", "--reset-values", "--timeout=2m", "--hide-notes"]);
        if self.server_side {
            // The API server validates as strictly, and Helm's own check is slow.
            helm.arg("--disable-openapi-validation");
        }
        helm.arg(format!("--server-side={}", self.server_side));
        outcome(helm).await
    }

    pub async fn uninstall(&self, package: &Package) -> Result<Outcome> {
        let mut helm = self.command()?;
        helm.args(["uninstall", &package.release_name(), "--timeout=2m"]);
        outcome(helm).await
    }

    /// Two renders without a cluster, so that `lookup` hides nothing that is generated. They are a
    /// second apart, so that the time differs too.
    pub async fn render_twice(
        &self,
        package: &Package,
        values: &[PathBuf],
        kubernetes: &str,
        apis: &[String],
    ) -> Result<[Vec<Object>; 2]> {
        let render = async || {
            let mut helm = self.with_chart("template", package, values)?;
            helm.args(["--skip-tests", "--kube-version", kubernetes]);
            helm.args(apis.iter().map(|api| format!("--api-versions={api}")));
            let text = run(helm, "").await?.success().context("`helm template` failed")?;
            // A chart generates nothing in a CRD's schema, and CRDs are most of the text.
            let is_plain_crd = |document: &str| {
                document.contains("\nkind: CustomResourceDefinition")
                    && !document.contains(" caBundle: LS0t")
            };
            let mut objects = Vec::new();
            for document in text.split("\n---").filter(|document| !is_plain_crd(document)) {
                let body = freshet_manifest::parse(document.as_bytes(), &Limits::default())?;
                let items = body["items"].as_array().cloned().unwrap_or_else(|| vec![body]);
                let is_object = |item: &Value| item["metadata"].is_object();
                objects.extend(items.into_iter().filter(is_object).map(Object::new));
            }
            anyhow::Ok(objects)
        };
        let first = render().await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok([first, render().await?])
    }

    /// Removes what Helm remembers of the cluster's APIs.
    pub fn forget_cluster(&self) -> Result<()> {
        let cache = self.home.path().join(".kube");
        Ok(if cache.exists() { fs::remove_dir_all(cache) } else { Ok(()) }?)
    }

    fn with_chart(&self, verb: &str, package: &Package, values: &[PathBuf]) -> Result<Command> {
        let mut helm = self.command()?;
        helm.args([verb, &package.release_name()]).arg(&package.archive);
        helm.args(values.iter().flat_map(|file| [Path::new("--values"), file]));
        Ok(helm)
    }

    fn command(&self) -> Result<Command> {
        let mut helm = Command::new(tools::path("helm")?);
        helm.env_clear().current_dir(self.home.path());
        helm.env("HOME", self.home.path()).env("KUBECONFIG", &self.kubeconfig).env("GOGC", "400");
        helm.args(["--namespace", NAMESPACE, "--qps=1000", "--burst-limit=1000"]);
        Ok(helm)
    }
}

async fn outcome(helm: Command) -> Result<Outcome> {
    let output = run(helm, "").await?;
    let error = output.stderr.split_once("Error: ").map_or(&*output.stderr, |(_, error)| error);
    Ok(if output.code == Some(0) { Ok(()) } else { Err(crate::one_line(error)) })
}
