//! Converts a provider's `fetchConfig` and `version` to `spec.source`.

use std::collections::BTreeMap;

use freshet_manifest::{LabelSelector, Object};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{Provider, known};
use crate::spec_reader::{Refusal, SpecReader};

const VERSION_LABEL: &str = "provider.cluster.x-k8s.io/version";
const URL: &str = "fetchConfig.url";
/// Without a token, GitHub allows 60 requests an hour.
const ANONYMOUS_INTERVAL: &str = "10m";
/// By kind of source, the keys of the operator's Secret that are credentials for it.
const CREDENTIALS: [(&str, &[&str]); 3] = [
    ("github", &["github-token", "GITHUB_TOKEN"]),
    ("gitlab", &["gitlab-access-token", "GITLAB_ACCESS_TOKEN"]),
    ("oci", &["OCI_USERNAME", "OCI_PASSWORD", "OCI_ACCESS_TOKEN", "ca.crt"]),
];

/// Returns the source, and the provider's version if the source does not name it.
pub(super) fn of(
    provider: &Provider<'_>,
    reader: &mut SpecReader,
    secret: Option<&Value>,
) -> Result<(Value, Option<String>), Refusal> {
    let installed = provider.object.body()["status"]["installedVersion"].as_str();
    let version = reader.text("version")?.or(installed.map(Into::into));
    let mut source = if reader.has("fetchConfig.selector") {
        config_map(provider, reader, version.as_deref())?
    } else if let Some(reference) = reader.text("fetchConfig.oci")? {
        oci(&reference, version.as_deref())
    } else {
        let (kind, name) = (provider.kind, provider.name);
        let url =
            reader.text(URL)?.or_else(|| provider.context.options.clusterctl.url_of(kind, name));
        let url = url.or_else(|| known::url_of(kind, name)).ok_or_else(|| {
            reader.note_for(
                "fetchConfig",
                format!(
                    "the field is missing, \
                and {name} is not a well-known provider; set fetchConfig, \
                or pass --clusterctl-config"
                ),
            )
        })?;
        release(&url, provider, version.as_deref()).map_err(|why| reader.note_for(URL, why))?
    };
    let origin =
        source.as_object().and_then(|kinds| kinds.values().next()).cloned().unwrap_or_default();
    if origin["semver"].is_string() {
        reader.note(
            "version",
            "no version is set, so Freshet installs every new release, \
            whereas the operator stays on the first release that it installed. \
            Set the version that is running now",
        );
    }
    if let Some(secret) = secret {
        let text = |field| secret[field].as_str().unwrap_or_default();
        let keys = provider.context.input.keys_of_secret(text("namespace"), text("name"));
        let has = |key: &&str| keys.as_ref().is_none_or(|keys| keys.contains(key));
        if CREDENTIALS
            .iter()
            .any(|(kind, wanted)| source[kind].is_object() && wanted.iter().any(has))
        {
            source["secretRef"] = secret.clone();
        }
        if source["oci"].is_object() && keys.is_some() && has(&"OCI_REFRESH_TOKEN") {
            reader.note(
                "configSecret",
                "the Secret's OCI_REFRESH_TOKEN is not used; give a password or an access token",
            );
        }
    }
    if source["github"].is_object() && origin["apiUrl"].is_null() {
        source["interval"] = ANONYMOUS_INTERVAL.into();
    }
    Ok((source, version.filter(|version| origin["version"] != **version)))
}

/// Sets the origin's version, or else a range that follows the newest release.
fn versioned(mut origin: Value, version: Option<&str>) -> Value {
    match version.filter(|version| *version != "latest") {
        Some(version) => origin["version"] = version.into(),
        None => origin["semver"] = "*".into(),
    }
    origin
}

fn release(
    url: &str,
    provider: &Provider<'_>,
    version: Option<&str>,
) -> Result<Value, &'static str> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let parsed = parsed.ok_or("the value is not an http or https URL")?;
    if !parsed.username().is_empty() || parsed.password().is_some() {
        return Err("the URL contains a user name or a password; put the credentials in a Secret");
    }
    let parts = parsed.path_segments().into_iter().flatten().filter(|part| !part.is_empty());
    let parts: Vec<_> = parts.map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
    let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
    let (server, is_github) =
        (parsed.origin().ascii_serialization(), parsed.host_str() == Some("github.com"));
    let unless_usual =
        |file: &str| (file != provider.kind.components_file()).then(|| vec![file.to_owned()]);
    match parts[..] {
        ["api", "v4", "projects", project, "packages", "generic", package, own, file] => {
            let url = Some(server).filter(|server| server != "https://gitlab.com");
            let origin = json!({"url": url, "project": project, "package": package, "files": unless_usual(file)});
            Ok(json!({"gitlab": versioned(origin, version.or(Some(own)))}))
        }
        // On other hosts, a URL with `download` may have no GitHub API, so it is a plain HTTP
        // source.
        [owner, name, "releases", ref rest @ ..] if is_github || !rest.contains(&"download") => {
            let (tag, file) = match *rest {
                [] => (None, None),
                ["tag", tag] | [tag] => (Some(tag), None),
                ["download", tag, file] | [tag, "download", file] | [tag, file] => {
                    (Some(tag), Some(file))
                }
                _ => {
                    return Err("the URL is not of the form \
                         https://github.com/OWNER/NAME/releases/TAG/FILE");
                }
            };
            let api = (!is_github).then(|| format!("{server}/api/v3"));
            let origin = json!({"apiUrl": api, "repository": format!("{owner}/{name}"), "assets": file.and_then(unless_usual)});
            Ok(json!({"github": versioned(origin, version.or(tag))}))
        }
        _ if is_github => Err("the URL does not name a release"),
        _ => {
            // clusterctl's layout is …/<version>/<file>.
            let own =
                parts.iter().rev().nth(1).filter(|part| **part == "latest" || is_version(part));
            let url = own.zip(version).map_or(url.into(), |(own, version)| {
                url.replace(&format!("/{own}/"), &format!("/{version}/"))
            });
            Ok(json!({"http": {"url": url}}))
        }
    }
}

fn is_version(text: &str) -> bool {
    parse_version(text).is_some()
}

fn parse_version(version: &str) -> Option<semver::Version> {
    version.trim_start_matches('v').parse().ok()
}

/// A tag or a digest in the reference overrides `version`.
fn oci(reference: &str, version: Option<&str>) -> Value {
    let name = reference.split_once("://").map_or(reference, |(_, name)| name);
    let (repository, tag) = freshet_api::OciSource::split(name);
    let tag = tag.or(version);
    let mut origin =
        json!({"repository": repository, "plainHttp": reference.starts_with("http://")});
    origin[if tag.is_some() { "version" } else { "semver" }] = tag.unwrap_or("*").into();
    json!({"oci": origin})
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Expression>,
}

#[derive(Deserialize)]
struct Expression {
    key: String,
    operator: String,
    #[serde(default)]
    values: Vec<String>,
}

impl Selector {
    fn compile(&self) -> Option<LabelSelector> {
        let equal = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let others = self.match_expressions.iter().map(|Expression { key, operator, values }| {
            match &**operator {
                "Exists" => key.clone(),
                "DoesNotExist" => format!("!{key}"),
                _ => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
            }
        });
        equal.chain(others).collect::<Vec<_>>().join(",").parse().ok()
    }
}

/// Resolves the label selector to the ConfigMap of this version, because a Component names one
/// ConfigMap.
fn config_map(
    provider: &Provider<'_>,
    reader: &mut SpecReader,
    version: Option<&str>,
) -> Result<Value, Refusal> {
    let path = "fetchConfig.selector";
    let selector = reader.take::<Selector>(path)?.and_then(|selector| selector.compile());
    let selector =
        selector.ok_or_else(|| reader.note_for(path, "the value is not a valid label selector"))?;
    let version_of = |map: &Object| {
        let label = map.body()["metadata"]["labels"][VERSION_LABEL].as_str();
        parse_version(&label.map_or(map.id().name.clone(), |label| label.replace('_', "+")))
    };
    let all = provider.context.input.all("", "ConfigMap", Some(provider.namespace));
    let selected: Vec<_> =
        all.filter(|map| selector.matches(&map.body()["metadata"]["labels"])).collect();
    let fitting = selected
        .iter()
        .filter(|map| version.is_none_or(|version| version_of(map) == parse_version(version)));
    let name = match (fitting.max_by_key(|map| version_of(map)), version) {
        (Some(map), _) => map.id().name.as_str(),
        (None, Some(version)) if selected.is_empty() && !provider.context.input.is_live => {
            reader.note(
                path,
                "the selector matches no ConfigMap in the input, \
                so the ConfigMap is assumed to be named after the version",
            );
            version
        }
        (None, _) => {
            return Err(reader.note_for(path, "the selector matches no ConfigMap of this version"));
        }
    };
    reader.note(
        path,
        format!(
            "the selector was replaced by the ConfigMap {name}; to upgrade, name another ConfigMap"
        ),
    );
    Ok(json!({"configMap": {"name": name, "namespace": provider.namespace}}))
}
