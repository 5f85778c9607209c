//! A chart, from a repository's index or from an OCI registry.

mod index;
mod package;
mod registry;
mod version;

use async_trait::async_trait;
use bytes::Bytes;
use freshet_manifest::Limits;
use freshet_proto::{OriginUrl, v1};
use http::header::{ACCEPT, ACCEPT_ENCODING};
use http::{HeaderMap, HeaderValue};

use self::index::Entry;
use self::version::WantedVersion;
use super::api::Api;
use super::conditional::conditions;
use super::encoded::Encoded;
use super::oci::Registry;
use super::{Blob, Download, FetchContext, Origin, Validators};
use crate::error::Error;
use crate::web::{Allowance, Response};

/// What Helm accepts for a chart. Some APIs describe the file unless they are asked for these.
const PACKAGE_TYPES: &str = "application/gzip,application/octet-stream";

/// `host/path` of the chart, if the repository is a registry.
fn in_registry(chart: &v1::HelmOrigin) -> Option<String> {
    let repository = chart.repository.strip_prefix("oci://")?.trim_end_matches('/');
    Some(format!("{repository}/{}", chart.chart))
}

#[async_trait]
impl Origin for v1::HelmOrigin {
    fn url(&self) -> Result<String, Error> {
        match in_registry(self) {
            Some(name) => Ok(format!("oci://{name}")),
            None => Ok(self.repository.parse::<OriginUrl>()?.expose().to_string()),
        }
    }

    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error> {
        let wanted = WantedVersion::of(self.version.as_ref())?;
        if let Some(name) = in_registry(self) {
            let registry = Registry::new(context, &name, self.plain_http).await?;
            let tag = if wanted.is_tag() {
                wanted.text.into()
            } else {
                let tags = registry.tags().await?;
                wanted.select_tag(&tags).ok_or_else(|| wanted.missing_in(&name))?
            };
            return registry::pull(context, &registry, &self.chart, &tag).await;
        }

        let repository = Repository { context, url: self.repository.parse()?, chart: &self.chart };
        let entry = repository.entry(&wanted).await?;
        let Some(reference) = entry.url.strip_prefix("oci://") else {
            return repository.download(entry).await;
        };
        // The registry is asked at every poll, because a tag can move while the index stays.
        let (name, reference) = registry::split_reference(reference);
        let registry = Registry::listed_by(&repository.url, context, name, self.plain_http)?;
        let reference = reference.unwrap_or(&entry.version);
        let download = registry::pull(context, &registry, &self.chart, reference).await?;
        Ok(download.map(|it| Download { version: entry.version.clone(), ..it }))
    }
}

/// One chart of a repository that has an index.
struct Repository<'a> {
    context: &'a FetchContext<'a>,
    url: OriginUrl,
    chart: &'a str,
}

/// Gives the body as it was sent: see [`Encoded`].
impl Api for Repository<'_> {
    async fn get(&self, url: &OriginUrl, mut headers: HeaderMap) -> Result<Response, Error> {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        let access = self.context.access.for_url(&self.url, url).without_decoding();
        self.context.web.get(url, &access, headers).await
    }
}

impl Repository<'_> {
    fn origin_name(&self) -> String {
        format!("chart {} of {}", self.chart, self.url)
    }

    /// Makes an [`Encoded`] of the bytes that `url` has sent.
    fn encoding(&self, url: &OriginUrl) -> impl Fn(Bytes, Allowance) -> Encoded + use<> {
        let (url, limit) = (url.to_string(), self.context.web.args.max_download_size);
        move |bytes, allowance| Encoded { bytes, url: url.clone(), limit, allowance }
    }

    async fn entry(&self, wanted: &WantedVersion<'_>) -> Result<Entry, Error> {
        let url = index::resolve(&self.url, "index.yaml")?;
        let (chart, limits) = (self.chart.to_owned(), self.context.clients.limits);
        let not_index = format!("{url} is not the index of a Helm repository");
        let encoded = self.encoding(&url);
        let parse = move |bytes, allowance: Allowance| {
            let text = encoded(bytes, allowance.half()).decoded()?;
            let limits =
                Limits { parsed_bytes: allowance.half().cap(limits.parsed_bytes), ..limits };
            match index::entries(&text, &chart, &limits) {
                Ok(Some(entries)) => Ok(entries),
                Err(error) if allowance.is_trial() => Err(error.into()),
                _ => Err(Error::Protocol(not_index.clone())),
            }
        };
        let most = limits.parsed_bytes.saturating_add(self.context.web.args.max_download_size);
        let reduce = |response: Response| async move {
            Ok(response.into_body()?.process(most, parse).await?.0)
        };
        let entries = self.context.document(self, &url, reduce).await?;
        if entries.is_empty() {
            return Err(Error::Missing(format!("{} has no chart {}", self.url, self.chart)));
        }
        // An entry that Helm skips, such as one with no name, counts only if no other fits.
        let valid = wanted.select(entries.iter().filter(|it| it.is_valid), |it| &it.version);
        let found = valid.or_else(|| wanted.select(&entries, |it| &it.version));
        found.cloned().ok_or_else(|| wanted.missing_in(&self.origin_name()))
    }

    async fn download(&self, entry: Entry) -> Result<Option<Download>, Error> {
        let etag = entry.etag();
        if self.context.has_etag(&etag) {
            return Ok(None);
        }
        let name = format!("{} of {}", entry.version, self.origin_name());
        let url = index::resolve(&self.url, &entry.url).map_err(|why| {
            Error::Protocol(format!("the index has no usable URL for {name}: {why}"))
        })?;
        let mut headers = conditions(None);
        headers.insert(ACCEPT, HeaderValue::from_static(PACKAGE_TYPES));
        let (body, encoded) = (self.get(&url, headers).await?.into_body()?, self.encoding(&url));
        let (chart, digest) = (self.chart.to_owned(), entry.digest);
        let unpack = move |bytes, limits: &Limits, allowance| {
            let package = encoded(bytes, allowance).package(digest)?.ok_or_else(|| {
                Error::Mismatch(format!("{name} does not have the digest that the index lists"))
            })?;
            package::content_of(&chart, &package, limits, allowance)
        };
        let blob = Blob::unpacked_from(body, self.context.clients.limits, unpack).await?;
        Ok(Some(Download { blob, version: entry.version, validators: Validators::tag(etag) }))
    }
}
