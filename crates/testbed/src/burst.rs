//! Many sources at once, through services that each run under a [`MemoryCap`].

mod sources;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

pub use self::sources::{SourceKind, Sources};
use crate::{ControlPlane, Kube, MemoryCap, Scratch, Stack, StackOptions, tools};

const SERVICES: [&str; 3] = ["fetcher", "cache", "reconciler"];
const SAMPLE_INTERVAL: Duration = Duration::from_millis(20);
const STATUS_INTERVAL: Duration = Duration::from_millis(500);
/// Long enough for a loaded machine. Nothing that passes waits for it.
const DEADLINE: Duration = Duration::from_mins(15);

/// The three services, each under a cap.
pub struct Burst {
    pub stack: Stack,
    /// The most memory that was seen in use: by the fetcher, the cache and the reconciler.
    pub peaks: [usize; 3],
    kube: Kube,
    namespace: String,
    caps: [MemoryCap; 3],
    _scratch: Scratch,
}

impl Burst {
    /// `caps` are in the order of [`Self::peaks`].
    pub async fn start(
        binary: &Path,
        plane: &ControlPlane,
        caps: [usize; 3],
        mut options: StackOptions,
    ) -> Result<Self> {
        let caps = [MemoryCap::new(caps[0])?, MemoryCap::new(caps[1])?, MemoryCap::new(caps[2])?];
        let cases =
            [0, 1, 2].map(|at| format!("{}) {};;", SERVICES[at], caps[at].enter())).concat();
        let scratch = Scratch::new()?;
        let script =
            format!("#!/bin/sh -e\ncase $1 in {cases} esac\nexec '{}' \"$@\"\n", binary.display());
        // Written by another process: a file that this one had open could be busy when it is run.
        let (text, wrapper) = (scratch.write("text", script)?, scratch.path().join("freshet"));
        std::fs::set_permissions(&text, PermissionsExt::from_mode(0o700))?;
        std::process::Command::new("cp").args([&text, &wrapper]).status()?;

        let user = plane.new_user()?;
        let namespace = user.name.replace("freshet", "burst");
        options.fetcher.push("--allow-cidr=127.0.0.1/32".into());
        options.reconciler.push(format!("--namespace={namespace}"));
        options.reconciler.push(format!("--selector=world={namespace}"));
        options.variables.push(("PATH".into(), tools::search_path(&["helm"])?));
        let stack = Stack::start(&wrapper, &user.kubeconfig, &options).await?;
        Ok(Self { stack, peaks: [0; 3], kube: plane.admin()?, namespace, caps, _scratch: scratch })
    }

    /// Creates a Component for each source, and waits until all are ready. Fails if the kernel kills
    /// a process for its memory.
    pub async fn deliver(&mut self, sources: &Sources) -> Result<()> {
        let namespace = self.namespace.clone();
        let metadata = |name: &str| json!({"name": name, "namespace": namespace, "labels": {"world": namespace}});
        let keys = json!({"ca.crt": sources.authority.pem()});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("ca"), "stringData": keys});
        self.kube.apply(&secret).await?;
        let components = sources.specs.iter().map(|(name, spec)| {
            json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata(name), "spec": spec})
        });
        let (kube, began) = (&self.kube, Instant::now());
        let delivered = async {
            let apply = |it: Value| async move { kube.apply(&it).await };
            futures::future::try_join_all(components.map(apply)).await?;
            let path = format!("/apis/freshet.dev/v1alpha1/namespaces/{namespace}/components");
            loop {
                let list = kube.get(&path).await?;
                match list["items"].as_array().into_iter().flatten().find(|it| !is_ready(it)) {
                    None => return Ok(()),
                    Some(it) if began.elapsed() > DEADLINE => bail!("not ready: {}", it["status"]),
                    Some(_) => tokio::time::sleep(STATUS_INTERVAL).await,
                }
            }
        };
        tokio::select! {
            outcome = delivered => outcome?,
            outcome = sample(&self.caps, &mut self.peaks) => outcome?,
        }
        check_kills(&self.caps)
    }
}

fn is_ready(component: &Value) -> bool {
    let mut conditions = component["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

/// Returns only with an error.
async fn sample(caps: &[MemoryCap; 3], peaks: &mut [usize; 3]) -> Result<()> {
    loop {
        for (cap, peak) in caps.iter().zip(&mut *peaks) {
            *peak = cap.used()?.max(*peak);
        }
        check_kills(caps)?;
        tokio::time::sleep(SAMPLE_INTERVAL).await;
    }
}

fn check_kills(caps: &[MemoryCap; 3]) -> Result<()> {
    for (cap, service) in caps.iter().zip(SERVICES) {
        if cap.kills()? > 0 {
            bail!("the {service} ran out of memory");
        }
    }
    Ok(())
}
