//! A TCP proxy that can delay, stall, cut or refuse connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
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

#[derive(Clone)]
enum Mode {
    Plain,
    Tunnel,
    /// With the time that bytes take in each direction.
    Delaying(Duration),
    /// With the user name and the password that a client must send, if any.
    Socks(Option<[&'static str; 2]>),
    /// Each text in an answer that equals the first of a pair becomes the second.
    Rewriting(Arc<[[String; 2]]>),
}

/// Passes TCP on to a server, until it is told to fail.
pub struct Proxy {
    pub port: Port,
    fault: watch::Sender<Fault>,
    server: watch::Sender<SocketAddr>,
    _accept: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn start(server: SocketAddr) -> Result<Self> {
        Self::start_with(server, Mode::Plain).await
    }

    /// A proxy that adds `round_trip` to every exchange, and limits no bandwidth.
    pub async fn start_delaying(server: SocketAddr, round_trip: Duration) -> Result<Self> {
        Self::start_with(server, Mode::Delaying(round_trip / 2)).await
    }

    /// An HTTPS proxy that answers every `CONNECT` with a tunnel to `server`, whatever host it names.
    pub async fn start_tunnel(server: SocketAddr) -> Result<Self> {
        Self::start_with(server, Mode::Tunnel).await
    }

    /// A SOCKS5 proxy that connects every client to `server`, whatever host it names.
    pub async fn start_socks(server: SocketAddr, login: Option<[&'static str; 2]>) -> Result<Self> {
        Self::start_with(server, Mode::Socks(login)).await
    }

    /// A proxy for a Redis Sentinel, whose answers name the port of a proxy in place of each
    /// server's. `ports` has pairs of a server's port and its proxy's.
    pub(crate) async fn start_for_sentinel(
        sentinel: SocketAddr,
        ports: impl IntoIterator<Item = [u16; 2]>,
    ) -> Result<Self> {
        let bulk_string = |port: u16| format!("${}\r\n{port}\r\n", port.to_string().len());
        let pairs = ports.into_iter().map(|pair| pair.map(bulk_string));
        Self::start_with(sentinel, Mode::Rewriting(pairs.collect())).await
    }

    async fn start_with(server: SocketAddr, mode: Mode) -> Result<Self> {
        let (port, fault) = (Port::reserve()?, watch::Sender::new(Fault::None));
        let (listener, faults) = (TcpListener::bind(port.address()).await?, fault.clone());
        let (server, servers) = watch::channel(server);
        let accept = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                if *faults.borrow() != Fault::Down {
                    connections.spawn(pass(
                        client,
                        *servers.borrow(),
                        mode.clone(),
                        faults.subscribe(),
                    ));
                }
            }
        });
        Ok(Self { port, fault, server, _accept: AbortOnDropHandle::new(accept) })
    }

    /// New connections go to `server`.
    pub fn redirect(&self, server: SocketAddr) {
        self.server.send_replace(server);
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
    mode: Mode,
    mut fault: watch::Receiver<Fault>,
) -> Result<()> {
    match mode {
        Mode::Tunnel => accept_connect(&mut client).await?,
        Mode::Socks(login) => accept_socks(&mut client, login).await?,
        Mode::Plain | Mode::Delaying(_) | Mode::Rewriting(_) => {}
    }
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    if *fault.borrow() != Fault::Partition {
        tokio::select! {
            copied = copy(&mut client, &mut server, &mode) => return copied,
            changed = fault.changed() => changed?,
        }
    }
    fault.wait_for(|fault| !matches!(fault, Fault::Hang | Fault::Partition)).await?;
    Ok(())
}

async fn copy(client: &mut TcpStream, server: &mut TcpStream, mode: &Mode) -> Result<()> {
    if let Mode::Delaying(delay) = *mode {
        let ((requests, to_client), (answers, to_server)) = (client.split(), server.split());
        let both = (copy_later(requests, to_server, delay), copy_later(answers, to_client, delay));
        return tokio::try_join!(both.0, both.1).map(drop);
    }
    let Mode::Rewriting(pairs) = mode else {
        return Ok(tokio::io::copy_bidirectional(client, server).await.map(drop)?);
    };
    let ((mut requests, mut to_client), (mut answers, mut to_server)) =
        (client.split(), server.split());
    // A Sentinel writes each short answer at once, so no text lies across two reads.
    let rewrite = async {
        let mut bytes = Vec::with_capacity(64 << 10);
        while answers.read_buf(&mut bytes).await? > 0 {
            let answer = String::from_utf8_lossy(&bytes).into_owned();
            let answer = pairs.iter().fold(answer, |text, [old, new]| text.replace(old, new));
            to_client.write_all(answer.as_bytes()).await?;
            bytes.clear();
        }
        Ok(())
    };
    tokio::select! {
        copied = tokio::io::copy(&mut requests, &mut to_server) => Ok(copied.map(drop)?),
        rewritten = rewrite => rewritten,
    }
}

async fn copy_later(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, delay: Duration) -> Result<()> {
    let (sender, mut under_way) = mpsc::channel(256);
    let read = async move {
        let mut bytes = Vec::with_capacity(64 << 10);
        while from.read_buf(&mut bytes).await? > 0 {
            sender.send((Instant::now() + delay, bytes.clone())).await?;
            bytes.clear();
        }
        anyhow::Ok(())
    };
    let write = async {
        while let Some((due, bytes)) = under_way.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        Ok(to.shutdown().await?)
    };
    tokio::try_join!(read, write).map(drop)
}

async fn accept_connect(client: &mut TcpStream) -> Result<()> {
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        request.push(client.read_u8().await?);
    }
    Ok(client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?)
}

async fn accept_socks(client: &mut TcpStream, login: Option<[&str; 2]>) -> Result<()> {
    async fn with_length(client: &mut TcpStream) -> Result<Vec<u8>> {
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await?;
        Ok(bytes)
    }
    let method = if login.is_some() { 2 } else { 0 };
    ensure!(client.read_u8().await? == 5 && with_length(client).await?.contains(&method));
    client.write_all(&[5, method]).await?;
    if let Some(login) = login {
        client.read_u8().await?;
        ensure!(
            [with_length(client).await?, with_length(client).await?] == login.map(str::as_bytes)
        );
        client.write_all(&[1, 0]).await?;
    }
    // The version, CONNECT, a zero and the kind of address. Then the address and the port.
    match client.read_u32().await? {
        0x0501_0001 => drop(client.read_u32().await?),
        _ => drop(with_length(client).await?),
    }
    client.read_u16().await?;
    Ok(client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?)
}
