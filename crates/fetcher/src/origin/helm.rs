//! A chart, from a repository's index or from an OCI registry.

use async_trait::async_trait;
use freshet_manifest::Limits;
use freshet_proto::{Digest, v1};
use serde_json::Value;

use super::conditional::conditions;
use super::version::VersionSelector;
use super::{Download, FetchContext, Origin, Validators, blocking, join_url};
use crate::error::Error;
use crate::web::Response;

#[derive(Debug, Clone, PartialEq)]
struct Entry {
    version: String,
    url: String,
    digest: Option<Digest>,
    created: String,
}

impl Entry {
    /// The validator of a chart, which the cache stores. The creation time counts only if there is
    /// no digest, because rebuilding an index gives every entry a new time.
    fn etag(&self) -> String {
        let fallback = || Digest::of(format!("{} {}", self.url, self.created));
        self.digest.unwrap_or_else(fallback).to_string()
    }
}

fn as_artifact(chart: &v1::HelmOrigin) -> Option<v1::OciOrigin> {
    let repository = format!(
        "{}/{}",
        chart.repository.strip_prefix("oci://")?.trim_end_matches('/'),
        chart.chart
    );
    Some(v1::OciOrigin { repository, version: chart.version.clone(), plain_http: chart.plain_http })
}

#[async_trait]
impl Origin for v1::HelmOrigin {
    fn url(&self) -> Result<String, Error> {
        as_artifact(self).map_or_else(
            || Ok(self.repository.parse::<freshet_proto::OriginUrl>()?.to_string()),
            |artifact| artifact.url(),
        )
    }

    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error> {
        if let Some(artifact) = as_artifact(self) {
            return artifact.fetch(context).await;
        }
        let (wanted, index) = (
            VersionSelector::of(self.version.as_ref())?,
            join_url(&self.repository, "index.yaml")?,
        );
        let (chart, limits) = (self.chart.clone(), context.clients.limits);
        let not_index = Error::Protocol(format!("{index} is not the index of a Helm repository"));
        let reduce = |response: Response| {
            blocking(move || entries(&response.into_body()?, &chart, &limits).ok_or(not_index))
        };
        let entries = context.document(context, &index, reduce).await?;
        let origin_name = format!("chart {} of {}", self.chart, self.repository);
        let entry = match wanted {
            _ if entries.is_empty() => {
                return Err(Error::Missing(format!(
                    "{} has no chart {}",
                    self.repository, self.chart
                )));
            }
            VersionSelector::Exact(version) => {
                let found = entries.into_iter().find(|entry| {
                    entry.version.trim_start_matches('v') == version.trim_start_matches('v')
                });
                found.ok_or_else(|| {
                    Error::Missing(format!("{origin_name} has no version {version}"))
                })?
            }
            VersionSelector::Newest(range) => {
                range.newest(entries, |entry| entry.version.clone(), &origin_name)?
            }
        };

        let etag = entry.etag();
        if context.has_etag(&etag) {
            return Ok(None);
        }
        let url = index.join(&entry.url)?;
        let bytes = context
            .web
            .get(&url, &context.access.for_url(&index, &url), conditions(None))
            .await?
            .into_body()?;
        if entry.digest.is_some_and(|digest| digest != Digest::of(&bytes)) {
            return Err(Error::Mismatch(format!(
                "{} of {origin_name} does not have the digest that the index lists",
                entry.version
            )));
        }
        Ok(Some(Download {
            content: vec![(self.chart.clone(), bytes)],
            version: entry.version,
            validators: Validators::tag(etag),
        }))
    }
}

/// The versions of `chart`. `None` if the text is not a Helm index.
fn entries(index: &[u8], chart: &str, limits: &Limits) -> Option<Vec<Entry>> {
    let read = |text: &[u8]| {
        freshet_manifest::parse(text, limits).ok().filter(|index| index["entries"].is_object())
    };
    let index =
        section(index, chart).and_then(|text| read(text.as_bytes())).or_else(|| read(index))?;
    let entry = |listed: &Value| {
        let digest = listed["digest"]
            .as_str()
            .and_then(|hex| format!("sha256:{}", hex.trim_start_matches("sha256:")).parse().ok());
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Some(Entry {
            version: text(&listed["version"])?,
            url: text(&listed["urls"][0])?,
            digest,
            created: listed["created"].to_string(),
        })
    };
    Some(index["entries"][chart].as_array().into_iter().flatten().filter_map(entry).collect())
}

/// Cuts out the part of an index for `chart`, if the index has Helm's own layout. Parsing a large
/// index whole takes hundreds of megabytes.
fn section(index: &[u8], chart: &str) -> Option<String> {
    let (_, rest) = str::from_utf8(index).ok()?.split_once(&format!("\n  {chart}:\n"))?;
    let own = rest.split_inclusive('\n').take_while(|line| {
        line.starts_with("   ") || line.starts_with("  -") || line.trim().is_empty()
    });
    Some(format!("entries:\n  {chart}:\n{}", own.collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_etag_of_a_chart_without_a_digest_is_stable() {
        let index = br#"{"entries": {"b": [{"version": "1.0.0", "urls": ["b.tgz"], "created": "2024-04-01T10:00:00Z"}]}}"#;
        assert_eq!(
            entries(index, "b", &Limits::default()).unwrap()[0].etag(),
            "sha256:4dd2f3b986a490c1b054e859b9a5bbecac4e6b8c84904ee097939dcffd61bd5c"
        );
    }

    #[test]
    fn an_index_is_read_in_any_layout() {
        let indexes = [
            "apiVersion: v1\nentries:\n  a:\n  - {version: 9.0.0, urls: [x]}\n  b:\n  - description: |\n      one\n\n      two\n    urls:\n    - b.tgz\n    version: 1.0.0\n  c:\n  - {version: 8.0.0, urls: [x]}\ngenerated: now\n",
            "entries:\n  a:\n  - &it {version: 1.0.0, urls: [b.tgz]}\n  b:\n  - *it\n",
            r#"{"entries": {"b": [{"version": "1.0.0", "urls": ["b.tgz"]}, {"version": "2.0.0"}]}}"#,
        ];
        for index in indexes {
            let expected = Entry {
                version: "1.0.0".into(),
                url: "b.tgz".into(),
                digest: None,
                created: "null".into(),
            };
            assert_eq!(
                entries(index.as_bytes(), "b", &Limits::default()).unwrap(),
                [expected],
                "{index}"
            );
        }
        assert_eq!(entries(b"<html>", "b", &Limits::default()), None);
    }
}
