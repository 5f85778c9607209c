//! Several Redis servers, with Sentinel or as a Cluster.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;

use crate::{Port, Proxy, Redis, wait_for};

const NAME: &str = "main";
const HEADS: &str = "freshet:{heads}:state";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topology {
    Alone,
    /// A primary, a replica and three Sentinels.
    Sentinel,
    /// Three primaries, each with a replica.
    Cluster,
}

/// Redis in one of the ways in which it is run. A primary that is silent for a second is replaced.
pub struct RedisGroup {
    pub servers: Vec<Redis>,
    pub sentinels: Vec<Redis>,
    topology: Topology,
    _buses: Vec<Port>,
}

impl RedisGroup {
    pub async fn start(topology: Topology) -> Result<Self> {
        let (mut servers, mut sentinels, mut buses) = (Vec::new(), Vec::new(), Vec::new());
        match topology {
            Topology::Alone => servers.push(Redis::start().await?),
            Topology::Sentinel => {
                servers.push(Redis::start().await?);
                let port = servers[0].port();
                servers.push(Redis::start_with(&format!("replicaof 127.0.0.1 {port}"), &[]).await?);
                wait_for("the replica", async || is_linked(&servers[1]).await).await?;
                let settings = format!(
                    "sentinel monitor {NAME} 127.0.0.1 {port} 2\nsentinel down-after-milliseconds {NAME} 1000\nsentinel failover-timeout {NAME} 3000"
                );
                sentinels =
                    try_join_all((0..3).map(|_| Redis::start_with(&settings, &["--sentinel"])))
                        .await?;
            }
            Topology::Cluster => {
                for _ in 0..6 {
                    let bus = buses.push_mut(Port::reserve()?).number();
                    let settings = format!(
                        "cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 1500\ncluster-replica-validity-factor 0\nrepl-ping-replica-period 1"
                    );
                    servers.push(Redis::start_with(&settings, &[]).await?);
                }
                let nodes: Vec<_> = servers.iter().map(|it| it.port.to_string()).collect();
                let words = format!(
                    "--cluster create {} --cluster-replicas 1 --cluster-yes",
                    nodes.join(" ")
                );
                servers[0].command(&words.split(' ').collect::<Vec<_>>()).await?;
            }
        }
        let group = Self { servers, sentinels, topology, _buses: buses };
        wait_for("Redis to be able to fail over", async || group.check_replication().await).await?;
        Ok(group)
    }

    pub fn url(&self) -> String {
        let hosts =
            |all: &[Redis]| all.iter().map(|it| it.port.to_string()).collect::<Vec<_>>().join(",");
        match self.topology {
            Topology::Alone => self.servers[0].url(),
            Topology::Sentinel => format!("redis+sentinel://{}/{NAME}", hosts(&self.sentinels)),
            Topology::Cluster => format!("redis+cluster://{}", hosts(&self.servers)),
        }
    }

    /// For one client of a group with Sentinels: a proxy to each server and then to each Sentinel,
    /// and a URL with which the client uses only those.
    pub(crate) async fn proxies(&self) -> Result<(String, Vec<Proxy>)> {
        let mut proxies =
            try_join_all(self.servers.iter().map(|it| Proxy::start(it.port.address()))).await?;
        let ports = || {
            self.servers.iter().zip(&proxies).map(|(it, proxy)| [it.port(), proxy.port.number()])
        };
        let sentinels = self.sentinels.iter();
        let sentinels =
            try_join_all(sentinels.map(|it| Proxy::start_for_sentinel(it.port.address(), ports())))
                .await?;
        let hosts: Vec<_> = sentinels.iter().map(|it| it.port.to_string()).collect();
        proxies.extend(sentinels);
        Ok((format!("redis+sentinel://{}/{NAME}", hosts.join(",")), proxies))
    }

    /// The index of the server that has the heads.
    pub async fn primary(&self) -> Result<usize> {
        if let Some(sentinel) = self.sentinels.first() {
            let said = sentinel.command(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME]).await?;
            return self
                .servers
                .iter()
                .position(|it| said.ends_with(&it.port().to_string()))
                .context("it names no server");
        }
        for (index, server) in self.servers.iter().enumerate() {
            let answer =
                tokio::time::timeout(Duration::from_secs(1), server.command(&["EXISTS", HEADS]))
                    .await;
            if answer.is_ok_and(|answer| answer.is_ok()) {
                return Ok(index);
            }
        }
        anyhow::bail!("no server has the heads")
    }

    /// The index of the replica of the server `primary`.
    pub async fn replica_of(&self, primary: usize) -> Result<usize> {
        let info = self.servers[primary].command(&["INFO", "replication"]).await?;
        self.servers
            .iter()
            .position(|it| info.contains(&format!("port={},", it.port())))
            .context("it has no replica")
    }

    /// Makes the Sentinels replace a healthy primary.
    pub async fn fail_over(&self) -> Result<()> {
        self.sentinels
            .first()
            .context("there is no Sentinel")?
            .command(&["SENTINEL", "FAILOVER", NAME])
            .await
            .map(drop)
    }

    pub async fn check_replication(&self) -> Result<()> {
        let mut replicas = 0;
        for server in &self.servers {
            replicas += usize::from(is_linked(server).await.is_ok());
            if self.topology == Topology::Cluster {
                ensure!(
                    server.command(&["CLUSTER", "INFO"]).await?.contains("cluster_state:ok"),
                    "it is forming"
                );
                ensure!(
                    server.command(&["CLUSTER", "NODES"]).await?.matches("slave").count() == 3,
                    "a replica is not known"
                );
            }
        }
        ensure!(replicas == self.servers.len() / 2, "{replicas} replicas are linked");
        for sentinel in &self.sentinels {
            let info = sentinel.command(&["INFO", "sentinel"]).await?;
            ensure!(info.contains("slaves=1,sentinels=3"), "{info}");
        }
        Ok(())
    }
}

/// A replica that has received no data yet cannot be promoted.
async fn is_linked(server: &Redis) -> Result<()> {
    let info = server.command(&["INFO", "replication"]).await?;
    let is_unfed = info.contains("slave_repl_offset:0\r")
        && server.command(&["CLUSTER", "MYID"]).await.is_ok();
    ensure!(info.contains("master_link_status:up") && !is_unfed, "it is not");
    Ok(())
}
