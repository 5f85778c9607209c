//! `cargo xtask demo`: a throwaway cluster, the three services, and scenes played on them.

mod control;
mod faults;
mod page;
mod scenes;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use freshet_testbed::{
    Audit, ControlPlane, Jaeger, Kube, Origin, Reply, Scratch, Stack, StackOptions, tools, wait_for,
};
use serde_json::Value;

use crate::{cargo, heading, transcript};

const NAMESPACE: &str = "freshet-system";
const RELEASE: &str = "/v1.0.0/components.yaml";

struct Demo {
    binary: PathBuf,
    kube: Kube,
    audit: Audit,
    origin: Origin,
    stack: Stack,
    jaeger: Jaeger,
}

pub async fn run(keep: bool, opens_browser: bool) -> Result<()> {
    // First, so that a missing installer is said before a long build.
    tools::path("kubectl")?;
    let binary = cargo::build_freshet()?;
    heading("Starting etcd, kube-apiserver, Redis, Jaeger, an origin and the three services");
    let plane = ControlPlane::start().await?;
    plane.install_crd().await?;
    let user = plane.new_user()?;
    let jaeger = Jaeger::start().await?;
    let options = StackOptions {
        variables: jaeger.variables(),
        fetcher: vec!["--allow-cidr=127.0.0.1/32".into()],
        ..StackOptions::default()
    };
    let stack = Stack::start(&binary, &user.kubeconfig, &options).await?;
    let demo = Demo {
        binary,
        kube: plane.admin()?,
        audit: user.audit,
        origin: Origin::start().await?,
        stack,
        jaeger,
    };

    let release = scenes::play(&demo).await?;
    control::play(&demo).await?;
    faults::play(&demo).await?;
    let ui = page::play(&demo, opens_browser).await?;
    if keep {
        demo.stay_up(&release, &ui.url).await?;
    }
    heading(
        "Done. Everything is being removed; --keep leaves it up, and --ui also opens the web page",
    );
    Ok(())
}

/// Runs the demo, and compares its output with the lines that the README quotes.
pub async fn check_readme() -> Result<()> {
    let steps = transcript::read("README.md")?;
    let step = steps.iter().find(|step| step.commands == "cargo xtask demo\n");
    let step = step.filter(|step| !step.output.is_empty()).context("README.md shows no demo")?;
    let mut demo = tokio::process::Command::new(std::env::current_exe()?);
    let output = demo.arg("demo").stdout(Stdio::piped()).spawn()?.wait_with_output().await?;
    let printed = String::from_utf8_lossy(&output.stdout);
    print!("{printed}");
    ensure!(output.status.success(), "the demo failed");
    step.check(&printed).with_context(|| format!("README.md:{}", step.line))
}

impl Demo {
    /// Runs kubectl as a person would, and shows it.
    async fn kubectl(&self, args: &[&str], input: &str) -> Result<()> {
        let quoted: Vec<_> = args
            .iter()
            .map(|a| if a.contains(['{', ' ']) { format!("'{a}'") } else { (*a).into() })
            .collect();
        println!("$ kubectl {}", quoted.join(" "));
        println!("{}", self.kube.kubectl(args, input).await?.success()?.trim_end());
        Ok(())
    }

    /// Also shows it. `code` is the exit code that it must have.
    async fn freshet(&self, code: i32, words: &str) -> Result<String> {
        println!("$ freshet {words}");
        let mut freshet = Command::new(&self.binary);
        freshet
            .args(words.split(' '))
            .env("FRESHET_CACHE_URL", self.stack.cache.url())
            .env("KUBECONFIG", self.kube.kubeconfig());
        let output = freshet_testbed::run(freshet, "").await?;
        print!("{}{}", output.stdout, output.stderr);
        ensure!(output.code == Some(code), "it ended with {:?}, and not {code}", output.code);
        Ok(output.stdout)
    }

    async fn wait_until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
        let check = async || {
            let object = self.kube.get(path).await?;
            ensure!(holds(&object), "it is {object}");
            Ok(())
        };
        wait_for(path, check).await
    }

    async fn stay_up(&self, release: &str, page: &str) -> Result<()> {
        let scratch = Scratch::new()?;
        let file = scratch.write("components.yaml", release)?;
        let served = file.clone();
        self.origin.handle(RELEASE, move |_| {
            fs::read(&served).map_or_else(|_| Reply::status(404), Reply::ok)
        });
        let folders = [tools::path("kubectl")?, tools::path("grpcurl")?, self.binary.clone()];
        let folders: Option<Vec<_>> = folders.iter().map(|path| path.parent()?.to_str()).collect();
        let (path, file) =
            (folders.context("a tool's path is not UTF-8")?.join(":"), file.display());
        let (kubeconfig, cache) = (self.kube.kubeconfig().display(), &self.stack.cache.grpc);
        let jaeger = self.jaeger.url();
        heading("Staying up until Ctrl-C. In another terminal:");
        println!(
            r#"
export KUBECONFIG={kubeconfig} FRESHET_CACHE_URL={cache}
export PATH="{path}:$PATH"

# The web page follows all of this as it happens: {page}

# The origin serves this file. Edit it, and watch the cluster follow.
${{EDITOR:-vi}} {file}
freshet status -A
freshet status -n {NAMESPACE} greeter
freshet history -n {NAMESPACE} greeter
kubectl -n greeter get configmap greeting -o yaml

# Delete or edit what it manages, and it comes back.
kubectl -n greeter delete configmap greeting

# Three ways to have it fetched now.
grpcurl -plaintext -d '{{"component": "{NAMESPACE}/greeter"}}' {cache} freshet.v1.CacheService/Invalidate
freshet invalidate -n {NAMESPACE} greeter --wait
kubectl -n {NAMESPACE} annotate --overwrite component greeter freshet.dev/refresh="$(date +%s)"

# Each change and each repair is a trace: {jaeger}/search?service=freshet-reconciler

# The change stream, and the rest of the API.
grpcurl -plaintext {cache} freshet.v1.CacheService/Watch
grpcurl -plaintext {cache} describe freshet.v1.CacheService"#
        );
        Ok(tokio::signal::ctrl_c().await?)
    }
}
