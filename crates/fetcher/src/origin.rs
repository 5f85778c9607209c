//! The kinds of source. Each kind is a module. All but `git` implement [`Origin`].
//!
//! A fetch first asks the origin cheaply whether the head's [`Validators`] still match. It
//! downloads the files only if they do not. The files are then packed into one blob.

mod api;
mod bucket;
mod clones;
mod conditional;
mod encoded;
mod files;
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

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use freshet_manifest::Limits;
use freshet_proto::v1::source::Origin as Kind;
use freshet_proto::{Digest, OriginUrl, v1};
use freshet_reason::Reason;
use freshet_service::KeyedSemaphore;
use freshet_service::flag::UnpackArgs;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::Instant;

pub use self::clones::Clones;
pub use self::files::Blob;
pub use self::memory::SourceMemory;
use crate::blocking::blocking;
use crate::error::Error;
use crate::login::{Logins, TokenCache};
use crate::web::{Access, HttpClient, Spool, WebArgs};

/// The key in a source's memory for when its origin last refused a new token too.
const REFUSED_AT: &str = "refused with a new token";
const RENEWAL_PAUSE: Duration = Duration::from_mins(5);

/// Values that let an origin answer "not modified" without a download. An empty value is absent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Validators {
    /// An HTTP ETag, or anything else that identifies the content, such as a commit or a digest.
    pub etag: String,
    pub last_modified: String,
}

impl Validators {
    fn tag(etag: impl Into<String>) -> Self {
        Self { etag: etag.into(), last_modified: String::new() }
    }
}

/// What an origin has sent, as one blob.
struct Download {
    blob: Blob,
    version: String,
    validators: Validators,
}

/// The content of a source as one blob, and what the head says about that blob.
#[derive(Default)]
pub struct Packed {
    pub blob: Blob,
    pub version: String,
    pub validators: Validators,
    pub commit: Option<v1::Commit>,
    pub submodules: BTreeMap<String, String>,
}

#[async_trait]
trait Origin: Send + Sync {
    /// The URL by which `Invalidate` and webhooks know the source.
    fn url(&self) -> Result<String, Error>;

    /// Downloads and unpacks the files. `None` if the origin says that `context.known` still matches.
    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error>;
}

enum Handler<'a> {
    Files(&'a dyn Origin),
    /// Git packs its own blob, because a repository may be too large for the memory.
    Git(&'a v1::GitOrigin),
}

fn handler_of(source: &v1::Source) -> Result<Handler<'_>, Error> {
    Ok(match &source.origin {
        Some(Kind::Http(origin)) => Handler::Files(origin),
        Some(Kind::Github(origin)) => Handler::Files(origin),
        Some(Kind::Gitlab(origin)) => Handler::Files(origin),
        Some(Kind::Oci(origin)) => Handler::Files(origin),
        Some(Kind::Git(origin)) => Handler::Git(origin),
        Some(Kind::Helm(origin)) => Handler::Files(origin),
        Some(Kind::Bucket(origin)) => Handler::Files(origin),
        None => {
            return Err(Error::Source(
                "this fetcher does not support this type of source; upgrade the fetcher".into(),
            ));
        }
    })
}

/// The source's URL without its query, and the digest of the whole URL. Both are empty if the URL
/// is invalid.
pub fn url_of(source: &v1::Source) -> (String, String) {
    let url = handler_of(source).and_then(|handler| match handler {
        Handler::Files(origin) => origin.url(),
        Handler::Git(origin) => git::url(origin),
    });
    let Ok(url) = url else { return Default::default() };
    (url.split('?').next().unwrap_or_default().into(), Digest::of(&url).to_string())
}

/// The namespace of the first Component that uses the source. Limits are shared fairly by it.
pub fn namespace_of(source: &v1::Source) -> &str {
    source.components.first().and_then(|name| name.split('/').next()).unwrap_or_default()
}

/// The HTTP client and the limits that all sources share.
pub struct OriginClients {
    web: HttpClient,
    limits: Limits,
    rate_limits: github::RateLimits,
    git_permits: KeyedSemaphore,
    clones: Clones,
    tokens: TokenCache,
}

/// The inputs of one fetch of one source.
struct FetchContext<'a> {
    clients: &'a OriginClients,
    web: &'a HttpClient,
    source: &'a v1::Source,
    access: Access,
    logins: &'a Logins<'a>,
    memory: &'a SourceMemory,
    /// The head's validators. `None` forces a download that bypasses HTTP caches.
    known: Option<&'a Validators>,
    /// The largest blob that the caller can use.
    max_blob_size: usize,
}

impl FetchContext<'_> {
    fn has_etag(&self, etag: &str) -> bool {
        self.known.is_some_and(|known| known.etag == etag)
    }
}

impl OriginClients {
    pub fn new(web: WebArgs, unpack: &UnpackArgs, clones: Clones, spool: Spool) -> Self {
        let limits = Limits {
            unpacked_bytes: unpack.max_unpacked_size,
            files: unpack.max_files,
            ..Limits::default()
        };
        Self {
            web: HttpClient::new(web, spool),
            limits,
            rate_limits: github::RateLimits::default(),
            git_permits: git::permits(),
            clones,
            tokens: TokenCache::default(),
        }
    }

    /// Downloads the source's blob. `None` if `known` still matches.
    pub async fn fetch(
        &self,
        source: &v1::Source,
        memory: &SourceMemory,
        known: Option<&Validators>,
        max_blob_size: usize,
    ) -> Result<Option<Packed>, Error> {
        let (web, access) = (&self.web.for_fetch(namespace_of(source)), Access::of(source)?);
        let attempt = async |logins: &Logins<'_>| {
            let access = with_github_app(source, &access, logins).await?;
            let context = FetchContext {
                clients: self,
                web,
                source,
                access,
                logins,
                memory,
                known,
                max_blob_size,
            };
            let origin = match handler_of(source)? {
                Handler::Files(origin) => origin,
                Handler::Git(origin) => return Box::pin(git::fetch(origin, &context)).await,
            };
            let Some(Download { blob, version, validators }) = origin.fetch(&context).await? else {
                return Ok(None);
            };
            Ok(Some(Packed { blob, version, validators, ..Packed::default() }))
        };
        let logins = Logins::new(web, source, &access, &self.tokens);
        let is_refusal = |outcome: &Result<_, Error>| {
            outcome.as_ref().is_err_and(|error| error.reason() == Reason::Unauthorized)
        };
        let outcome = attempt(&logins).await;
        // A source that is always refused must not keep replacing the token that others share.
        let is_paused =
            memory.get::<Instant>(REFUSED_AT).is_some_and(|at| at.elapsed() < RENEWAL_PAUSE);
        let Some(logins) = logins.renewed().filter(|_| is_refusal(&outcome) && !is_paused) else {
            return outcome;
        };
        let outcome = attempt(&logins).await;
        if is_refusal(&outcome) {
            memory.put(REFUSED_AT, Instant::now());
        }
        outcome
    }
}

/// `access`, with a token of the GitHub App if the source logs in as one.
async fn with_github_app(
    source: &v1::Source,
    access: &Access,
    logins: &Logins<'_>,
) -> Result<Access, Error> {
    if !source.is_github_app() {
        return Ok(access.clone());
    }
    let (url, api) = match &source.origin {
        Some(Kind::Github(it)) => (it.api_url.clone(), Some(&*it.api_url)),
        Some(Kind::Git(it)) if it.url.starts_with("https://") => (git::url(it)?, None),
        Some(Kind::Git(_)) => return Ok(access.clone()),
        Some(Kind::Http(it)) => (it.url.clone(), None),
        Some(Kind::Helm(it)) if it.repository.starts_with("http") => (it.repository.clone(), None),
        _ => {
            return Err(Error::Credentials(
                "has a GitHub App, which this kind of source cannot use",
            ));
        }
    };
    let token = Box::pin(logins.github_app(&url.parse()?, api)).await?;
    access.with_authorization(format!("Bearer {token}").as_bytes())
}

/// Percent-encodes a user's text for one segment of a path, or one value of a query.
fn escape(text: &str) -> Result<String, Error> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    if text.trim_matches('.').is_empty() {
        return Err(Error::Source(
            "a name or a version in the source is empty, or consists only of dots".into(),
        ));
    }
    Ok(utf8_percent_encode(text, RESERVED).to_string())
}

/// Appends `rest`, which must be escaped already, to `base`.
fn join_url(base: &str, rest: &str) -> Result<OriginUrl, Error> {
    Ok(format!("{}/{rest}", base.trim_end_matches('/')).parse()?)
}
