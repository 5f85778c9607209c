//! Large sources of every kind. Each differs from all others, and has one ConfigMap.

use std::io::{Read, Write};

use anyhow::Result;
use flate2::write::GzEncoder;
use freshet_proto::Digest;
use serde_json::{Value, json};

use crate::{Authority, Origin, Reply, Repository};

const MIB: usize = 1 << 20;

/// What makes a source large, and how it is served.
#[derive(Debug, Clone, Copy)]
pub enum SourceKind {
    /// A tar with a file of random bytes.
    Archive,
    /// The same, with no `Content-Length`.
    Chunked,
    /// One manifest, with comments.
    Manifest,
    /// A small tar.gz that unpacks to the size.
    Compressed,
    /// A layer of random bytes, beside a layer with the manifest.
    Oci,
    /// A commit with a file of random bytes.
    Git,
    /// A small chart, in a repository whose index has the size.
    Chart,
    /// A chart whose template makes Helm hold that much memory.
    HungryChart,
}

/// Sources, and the servers that have them.
pub struct Sources {
    /// The name and the spec of each Component.
    pub specs: Vec<(String, Value)>,
    pub(super) authority: Authority,
    origin: Origin,
    git_origin: Origin,
    repositories: Vec<Repository>,
}

impl Sources {
    pub async fn new() -> Result<Self> {
        let authority = Authority::new()?;
        let (origin, git_origin) = (Origin::start().await?, Origin::start_tls(&authority).await?);
        Ok(Self { specs: Vec::new(), authority, origin, git_origin, repositories: Vec::new() })
    }

    pub async fn add(&mut self, kind: SourceKind, count: usize, size: usize) -> Result<()> {
        for _ in 0..count {
            let name = format!("app{}", self.specs.len());
            let mut source = self.serve(kind, &name, size).await?;
            source["interval"] = "1h".into();
            self.specs.push((name, json!({"source": source})));
        }
        Ok(())
    }

    async fn serve(&mut self, kind: SourceKind, name: &str, size: usize) -> Result<Value> {
        let manifest = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n");
        let archive = || tar(&[("app.yaml", manifest.as_bytes()), ("data", &random(size)?)]);
        let reply = match kind {
            SourceKind::Archive => Reply::ok(archive()?),
            SourceKind::Chunked => Reply::ok(archive()?).header("Transfer-Encoding", "chunked"),
            SourceKind::Manifest => Reply::ok(comments(size) + &manifest),
            SourceKind::Compressed => Reply::ok(compressed(&manifest, size)?),
            SourceKind::Oci => return self.serve_oci(name, manifest, size),
            SourceKind::Git => return self.serve_git(name, &manifest, size).await,
            SourceKind::Chart => return self.serve_chart(name, &manifest, size),
            SourceKind::HungryChart => {
                // The loop keeps Helm running while it holds the text.
                let template = format!(
                    "{{{{ $text := repeat {size} \"x\" }}}}\
                     {{{{ range until 3 }}}}# {{{{ contains \"y\" (upper $text | trunc 1) }}}}\n{{{{ end }}}}{manifest}"
                );
                return self.serve_chart(name, &template, 0);
            }
        };
        self.origin.reply(&format!("/{name}"), reply);
        Ok(json!({"http": {"url": self.origin.url(&format!("/{name}"))}}))
    }

    fn serve_oci(&self, name: &str, manifest: String, size: usize) -> Result<Value> {
        let layers = [("app.yaml", manifest.into_bytes()), ("data", random(size)?)];
        let layers = layers.map(|(title, bytes)| {
            let (digest, size) = (Digest::of(&bytes), bytes.len());
            self.origin.reply(&format!("/v2/{name}/blobs/{digest}"), Reply::ok(bytes));
            json!({"digest": digest, "size": size, "annotations": {"org.opencontainers.image.title": title}})
        });
        let manifest = json!({"layers": layers}).to_string();
        let digest = Digest::of(&manifest).to_string();
        let tag = Reply::status(200).header("Docker-Content-Digest", &digest);
        self.origin.reply(&format!("/v2/{name}/manifests/v1"), tag);
        self.origin.reply(&format!("/v2/{name}/manifests/{digest}"), Reply::ok(manifest));
        let repository = format!("{}/{name}", self.origin.address());
        Ok(json!({"oci": {"repository": repository, "version": "v1", "plainHttp": true}}))
    }

    async fn serve_git(&mut self, name: &str, manifest: &str, size: usize) -> Result<Value> {
        let (repository, path) = (Repository::new().await?, format!("/{name}.git"));
        repository.git("config core.compression 0").await?;
        std::fs::write(repository.path().join("data"), random(size)?)?;
        repository.commit(&[("app.yaml", manifest)]).await?;
        repository.serve_at(&self.git_origin, &path, None);
        self.repositories.push(repository);
        let git = json!({"url": self.git_origin.url(&path), "ref": "main"});
        Ok(json!({"git": git, "secretRef": {"name": "ca"}}))
    }

    fn serve_chart(&self, name: &str, template: &str, index_size: usize) -> Result<Value> {
        let chart = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
        let files =
            [("app/Chart.yaml", chart.as_bytes()), ("app/templates/a.yaml", template.as_bytes())];
        self.origin.reply(&format!("/{name}/a.tgz"), Reply::ok(gzip(&tar(&files)?)?));
        let entry =
            format!("entries:\n  {name}:\n  - {{name: {name}, version: 1.0.0, urls: [a.tgz]}}\n");
        let index = move |_: &_| Reply::ok(comments(index_size) + &entry);
        self.origin.handle(&format!("/{name}/index.yaml"), index);
        let repository = self.origin.url(&format!("/{name}"));
        Ok(json!({"helm": {"repository": repository, "chart": name, "version": "1.0.0"}}))
    }
}

fn random(size: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; size];
    std::fs::File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn comments(size: usize) -> String {
    format!("#{}\n", "x".repeat(1022)).repeat(size / 1024)
}

fn header(path: &str, size: usize) -> Result<tar::Header> {
    let mut header = tar::Header::new_gnu();
    header.set_path(path)?;
    header.set_size(size as u64);
    header.set_cksum();
    Ok(header)
}

fn tar(files: &[(&str, &[u8])]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in files {
        archive.append(&header(path, bytes.len())?, *bytes)?;
    }
    Ok(archive.into_inner()?)
}

fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

/// The zeros are gzip members in a row, so that only one is compressed.
fn compressed(manifest: &str, size: usize) -> Result<Vec<u8>> {
    let mut start = tar(&[("app.yaml", manifest.as_bytes())])?;
    let end = start.split_off(start.len() - 1024);
    start.extend(header("data", size / MIB * MIB)?.as_bytes());
    Ok([gzip(&start)?, gzip(&vec![0; MIB])?.repeat(size / MIB), gzip(&end)?].concat())
}
