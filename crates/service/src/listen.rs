use std::io;
use std::net::SocketAddr;

use tokio::net::TcpListener;

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error(
        "{0} is not a loopback address, and this listener has no TLS and no credential: whoever \
         reaches it controls the cluster. Listen on 127.0.0.1, or pass --insecure"
    )]
    Exposed(SocketAddr),
    #[error("cannot listen on {address}")]
    Bind { address: SocketAddr, source: io::Error },
}

/// Binds a gRPC listener, which must be on loopback unless `insecure`.
pub async fn bind_grpc(address: SocketAddr, insecure: bool) -> Result<TcpListener, ListenError> {
    if !insecure && !address.ip().to_canonical().is_loopback() {
        return Err(ListenError::Exposed(address));
    }
    bind(address).await
}

pub(crate) async fn bind(address: SocketAddr) -> Result<TcpListener, ListenError> {
    TcpListener::bind(address).await.map_err(|source| ListenError::Bind { address, source })
}
