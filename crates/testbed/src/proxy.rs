//! A TCP proxy that can stall, cut or refuse connections.

use std::net::SocketAddr;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::Port;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Hang,
    Cut,
    Down,
    Partition,
}

/// Passes TCP on to a server, until it is told to fail.
pub struct Proxy {
    pub port: Port,
    fault: watch::Sender<Fault>,
    _server: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn start(server: SocketAddr) -> Result<Self> {
        Self::start_with(server, false).await
    }

    /// An HTTPS proxy that answers every `CONNECT` with a tunnel to `server`, whatever host it names.
    pub async fn start_tunnel(server: SocketAddr) -> Result<Self> {
        Self::start_with(server, true).await
    }

    async fn start_with(server: SocketAddr, is_tunnel: bool) -> Result<Self> {
        let (port, fault) = (Port::reserve()?, watch::Sender::new(Fault::None));
        let (listener, faults) = (TcpListener::bind(port.address()).await?, fault.clone());
        let accept = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                if *faults.borrow() != Fault::Down {
                    connections.spawn(pass(client, server, is_tunnel, faults.subscribe()));
                }
            }
        });
        Ok(Self { port, fault, _server: AbortOnDropHandle::new(accept) })
    }

    /// Open connections fall silent and stay open. New ones work.
    pub fn hang(&self) {
        self.fault.send_replace(Fault::Hang);
    }

    /// Open connections are closed. New ones work.
    pub fn cut(&self) {
        self.fault.send_replace(Fault::Cut);
    }

    /// Open and new connections are silent, until the next [`Self::cut`].
    pub fn partition(&self) {
        self.fault.send_replace(Fault::Partition);
    }

    /// Open and new connections are closed, until the next [`Self::cut`].
    pub fn down(&self) {
        self.fault.send_replace(Fault::Down);
    }
}

async fn pass(
    mut client: TcpStream,
    server: SocketAddr,
    is_tunnel: bool,
    mut fault: watch::Receiver<Fault>,
) -> Result<()> {
    if is_tunnel {
        accept_connect(&mut client).await?;
    }
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    if *fault.borrow() != Fault::Partition {
        tokio::select! {
            copied = tokio::io::copy_bidirectional(&mut client, &mut server) => return Ok(copied.map(drop)?),
            changed = fault.changed() => changed?,
        }
    }
    fault.wait_for(|fault| !matches!(fault, Fault::Hang | Fault::Partition)).await?;
    Ok(())
}

async fn accept_connect(client: &mut TcpStream) -> Result<()> {
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        request.push(client.read_u8().await?);
    }
    Ok(client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?)
}
