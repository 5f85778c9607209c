//! The web page of `freshet ui`. It prints what `freshet-ops` returns, and decides nothing.
//!
//! A page is a list of parts, and each part is rendered on the server. A browser gets all parts as one
//! HTML document. Its script then asks for the same URL as an event stream, and gets each part again
//! whenever that has changed. So every page also works with no script, and then is not live.
//!
//! This crate is a part of the `freshet` command, and has no stable API.

#![doc(hidden)]
#![warn(missing_docs)]

mod access;
mod app;
mod frame;
mod links;
mod page;
mod pages;
mod routes;
mod visit;
mod widgets;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::serve::ListenerExt;
use freshet_ops::SessionError;
use tokio::net::TcpListener;

use crate::access::Access;
use crate::app::App;
pub use crate::app::Settings;

/// Why the page is not served.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Another machine could reach the address.
    #[error(
        "{0} is not a loopback address. The page acts with your kubeconfig, so it listens only on \
         loopback, such as 127.0.0.1:8080. To open it from another machine, forward the port with ssh -L"
    )]
    NotLoopback(SocketAddr),
    /// The address is in use, or may not be used.
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] std::io::Error),
    /// The cluster does not answer.
    #[error(transparent)]
    Cluster(#[from] SessionError),
}

/// A socket on loopback, and the tokens that open the page there.
pub struct Server {
    listener: TcpListener,
    access: Arc<Access>,
}

/// A server that has read the cluster.
pub struct ReadyServer {
    server: Server,
    app: Arc<App>,
}

impl Server {
    /// Port 0 chooses a free port.
    pub async fn bind(address: SocketAddr) -> Result<Self, StartError> {
        if !address.ip().is_loopback() {
            return Err(StartError::NotLoopback(address));
        }
        let failed = |error| StartError::Listen(address, error);
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let access = Access::new(listener.local_addr().map_err(failed)?).into();
        Ok(Self { listener, access })
    }

    /// Lists the Components, and begins to watch them.
    pub async fn prepare(self, settings: Settings) -> Result<ReadyServer, StartError> {
        Ok(ReadyServer { app: App::start(settings).await?.into(), server: self })
    }
}

impl ReadyServer {
    /// The URL to print. Its token is valid until the server ends.
    pub fn url(&self) -> String {
        self.server.access.url()
    }

    /// The URL to pass to a browser as an argument. Other users of this machine can read the arguments
    /// of a process, so its token is valid only once, and only for a short time.
    pub fn one_time_url(&self) -> String {
        self.server.access.one_time_url()
    }

    /// Serves until the future is dropped.
    pub async fn serve(self) -> std::io::Result<()> {
        let Server { listener, access } = self.server;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        axum::serve(listener, routes::router(self.app, access)).await
    }
}
