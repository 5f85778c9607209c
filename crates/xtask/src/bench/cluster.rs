//! A fresh control plane, and what is measured on it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use freshet_proto::CacheClient;
use freshet_proto::v1::InvalidateRequest;
use freshet_proto::v1::invalidate_request::Target;
use freshet_testbed::{
    Audit, ControlPlane, Kube, Origin, Proxy, Stack, StackOptions, Watch, tools, workload,
};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::figures::number;

/// The namespace of the objects that are measured.
pub const NAMESPACE: &str = "bench";
pub const COMPONENTS: &str = "/apis/freshet.dev/v1alpha1/components";
const CONCURRENCY: usize = 32;
const OWN_TICKS: usize = 11;
const CHILDREN_TICKS: usize = 13;
const WARM_UP: usize = 200;
/// The allocator keeps what is free for a second.
const SETTLING: Duration = Duration::from_secs(3);

pub struct Cluster {
    pub plane: ControlPlane,
    /// Its requests are logged and authorized as Freshet's are.
    pub kube: Kube,
    /// Of that client, and of programs that use its kubeconfig.
    pub audit: Audit,
}

impl Cluster {
    /// The server builds much on the first apply of each kind, so that is done here.
    pub async fn new() -> Result<Self> {
        let plane = ControlPlane::start().await?;
        plane.install_crd().await?;
        let user = plane.new_user()?;
        let cluster = Self { kube: plane.client_of(&user)?, audit: user.audit, plane };
        let namespace =
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        cluster.apply_raw(&[NAMESPACE, "warm-up"].map(namespace)).await?;
        cluster.apply_raw(&workload::objects("warm-up", 0..WARM_UP)).await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(cluster)
    }

    /// Measures the floor, which is the API server's own cost. The requests are prepared before the
    /// clock starts, and no answer is parsed.
    pub async fn apply_raw(&self, objects: &[Value]) -> Result<Duration> {
        let ready = objects.iter().map(|it| Ok((Kube::path_of(it)?, it.to_string())));
        let (ready, began) = (ready.collect::<Result<Vec<_>>>()?, Instant::now());
        futures::stream::iter(ready)
            .map(Ok)
            .try_for_each_concurrent(CONCURRENCY, async |(path, body)| {
                self.kube.apply_text(&path, body).await.map(drop)
            })
            .await?;
        Ok(began.elapsed())
    }
}

/// The three services with their default flags, on Redis.
pub struct Installation {
    pub stack: Stack,
    pub origin: Origin,
    /// The reconciler's requests.
    pub audit: Audit,
    pub cluster: Cluster,
    _delay: Option<Proxy>,
}

impl Installation {
    pub async fn new(binary: &Path) -> Result<Self> {
        Self::with_delay(binary, None).await
    }

    /// `delay` is added to each of the reconciler's requests.
    pub async fn with_delay(binary: &Path, delay: Option<Duration>) -> Result<Self> {
        let cluster = Cluster::new().await?;
        let server = cluster.plane.address();
        let proxy = match delay {
            Some(delay) => Some(Proxy::start_delaying(server, delay).await?),
            None => None,
        };
        let user =
            cluster.plane.new_user_at(proxy.as_ref().map_or(server, |it| it.port.address()))?;
        let options = StackOptions {
            fetcher: vec!["--allow-cidr=127.0.0.1/32".into()],
            variables: vec![("PATH".into(), tools::search_path(&["helm", "kustomize"])?)],
            ..StackOptions::default()
        };
        let stack = Stack::start(binary, &user.kubeconfig, &options).await?;
        Ok(Self {
            stack,
            origin: Origin::start().await?,
            audit: user.audit,
            cluster,
            _delay: proxy,
        })
    }

    /// Publishes a Component for each four of `objects`. Their numbers begin at `first`.
    pub fn publish_each_four(&self, first: usize, objects: &[Value]) -> Vec<Value> {
        let each = objects.chunks(4).zip(first..);
        each.map(|(own, number)| self.publish(&format!("app{number}"), own)).collect()
    }

    /// Invalidates the source of `component`. Returns the time until `watch` shows `config_map`.
    pub async fn deliver(
        &self,
        component: &str,
        watch: &mut Watch,
        config_map: &Value,
    ) -> Result<Duration> {
        let cache = CacheClient::new(&self.stack.cache.endpoint()?);
        let target = Some(Target::Component(format!("freshet-system/{component}")));
        let (request, began) = (InvalidateRequest { target, ..Default::default() }, Instant::now());
        let invalidate = async { Ok(cache.invalidate(request, Duration::from_secs(30)).await?) };
        let written = async { shown(watch, config_map).await.map(|()| began.elapsed()) };
        Ok(tokio::try_join!(invalidate, written)?.1)
    }

    /// Edits a ConfigMap by hand. Returns the time until `watch` shows it repaired.
    pub async fn edit(&self, watch: &mut Watch, config_map: &Value) -> Result<Duration> {
        let (edit, began) = (json!({"data": {"revision": "by hand"}}), Instant::now());
        self.cluster.kube.patch(&Kube::path_of(config_map)?, "kubectl-edit", &edit).await?;
        shown(watch, config_map).await.map(|()| began.elapsed())
    }

    pub async fn watch_config_maps(&self) -> Result<Watch> {
        self.cluster.kube.watch(&format!("/api/v1/namespaces/{NAMESPACE}/configmaps")).await
    }

    /// Has the origin serve `objects`, and gives the Component for them.
    pub fn publish(&self, name: &str, objects: &[Value]) -> Value {
        let path = format!("/{name}");
        self.origin.put(&path, workload::manifest(objects));
        json!({
            "apiVersion": "freshet.dev/v1alpha1",
            "kind": "Component",
            "metadata": {"name": name, "namespace": "freshet-system"},
            "spec": {"source": {"http": {"url": self.origin.url(&path)}, "interval": "1m"}},
        })
    }

    /// From the creation of the first until a watch has shown each to be `Applied`.
    pub async fn install(&self, components: &[Value]) -> Result<Duration> {
        let mut watch = self.cluster.kube.watch(COMPONENTS).await?;
        let mut left: std::collections::HashSet<_> =
            components.iter().map(|it| it["metadata"]["name"].to_string()).collect();
        let applied = async {
            while !left.is_empty() {
                let component = watch.next().await?;
                let mut all = component["status"]["conditions"].as_array().into_iter().flatten();
                if all.any(|it| it["type"] == "Applied" && it["status"] == "True") {
                    left.remove(&component["metadata"]["name"].to_string());
                }
            }
            Ok(())
        };
        let began = Instant::now();
        tokio::try_join!(self.cluster.apply_raw(components), applied)?;
        Ok(began.elapsed())
    }

    /// The resident memory of the services, now and at their peaks. The pages of the binary count three times.
    pub async fn memory(&self) -> Result<[f64; 2]> {
        tokio::time::sleep(SETTLING).await;
        let mebibytes = |field: &str| -> Result<f64> {
            let kibibytes = |status: &str| {
                let line = status.lines().find_map(|line| line.strip_prefix(field))?;
                line.split_whitespace().next()?.parse().ok()
            };
            Ok(self.sum("status", kibibytes)? / 1024.0)
        };
        Ok([mebibytes("VmRSS:")?, mebibytes("VmHWM:")?])
    }

    /// In seconds, to the hundredth that Linux counts in.
    pub fn processor_time(&self) -> Result<f64> {
        Ok(self.sum("stat", |stat| ticks(stat, OWN_TICKS))? / 100.0)
    }

    /// As [`Self::processor_time`], for the programs that the reconciler has run.
    pub fn program_time(&self) -> Result<f64> {
        let id = self.stack.reconciler.process.id().context("the reconciler has ended")?;
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat"))?;
        Ok(number(ticks(&stat, CHILDREN_TICKS).context("cannot read the time")?) / 100.0)
    }

    /// Sums a figure from a file in `/proc` over the three services.
    fn sum(&self, file: &str, figure: impl Fn(&str) -> Option<usize>) -> Result<f64> {
        let Stack { reconciler, fetcher, cache, .. } = &self.stack;
        let each = [reconciler, fetcher, cache].map(|service| {
            let id = service.process.id().context("a service has ended")?;
            let text = std::fs::read_to_string(format!("/proc/{id}/{file}"))?;
            figure(&text).with_context(|| format!("cannot read /proc/{id}/{file}"))
        });
        each.into_iter().sum::<Result<usize>>().map(number)
    }
}

async fn shown(watch: &mut Watch, config_map: &Value) -> Result<()> {
    let essence = |it: &Value| (it["metadata"]["name"].clone(), it["data"].clone());
    while essence(&watch.next().await?) != essence(config_map) {}
    Ok(())
}

/// The time in user space and in the kernel, from the field `first` after the name in `/proc/ID/stat`.
fn ticks(stat: &str, first: usize) -> Option<usize> {
    let fields = stat.rsplit(')').next()?.split_whitespace();
    fields.skip(first).take(2).map(|it| it.parse::<usize>().ok()).sum()
}

/// Returns once a second has brought no request.
pub async fn quiet(audit: &Audit) -> Result<()> {
    let is_quiet = async || {
        let audit = audit.from_now();
        tokio::time::sleep(Duration::from_secs(1)).await;
        anyhow::ensure!(audit.requests()?.is_empty(), "requests still come");
        Ok(())
    };
    freshet_testbed::wait_for("quiet", is_quiet).await
}
