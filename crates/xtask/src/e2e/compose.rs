//! docker-compose.yml, on a copy of its files, as a project of its own.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use freshet_proto::Digest;
use freshet_testbed::{Jaeger, Port, Scratch, tools, wait_for};
use serde_json::Value;

use super::{images, output, succeed, trace_of};
use crate::{heading, root};

/// Fixed, so that a run clears what an interrupted one left.
const PROJECT: &str = "freshet-e2e";
const UP: &str = "up --wait --wait-timeout=200 --no-build --pull=never";
const IMAGES: [(&str, &str); 8] = [
    ("FRESHET_IMAGE", "freshet"),
    ("REDIS_IMAGE", "library/redis"),
    ("JAEGER_IMAGE", "jaegertracing/jaeger"),
    ("BUSYBOX_IMAGE", "busybox"),
    ("OPENSSL_IMAGE", "openssl"),
    ("ETCD_IMAGE", "etcd"),
    ("KUBE_APISERVER_IMAGE", "kube-apiserver"),
    ("KUBECTL_IMAGE", "kubectl"),
];

struct Project {
    scratch: Scratch,
    cache: Port,
    jaeger: Port,
}

pub async fn run() -> Result<()> {
    let project =
        Project { scratch: Scratch::new()?, cache: Port::reserve()?, jaeger: Port::reserve()? };
    let files =
        [root().join("docker-compose.yml"), root().join("deploy"), project.scratch.path().into()];
    output("cp", ["-r".into()].into_iter().chain(files)).await?;
    // Variables go in this file, as a user's would.
    let images =
        IMAGES.map(|(variable, repository)| format!("{variable}={}\n", images::name(repository)));
    let ports =
        format!("CACHE_PORT={}\nJAEGER_PORT={}\n", project.cache.number(), project.jaeger.number());
    project.scratch.write(".env", images.concat() + &ports)?;

    let down = "down --volumes --remove-orphans --timeout=5";
    project.compose(down).await?;
    let result = tokio::select! {
        result = project.tour() => result,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
    };
    if result.is_err() {
        eprintln!("{}", project.compose("logs --tail=20").await.unwrap_or_default());
    }
    result.and(project.compose(down).await.map(drop))
}

impl Project {
    async fn tour(&self) -> Result<()> {
        heading("docker compose up");
        self.compose(UP).await?;
        self.check_ports().await?;
        self.greets("Hello, world").await?;

        heading("An edit of the example's file changes the cluster");
        self.edit("Hello, world", "Hello, poll")?;
        self.greets("Hello, poll").await?;

        heading("Another, with Invalidate, is one trace");
        // So that no poll finds it first.
        let patch = r#"{"spec":{"source":{"interval":"1h"}}}"#;
        self.kubectl(&format!(
            "-n freshet-system patch component example --type=merge --patch={patch}"
        ))
        .await?;
        self.kubectl("-n freshet-system annotate component example freshet.dev/refresh=slowed")
            .await?;
        self.kubectl("-n freshet-system wait component/example --for=jsonpath={.status.lastHandledRefresh}=slowed").await?;
        let digest = self.edit("Hello, poll", "Hello, gRPC")?;
        let (request, cache) =
            (r#"{"component": "freshet-system/example"}"#, self.cache.to_string());
        let answer = output(
            "grpcurl",
            ["-plaintext", "-d", request, &cache, "freshet.v1.CacheService/Invalidate"],
        )
        .await?;
        let trace = trace_of(&answer, &digest)?;
        self.greets("Hello, gRPC").await?;
        let spans =
            Jaeger::read_back(&format!("http://{}", self.jaeger), &trace, "configure ConfigMap")
                .await?;
        println!("Jaeger has that trace: {spans} spans, of all three services");

        heading("It comes up again, though the example was edited");
        self.compose(UP).await.map(drop)
    }

    async fn check_ports(&self) -> Result<()> {
        let listing = self.compose("ps --format=json").await?;
        let containers = serde_json::Deserializer::from_str(&listing).into_iter::<Value>();
        let mut published = Vec::new();
        for container in containers {
            let container = container?;
            let ports = container["Publishers"].as_array().into_iter().flatten();
            published.extend(
                ports.filter(|port| port["PublishedPort"] != 0).map(|port| port["URL"].clone()),
            );
        }
        ensure!(published == ["127.0.0.1"; 2], "ports are published on {published:?}");
        Ok(())
    }

    /// Replaces the file, as an editor does. Returns its digest.
    fn edit(&self, old: &str, new: &str) -> Result<String> {
        let file = self.scratch.path().join("deploy/compose/origin/example.yaml");
        let text = fs::read_to_string(&file)?.replace(old, new);
        fs::rename(self.scratch.write("edited", &text)?, file)?;
        Ok(Digest::of(text).to_string())
    }

    async fn greets(&self, greeting: &str) -> Result<()> {
        wait_for("the ConfigMap", async || {
            let text = self.kubectl("get configmap greeting -o jsonpath={.data.greeting}").await?;
            ensure!(text == greeting, "it says {text}");
            println!("The cluster says: {text}");
            Ok(())
        })
        .await
    }

    async fn kubectl(&self, words: &str) -> Result<String> {
        self.compose(&format!("exec -T kubectl kubectl {words}")).await
    }

    /// `words` are split at spaces.
    async fn compose(&self, words: &str) -> Result<String> {
        let mut compose = Command::new(tools::path("docker-compose")?);
        compose
            .current_dir(self.scratch.path())
            .args(["--project-name", PROJECT])
            .args(words.split(' '));
        succeed(compose).await
    }
}
