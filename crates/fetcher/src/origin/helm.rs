//! A chart, from a repository's index or from an OCI registry.

use async_trait::async_trait;
use freshet_manifest::Limits;
use freshet_proto::{Digest, v1};
use serde_json::Value;

use super::http::conditions;
use super::version::Wanted;
use super::{Download, Origin, Validators, Visit, blocking, under};
use crate::error::Error;
use crate::web::Answer;

#[derive(Debug, Clone, PartialEq)]
struct Entry {
    version: String,
    url: String,
    digest: Option<Digest>,
    created: String,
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

    async fn fetch(&self, visit: &Visit<'_>) -> Result<Option<Download>, Error> {
        if let Some(artifact) = as_artifact(self) {
            return artifact.fetch(visit).await;
        }
        let (wanted, index) =
            (Wanted::of(self.version.as_ref())?, under(&self.repository, "index.yaml")?);
        let (chart, limits) = (self.chart.clone(), visit.origins.limits);
        let not_index = Error::Protocol(format!("{index} is not the index of a Helm repository"));
        let reduce = |answer: Answer| {
            blocking(move || entries(&answer.into_body()?, &chart, &limits).ok_or(not_index))
        };
        let entries = visit.document(visit, &index, reduce).await?;
        let place = format!("chart {} of {}", self.chart, self.repository);
        let entry = match wanted {
            _ if entries.is_empty() => {
                return Err(Error::Missing(format!(
                    "{} has no chart {}",
                    self.repository, self.chart
                )));
            }
            Wanted::Exact(version) => {
                let found = entries.into_iter().find(|entry| {
                    entry.version.trim_start_matches('v') == version.trim_start_matches('v')
                });
                found.ok_or_else(|| Error::Missing(format!("{place} has no version {version}")))?
            }
            Wanted::Newest(range) => {
                range.newest(entries, |entry| entry.version.clone(), &place)?
            }
        };

        // Indexing again gives every entry a new time, which matters only where there is no digest.
        let etag = entry
            .digest
            .unwrap_or_else(|| Digest::of(format!("{} {}", entry.url, entry.created)))
            .to_string();
        if visit.knows(&etag) {
            return Ok(None);
        }
        let url = index.join(&entry.url)?;
        let bytes = visit
            .web
            .get(&url, &visit.access.toward(&index, &url), conditions(None))
            .await?
            .into_body()?;
        if entry.digest.is_some_and(|digest| digest != Digest::of(&bytes)) {
            return Err(Error::Mismatch(format!(
                "{} of {place} does not have the digest that the index lists",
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

/// `None` if it is no index.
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

/// An index with `chart` alone, if it is laid out as Helm writes it. Parsed whole, a large one takes
/// hundreds of megabytes.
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
