//! Converts a GitRepository, an OCIRepository or a Bucket to `spec.source`.

mod identity;
mod verify;

use serde_json::{Value, json};

use self::identity::identity;
use self::verify::verification;
use super::drop_unsupported;
use crate::import::ImportContext;
use crate::spec_reader::{Refusal, SpecReader};
use crate::tool::{FLUX_SOURCE_KINDS, FLUX_SOURCES};

/// Keys of Flux's Secrets that Freshet does not read.
const UNUSED_KEYS: [&str; 4] = ["bearerToken", "caFile", "certFile", "keyFile"];

/// What a Flux source means for the Component.
pub(super) struct FluxSource {
    /// `spec.source`.
    pub source: Value,
    /// The patterns of the files that Flux leaves out, one on each line.
    pub ignore: String,
    /// Whether the Component must start suspended.
    pub suspend: bool,
}

pub(super) fn of(
    namespace: &str,
    kustomization: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<FluxSource, Refusal> {
    kustomization.discard("sourceRef.apiVersion");
    let (kind, name) =
        (kustomization.required("sourceRef.kind")?, kustomization.required("sourceRef.name")?);
    let namespace = kustomization.text("sourceRef.namespace")?.unwrap_or_else(|| namespace.into());
    if !FLUX_SOURCE_KINDS.contains(&&*kind) {
        return Err(kustomization.note_for(
            "sourceRef.kind",
            "only a GitRepository, an OCIRepository or a Bucket can be imported",
        ));
    }
    let object =
        context.input.find(FLUX_SOURCES, &kind, Some(&namespace), &name).ok_or_else(|| {
            kustomization
                .note_for("sourceRef", format!("{kind} {namespace}/{name} is not in the input"))
        })?;
    let mut reader = SpecReader::of(object, &format!("{kind} {name}: "));
    let mut source = match &*kind {
        "GitRepository" => git(&mut reader)?,
        "OCIRepository" => oci(&mut reader)?,
        _ => bucket(&mut reader)?,
    };
    source["verify"] = verification(&mut reader, &kind, &namespace)?;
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
        let keys = context.input.keys_of_secret(&namespace, &secret).unwrap_or_default();
        for key in keys.iter().filter(|key| UNUSED_KEYS.contains(key)) {
            reader.note("secretRef", format!("the key {key} of its Secret is not used"));
        }
        source["secretRef"] = json!({"name": secret, "namespace": namespace});
    }
    source["identity"] = identity(&mut reader, &source, &namespace, context)?;
    reader.drop_because("timeout", "the fetcher has one timeout for all sources (--fetch-timeout)");
    let mut suspend = false;
    for (field, advice) in [
        (
            "verify",
            "Freshet verifies Git signatures, and cosign signatures with a key or a named signer",
        ),
        ("include", "a source cannot include another repository"),
        (
            "prefix",
            "the whole bucket would be read; add the prefix to the bucket's url, and remove it from path",
        ),
        ("layerSelector", "every layer is used"),
        ("ref.semverFilter", "Freshet considers every tag in the semver range"),
        ("suspend", "a source cannot be suspended separately from its Component"),
    ] {
        suspend |= drop_unsupported(&mut reader, field, advice);
    }
    let ignore = reader.text("ignore")?.unwrap_or_default();
    kustomization.notes.extend(reader.finish());
    Ok(FluxSource { source, ignore, suspend })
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
    let is_fit = url::Url::parse(&url).is_ok_and(|url| {
        // Azure DevOps puts the organization there. On another host, the user may be a token.
        let has_no_login = url.username().is_empty() || url.host_str() == Some("dev.azure.com");
        url.password().is_none()
            && (url.scheme() == "ssh" || url.scheme() == "https" && has_no_login)
    });
    if !is_fit {
        return Err(reader
            .note_for("url", "the URL must be https or ssh, with the credentials in a Secret"));
    }
    let (field, value) = match reference(reader, &["commit", "name", "semver", "tag", "branch"])? {
        Some(("semver", range)) => ("semver", range),
        Some((_, name)) => ("ref", name),
        None => ("ref", "master".into()),
    };
    let submodules = reader.take::<bool>("recurseSubmodules")?.filter(|fetches| !fetches);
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

fn bucket(reader: &mut SpecReader) -> Result<Value, Refusal> {
    let scheme = match reader.peek("provider").as_str() {
        Some("gcp") => "gs",
        Some("azure") => "az",
        _ => "s3",
    };
    let url = format!("{scheme}://{}", reader.required("bucketName")?);
    let (host, is_plain) = (reader.required("endpoint")?, reader.flag("insecure")?);
    let endpoint = match &*host {
        "s3.amazonaws.com" => None,
        _ if scheme == "gs" => None,
        url if url.contains("://") => Some(url.to_owned()),
        host => Some(format!("{}://{host}", if is_plain { "http" } else { "https" })),
    };
    Ok(json!({"bucket": {"url": url, "endpoint": endpoint, "region": reader.text("region")?}}))
}
