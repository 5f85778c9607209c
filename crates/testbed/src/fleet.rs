//! Two replicas of each service, behind proxies that can cut any replica off.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use futures::future::try_join_all;

use crate::{Audit, ControlPlane, Proxy, RedisGroup, Service, StackOptions, Topology, wait_for};

/// One replica of a service. Its proxy can cut it off from its callers or, for a reconciler, from the
/// API server.
pub struct Replica {
    pub service: Service,
    pub link: Proxy,
    /// A fetcher's own proxies to the caches, or those of a cache to Redis.
    pub uplinks: Vec<Proxy>,
}

/// Two of each service.
pub struct Fleet {
    pub reconcilers: Vec<Replica>,
    pub fetchers: Vec<Replica>,
    pub caches: Vec<Replica>,
    pub redis: RedisGroup,
    /// The requests of each reconciler.
    pub audits: Vec<Audit>,
}

impl Fleet {
    pub async fn start(
        binary: &Path,
        plane: &ControlPlane,
        topology: Topology,
        options: &StackOptions,
    ) -> Result<Self> {
        Self::launch(binary, plane, topology, options, false).await
    }

    /// On Redis with Sentinel. Each cache has uplinks: first to the servers, then to the Sentinels.
    pub async fn start_with_redis_proxies(
        binary: &Path,
        plane: &ControlPlane,
        options: &StackOptions,
    ) -> Result<Self> {
        Self::launch(binary, plane, Topology::Sentinel, options, true).await
    }

    async fn launch(
        binary: &Path,
        plane: &ControlPlane,
        topology: Topology,
        options: &StackOptions,
        has_redis_proxies: bool,
    ) -> Result<Self> {
        let redis = RedisGroup::start(topology).await?;
        let mut fleet = Self {
            reconcilers: Vec::new(),
            fetchers: Vec::new(),
            caches: Vec::new(),
            redis,
            audits: Vec::new(),
        };
        let urls = |members: &[Replica]| {
            members.iter().map(|it| it.link.port.to_string()).collect::<Vec<_>>().join(",")
        };
        let serve = async |name: &str, command: Command| {
            let mut service = Service::start(name, command)?;
            service.wait_ready().await?;
            anyhow::Ok(Replica {
                link: Proxy::start(service.grpc.address()).await?,
                service,
                uplinks: Vec::new(),
            })
        };
        for _ in 0..2 {
            let (url, uplinks) = if has_redis_proxies {
                fleet.redis.proxies().await?
            } else {
                (fleet.redis.url(), Vec::new())
            };
            let own = [format!("--redis-url={url}")];
            let cache = serve("cache", options.command(binary, "cache", &own)).await?;
            fleet.caches.push(Replica { uplinks, ..cache });
        }
        for _ in 0..2 {
            let uplinks =
                try_join_all(fleet.caches.iter().map(|it| Proxy::start(it.link.port.address())))
                    .await?;
            let own: Vec<_> = uplinks.iter().map(|it| format!("--cache-url={}", it.port)).collect();
            let fetcher = serve("fetcher", options.command(binary, "fetcher", &own)).await?;
            fleet.fetchers.push(Replica { uplinks, ..fetcher });
        }
        let caches = format!("--cache-url={}", urls(&fleet.caches));
        let own =
            [caches, format!("--fetcher-url={}", urls(&fleet.fetchers)), "--leader-elect".into()];
        for _ in 0..2 {
            let (link, mut command) =
                (Proxy::start(plane.address()).await?, options.command(binary, "reconciler", &own));
            let user = plane.new_user_at(link.port.address())?;
            command.env("KUBECONFIG", user.kubeconfig);
            let mut service = Service::start("reconciler", command)?;
            service.wait_ready().await?;
            fleet.reconcilers.push(Replica { service, link, uplinks: Vec::new() });
            fleet.audits.push(user.audit);
        }
        Ok(fleet)
    }

    /// The index of the reconciler that leads, once there is a leader. No reconciler may be frozen.
    pub async fn leader(&self) -> Result<usize> {
        let find = async || {
            let mut leader = None;
            for (index, member) in self.reconcilers.iter().enumerate() {
                let metrics = member.service.admin("/metrics").await.unwrap_or_default().1;
                leader =
                    leader.or(metrics.contains(r#"freshet_leader{shard=""} 1"#).then_some(index));
            }
            leader.context("none leads")
        };
        wait_for("a leader", find).await
    }
}
