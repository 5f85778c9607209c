//! Snapshots of etcd, and three ways to restore one. In each, etcd's revision goes back.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{ControlPlane, Servers, data_dir};
use crate::{Port, run, tools, wait_for};

/// All that etcd held at one revision. The file is removed with this.
pub struct EtcdSnapshot {
    folder: tempfile::TempDir,
}

impl EtcdSnapshot {
    fn file(&self) -> PathBuf {
        self.folder.path().join("snapshot.db")
    }
}

/// A second etcd and API server, which have started from a snapshot and have no client yet.
pub struct Standby {
    servers: Servers,
    ports: [Port; 3],
}

impl ControlPlane {
    /// Saves etcd with `etcdctl snapshot save`.
    pub async fn snapshot_etcd(&self) -> Result<EtcdSnapshot> {
        let snapshot = EtcdSnapshot { folder: tempfile::tempdir_in(self.scratch.path())? };
        let mut save = Command::new(tools::path("etcdctl")?);
        save.arg(format!("--endpoints=http://{}", self.ports[1]));
        save.args(["snapshot", "save"]).arg(snapshot.file());
        run(save, "").await?.success()?;
        Ok(snapshot)
    }

    /// Stops the API server, takes etcd back to `snapshot`, and starts the API server again. The
    /// ports stay, and the revision goes back.
    pub async fn restore_etcd(&mut self, snapshot: &EtcdSnapshot) -> Result<()> {
        self.processes.first_mut().context("it has not started")?.kill();
        self.replace_etcd(snapshot).await?;
        self.restart_api_server().await
    }

    /// As [`Self::restore_etcd`], but the API server keeps running. Its clients keep their
    /// connections, and its watch cache keeps what etcd has lost.
    pub async fn restore_etcd_under_api_server(&mut self, snapshot: &EtcdSnapshot) -> Result<()> {
        self.replace_etcd(snapshot).await?;
        let kube = self.admin()?;
        wait_for("the API server to reach etcd", async || {
            kube.get("/api/v1/namespaces/default").await
        })
        .await
        .map(drop)
    }

    /// Starts from `snapshot` on other ports, while the present servers go on.
    pub async fn start_standby(&self, snapshot: &EtcdSnapshot) -> Result<Standby> {
        let ports = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
        unpack(snapshot, &self.scratch.path().join(data_dir(&ports)), &ports).await?;
        Ok(Standby { servers: self.start_servers(&ports).await?, ports })
    }

    /// Kills the present servers. [`Self::address`] changes, so clients must be made again, or
    /// their proxies redirected. Such a client sees a restore with next to no outage.
    pub fn switch_to(&mut self, standby: Standby) -> Result<()> {
        self.processes.splice(..standby.servers.len(), standby.servers);
        std::fs::remove_dir_all(self.scratch.path().join(data_dir(&self.ports)))?;
        self.ports = standby.ports;
        self.kubeconfig_for("admin", &self.token("admin")).map(drop)
    }

    async fn replace_etcd(&mut self, snapshot: &EtcdSnapshot) -> Result<()> {
        let data = self.scratch.path().join(data_dir(&self.ports));
        let restored = data.with_extension("restored");
        unpack(snapshot, &restored, &self.ports).await?;
        let client = self.etcd()?;
        let etcd = self.processes.get_mut(1).context("it has not started")?;
        etcd.kill();
        std::fs::remove_dir_all(&data)?;
        std::fs::rename(restored, data)?;
        etcd.restart()?;
        etcd.wait_until(async || client.revision().await.map(drop)).await
    }
}

async fn unpack(snapshot: &EtcdSnapshot, folder: &Path, [_, _, peer]: &[Port; 3]) -> Result<()> {
    let mut restore = Command::new(tools::path("etcdctl")?);
    restore.args(["snapshot", "restore"]).arg(snapshot.file()).arg("--data-dir").arg(folder);
    restore.arg(format!("--initial-advertise-peer-urls=http://{peer}"));
    restore.arg(format!("--initial-cluster=default=http://{peer}"));
    run(restore, "").await?.success().map(drop)
}
