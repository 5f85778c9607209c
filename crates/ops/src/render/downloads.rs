//! The downloads of one operation. Each source is downloaded once, however many Components or
//! includes need it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use freshet_fetcher::{Downloader, WebArgs};
use freshet_manifest::Limits;
use freshet_proto::Digest;
use freshet_proto::v1::{self, source::Origin};
use freshet_reason::{Fault, Reason};
use freshet_render::{LimitArgs, SourceFiles};
use freshet_service::sync::lock;
use tokio::sync::{OnceCell, Semaphore};

/// The most downloads that run at once.
const CONCURRENCY: usize = 8;

type Download = Arc<OnceCell<Result<SourceFiles, Fault>>>;

pub struct Downloads {
    /// `None` if nothing may be downloaded.
    downloader: Option<Downloader>,
    limits: Limits,
    permits: Semaphore,
    /// By the id of the source.
    begun: Mutex<HashMap<String, Download>>,
}

impl Downloads {
    pub fn new(web: WebArgs, limits: &LimitArgs) -> Self {
        Self { downloader: Some(Downloader::new(web, &limits.unpack)), ..Self::offline(limits) }
    }

    /// Every download fails with [`Reason::ContentUnavailable`].
    pub fn offline(limits: &LimitArgs) -> Self {
        Self {
            downloader: None,
            limits: limits.limits(),
            permits: Semaphore::new(CONCURRENCY),
            begun: Mutex::default(),
        }
    }

    /// A failure is remembered too.
    pub async fn get(&self, source: &v1::Source) -> Result<SourceFiles, Fault> {
        let download = lock(&self.begun).entry(source.source_id.clone()).or_default().clone();
        download.get_or_init(|| Box::pin(self.download(source))).await.clone()
    }

    async fn download(&self, source: &v1::Source) -> Result<SourceFiles, Fault> {
        let not_fetched = || Fault::new(Reason::ContentUnavailable, "it was not fetched");
        let downloader = self.downloader.as_ref().ok_or_else(not_fetched)?;
        let _permit = self.permits.acquire().await;
        let downloaded = downloader.download(source).await.map_err(|failure| {
            Fault::new(failure.known_reason().unwrap_or(Reason::OriginError), failure.message)
        })?;
        let digest = Digest::of(&downloaded.blob);
        let mut files = SourceFiles::from_blob(downloaded.blob, digest, &self.limits)?;
        files.version = downloaded.version;
        files.commit = downloaded.commit.map(|commit| commit.id).unwrap_or_default();
        files.submodules = downloaded.submodules;
        if let Some(Origin::Git(git)) = &source.origin {
            files.git_url.clone_from(&git.url);
        }
        Ok(files)
    }
}
