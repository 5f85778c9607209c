//! Runs `helm template` on a copy of a chart, with or without a cluster.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use freshet_apply::{Cluster, Redactor, escape_for_yaml};
use freshet_manifest::{CrdSummary, Tree};
use freshet_reason::{Fault, Reason};
use freshet_service::program::{Error, Program, RunError};
use serde_json::Value;

use super::chart_files::{self, Edit, own_path};
use super::proxy::Proxy;
use super::secrets;
use crate::limits::LimitArgs;
use crate::program::{blocking, error_line, prepare};

/// The APIs are spread over several flags, because Linux takes at most 128 KiB in one argument.
const APIS_PER_FLAG: usize = 200;
const OUTPUT: &str = "output";

/// Helm, with a chart and its flags.
pub struct Helm<'a> {
    program: Arc<Program>,
    tree: Arc<Tree>,
    root: &'a str,
    flags: Vec<String>,
    release_name: &'a str,
    proxy: Option<&'a Proxy>,
    redactor: Redactor,
    limits: &'a LimitArgs,
}

/// What one run printed.
#[derive(PartialEq)]
pub struct Output {
    /// The files of `crds/`, and then the templates.
    pub text: Bytes,
    /// The length of the part from `crds/`. It is known only in a run with a proxy.
    crds_length: usize,
}

impl<'a> Helm<'a> {
    /// Copies the chart in the folder `root`. `redactor` masks Helm's errors.
    pub async fn prepare(
        (tree, root): (Arc<Tree>, &'a str),
        (namespace, release_name): (&str, &'a str),
        proxy: Option<&'a Proxy>,
        redactor: Redactor,
        limits: &'a LimitArgs,
    ) -> Result<Self, Fault> {
        let mut program = prepare("helm", &tree, [root.to_owned()].into(), limits).await?;
        // The values go to standard input, so no other process can see them.
        let mut flags = vec!["template", "--include-crds", "--values=-"];
        let output_flag = format!("--output-dir={OUTPUT}");
        if let Some(proxy) = proxy {
            program.write("kubeconfig", proxy.kubeconfig().as_bytes())?;
            program.set("KUBECONFIG", "kubeconfig");
            program.allow_port(proxy.port);
            // With an output folder, Helm does not check the objects against the cluster. It would
            // refuse kinds that are not installed yet, and objects that exist.
            flags.extend(["--dry-run=server", "--disable-openapi-validation", &output_flag]);
        }
        let mut flags: Vec<_> = flags.into_iter().map(String::from).collect();
        flags.push(format!("--namespace={namespace}"));
        Ok(Self {
            program: program.into(),
            tree,
            root,
            flags,
            release_name,
            proxy,
            redactor,
            limits,
        })
    }

    pub fn add_flag(&mut self, flag: &str) {
        self.flags.push(flag.into());
    }

    /// Passes the cluster's version and APIs as flags, as the first release did.
    pub async fn describe_cluster(&mut self, cluster: &Cluster) -> Result<(), Fault> {
        let capabilities = cluster.capabilities().await.map_err(|error| {
            Fault::new(Reason::ServerError, format!("cannot list the cluster's APIs: {error}"))
        })?;
        self.flags.push(format!("--kube-version={}", capabilities.version));
        let chunks = capabilities.apis.chunks(APIS_PER_FLAG);
        self.flags.extend(chunks.map(|apis| format!("--api-versions={}", apis.join(","))));
        Ok(())
    }

    /// Sets `.Release.Revision`, for which Helm has no flag.
    ///
    /// All templates share `.Release`, and Helm renders the template with the deepest path first.
    pub fn set_release_number(&self, number: u32) -> Result<(), Fault> {
        let template = format!(r#"{{{{- $_ := set .Release "Revision" {number} -}}}}"#);
        self.replace_file(&format!("templates/{}release.yaml", "0/".repeat(48)), &template)
    }

    /// Writes a file into the copy. `path` starts at the chart's folder.
    pub fn replace_file(&self, path: &str, text: &str) -> Result<(), Fault> {
        Ok(self.program.write(&format!("source/{}/{path}", self.root), text.as_bytes())?)
    }

    /// Replaces each file of the copy that `edit` changes. `edit` always gets the original text.
    pub async fn edit_files(&self, edit: Edit) -> Result<(), Fault> {
        let (program, tree, root) = (self.program.clone(), self.tree.clone(), self.root.to_owned());
        let max_bytes = self.limits.unpack.max_unpacked_size;
        blocking(move || {
            for (path, bytes) in chart_files::edited(&tree, &root, edit, max_bytes) {
                program.write(&format!("source/{path}"), &bytes)?;
            }
            Ok(())
        })
        .await
    }

    /// Renders the chart with `values`.
    pub async fn template(&self, values: &Value) -> Result<Output, Fault> {
        let names = ["--".into(), self.release_name.into(), self.chart_folder()];
        let text = self
            .run(&[&self.flags[..], &names].concat(), &escape_for_yaml(values.to_string()))
            .await?;
        if self.proxy.is_none() {
            return Ok(Output { text, crds_length: 0 });
        }
        let folder = self.program.folder().join(OUTPUT);
        let max_bytes = self.limits.unpack.max_unpacked_size;
        blocking(move || Ok(take_output(&folder, max_bytes)?)).await
    }

    /// The CRDs in `crds/`: those of `output`, or else those of all subcharts, enabled or not.
    pub async fn crds(&self, output: Option<&Output>) -> Result<Vec<CrdSummary>, Fault> {
        let text = match output {
            Some(output) => output.text.slice(..output.crds_length),
            None => self.run(&["show".into(), "crds".into(), self.chart_folder()], "").await?,
        };
        let limits = self.limits.limits();
        // A file that cannot be read is reported when the whole output is parsed.
        let read = move || freshet_manifest::read(&text, &limits).unwrap_or_default();
        blocking(move || Ok(read().iter().filter_map(CrdSummary::of).collect())).await
    }

    fn chart_folder(&self) -> String {
        format!("./source/{}", self.root)
    }

    async fn run(&self, arguments: &[String], input: &str) -> Result<Bytes, Fault> {
        let max_bytes = self.limits.unpack.max_unpacked_size;
        let exit = match self.program.output(arguments, input.as_bytes(), max_bytes).await {
            Ok(output) => return Ok(output.into()),
            Err(RunError::Failed(exit)) => exit.message(),
            Err(error) => return Err(error.into()),
        };
        let mut redactor = self.redactor.clone();
        if let Some(proxy) = self.proxy {
            let mut view = proxy.view().await;
            redactor.extend(&secrets::looked_up(&view.answers, exit.as_bytes()));
            if let Some(fault) = view.fault.take() {
                return Err(Fault::new(fault.reason, redactor.redact(&fault.message)));
            }
        }
        let error = error_line(&redactor.redact(&exit));
        Err(Fault::new(Reason::HelmFailed, format!("helm failed: {error}")))
    }
}

/// Joins the files in `folder` to what Helm would have printed, and deletes them.
fn take_output(folder: &Path, max_bytes: usize) -> Result<Output, Error> {
    let failed = |error: io::Error| Error::Io("helm", error.kind());
    // A chart that renders nothing leaves no folder.
    std::fs::create_dir_all(folder).map_err(failed)?;
    let mut files = BTreeMap::new();
    let mut size = 0;
    for entry in ignore::WalkBuilder::new(folder).standard_filters(false).build() {
        let entry = entry.map_err(|error| failed(io::Error::other(error)))?;
        let Some(file) = entry.metadata().ok().filter(std::fs::Metadata::is_file) else { continue };
        size += file.len();
        if size > max_bytes as u64 {
            return Err(Error::TooLarge("helm", max_bytes));
        }
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
        let inside = path.split_once('/').map_or(&*path, |(_, inside)| inside);
        let own = own_path(inside);
        // The CRDs of a chart come before those of its subcharts.
        let crds_of =
            own.starts_with("crds/").then(|| inside[..inside.len() - own.len()].to_owned());
        let order = (crds_of.is_none(), crds_of, inside.to_owned());
        files.insert(order, std::fs::read(entry.path()).map_err(failed)?);
    }
    std::fs::remove_dir_all(folder).map_err(failed)?;
    let crds = files.iter().filter(|((is_template, ..), _)| !is_template);
    let crds_length = crds.map(|(_, bytes)| bytes.len()).sum();
    Ok(Output { text: files.into_values().collect::<Vec<_>>().concat().into(), crds_length })
}
