//! etcd and kube-apiserver, with a separate user for each test.

mod restore;

use std::fmt::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

pub use self::restore::{EtcdSnapshot, Standby};
use crate::{Audit, Authority, Etcd, Kube, Port, Process, Scratch, tools, wait_for};

/// How many users there are for the product, each of which the audit log tells apart.
const USERS: usize = 500;
const PRODUCT_GROUP: &str = "freshet";
const ON_LOOPBACK: [&str; 3] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
];

/// The API server, and etcd.
type Servers = [Process; 2];

/// etcd and kube-apiserver.
pub struct ControlPlane {
    processes: Vec<Process>,
    scratch: Scratch,
    ports: [Port; 3],
    authority: String,
    /// Makes the tokens unknown to other users of the machine.
    secret: String,
    next_user: AtomicUsize,
    flags: Vec<String>,
    variables: Vec<(String, String)>,
}

/// A cluster administrator whose requests are in the audit log.
pub struct User {
    pub name: String,
    pub kubeconfig: PathBuf,
    pub audit: Audit,
}

impl ControlPlane {
    pub async fn start() -> Result<Self> {
        Self::start_with(&ON_LOOPBACK).await
    }

    /// A control plane whose objects [`Etcd::objects`] can read.
    pub async fn start_storing_json() -> Result<Self> {
        Self::start_storing_json_with(&[], &[]).await
    }

    /// As [`Self::start_storing_json`], with more flags for the API server, and with variables for
    /// both servers.
    pub async fn start_storing_json_with(
        flags: &[&str],
        variables: &[(&str, &str)],
    ) -> Result<Self> {
        let json = ["--storage-media-type=application/json"];
        Self::launch(&[&ON_LOOPBACK[..], &json, flags].concat(), variables).await
    }

    /// `flags` say where the API server listens.
    pub(crate) async fn start_with(flags: &[&str]) -> Result<Self> {
        Self::launch(flags, &[]).await
    }

    async fn launch(flags: &[&str], variables: &[(&str, &str)]) -> Result<Self> {
        let (scratch, authority) = (Scratch::new()?, Authority::new()?);
        // The last two are what pods call it.
        let serving = authority.issue_for(&[
            "localhost",
            "127.0.0.1",
            "10.96.0.1",
            "kubernetes.default.svc",
        ])?;
        scratch.write("serving.crt", serving.certificate)?;
        scratch.write("serving.key", serving.key)?;
        let signing = authority.issue()?;
        scratch.write("accounts.crt", signing.certificate)?;
        scratch.write("accounts.key", &signing.key)?;
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [
                {"level": "Request", "userGroups": [PRODUCT_GROUP], "namespaces": [Audit::DETAILED], "resources": [{"resources": ["configmaps"]}]},
                {"level": "Metadata", "userGroups": [PRODUCT_GROUP, "system:serviceaccounts"]}],
        });
        scratch.write("audit-policy.json", policy.to_string())?;

        let mut plane = Self {
            processes: Vec::new(),
            ports: [Port::reserve()?, Port::reserve()?, Port::reserve()?],
            authority: authority.pem(),
            secret: freshet_proto::Digest::of(signing.key).hex(),
            next_user: AtomicUsize::new(1),
            flags: flags.iter().map(|&flag| flag.into()).collect(),
            variables: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            scratch,
        };
        let mut tokens = format!("{},admin,admin,system:masters\n", plane.token("admin"));
        for name in (1..=USERS).map(user_name) {
            writeln!(tokens, "{},{name},{name},{PRODUCT_GROUP}", plane.token(&name))?;
        }
        plane.scratch.write("tokens.csv", tokens)?;
        plane.kubeconfig_for("admin", &plane.token("admin"))?;

        plane.processes = plane.start_servers(&plane.ports).await?.into();
        let kube = plane.admin()?;
        kube.apply(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": PRODUCT_GROUP},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": PRODUCT_GROUP}],
        }))
        .await?;
        Ok(plane)
    }

    async fn start_servers(&self, ports: &[Port; 3]) -> Result<Servers> {
        let start = |name, mut command: Command| {
            command.envs(self.variables.iter().cloned());
            Process::start(&self.scratch, name, command)
        };
        let etcd = start("etcd", etcd_command(ports)?)?;
        let mut server = start("kube-apiserver", api_server_command(ports, &self.flags)?)?;
        let kube = self.admin_at(&ports[0])?;
        server.wait_until(async || kube.get("/api/v1/namespaces/default").await.map(drop)).await?;
        server.wait_until(async || kube.text("/readyz").await.map(drop)).await?;
        Ok([server, etcd])
    }

    pub async fn install_crd(&self) -> Result<()> {
        let kube = self.admin()?;
        for crd in freshet_api::crds() {
            kube.apply(&crd).await?;
            let plural = crd["spec"]["names"]["plural"].as_str().unwrap_or_default();
            let collection = format!("/apis/freshet.dev/v1alpha1/{plural}");
            wait_for("the CRD", async || kube.get(&collection).await).await?;
        }
        Ok(())
    }

    /// A client of the test's own, which the audit log leaves out.
    pub fn admin(&self) -> Result<Kube> {
        self.admin_at(&self.ports[0])
    }

    fn admin_at(&self, port: &Port) -> Result<Kube> {
        Kube::new(
            format!("https://{port}"),
            &self.authority,
            &self.token("admin"),
            self.scratch.path().join("admin.kubeconfig"),
        )
    }

    /// A client of the storage behind the API server.
    pub fn etcd(&self) -> Result<Etcd> {
        Etcd::new(self.ports[1].address())
    }

    /// Sets the UID of the Namespace `kube-system`, by which Freshet identifies a cluster.
    pub async fn set_cluster_id(&self, id: &str) -> Result<()> {
        let mut namespace = self.admin()?.get("/api/v1/namespaces/kube-system").await?;
        namespace["metadata"]["uid"] = id.into();
        // The API server derives the version from etcd's own revision.
        namespace["metadata"]["resourceVersion"] = "".into();
        self.etcd()?.put("/registry/namespaces/kube-system", &namespace).await
    }

    pub fn client_of(&self, user: &User) -> Result<Kube> {
        Kube::new(self.url(), &self.authority, &self.token(&user.name), user.kubeconfig.clone())
    }

    pub fn address(&self) -> SocketAddr {
        self.ports[0].address()
    }

    /// `controllers` is as kube-controller-manager's flag takes them.
    pub fn start_controllers(&mut self, controllers: &str) -> Result<()> {
        let mut manager = Command::new(tools::path("kube-controller-manager")?);
        manager.args(["--kubeconfig=admin.kubeconfig", "--leader-elect=false", "--secure-port=0"]);
        manager.arg(format!("--controllers={controllers}"));
        manager.args([
            "--root-ca-file=admin.ca.crt",
            "--service-account-private-key-file=accounts.key",
        ]);
        self.add("kube-controller-manager", manager)
    }

    /// Runs a server in the folder that has `admin.kubeconfig`.
    pub(crate) fn add(&mut self, name: &str, command: Command) -> Result<()> {
        self.processes.push(Process::start(&self.scratch, name, command)?);
        Ok(())
    }

    pub(crate) fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    /// The end of each server's log.
    pub fn logs(&self) -> String {
        self.processes.iter().map(Process::tail).collect::<Vec<_>>().join("\n")
    }

    /// A user's or a ServiceAccount's requests, from now on.
    pub fn audit(&self, user: &str) -> Audit {
        Audit::new(self.scratch.path().join("audit.log"), user)
    }

    pub async fn restart_api_server(&mut self) -> Result<()> {
        let kube = self.admin()?;
        let server = self.processes.first_mut().context("it has not started")?;
        server.restart()?;
        server.wait_until(async || kube.text("/readyz").await.map(drop)).await
    }

    pub fn new_user(&self) -> Result<User> {
        self.new_user_at(self.address())
    }

    /// A user whose kubeconfig names `address`, such as a proxy's.
    pub fn new_user_at(&self, address: SocketAddr) -> Result<User> {
        let number = self.next_user.fetch_add(1, Ordering::Relaxed);
        ensure!(number <= USERS, "all {USERS} users are taken");
        let name = user_name(number);
        let audit = self.audit(&name);
        Ok(User {
            kubeconfig: self.write_kubeconfig(
                &name,
                &format!("https://{address}"),
                &self.token(&name),
            )?,
            audit,
            name,
        })
    }

    fn url(&self) -> String {
        format!("https://{}", self.ports[0])
    }

    fn token(&self, user: &str) -> String {
        format!("{user}-{}", self.secret)
    }

    /// A kubeconfig that names no file, as Cluster API writes one.
    pub fn embedded(&self, user: &User) -> Result<String> {
        let mut config: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&user.kubeconfig)?)?;
        let cluster = &mut config["clusters"][0]["cluster"];
        *cluster = json!({"server": cluster["server"], "certificate-authority-data": BASE64_STANDARD.encode(&self.authority)});
        Ok(config.to_string())
    }

    /// Writes a kubeconfig with a ServiceAccount's token.
    pub fn kubeconfig_for(&self, name: &str, token: &str) -> Result<PathBuf> {
        self.write_kubeconfig(name, &self.url(), token)
    }

    fn write_kubeconfig(&self, user: &str, server: &str, token: &str) -> Result<PathBuf> {
        let authority = self.scratch.write(&format!("{user}.ca.crt"), &self.authority)?;
        let authority = authority.to_str().context("the temporary folder's name is not UTF-8")?;
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": authority}}],
            "users": [{"name": user, "user": {"token": token}}],
        });
        self.scratch.write(&format!("{user}.kubeconfig"), config.to_string())
    }
}

fn data_dir([_, client, _]: &[Port; 3]) -> String {
    format!("etcd-{}", client.number())
}

fn etcd_command(ports: &[Port; 3]) -> Result<Command> {
    let [_, client, peer] = ports;
    let mut etcd = Command::new(tools::path("etcd")?);
    etcd.args(["--data-dir", &data_dir(ports), "--unsafe-no-fsync"]).args([
        format!("--listen-client-urls=http://{client}"),
        format!("--advertise-client-urls=http://{client}"),
        format!("--listen-peer-urls=http://{peer}"),
        format!("--initial-advertise-peer-urls=http://{peer}"),
        format!("--initial-cluster=default=http://{peer}"),
    ]);
    Ok(etcd)
}

fn api_server_command([own, etcd, _]: &[Port; 3], flags: &[String]) -> Result<Command> {
    let mut server = Command::new(tools::path("kube-apiserver")?);
    server
        .arg(format!("--secure-port={}", own.number()))
        .arg(format!("--etcd-servers=http://{etcd}"))
        .args(flags)
        .args([
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            // As on GKE, where Freshet finds the workload identity pool by it. It is never dialled.
            "--service-account-issuer=https://container.googleapis.com/v1/projects/acme/locations/eu/clusters/test",
            "--service-account-key-file=accounts.crt",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            // Without it the server dials the Service addresses of webhooks, which are not ours.
            "--enable-aggregator-routing",
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=10000",
        ]);
    Ok(server)
}

fn user_name(number: usize) -> String {
    format!("freshet-{number}")
}
