//! Builds the kustomizations of a plan with `kustomize build`.
//!
//! kustomize runs with no external plugins and no network, on a copy of the plan's files.

use std::sync::Arc;

use freshet_manifest::Tree;
use freshet_reason::{Fault, Reason};
use freshet_service::program::Program;

use crate::files::NamedFile;
use crate::limits::LimitArgs;
use crate::plan::as_written;
use crate::program::{error_line, prepare, run};

/// kustomize, with the files that it builds.
pub struct Kustomize {
    program: Program,
    flags: Vec<String>,
}

impl Kustomize {
    /// With `runs_helm`, kustomize may start Helm, which is confined with it.
    pub async fn prepare(
        tree: &Arc<Tree>,
        runs_helm: bool,
        args: &LimitArgs,
    ) -> Result<Self, Fault> {
        let mut program = prepare("kustomize", tree, [String::new()].into(), args).await?;
        let mut flags = vec!["build".to_owned()];
        if runs_helm {
            let helm = program.allow_child("helm")?;
            // A plugin of Helm is a program, and a kustomization can choose Helm's home.
            program.set("HELM_PLUGINS", program.folder().join("no-plugins").display().to_string());
            flags.extend(["--enable-helm".into(), format!("--helm-command={}", helm.display())]);
        }
        Ok(Self { program, flags })
    }

    pub async fn build(&self, folder: &str, args: &LimitArgs) -> Result<NamedFile, Fault> {
        let refused = |stderr: &str| {
            let message =
                format!("kustomize failed in ./{folder}: {}", as_written(&error_line(stderr)));
            Fault::new(Reason::KustomizeFailed, message)
        };
        let arguments = [&self.flags[..], &[format!("source/{folder}")]].concat();
        let output = run(&self.program, &arguments, b"", args, refused).await?;
        Ok((Some(format!("the output of kustomize for ./{folder}")), output))
    }
}
