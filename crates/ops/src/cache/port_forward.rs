//! A port-forward to one of the chart's pods.
//!
//! A listener on loopback passes each connection on to the pod. The annotations of the cache's pod
//! name the certificate authority to trust and the Secret with the token. Both are read with the user's rights.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use freshet_apply::{ApiError, Client, Resource};
use freshet_proto::{Endpoint, ServiceUrl};
use freshet_service::dial;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::api::Portforwarder;
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::pods::ChartPod;

const CACHE_PORT: u16 = 7420;
const OPEN_TIMEOUT: Duration = Duration::from_secs(15);

/// The port-forward ends when this value is dropped.
pub struct PortForward {
    _listener: AbortOnDropHandle<()>,
    _ca_file: NamedTempFile,
}

/// Why a port-forward to the cache could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PortForwardError {
    /// The pod lacks the annotations that name its certificate authority and its token.
    #[error(
        "the pod lacks the annotations that name its CA and its token; \
         upgrade Freshet's Helm chart, or pass --cache-url"
    )]
    NoAnnotations,
    /// A Secret or a ConfigMap that the pod names could not be read.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// A Secret or a ConfigMap that the pod names is absent, or lacks a key.
    #[error("{object} has no key {key}")]
    NoKey {
        /// The object, as `Kind name`.
        object: String,
        /// The key.
        key: &'static str,
    },
    /// The API server did not open the port-forward in time.
    #[error("the port-forward did not open in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    /// The API server refused the port-forward.
    #[error(
        "the port-forward was refused (it needs permission to get and create pods/portforward)"
    )]
    Refused(#[source] Box<kube::Error>),
    /// The local listener, or the file for the certificate authority, could not be made.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The certificate authority or the token cannot be used.
    #[error(transparent)]
    Dial(#[from] dial::Error),
}

impl PortForward {
    /// `server_name` replaces the name that the pod gives for its certificate.
    pub async fn open(
        client: &Client,
        pod: &ChartPod,
        server_name: Option<&str>,
    ) -> Result<(Self, Endpoint), PortForwardError> {
        let namespace = pod.namespace();
        let authority = match pod.annotation("authority").split_once('/') {
            Some(("configmap", name)) => config_map_key(client, namespace, name, "ca.crt").await?,
            Some((_, name)) => secret_key(client, namespace, name, "ca.crt").await?,
            None => return Err(PortForwardError::NoAnnotations),
        };
        let token = secret_key(client, namespace, pod.annotation("token-secret"), "token").await?;
        let ca_file = NamedTempFile::new()?;
        std::fs::write(&ca_file, authority)?;

        let (address, listener) = listen(client, pod, CACHE_PORT).await?;
        let address = address.to_string();

        let dial = dial::Args {
            ca_file: vec![ca_file.path().into()],
            tls_server_name: Some(server_name.unwrap_or(pod.annotation("server-name")).into()),
            token_file: None,
        };
        let dialer = dial
            .dialer(None, &address.parse().map_err(std::io::Error::other)?, false)?
            .replace_token(token.lines().next().unwrap_or_default())?;
        let url: ServiceUrl = address.parse().map_err(std::io::Error::other)?;
        Ok((Self { _listener: listener, _ca_file: ca_file }, url.with_dialer(dialer)))
    }
}

/// Listens on a free port of loopback, until the task is dropped.
pub async fn listen(
    client: &Client,
    pod: &ChartPod,
    port: u16,
) -> Result<(SocketAddr, AbortOnDropHandle<()>), PortForwardError> {
    let pods = kube::Api::<Pod>::namespaced(client.kube_client(), pod.namespace());
    // One trial now reports a missing right. Later it would only show as a closed connection.
    connect(&pods, pod.name(), port).await?.abort();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    Ok((
        address,
        AbortOnDropHandle::new(tokio::spawn(serve(listener, pods, pod.name().into(), port))),
    ))
}

async fn connect(
    pods: &kube::Api<Pod>,
    name: &str,
    port: u16,
) -> Result<Portforwarder, PortForwardError> {
    let opened = tokio::time::timeout(OPEN_TIMEOUT, pods.portforward(name, &[port])).await?;
    opened.map_err(|error| PortForwardError::Refused(error.into()))
}

async fn serve(listener: TcpListener, pods: kube::Api<Pod>, name: String, port: u16) {
    let mut connections = JoinSet::new();
    while let Ok((local, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(relay(local, pods.clone(), name.clone(), port));
    }
}

/// Any failure closes `local`, and the gRPC client then reports the broken connection.
async fn relay(mut local: TcpStream, pods: kube::Api<Pod>, name: String, port: u16) {
    let Ok(mut forwarder) = connect(&pods, &name, port).await else { return };
    if let Some(mut remote) = forwarder.take_stream(port)
        && local.set_nodelay(true).is_ok()
    {
        let _ = tokio::io::copy_bidirectional(&mut local, &mut remote).await;
    }
    forwarder.abort();
}

async fn config_map_key(
    client: &Client,
    namespace: &str,
    name: &str,
    key: &'static str,
) -> Result<String, PortForwardError> {
    let path = Resource::CONFIG_MAPS.object(Some(namespace), name);
    let value = client.get::<ConfigMap>(&path).await?.and_then(|map| map.data?.remove(key));
    value.ok_or_else(|| PortForwardError::NoKey { object: format!("ConfigMap {name}"), key })
}

async fn secret_key(
    client: &Client,
    namespace: &str,
    name: &str,
    key: &'static str,
) -> Result<String, PortForwardError> {
    let secret = client.get::<Secret>(&Resource::SECRETS.object(Some(namespace), name)).await?;
    let value = secret.and_then(|secret| String::from_utf8(secret.data?.remove(key)?.0).ok());
    value.ok_or_else(|| PortForwardError::NoKey { object: format!("Secret {name}"), key })
}
