use std::process::Command;

use freshet_proto::v1::cache_service_client::CacheServiceClient;
use freshet_proto::{CacheClient, Connection, Digest, v1};
use freshet_testbed::{Output, Redis, Service, tools};
use tonic::Status;

use super::BINARY;

/// A cache on Redis, with no fetcher and no cluster.
pub struct LoneCache {
    pub service: Service,
    pub redis: Redis,
}

impl LoneCache {
    pub async fn start(flags: &[&str]) -> Self {
        let redis = Redis::start().await.unwrap();
        let mut command = Command::new(BINARY);
        command.arg("cache").args(flags).env("FRESHET_REDIS_URL", redis.url());
        let mut service = Service::start("cache", command).unwrap();
        service.wait_ready().await.unwrap();
        Self { service, redis }
    }

    pub fn client(&self) -> CacheClient {
        CacheClient::new(&self.service.endpoint().unwrap())
    }

    pub fn raw_client(&self) -> CacheServiceClient<Connection> {
        CacheServiceClient::new(self.service.endpoint().unwrap().connect())
    }

    /// A header against the source's present head.
    pub async fn header(&self, source: &str, content: &str) -> v1::PublishHeader {
        let expected = self.client().get_head(&source.parse().unwrap()).await.unwrap().position;
        v1::PublishHeader {
            source_id: source.into(),
            expected,
            digest: Digest::of(content).to_string(),
            ..Default::default()
        }
    }

    pub async fn publish(
        &self,
        source: &str,
        content: &str,
    ) -> Result<v1::PublishResponse, Status> {
        self.client()
            .publish(self.header(source, content).await, Some(content.to_owned().into()))
            .await
    }
}

/// With no proto files, so through reflection.
pub async fn grpcurl(service: &Service, flags: &[&str], what: &str) -> Output {
    let mut command = Command::new(tools::path("grpcurl").unwrap());
    command
        .args(["-plaintext", "-emit-defaults"])
        .args(flags)
        .arg(service.grpc.to_string())
        .arg(what);
    freshet_testbed::run(command, "").await.unwrap()
}
