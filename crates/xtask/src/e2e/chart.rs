//! The life of a release, on a node with real pods.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshet_testbed::{ControlPlane, Jaeger, Kube, Origin, Scratch, node, tools, wait_for};
use serde_json::{Value, json};

use super::notes::{self, Terminal};
use super::{NAMESPACE, images, output, show_state, succeed, trace_of};
use crate::{CHART, heading, root};

const COMPONENT: &str = "/apis/freshet.dev/v1alpha1/namespaces/freshet-system/components/app";
const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/components.freshet.dev";
const RECONCILER: &str = "system:serviceaccount:freshet-system:freshet-reconciler";
const RELEASE: &str = "/v1.0.0/install.yaml";

struct Release {
    plane: ControlPlane,
    kube: Kube,
    origin: Origin,
    scratch: Scratch,
    /// A copy, which the upgrade changes.
    chart: PathBuf,
}

pub async fn run(images: &Path) -> Result<()> {
    heading("Starting a one-node cluster");
    let (plane, scratch) = (node::start(images).await?, Scratch::new()?);
    let chart = scratch.path().join("chart");
    output("cp", ["-r".as_ref(), root().join(CHART).as_os_str(), chart.as_os_str()]).await?;
    let release = Release {
        kube: plane.admin()?,
        origin: Origin::start_on(node::ADDRESS).await?,
        plane,
        scratch,
        chart,
    };
    let result = release.live().await;
    if result.is_err() {
        show_state(&release.plane, &release.kube).await;
    }
    result
}

impl Release {
    async fn live(&self) -> Result<()> {
        self.install().await?;
        self.deliver().await?;
        self.use_programs().await?;
        let ci = self.ci_terminal().await?;
        self.invalidate(&ci).await?;
        self.command_line(&ci).await?;
        let pods = self.pods("web").await?;
        self.upgrade(&ci).await?;
        self.rotate(&ci).await?;
        self.roll_back().await?;
        self.replicate(&ci).await?;
        self.uninstall().await?;
        ensure!(self.pods("web").await? == pods, "the workload's pod was replaced or restarted");
        self.serves("two").await
    }

    async fn install(&self) -> Result<()> {
        heading("helm install --wait, into a namespace that enforces the restricted level");
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        self.kube.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}})).await?;
        let tag = json!({"tag": images::TAG});
        let values = json!({
            "imageRegistry": images::REGISTRY,
            "image": tag,
            "redis": {"image": tag},
            "jaeger": {"image": tag},
            "ci": {"subjects": [{"kind": "ServiceAccount", "name": "ci", "namespace": "default"}]},
        });
        let values = self.scratch.write("values.json", values.to_string())?;
        let chart = self.chart.display();
        print!(
            "{}",
            self.helm(&format!(
                "install freshet {chart} --wait --timeout=3m --values={}",
                values.display()
            ))
            .await?
        );
        self.helm("test freshet --timeout=2m").await?;

        let list = self.kube.get(&format!("/api/v1/namespaces/{NAMESPACE}/pods")).await?;
        let with_token = items(&list)
            .filter(|pod| pod["spec"]["volumes"].to_string().contains("serviceAccountToken"));
        let with_token: Vec<_> =
            with_token.map(|pod| &pod["spec"]["containers"][0]["name"]).collect();
        ensure!(with_token == ["reconciler"], "these have a Kubernetes token: {with_token:?}");
        Ok(())
    }

    async fn deliver(&self) -> Result<()> {
        heading("A Component whose Deployment becomes Ready");
        let digest = self.publish("one");
        let source = json!({"http": {"url": self.origin.url(RELEASE)}, "interval": "1h"});
        let (metadata, spec) = (
            json!({"name": "app", "namespace": NAMESPACE}),
            json!({"source": source, "targetNamespace": "web"}),
        );
        self.kube.apply(&json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec})).await?;
        self.ready_at(&digest).await?;
        self.serves("one").await
    }

    async fn use_programs(&self) -> Result<()> {
        heading("Helm, kustomize and Git run in the pods, and a chart's hook as a real Job");
        let (archive, sources) =
            (self.scratch.path().join("sources.tgz"), root().join("crates/xtask/src/e2e/sources"));
        output(
            "tar",
            [
                "-czf".as_ref(),
                archive.as_os_str(),
                "-C".as_ref(),
                sources.as_os_str(),
                ".".as_ref(),
            ],
        )
        .await?;
        self.origin.put("/charts.tgz", fs::read(archive)?);
        let components = include_str!("sources.yaml")
            .replace("ORIGIN", &self.origin.url(""))
            .replace("IMAGE", &images::name("busybox"));
        self.kube
            .kubectl(&["apply", "-f", "-"], &components.replace("NODE", &node::ADDRESS.to_string()))
            .await?
            .success()?;
        let wait = format!("-n {NAMESPACE} wait --timeout=90s");
        self.kubectl(&format!("{wait} --for=condition=Ready component/chart component/kustomized"))
            .await?;
        self.kubectl(&format!(
            "{wait} --for=jsonpath={{.status.conditions[0].reason}}=Unreachable component/git"
        ))
        .await?;
        self.kubectl("wait --timeout=0 --for=condition=Complete job/migrate").await.map(drop)
    }

    /// With the rights of the chart's Role for CI, and no others.
    async fn ci_terminal(&self) -> Result<Terminal> {
        self.kubectl("-n default create serviceaccount ci").await?;
        let token = self.kubectl("-n default create token ci").await?;
        let terminal = Terminal::new(self.plane.kubeconfig_for("ci", token.trim())?)?;
        for secret in ["freshet-fetcher-token", "freshet-cache-tls"] {
            refused(
                terminal.run(&format!("kubectl -n {NAMESPACE} get secret {secret}")).await,
                "Forbidden",
            )?;
        }
        Ok(terminal)
    }

    async fn invalidate(&self, ci: &Terminal) -> Result<()> {
        heading("New bytes at the same URL, and the commands of the notes, as a CI system");
        let (digest, notes) = (self.publish("two"), self.helm("get notes freshet").await?);
        let commands = notes::commands(&notes, "grpcurl")?;
        let _cache = ci.forward(commands).await?;
        let trace = trace_of(&ci.run(commands).await?, &digest)?;
        for method in ["/Publish", "/ReadBlob"] {
            let other = commands
                .replace("/Invalidate", method)
                .replace(&format!(r#""component": "{NAMESPACE}/app""#), "");
            refused(ci.run(&other).await, "PermissionDenied")?;
        }
        self.ready_at(&digest).await?;
        self.serves("two").await?;

        let _jaeger = Terminal::new(self.kube.kubeconfig().into())?
            .forward(notes::commands(&notes, "jaeger")?)
            .await?;
        let spans =
            Jaeger::read_back("http://127.0.0.1:16686", &trace, "configure Deployment").await?;
        println!("Jaeger has that trace: {spans} spans, of all three services");
        super::page::reaches_the_chart(self.kube.kubeconfig()).await
    }

    async fn command_line(&self, ci: &Terminal) -> Result<()> {
        heading("The freshet command, with nothing but a kubeconfig");
        let (digest, notes) = (self.publish("by-command"), self.helm("get notes freshet").await?);
        let admin = Terminal::new(self.kube.kubeconfig().into())?;
        let said = ci.run(notes::commands(&notes, "--wait")?).await?;
        ensure!(said.ends_with(&format!("is at {}\n", &digest[..19])), "it says: {said}");
        self.serves("by-command").await?;
        let status = admin.run(&format!("freshet status {NAMESPACE}/app; freshet check")).await?;
        print!("{said}{status}");
        ensure!(
            status.contains("s ago") && !status.contains("not known"),
            "it did not reach the cache"
        );
        admin.run(&format!("freshet rollback {NAMESPACE}/app --wait")).await?;
        self.serves("two").await?;
        self.publish("two");
        ci.run(notes::commands(&notes, "--wait")?).await.map(drop)
    }

    async fn upgrade(&self, ci: &Terminal) -> Result<()> {
        heading("helm upgrade, with a new CRD, new pods, and a volume for Redis");
        let (crd, words) = (self.chart.join("files/crd.yaml"), "What the reconciler last found");
        fs::write(&crd, fs::read_to_string(&crd)?.replace(words, "Upgraded"))?;
        self.provide_volume().await?;
        let (credentials, before, audit) =
            (self.credentials().await?, self.pods(NAMESPACE).await?, self.plane.audit(RECONCILER));
        self.upgrade_with("--set=logs.format=text --set=redis.persistence.enabled=true").await?;

        wait_for("the old pods to go", async || {
            let pods = self.pods(NAMESPACE).await?;
            let old: Vec<_> =
                pods.iter().filter(|pod| before.contains(pod) && !pod.contains("jaeger")).collect();
            ensure!(old.is_empty(), "{old:?} stay");
            Ok(())
        })
        .await?;
        ensure!(self.kube.text(CRD).await?.contains("Upgraded"), "the CRD was not upgraded");
        ensure!(self.credentials().await? == credentials, "the upgrade changed a credential");
        // Once this is handled, the new reconciler has had a whole pass with the new cache's answer.
        self.kubectl(&format!(
            "-n {NAMESPACE} annotate component app freshet.dev/refresh=upgraded"
        ))
        .await?;
        self.until(|status| status["lastHandledRefresh"] == "upgraded").await?;
        self.invalidate_again(ci).await?;
        let (requests, writes) = (audit.entries()?.len(), audit.managed_writes()?);
        ensure!(requests > 0 && writes.is_empty(), "in {requests} requests it wrote {writes:?}");
        println!("The new reconciler made {requests} requests, and wrote no managed object");
        Ok(())
    }

    async fn rotate(&self, ci: &Terminal) -> Result<()> {
        heading("New certificates, and no restart");
        let (credentials, pods) = (self.credentials().await?, self.pods(NAMESPACE).await?);
        self.kubectl(&format!(
            "-n {NAMESPACE} delete secret freshet-cache-tls freshet-fetcher-tls freshet-redis-tls"
        ))
        .await?;
        self.upgrade_with("").await?;
        ensure!(self.credentials().await? != credentials, "the certificates are the old ones");
        self.invalidate_again(ci).await?;
        ensure!(self.pods(NAMESPACE).await? == pods, "a pod was restarted");
        // The next cache has only the new authority for Redis, and the others need the new one for it.
        self.kubectl(&format!("-n {NAMESPACE} delete pod -l app.kubernetes.io/component=cache"))
            .await?;
        self.helm("test freshet --timeout=2m").await?;
        let now = self.pods(NAMESPACE).await?;
        ensure!(
            pods.iter().all(|pod| pod.contains("cache") || now.contains(pod)),
            "of {pods:?}, there are {now:?}"
        );
        Ok(())
    }

    async fn roll_back(&self) -> Result<()> {
        heading("helm rollback brings back no old credential, and naming one as existing keeps it");
        let credentials = self.credentials().await?;
        self.helm("rollback freshet --wait --timeout=3m").await?;
        self.upgrade_with("--set=tokens.existingSecrets.ci=freshet-ci-token").await?;
        ensure!(self.credentials().await? == credentials, "a credential has changed");
        Ok(())
    }

    async fn replicate(&self, ci: &Terminal) -> Result<()> {
        heading("values-ha.yaml, and the loss of the leader, a cache and a fetcher");
        self.upgrade_with(&format!("--values={}/values-ha.yaml", self.chart.display())).await?;
        let get = async |words: &str| self.kubectl(&format!("-n {NAMESPACE} get {words}")).await;
        wait_for("the old pods to go", async || {
            let pods = self.pods(NAMESPACE).await?;
            ensure!(pods.len() == 8, "there are {pods:?}");
            Ok(())
        })
        .await?;
        let leader =
            async || get("lease freshet-reconciler -o jsonpath={.spec.holderIdentity}").await;
        let before = leader().await?;
        let mut doomed = vec![before.split('_').next().unwrap_or_default().to_owned()];
        for part in ["cache", "fetcher"] {
            doomed.push(get(&format!("pods -l app.kubernetes.io/component={part} -o jsonpath={{.items[0].metadata.name}}")).await?);
        }
        self.kubectl(&format!("-n {NAMESPACE} delete pod {}", doomed.join(" "))).await?;

        // New bytes, and the same objects.
        let digest = self.origin.put(RELEASE, workload("two") + "# again\n");
        let notes = self.helm("get notes freshet").await?;
        print!("{}", ci.run(notes::commands(&notes, "--wait")?).await?);
        self.ready_at(&digest).await?;
        ensure!(leader().await? != before, "{before} still leads");
        self.kubectl(&format!(
            "-n {NAMESPACE} wait deployments --all --for=condition=Available --timeout=90s"
        ))
        .await?;
        self.upgrade_with("--set=cache.replicas=1,fetcher.replicas=1,reconciler.replicas=1")
            .await?;
        self.helm("test freshet --timeout=2m").await.map(drop)
    }

    async fn uninstall(&self) -> Result<()> {
        heading("helm uninstall");
        print!("{}", self.helm("uninstall freshet --wait").await?);
        wait_for("Freshet's pods to go", async || {
            let pods = self.pods(NAMESPACE).await?;
            ensure!(pods.is_empty(), "{pods:?} stay");
            Ok(())
        })
        .await?;
        ensure!(
            self.kube.exists(CRD).await? && self.kube.exists(COMPONENT).await?,
            "the Component is gone"
        );
        Ok(())
    }
}

impl Release {
    /// `words` are split at spaces.
    async fn helm(&self, words: &str) -> Result<String> {
        let mut helm = Command::new(tools::path("helm")?);
        helm.args(words.split_whitespace()).args(["--namespace", NAMESPACE]);
        helm.env("KUBECONFIG", self.kube.kubeconfig()).env("HOME", self.scratch.path());
        succeed(helm).await
    }

    async fn kubectl(&self, words: &str) -> Result<String> {
        self.kube.kubectl(&words.split(' ').collect::<Vec<_>>(), "").await?.success()
    }

    async fn upgrade_with(&self, flags: &str) -> Result<String> {
        self.helm(&format!(
            "upgrade freshet {} --reuse-values --wait --timeout=3m {flags}",
            self.chart.display()
        ))
        .await
    }

    async fn invalidate_again(&self, ci: &Terminal) -> Result<String> {
        ci.run_all(notes::commands(&self.helm("get notes freshet").await?, "grpcurl")?).await
    }

    fn publish(&self, greeting: &str) -> String {
        self.origin.put(RELEASE, workload(greeting))
    }

    async fn until(&self, holds: impl Fn(&Value) -> bool) -> Result<()> {
        wait_for("the Component", async || {
            let status = self.kube.get(COMPONENT).await?["status"].take();
            ensure!(holds(&status), "its status is {status:#}");
            Ok(())
        })
        .await
    }

    async fn ready_at(&self, digest: &str) -> Result<()> {
        let is_ready =
            |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
        self.until(|status| {
            status["appliedRevision"]["digest"] == digest
                && status["conditions"].as_array().is_some_and(|all| all.iter().any(is_ready))
        })
        .await?;
        let status =
            self.kube.get("/apis/apps/v1/namespaces/web/deployments/web").await?["status"].take();
        let counts =
            ["replicas", "updatedReplicas", "availableReplicas"].map(|count| &status[count]);
        ensure!(counts == [1; 3], "the Component is Ready before its rollout has ended: {status}");
        print!("{}", self.kubectl("get components -A").await?);
        Ok(())
    }

    /// Asks the workload, through its Service.
    async fn serves(&self, greeting: &str) -> Result<()> {
        let service = self.kube.get("/api/v1/namespaces/web/services/web").await?;
        let url = format!(
            "http://{}/",
            service["spec"]["clusterIP"].as_str().context("it has no address")?
        );
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(Duration::from_secs(2))
            .build()?;
        wait_for("the workload", async || {
            let text = client.get(&url).send().await?.text().await?;
            ensure!(text == greeting, "it says {text}");
            println!("The workload answers: {text}");
            Ok(())
        })
        .await
    }

    /// The name of each, and how often it has restarted.
    async fn pods(&self, namespace: &str) -> Result<Vec<String>> {
        let list = self.kube.get(&format!("/api/v1/namespaces/{namespace}/pods")).await?;
        // The workload's last pod may be on its way out.
        let pods = items(&list)
            .filter(|pod| namespace == NAMESPACE || pod["metadata"]["deletionTimestamp"].is_null());
        Ok(pods
            .map(|pod| {
                format!(
                    "{} {}",
                    pod["metadata"]["name"], pod["status"]["containerStatuses"][0]["restartCount"]
                )
            })
            .collect())
    }

    async fn credentials(&self) -> Result<Vec<Value>> {
        let selector = "labelSelector=app.kubernetes.io/managed-by=Helm";
        let list =
            self.kube.get(&format!("/api/v1/namespaces/{NAMESPACE}/secrets?{selector}")).await?;
        ensure!(
            items(&list).count() == 7,
            "there are not three tokens, three certificates and a password"
        );
        Ok(items(&list).map(|secret| secret["data"].clone()).collect())
    }

    async fn provide_volume(&self) -> Result<Value> {
        let folder = self.scratch.path().join("volume");
        fs::create_dir(&folder)?;
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777))?;
        let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": folder}});
        self.kube.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "redis"}, "spec": spec})).await
    }
}

fn workload(greeting: &str) -> String {
    include_str!("workload.yaml")
        .replace("IMAGE", &images::name("busybox"))
        .replace("GREETING", greeting)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list["items"].as_array().into_iter().flatten()
}

fn refused(outcome: Result<String>, word: &str) -> Result<()> {
    let refusal = outcome.err().with_context(|| format!("it was allowed, where {word} was due"))?;
    ensure!(format!("{refusal:#}").contains(word), "it failed, but not with {word}: {refusal:#}");
    Ok(())
}
