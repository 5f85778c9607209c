//! Reads the entries of one chart from a repository's index. No I/O.

use freshet_manifest::{Limits, Problem};
use freshet_proto::{Digest, OriginUrl};
use serde_json::Value;

use crate::error::Error;

/// One version of a chart.
#[derive(Clone)]
pub struct Entry {
    pub version: String,
    /// It may have a token in its query.
    pub url: String,
    pub digest: Option<Digest>,
    /// Whether Helm would load the entry.
    pub is_valid: bool,
    created: String,
}

impl Entry {
    fn of(listed: &Value) -> Option<Self> {
        let digest = listed["digest"].as_str().and_then(|hex| {
            format!("sha256:{}", hex.trim_start_matches("sha256:").to_lowercase()).parse().ok()
        });
        Some(Self {
            version: text_of(&listed["version"])?,
            url: text_of(&listed["urls"][0])?,
            digest,
            is_valid: is_valid(listed),
            created: listed["created"].to_string(),
        })
    }

    /// The validator of a chart, which the cache stores. The creation time counts only if there is
    /// no digest, because rebuilding an index gives every entry a new time.
    pub fn etag(&self) -> String {
        let fallback = || Digest::of(format!("{} {}", self.url, self.created));
        self.digest.unwrap_or_else(fallback).to_string()
    }
}

/// A string, or a number such as an unquoted version.
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn is_valid(listed: &Value) -> bool {
    let items = |key: &str| listed[key].as_array().into_iter().flatten();
    let is_alias =
        |alias: &str| alias.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
    text_of(&listed["name"]).is_some_and(|name| !name.contains('/') && name != "." && name != "..")
        && matches!(listed["type"].as_str(), None | Some("" | "application" | "library"))
        && items("maintainers").chain(items("dependencies")).all(|it| !it.is_null())
        && items("dependencies").all(|it| it["alias"].as_str().is_none_or(is_alias))
}

/// The versions of `chart`. `None` if the text is not a Helm index. An error means that parsing the
/// text takes more memory than `limits` allow.
pub fn entries(
    index: &[u8],
    chart: &str,
    limits: &Limits,
) -> Result<Option<Vec<Entry>>, freshet_manifest::Error> {
    let read = |text: &[u8]| match freshet_manifest::parse(text, limits) {
        Err(error) if matches!(error.problem, Problem::TooDense(_)) => Err(error),
        parsed => Ok(parsed.unwrap_or_default()),
    };
    let own = section(index, chart).map(|text| read(text.as_bytes())).transpose()?;
    let index =
        own.filter(|own| own["entries"][chart].is_array()).map_or_else(|| read(index), Ok)?;
    let listed = index["entries"][chart].as_array().into_iter().flatten();
    Ok((index["entries"].is_object() || index["apiVersion"] == "v1" && index["kind"].is_null())
        .then(|| listed.filter_map(Entry::of).collect()))
}

/// Cuts out the part of an index for `chart`, if the index has Helm's own layout. Parsing a large
/// index whole takes hundreds of megabytes.
fn section(index: &[u8], chart: &str) -> Option<String> {
    let (_, rest) = str::from_utf8(index).ok()?.split_once(&format!("\n  {chart}:\n"))?;
    let own = rest.split_inclusive('\n').take_while(|line| {
        let is_blank = line.trim_start().chars().next().is_none_or(|first| first == '#');
        line.starts_with("   ") || line.starts_with("  -") || is_blank
    });
    Some(format!("entries:\n  {chart}:\n{}", own.collect::<String>()))
}

/// The URL of a file that the index names. A relative URL starts from the repository's folder, and
/// gets the repository's query, unless it leads to another host.
pub fn resolve(repository: &OriginUrl, reference: &str) -> Result<OriginUrl, Error> {
    if url::Url::parse(reference).is_ok() {
        return Ok(reference.parse()?);
    }
    let folder: OriginUrl = format!("{}/", repository.to_string().trim_end_matches('/')).parse()?;
    let mut url = folder.join(reference)?.expose().clone();
    let own = repository.expose();
    if own.query().is_some() && own.origin() == url.origin() {
        url.set_query(own.query());
    }
    Ok(url.as_str().parse()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(index: &str) -> Option<Vec<Entry>> {
        entries(index.as_bytes(), "b", &Limits::default()).unwrap()
    }

    #[test]
    fn the_etag_of_a_chart_without_a_digest_is_stable() {
        let index = r#"{"entries": {"b": [{"version": "1.0.0", "urls": ["b.tgz"], "created": "2024-04-01T10:00:00Z"}]}}"#;
        assert_eq!(
            read(index).unwrap()[0].etag(),
            "sha256:4dd2f3b986a490c1b054e859b9a5bbecac4e6b8c84904ee097939dcffd61bd5c"
        );
    }

    #[test]
    fn an_index_is_read_in_any_layout() {
        for index in [
            "apiVersion: v1\nentries:\n  a:\n  - {version: 9.0.0, urls: [x]}\n  b:\n  - description: |\n      one\n\n      two\n    urls:\n    - b.tgz\n    version: '1.2'\n  c:\n  - {version: 8.0.0, urls: [x]}\ngenerated: now\n",
            "entries:\n  a:\n  - &it {version: 1.2, urls: [b.tgz]}\n  b:\n  - *it\n",
            "entries:\n  b:\n  -\n# old\n  - {version: 2.0.0}\n  # new\n  - {version: 1.2, urls: [b.tgz]}\n",
            "annotations:\n  b:\n    text\nentries:\n  b:\n  - {version: 1.2, urls: [b.tgz]}\n",
            "\u{feff}entries:\r\n  b:\r\n  - {version: 1.2, urls: [b.tgz]}\r\n",
            r#"{"entries": {"b": [{"version": "1.2", "urls": ["b.tgz"]}, {"version": "2.0.0"}]}}"#,
        ] {
            let found = read(index).unwrap().into_iter().map(|it| it.version + " " + &it.url);
            assert_eq!(found.collect::<Vec<_>>(), ["1.2 b.tgz"], "{index}");
        }
        assert!(read("apiVersion: v1\nentries:\n").unwrap().is_empty());
        assert!(read("<html>").is_none());
    }

    #[test]
    fn a_digest_may_have_a_prefix_and_capitals() {
        let digest = Digest::of("chart");
        for text in [digest.to_string(), digest.hex(), digest.hex().to_uppercase()] {
            let index = format!("entries: {{b: [{{version: 1, urls: [b], digest: '{text}'}}]}}");
            assert_eq!(read(&index).unwrap()[0].digest, Some(digest));
        }
    }

    #[test]
    fn the_query_of_the_repository_goes_with_relative_urls_to_its_own_host() {
        for (repository, reference, expected) in [
            ("https://a.test/x?t=1/", "index.yaml", "https://a.test/x/index.yaml?t=1/"),
            ("https://a.test?t=1", "b.tgz?own", "https://a.test/b.tgz?t=1"),
            ("https://a.test/x%2Fy/?t=1", "z/b.tgz", "https://a.test/x%2Fy/z/b.tgz?t=1"),
            ("https://a.test/x/?t=1", "/b.tgz", "https://a.test/b.tgz?t=1"),
            ("https://a.test/x", "../b.tgz?own", "https://a.test/b.tgz?own"),
            ("https://a.test/x?t=1", "https://a.test/b.tgz", "https://a.test/b.tgz"),
            ("https://a.test/x?t=1", "//b.test/b.tgz", "https://b.test/b.tgz"),
        ] {
            let url = resolve(&repository.parse().unwrap(), reference).unwrap();
            assert_eq!(url.expose().as_str(), expected);
        }
    }
}
