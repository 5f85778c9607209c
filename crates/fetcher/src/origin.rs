//! Kinds of source. Each is one module behind [`Origin`].

mod git;
mod github;
mod gitlab;
mod helm;
mod http;
mod memory;
mod oci;
mod release;
mod verify;
mod version;

use async_trait::async_trait;
use bytes::Bytes;
use freshet_manifest::{Content, Limits};
use freshet_proto::v1::source::Origin as Kind;
use freshet_proto::{Digest, OriginUrl, v1};
use freshet_service::KeyedSemaphore;
use freshet_service::flag::UnpackArgs;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::memory::Memory;
use crate::error::Error;
use crate::web::{Access, Web, WebArgs};

/// What lets an origin say "no change" cheaply. An empty one is absent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Validators {
    /// HTTP's, or whatever else names the content: a commit, the digest of a manifest.
    pub etag: String,
    pub last_modified: String,
}

impl Validators {
    fn tag(etag: impl Into<String>) -> Self {
        Self { etag: etag.into(), last_modified: String::new() }
    }
}

/// The files as the origin gave them, or their blob.
pub struct Download<T = Vec<(String, Bytes)>> {
    pub content: T,
    pub version: String,
    pub validators: Validators,
}

#[async_trait]
trait Origin: Send + Sync {
    /// The URL by which `Invalidate` and webhooks know the source.
    fn url(&self) -> Result<String, Error>;

    /// The files, unless the origin says that `visit.known` still describes them.
    async fn fetch(&self, visit: &Visit<'_>) -> Result<Option<Download>, Error>;
}

fn kind_of(source: &v1::Source) -> Result<&dyn Origin, Error> {
    Ok(match &source.origin {
        Some(Kind::Http(origin)) => origin,
        Some(Kind::Github(origin)) => origin,
        Some(Kind::Gitlab(origin)) => origin,
        Some(Kind::Oci(origin)) => origin,
        Some(Kind::Git(origin)) => origin,
        Some(Kind::Helm(origin)) => origin,
        None => {
            return Err(Error::Source(
                "this fetcher does not know the source's kind; upgrade it".into(),
            ));
        }
    })
}

/// The source's URL as it may be shown, and the digest of the whole. Empty if it is not valid.
pub fn url_of(source: &v1::Source) -> (String, String) {
    let Ok(url) = kind_of(source).and_then(Origin::url) else { return Default::default() };
    (url.split('?').next().unwrap_or_default().into(), Digest::of(&url).to_string())
}

/// That of a Component that uses it, by which work is shared out fairly.
pub fn namespace_of(source: &v1::Source) -> &str {
    source.components.first().and_then(|name| name.split('/').next()).unwrap_or_default()
}

/// What all sources share.
pub struct Origins {
    web: Web,
    limits: Limits,
    quotas: github::Quotas,
    git_turns: KeyedSemaphore,
}

/// One fetch of one source.
struct Visit<'a> {
    origins: &'a Origins,
    web: &'a Web,
    source: &'a v1::Source,
    access: Access,
    memory: &'a Memory,
    /// `None` asks for the content, past any cache on the way.
    known: Option<&'a Validators>,
}

impl Visit<'_> {
    fn knows(&self, etag: &str) -> bool {
        self.known.is_some_and(|known| known.etag == etag)
    }
}

impl Origins {
    pub fn new(web: WebArgs, unpack: &UnpackArgs) -> Self {
        let limits = Limits {
            unpacked_bytes: unpack.max_unpacked_size,
            files: unpack.max_files,
            ..Limits::default()
        };
        Self {
            web: Web::new(web),
            limits,
            quotas: github::Quotas::default(),
            git_turns: KeyedSemaphore::new(git::CONCURRENCY),
        }
    }

    /// The source's blob, unless `known` still describes it.
    pub async fn fetch(
        &self,
        source: &v1::Source,
        memory: &Memory,
        known: Option<&Validators>,
    ) -> Result<Option<Download<Bytes>>, Error> {
        let visit = Visit {
            origins: self,
            web: &self.web,
            source,
            access: Access::of(source)?,
            memory,
            known,
        };
        let Some(Download { content, version, validators }) =
            kind_of(source)?.fetch(&visit).await?
        else {
            return Ok(None);
        };
        let limits = self.limits;
        let content = blocking(move || Ok(Content::gather(content, &limits)?.into_blob())).await?;
        Ok(Some(Download { content, version, validators }))
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    // A panic's own message might quote the input.
    let failed =
        |_| Error::Protocol("the fetcher failed on this content; please report it as a bug".into());
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

/// A user's text as one segment of a path, or one value of a query.
fn escape(text: &str) -> Result<String, Error> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    if text.trim_matches('.').is_empty() {
        return Err(Error::Source("a name or a version is empty, or only dots".into()));
    }
    Ok(utf8_percent_encode(text, RESERVED).to_string())
}

/// `rest` is escaped already.
fn under(base: &str, rest: &str) -> Result<OriginUrl, Error> {
    Ok(format!("{}/{rest}", base.trim_end_matches('/')).parse()?)
}
