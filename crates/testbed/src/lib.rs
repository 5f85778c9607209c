//! Real servers on free loopback ports, and a node in namespaces of its own, for tests and the demo.
//!
//! Whatever is started here ends with its [`Scratch`], or with this process, however that ends.

mod audit;
mod backup;
mod browser;
mod burst;
mod collector;
mod control_plane;
mod etcd;
mod fleet;
mod git;
mod jaeger;
mod kube;
mod memory_cap;
pub mod node;
mod origin;
mod pki;
mod port;
mod process;
mod proxy;
mod redis;
mod registry;
mod s3;
mod scratch;
mod sigstore;
mod stack;
pub mod tools;
mod ui;
mod wait;
pub mod workload;

pub use audit::{Audit, AuditEntry};
pub use backup::Backup;
pub use browser::Browser;
pub use burst::{Burst, SourceKind, Sources};
pub use collector::{Collector, SpanRecord};
pub use control_plane::{ControlPlane, EtcdSnapshot, Standby, User};
pub use etcd::{Etcd, EtcdChange, EtcdWatch};
pub use fleet::{Fleet, Replica};
pub use git::{Repository, SshServer};
pub use jaeger::Jaeger;
pub use kube::{Kube, Watch};
pub use memory_cap::MemoryCap;
pub use origin::{Exchange, Origin, Reply, Request};
pub use pki::{Authority, KeyPairPem};
pub use port::Port;
pub use process::{Output, Process, run};
pub use proxy::Proxy;
pub use redis::{Redis, RedisGroup, Topology};
pub use registry::Registry;
pub use s3::S3Server;
pub use scratch::Scratch;
pub use sigstore::Sigstore;
pub use stack::{Service, Stack, StackOptions};
pub use ui::{Ui, UiPage, UiStream};
pub use wait::wait_for;

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
