//! Where a browser finds the Jaeger of Freshet's chart.

use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::cache::pods::find_pods;
use crate::cache::port_forward::listen;
use crate::cache::{CacheError, CacheLocator, PortForwardError};
use crate::session::Session;

const JAEGER_PORT: u16 = 16686;

/// Why the chart's Jaeger cannot be reached.
#[derive(Debug, thiserror::Error)]
pub enum JaegerError {
    /// The chart's pods could not be found.
    #[error(transparent)]
    Pods(#[from] CacheError),
    /// The port-forward could not be set up.
    #[error("cannot reach Jaeger's pod")]
    PortForward(#[from] PortForwardError),
}

/// Opens a port-forward when it is first needed, and keeps it until this value is dropped.
#[derive(Default)]
pub struct JaegerForward {
    /// The pod's name, the local port and the listener.
    open: Mutex<Option<(String, u16, AbortOnDropHandle<()>)>>,
}

impl JaegerForward {
    /// The port of loopback that leads to Jaeger's pod. With no such pod, it is Jaeger's own port,
    /// where Compose publishes it.
    pub async fn port(&self, session: &Session, chart: &CacheLocator) -> Result<u16, JaegerError> {
        let pods = find_pods(session, chart.chart_namespace.as_deref()).await?;
        let jaegers = pods.iter().filter(|pod| pod.service() == "jaeger" && !pod.is_terminating());
        let Some(pod) = jaegers.max_by_key(|pod| pod.is_ready()) else { return Ok(JAEGER_PORT) };
        let mut open = self.open.lock().await;
        if let Some((_, port, _)) = open.as_ref().filter(|(name, ..)| name == pod.name()) {
            return Ok(*port);
        }
        let (address, listener) = listen(session.client(), pod, JAEGER_PORT).await?;
        *open = Some((pod.name().into(), address.port(), listener));
        Ok(address.port())
    }
}
