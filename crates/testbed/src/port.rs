//! Loopback ports, reserved through lock files so that parallel test runs never share one.

use std::fmt;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Result, bail};
use tokio::net::TcpSocket;

/// Below the range that the kernel gives to outgoing connections, so a port stays free while its
/// server restarts.
const FIRST: u16 = 21_000;
const COUNT: u16 = 2_000;

/// A loopback port that no other test bed on this machine takes while this lives.
pub struct Port {
    number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        static NEXT: AtomicU16 = AtomicU16::new(0);
        let locks = std::env::temp_dir()
            .join(format!("freshet-ports-{}", std::env::var("USER").unwrap_or_default()));
        fs::create_dir_all(&locks)?;
        for _ in 0..COUNT {
            let number = FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT;
            let lock = File::create(locks.join(number.to_string()))?;
            if lock.try_lock().is_ok() && probe(number).is_ok() {
                return Ok(Self { number, _lock: lock });
            }
        }
        bail!("no port is free from {FIRST} up")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

/// It must not listen. A child that another thread forks meanwhile has the socket until its exec, and
/// a listening one would keep the port from its server for that long.
fn probe(number: u16) -> std::io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, number).into())
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}
