//! Reaching the cache: where the flags say, or else through a port-forward to the chart's pod.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use freshet_apply::{Cluster, Resource};
use freshet_proto::{CacheClient, Endpoint, ServiceUrl, describe};
use freshet_service::dial;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use crate::services::{CACHE_ADDRESS, Exposure};
use crate::session::Session;

const PODS: Resource = Resource::fixed("", "v1", "pods", true);
const CHART: &str = "app.kubernetes.io/name=freshet";
pub const USUAL_NAMESPACE: &str = "freshet-system";
const CACHE_PORT: u16 = 7420;
const FORWARD_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[command(next_help_heading = "Reaching Freshet")]
#[group(id = "stack")]
pub struct Args {
    /// Where the chart is installed [default: freshet-system, or wherever it is found]
    #[arg(long, env = "FRESHET_NAMESPACE", value_name = "NAMESPACE")]
    freshet_namespace: Option<String>,

    /// Where the cache listens [default: a port-forward to the chart's, else 127.0.0.1:7420]
    #[arg(long, env = "FRESHET_CACHE_URL", value_name = "URL")]
    cache_url: Option<ServiceUrl>,

    #[command(flatten)]
    exposure: Exposure,

    #[command(flatten)]
    dial: dial::Args,
}

/// It works for as long as this lives.
pub struct Link {
    pub endpoint: Endpoint,
    /// For messages.
    pub place: String,
    _forward: Option<(AbortOnDropHandle<()>, NamedTempFile)>,
}

impl Args {
    /// The chart's pods. A tenant could label one of its own so, hence none is picked by a guess.
    pub async fn pods(&self, session: &Session) -> Result<Vec<Value>> {
        let list = async |namespace| match session
            .cluster
            .client()
            .list_objects(&PODS.collection(namespace), CHART)
            .await
        {
            Err(error) if error.code() == Some(403) && self.freshet_namespace.is_none() => Ok(None),
            pods => pods.map(Some).context("cannot look for Freshet's pods"),
        };
        let usual = list(Some(self.freshet_namespace.as_deref().unwrap_or(USUAL_NAMESPACE)))
            .await?
            .unwrap_or_default();
        if !usual.is_empty() || self.freshet_namespace.is_some() {
            return Ok(usual);
        }
        let all = match list(None).await? {
            Some(all) => all,
            None => list(Some(&session.namespace)).await?.unwrap_or_default(),
        };
        let homes: std::collections::BTreeSet<_> =
            all.iter().map(|pod| text(pod, "/metadata/namespace")).collect();
        if homes.len() > 1 {
            bail!(
                "Freshet is in {}; choose with --freshet-namespace",
                Vec::from_iter(homes).join(" and ")
            );
        }
        Ok(all)
    }

    pub async fn link(&self, session: Option<&Session>) -> Result<Link> {
        let is_told = self.cache_url.is_some() || self.dial.is_given();
        if let Some(session) = session.filter(|_| !is_told) {
            let mut caches = self.pods(session).await?;
            caches.retain(|pod| {
                part_of(pod) == "cache" && pod["metadata"]["deletionTimestamp"].is_null()
            });
            if let Some(pod) = caches.iter().max_by_key(|pod| is_ready(pod)) {
                let place = format!(
                    "pod {}/{}",
                    text(pod, "/metadata/namespace"),
                    text(pod, "/metadata/name")
                );
                return self
                    .forward(&session.cluster, pod, place.clone())
                    .await
                    .with_context(|| format!("cannot reach the cache's {place}"));
            }
        }
        let url = self.cache_url.clone().map_or_else(|| CACHE_ADDRESS.parse(), Ok)?;
        let endpoint = url.endpoint(&self.dial, self.exposure.insecure)?;
        let why = if is_told || session.is_none() {
            "--cache-url"
        } else {
            "no pod of the chart was found; see --freshet-namespace and --cache-url"
        };
        Ok(Link { place: format!("{endpoint} ({why})"), endpoint, _forward: None })
    }

    /// The pod's annotations say whom to trust and what to show.
    async fn forward(&self, cluster: &Cluster, pod: &Value, place: String) -> Result<Link> {
        let (namespace, name) =
            (text(pod, "/metadata/namespace"), text(pod, "/metadata/name").to_owned());
        let said = |key: &str| text(pod, &format!("/metadata/annotations/freshet.dev~1{key}"));
        let authority = match said("authority").split_once('/') {
            Some(("configmap", name)) => {
                let map: Option<ConfigMap> = cluster
                    .client()
                    .get(&Resource::CONFIG_MAPS.object(Some(namespace), name))
                    .await?;
                map.and_then(|map| map.data?.remove("ca.crt"))
                    .with_context(|| format!("ConfigMap {name} has no ca.crt"))?
            }
            Some((_, name)) => key_of(cluster, namespace, name, "ca.crt").await?,
            None => {
                bail!("it does not say how it is called; upgrade the chart, or pass --cache-url")
            }
        };
        let token = key_of(cluster, namespace, said("token-secret"), "token").await?;
        let ca_file = NamedTempFile::new()?;
        std::fs::write(&ca_file, authority)?;

        let pods = kube::Api::<Pod>::namespaced(cluster.client().connections(), namespace);
        // Once now, so that a missing right is said as that.
        open(&pods, &name).await?.abort();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?.to_string();
        let serve = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((local, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(carry(local, pods.clone(), name.clone()));
            }
        });
        let dial = dial::Args {
            ca_file: vec![ca_file.path().into()],
            tls_server_name: self.dial.tls_server_name.clone().or(Some(said("server-name").into())),
            token_file: None,
        };
        let dialer = dial
            .dialer(None, &address.parse()?, false)?
            .showing(token.lines().next().unwrap_or_default())?;
        let endpoint = address.parse::<ServiceUrl>()?.dialed_by(dialer);
        Ok(Link { endpoint, place, _forward: Some((AbortOnDropHandle::new(serve), ca_file)) })
    }
}

impl Link {
    /// Whether a cache is there, though it may refuse or lack its store.
    pub async fn is_answered(&self) -> bool {
        let answer = CacheClient::new(&self.endpoint).list_sources().await;
        answer.err().is_none_or(|status| std::error::Error::source(&status).is_none())
    }

    /// Why a call failed, and what to do about it.
    pub fn explain(&self, status: &Status) -> anyhow::Error {
        let (why, is_transport) = (describe(status), std::error::Error::source(status).is_some());
        let cache = &self.place;
        match status.code() {
            Code::Unauthenticated => {
                anyhow!(
                    "the cache at {cache} refuses the call: {why}. Set --token-file or FRESHET_TOKEN"
                )
            }
            Code::Unavailable => anyhow!("cannot use the cache at {cache}: {why}"),
            _ if is_transport && !self.endpoint.is_encrypted() => {
                anyhow!(
                    "cannot use the cache at {cache}: {why}. If it has TLS, use https:// and --ca-file"
                )
            }
            _ => anyhow!(why),
        }
    }
}

async fn open(pods: &kube::Api<Pod>, name: &str) -> Result<kube::api::Portforwarder> {
    let opened = tokio::time::timeout(FORWARD_TIMEOUT, pods.portforward(name, &[CACHE_PORT])).await;
    opened
        .context("the port-forward did not open")?
        .context("the port-forward, which takes get and create on pods/portforward, was refused")
}

async fn carry(mut local: TcpStream, pods: kube::Api<Pod>, name: String) -> Result<()> {
    let mut forwarder = open(&pods, &name).await?;
    let mut remote = forwarder.take_stream(CACHE_PORT).context("it has no stream")?;
    local.set_nodelay(true)?;
    let copied = tokio::io::copy_bidirectional(&mut local, &mut remote).await;
    forwarder.abort();
    Ok(copied.map(drop)?)
}

async fn key_of(cluster: &Cluster, namespace: &str, name: &str, key: &str) -> Result<String> {
    let secret: Option<Secret> =
        cluster.client().get(&Resource::SECRETS.object(Some(namespace), name)).await?;
    let value = secret.and_then(|secret| String::from_utf8(secret.data?.remove(key)?.0).ok());
    value.with_context(|| format!("Secret {name} has no {key}"))
}

pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// Such as `cache`.
pub fn part_of(pod: &Value) -> &str {
    text(pod, "/metadata/labels/app.kubernetes.io~1component")
}

pub fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}
