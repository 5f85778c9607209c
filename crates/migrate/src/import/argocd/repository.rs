//! Converts the place of a source, and finds its credentials among Argo CD's Secrets.

use freshet_manifest::Object;
use serde_json::{Map, Value, json};

use super::Application;
use crate::fields::{entries, given, secret_text, text};
use crate::import::{Converted, chart_version, refuse_login_in};
use crate::spec_reader::{Refusal, SpecReader};

/// Keys that mean the same in Argo CD and in Freshet.
const SAME_KEYS: [&str; 5] =
    ["username", "password", "githubAppID", "githubAppInstallationID", "githubAppPrivateKey"];
const RENAMED_KEYS: [(&str, &str); 5] = [
    ("sshPrivateKey", "identity"),
    ("tlsClientCertData", "tls.crt"),
    ("tlsClientCertKey", "tls.key"),
    ("bearerToken", "token"),
    ("githubAppEnterpriseBaseUrl", "githubAppBaseURL"),
];
const UNUSED_KEYS: [&str; 5] =
    ["gcpServiceAccountKey", "insecure", "proxy", "useAzureWorkloadIdentity", "enableLfs"];

/// `spec.source` for the `repoURL`, the `targetRevision` and the `chart` of `source`, with no interval.
pub(super) fn of(
    application: &Application<'_>,
    source: &Value,
    reader: &mut SpecReader,
    converted: &mut Converted,
) -> Result<Value, Refusal> {
    let url = given(&source["repoURL"])
        .ok_or_else(|| reader.note_for("repoURL", "the field is missing"))?;
    refuse_login_in(url, "repoURL", reader)?;
    let revision = match &source["targetRevision"] {
        Value::Number(number) => number.to_string(),
        other => text(other).into(),
    };
    let secret = secret_for(application, url);
    let is_plain = secret.and_then(|it| secret_text(it.body(), "insecureOCIForceHttp"));
    let is_plain = is_plain.as_deref() == Some("true");
    let is_range = revision.contains(['*', '<', '>', '=', '^', '~', ' '])
        || revision
            .strip_suffix(".x")
            .is_some_and(|it| it.trim_start_matches('v').starts_with(char::is_numeric));
    let mut place = if let Some(chart) = given(&source["chart"]) {
        let (field, version) = chart_version(&revision);
        let repository = if url.contains("://") { url.into() } else { format!("oci://{url}") };
        let own =
            repository.strip_suffix(&format!("/{chart}")).filter(|_| url.starts_with("oci://"));
        let repository = own.unwrap_or(&repository);
        json!({"helm": {"repository": repository, "chart": chart, field: version, "plainHttp": is_plain}})
    } else if let Some(repository) = url.strip_prefix("oci://") {
        let field = if is_range { "semver" } else { "version" };
        let version = if revision.is_empty() { "latest" } else { &revision };
        json!({"oci": {"repository": repository, field: version, "plainHttp": is_plain}})
    } else if url.starts_with("http://") || url.starts_with("file:") {
        return Err(reader.note_for("repoURL", "the URL of a Git repository must be https or ssh"));
    } else {
        if (7..40).contains(&revision.len()) && revision.bytes().all(|it| it.is_ascii_hexdigit()) {
            reader.note("targetRevision", "if this is a commit, write its full id");
        }
        let field = if is_range { "semver" } else { "ref" };
        json!({"git": {"url": url, field: Some(&revision).filter(|it| !["", "HEAD"].contains(&it.as_str()))}})
    };
    place["secretRef"] = login(application, url, secret, reader, converted);
    Ok(place)
}

/// The Secret of this repository, or else the template with the longest prefix.
fn secret_for<'a>(application: &Application<'a>, url: &str) -> Option<&'a Object> {
    let plain = |url: &str| {
        let url = url.to_lowercase();
        url.trim_start_matches("oci://").trim_end_matches('/').trim_end_matches(".git").to_owned()
    };
    let url_of = |secret: &Object| secret_text(secret.body(), "url").map(|it| plain(&it));
    let url = plain(url);
    let own = application.secrets("repository").find(|it| url_of(it).as_ref() == Some(&url));
    let templates = application.secrets("repo-creds").filter_map(|it| Some((url_of(it)?, it)));
    let template = templates.filter(|(it, _)| url.starts_with(it)).max_by_key(|(it, _)| it.len());
    let has_login = |secret: &&Object| !keys_of(secret).is_empty();
    own.filter(has_login).or(template.map(|(_, secret)| secret)).or(own)
}

/// The credentials, under the keys that Freshet reads.
fn keys_of(secret: &Object) -> Map<String, Value> {
    let names = SAME_KEYS.map(|key| (key, key)).into_iter().chain(RENAMED_KEYS);
    names
        .filter_map(|(old, new)| Some((new.into(), secret_text(secret.body(), old)?.into())))
        .collect()
}

/// The `secretRef`. It names Argo CD's own Secret if Freshet can read that, and else a new Secret.
fn login(
    application: &Application<'_>,
    url: &str,
    secret: Option<&Object>,
    reader: &mut SpecReader,
    converted: &mut Converted,
) -> Value {
    let is_ssh = url.starts_with("ssh://") || !url.contains("://") && url.contains('@');
    let setting = |name: &str| {
        let mut maps = application.settings("ConfigMap");
        maps.find(|it| it.id().name == name).map_or(&Value::Null, |it| &it.body()["data"])
    };
    let mut keys = secret.map(keys_of).unwrap_or_default();
    let host = url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned));
    let host = host.unwrap_or_else(|| url.split([':', '/']).next().unwrap_or_default().into());
    let authority = entries(setting("argocd-tls-certs-cm")).find(|(name, _)| **name == host);
    keys.extend(authority.map(|(_, certificate)| ("ca.crt".into(), certificate.clone())));
    if is_ssh {
        match given(&setting("argocd-ssh-known-hosts-cm")["ssh_known_hosts"]) {
            _ if !keys.contains_key("identity") => reader.note(
                "repoURL",
                "the input has no SSH key for this repository; set source.secretRef",
            ),
            Some(hosts) => drop(keys.insert("known_hosts".into(), hosts.into())),
            None => reader.note("repoURL", "add the key known_hosts to the source's Secret"),
        }
    }
    for key in UNUSED_KEYS {
        if secret.and_then(|it| secret_text(it.body(), key)).is_some_and(|it| it != "false") {
            reader.note("repoURL", format!("the key {key} of the repository's Secret is not used"));
        }
    }
    match secret.map(Object::id) {
        _ if keys.is_empty() => Value::Null,
        Some(id) if keys.keys().all(|key| SAME_KEYS.contains(&&**key)) => {
            json!({"name": id.name, "namespace": id.namespace})
        }
        id => {
            let own = id.map(|id| &*id.name).into_iter().chain(authority.map(|_| &*host));
            let name = format!("argocd-{}", own.collect::<Vec<_>>().join("-"));
            converted.secrets.insert(name.clone(), keys.into());
            json!({"name": name})
        }
    }
}
