//! Converts a source of Flux to `spec.source`.

mod artifact;
mod identity;
mod verify;

use freshet_manifest::Object;
use serde_json::{Value, json};

use self::identity::identity;
pub(super) use self::verify::verification;
use crate::fields::{below, clean_path, namespace_of};
use crate::import::{ImportContext, refuse_login_in};
use crate::spec_reader::{Refusal, SpecReader};
use crate::tool::{FLUX_SOURCE_KINDS, FLUX_SOURCES};

/// Keys of Flux's Secrets that Freshet does not read.
const UNUSED_KEYS: [&str; 4] = ["bearerToken", "caFile", "certFile", "keyFile"];
/// The layers that are the whole content of an artifact.
const CONTENT_LAYERS: [&str; 2] = [
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/vnd.cncf.flux.content.v1.tar+gzip",
];

/// What a Flux source means for the Component.
pub(super) struct FluxSource {
    /// `spec.source`.
    pub source: Value,
    /// The patterns of the files that Flux leaves out, one on each line.
    pub ignore: String,
    /// Where that source has what the old object reads.
    pub path: String,
}

/// Converts the source that `field` names. The old object is in `namespace`, and reads `path`.
pub(super) fn of(
    namespace: &str,
    field: &str,
    path: String,
    old: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<FluxSource, Refusal> {
    if old.peek(&format!("{field}.kind")) == "ExternalArtifact" {
        return artifact::of(namespace, field, &path, old, context);
    }
    let (object, mut reader) = referenced(namespace, field, old, context)?;
    let converted = convert(object, path, &mut reader, context)?;
    old.absorb(reader);
    Ok(converted)
}

/// Takes the reference at `field`, and returns its kind, namespace and name.
fn take_reference(
    namespace: &str,
    field: &str,
    old: &mut SpecReader,
) -> Result<[String; 3], Refusal> {
    let at = |name: &str| format!("{field}.{name}");
    old.discard(&at("apiVersion"));
    let namespace = old.text(&at("namespace"))?.unwrap_or_else(|| namespace.into());
    Ok([old.required(&at("kind"))?, namespace, old.required(&at("name"))?])
}

/// The source that `field` names, and a reader for its spec.
pub(super) fn referenced<'a>(
    namespace: &str,
    field: &str,
    old: &mut SpecReader,
    context: &ImportContext<'a>,
) -> Result<(&'a Object, SpecReader), Refusal> {
    let [kind, namespace, name] = take_reference(namespace, field, old)?;
    if !FLUX_SOURCE_KINDS.contains(&&*kind) {
        return Err(
            old.note_for(&format!("{field}.kind"), "this kind of source cannot be imported")
        );
    }
    let advice =
        if name == "flux-system" { "; for a folder, pass its URL with --repository" } else { "" };
    let absent =
        || old.note_for(field, format!("{kind} {namespace}/{name} is not in the input{advice}"));
    let object =
        context.input.find(FLUX_SOURCES, &kind, Some(&namespace), &name).ok_or_else(absent)?;
    Ok((object, SpecReader::of(object, &format!("{kind} {name}: "))))
}

fn convert(
    object: &Object,
    mut path: String,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<FluxSource, Refusal> {
    let (kind, namespace) = (&*object.id().kind, namespace_of(object.id()));
    let mut source = match kind {
        "GitRepository" => git(reader)?,
        "OCIRepository" => oci(reader)?,
        "HelmRepository" => helm(reader)?,
        _ => bucket(reader, &mut path)?,
    };
    source["verify"] = verification(reader, kind, namespace)?;
    source["interval"] = json!(reader.duration("interval")?);

    let secret = match reader.text("secretRef.name")? {
        None => reader.text("certSecretRef.name")?,
        secret => secret,
    };
    reader.drop_because(
        "certSecretRef",
        "a source can have only one Secret; add this Secret's keys to the Secret of secretRef",
    );
    if let Some(secret) = secret {
        let keys = context.input.keys_of_secret(namespace, &secret).unwrap_or_default();
        for key in keys.iter().filter(|key| UNUSED_KEYS.contains(key)) {
            reader.note("secretRef", format!("the key {key} of its Secret is not used"));
        }
        source["secretRef"] = json!({"name": secret, "namespace": namespace});
    }
    source["identity"] = identity(reader, &source, namespace, context)?;
    reader.drop_because("timeout", "the fetcher has one timeout for all sources (--fetch-timeout)");
    let layer = reader.peek("layerSelector.mediaType").as_str();
    if layer.is_none_or(|it| CONTENT_LAYERS.contains(&it)) {
        reader.discard("layerSelector");
    }
    for (field, advice) in [
        ("include", "a source cannot include another repository"),
        ("layerSelector", "every layer is used"),
        ("ref.semverFilter", "Freshet considers every tag in the semver range"),
        ("suspend", "a source cannot be suspended separately from its Component"),
    ] {
        reader.drop_unsupported(field, advice);
    }
    Ok(FluxSource { source, ignore: reader.text("ignore")?.unwrap_or_default(), path })
}

/// The first of `fields` that is set under `ref`. List them in Flux's order of precedence.
fn reference(
    reader: &mut SpecReader,
    fields: &[&'static str],
) -> Result<Option<(&'static str, String)>, Refusal> {
    let mut found = None;
    for field in fields {
        let path = format!("ref.{field}");
        if let Some((first, _)) = found {
            reader.drop_because(&path, &format!("as in Flux, ref.{first} takes precedence"));
        } else {
            found = reader.text(&path)?.map(|value| (*field, value));
        }
    }
    Ok(found)
}

fn git(reader: &mut SpecReader) -> Result<Value, Refusal> {
    let url = reader.required("url")?;
    refuse_login_in(&url, "url", reader)?;
    if !["https://", "ssh://", "${"].iter().any(|start| url.starts_with(start)) {
        return Err(reader.note_for("url", "the URL must be https or ssh"));
    }
    let (field, value) = match reference(reader, &["commit", "name", "semver", "tag", "branch"])? {
        Some(("semver", range)) => ("semver", range),
        Some((_, name)) => ("ref", name),
        None => ("ref", "master".into()),
    };
    let value = Some(value).filter(|name| name != "HEAD");
    let submodules = reader.take::<bool>("recurseSubmodules")?;
    Ok(json!({"git": {"url": url, field: value, "submodules": submodules}}))
}

fn oci(reader: &mut SpecReader) -> Result<Value, Refusal> {
    let url = reader.required("url")?;
    let repository = url
        .strip_prefix("oci://")
        .ok_or_else(|| reader.note_for("url", "the URL must begin with oci://"))?;
    let (field, value) = match reference(reader, &["digest", "semver", "tag"])? {
        Some(("semver", range)) => ("semver", range),
        Some((_, name)) => ("version", name),
        None => ("version", "latest".into()),
    };
    Ok(
        json!({"oci": {"repository": repository, field: value, "plainHttp": reader.flag("insecure")?}}),
    )
}

fn helm(reader: &mut SpecReader) -> Result<Value, Refusal> {
    let url = reader.required("url")?;
    refuse_login_in(&url, "url", reader)?;
    reader.discard("type");
    reader.drop_because("passCredentials", "credentials go only to the repository's own host");
    Ok(json!({"helm": {"repository": url, "plainHttp": reader.flag("insecure")?}}))
}

/// Flux keeps the prefix in the paths of the files, and Freshet does not. So `path` loses the prefix.
fn bucket(reader: &mut SpecReader, path: &mut String) -> Result<Value, Refusal> {
    let scheme = match reader.peek("provider").as_str() {
        Some("gcp") => "gs",
        Some("azure") => "az",
        _ => "s3",
    };
    let mut url = format!("{scheme}://{}", reader.required("bucketName")?);
    if let Some(prefix) = reader.text("prefix")? {
        let (folder, wanted) = (clean_path(&prefix), clean_path(path));
        let inside = below(&folder, &wanted).or(below(&wanted, &folder).map(|_| ""));
        match inside.filter(|_| !reader.has("ignore")) {
            Some(inside) => (url, *path) = (format!("{url}/{folder}"), inside.into()),
            // The folder lies within the prefix, so the prefix leaves nothing of it out.
            None if wanted.starts_with(&prefix) => {}
            None => reader.hold("prefix", "not carried over: the whole bucket would be read"),
        }
    }
    let (host, is_plain) = (reader.required("endpoint")?, reader.flag("insecure")?);
    let endpoint = match &*host {
        "s3.amazonaws.com" => None,
        _ if scheme == "gs" => None,
        url if url.contains("://") => Some(url.to_owned()),
        host => Some(format!("{}://{host}", if is_plain { "http" } else { "https" })),
    };
    Ok(json!({"bucket": {"url": url, "endpoint": endpoint, "region": reader.text("region")?}}))
}
