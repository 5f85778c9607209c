//! Many Components on one Git repository, and a repository that is far larger than its manifests.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use freshet_testbed::{Authority, Origin, Repository, wait_for, workload};
use serde_json::{Value, json};

use super::cluster::{COMPONENTS, Installation, NAMESPACE, quiet};
use super::figures::Tool::Freshet;
use super::figures::{Metric, Run, number, percentile};

const MEBIBYTE: f64 = 1024.0 * 1024.0;
const COMPONENT_COUNT: usize = 200;
const OBJECTS: usize = 4;
const TIMED_COMMITS: usize = 3;
/// With the folders of the Components, the repository has 0.6 MiB.
const README_BYTES: usize = 200 << 10;
const OTHER_FILES: usize = 100_000;
const OTHER_FILE_BYTES: usize = (1 << 30) / OTHER_FILES;
/// ConfigMaps of 100 KiB, which make 5 MiB of manifests.
const LARGE_MANIFESTS: usize = 52;
const LARGE_MANIFEST_BYTES: usize = 100 << 10;
const FIRST_CLONE_PATIENCE: Duration = Duration::from_mins(10);

/// An installation, and a repository that it may fetch.
struct Served {
    freshet: Installation,
    repository: Repository,
    origin: Origin,
}

impl Served {
    async fn new(binary: &Path) -> Result<Self> {
        let freshet = Installation::new(binary).await?;
        let (authority, repository) = (Authority::new()?, Repository::new().await?);
        let origin = Origin::start_tls(&authority).await?;
        repository.serve(&origin, None);
        let metadata = json!({"name": "login", "namespace": "freshet-system"});
        let keys = json!({"ca.crt": authority.pem()});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys});
        wait_for("Freshet's namespace", async || {
            freshet.cluster.apply_raw(std::slice::from_ref(&secret)).await
        })
        .await?;
        Ok(Self { freshet, repository, origin })
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.repository.path().join(path);
        path.parent().map(std::fs::create_dir_all).transpose()?;
        Ok(std::fs::write(path, content)?)
    }

    /// The Component for the folder `name`.
    fn component(&self, name: &str) -> Value {
        let git = json!({"url": self.origin.url("/app.git"), "ref": "main"});
        let source = json!({"git": git, "secretRef": {"name": "login"}, "interval": "1s"});
        json!({
            "apiVersion": "freshet.dev/v1alpha1",
            "kind": "Component",
            "metadata": {"name": name, "namespace": "freshet-system"},
            "spec": {"source": source, "path": name},
        })
    }

    /// Commits, and waits until every Component shows that commit as applied.
    async fn deliver(&self) -> Result<()> {
        let commit = self.repository.commit(&[]).await?;
        wait_for("the commit", async || {
            let list = self.freshet.cluster.kube.get(COMPONENTS).await?;
            let mut all = list["items"].as_array().into_iter().flatten();
            ensure!(
                all.all(|it| it["status"]["appliedRevision"]["commit"]["id"] == commit),
                "not all have it"
            );
            Ok(())
        })
        .await?;
        quiet(&self.freshet.audit).await
    }

    fn downloaded_bytes(&self) -> usize {
        self.origin.log("/app.git/git-upload-pack").iter().map(|exchange| exchange.bytes).sum()
    }
}

fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    rand::fill(&mut bytes[..]);
    bytes
}

fn random_map(name: &str, bytes: usize) -> String {
    let metadata = json!({"name": name, "namespace": NAMESPACE});
    let data = json!({"value": hex::encode(random_bytes(bytes / 2))});
    workload::manifest(&[
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
    ])
}

/// A third each of the folders are plain, kustomizations and charts. The commit is to a plain one.
pub async fn shared(binary: &Path, run: &mut Run) -> Result<()> {
    let served = Served::new(binary).await?;
    let objects = workload::objects(NAMESPACE, 0..COMPONENT_COUNT * OBJECTS);
    let mut components = Vec::new();
    for (index, own) in objects.chunks(OBJECTS).enumerate() {
        let name = format!("app{index}");
        let (manifests, other, text) = match index % 3 {
            0 => ("all.yaml", "README.md", "Plain manifests"),
            1 => ("all.yaml", "kustomization.yaml", "resources: [all.yaml]"),
            _ => {
                ("templates/all.yaml", "Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
            }
        };
        served.write(&format!("{name}/{manifests}"), workload::manifest(own))?;
        served.write(&format!("{name}/{other}"), text)?;
        components.push(served.component(&name));
    }
    served.write("README.md", hex::encode(random_bytes(README_BYTES / 2)))?;
    served.repository.commit(&[]).await?;
    let freshet = &served.freshet;
    freshet.install(&components).await?;
    quiet(&freshet.audit).await?;

    let etcd = freshet.cluster.plane.etcd()?;
    let (audit, written, programs) =
        (freshet.audit.from_now(), etcd.written_bytes().await?, freshet.program_time()?);
    served.write("app0/added.yaml", random_map("added", 1024))?;
    served.deliver().await?;
    let entries = audit.entries()?;
    let of_other = |index| {
        entries
            .iter()
            .filter(|it| it.name.split('.').next() == Some(&format!("app{index}")))
            .count()
    };
    run.count(Freshet, Metric::RequestsOfCommit, audit.requests()?.len());
    run.count(
        Freshet,
        Metric::RequestsOfOtherComponent,
        (1..COMPONENT_COUNT).map(of_other).max().unwrap_or_default(),
    );
    run.set(Freshet, Metric::WrittenByCommit, (etcd.written_bytes().await? - written) / MEBIBYTE);
    run.set(Freshet, Metric::ProgramTimeOfCommit, freshet.program_time()? - programs);
    Ok(())
}

/// Each commit changes one ConfigMap: of the first Component, of one in the middle, and of the last.
pub async fn commits(binary: &Path, run: &mut Run) -> Result<()> {
    for count in [10, 1000] {
        let served = Served::new(binary).await?;
        let mut objects = workload::config_maps(NAMESPACE, 0..count * OBJECTS);
        let mut components = Vec::new();
        for (index, own) in objects.chunks(OBJECTS).enumerate() {
            served.write(&format!("app{index}/all.yaml"), workload::manifest(own))?;
            let component = components.push_mut(served.component(&format!("app{index}")));
            component["spec"]["source"]["interval"] = "1h".into();
        }
        served.repository.commit(&[]).await?;
        let freshet = &served.freshet;
        freshet.install(&components).await?;

        let (mut watch, mut times) = (freshet.watch_config_maps().await?, Vec::new());
        for index in (0..TIMED_COMMITS).map(|it| it * (count - 1) / (TIMED_COMMITS - 1)) {
            quiet(&freshet.audit).await?;
            let own = &mut objects[index * OBJECTS..][..OBJECTS];
            workload::revise(&mut own[0], 1);
            served.write(&format!("app{index}/all.yaml"), workload::manifest(own))?;
            served.repository.commit(&[]).await?;
            times.push(freshet.deliver(&format!("app{index}"), &mut watch, &own[0]).await?);
        }
        run.time(Freshet, Metric::Commit(count), percentile(&mut times, 100));
    }
    Ok(())
}

/// The other files are random, so Git cannot compress them.
pub async fn large(binary: &Path, run: &mut Run) -> Result<()> {
    let served = Served::new(binary).await?;
    for setting in ["core.compression 0", "pack.window 0", "gc.auto 0"] {
        served.repository.git(&format!("config {setting}")).await?;
    }
    for index in 0..LARGE_MANIFESTS {
        served.write(
            &format!("app/{index}.yaml"),
            random_map(&format!("map{index}"), LARGE_MANIFEST_BYTES),
        )?;
    }
    // In parts, so that no run of Git meets the test bed's deadline.
    for index in 0..OTHER_FILES {
        served
            .write(&format!("data/{}/{index}.json", index / 100), random_bytes(OTHER_FILE_BYTES))?;
        if index % 10_000 == 9_999 {
            served.repository.git("add --all").await?;
            served.repository.git("commit --quiet --message=data").await?;
            served.repository.git("repack -d --quiet").await?;
        }
    }
    let (freshet, began) = (&served.freshet, Instant::now());
    freshet.cluster.apply_raw(&[served.component("app")]).await?;
    while freshet.cluster.kube.get(COMPONENTS).await?["items"][0]["status"]["appliedRevision"]
        .is_null()
    {
        ensure!(began.elapsed() < FIRST_CLONE_PATIENCE, "the large repository was not applied");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    run.time(Freshet, Metric::LargeRepository, began.elapsed());

    let before = served.downloaded_bytes();
    served.write("app/0.yaml", random_map("map0", 1024))?;
    served.deliver().await?;
    run.set(Freshet, Metric::DownloadOfCommit, number(served.downloaded_bytes() - before) / 1024.0);
    let [_, peak] = freshet.memory().await?;
    run.set(Freshet, Metric::PeakWithLargeRepository, peak);
    Ok(())
}
