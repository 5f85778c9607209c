//! Converts a GitRepository or an OCIRepository to `spec.source`.

use serde_json::{Value, json};

use super::drop_unsupported;
use crate::import::ImportContext;
use crate::spec_reader::{Refusal, SpecReader};
use crate::tool::FLUX_SOURCES;

/// Keys of Flux's Secrets that Freshet does not read.
const UNUSED_KEYS: [&str; 6] =
    ["bearerToken", "caFile", "certFile", "keyFile", "githubAppID", "githubAppPrivateKey"];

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
    if kind != "GitRepository" && kind != "OCIRepository" {
        return Err(kustomization.note_for(
            "sourceRef.kind",
            "only a GitRepository or an OCIRepository can be imported",
        ));
    }
    let object =
        context.input.find(FLUX_SOURCES, &kind, Some(&namespace), &name).ok_or_else(|| {
            kustomization
                .note_for("sourceRef", format!("{kind} {namespace}/{name} is not in the input"))
        })?;
    let mut reader = SpecReader::of(object, &format!("{kind} {name}: "));
    let mut source =
        if kind == "GitRepository" { git(&mut reader)? } else { oci(&mut reader, &namespace)? };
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
    if reader.peek("provider") == "generic" {
        reader.discard("provider");
    }
    reader.drop_because(
        "provider",
        "Freshet does not log in to cloud providers; put the credentials in a Secret",
    );
    reader.drop_because("timeout", "the fetcher has one timeout for all sources (--fetch-timeout)");
    let mut suspend = false;
    for (field, advice) in [
        ("verify", "Freshet can verify only signatures made with a cosign key"),
        ("include", "a source cannot include another repository"),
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

fn oci(reader: &mut SpecReader, namespace: &str) -> Result<Value, Refusal> {
    let url = reader.required("url")?;
    let repository = url
        .strip_prefix("oci://")
        .ok_or_else(|| reader.note_for("url", "the URL must begin with oci://"))?;
    let (field, value) = match reference(reader, &["digest", "semver", "tag"])? {
        Some(("semver", range)) => ("semver", range),
        Some((_, name)) => ("version", name),
        None => ("version", "latest".into()),
    };
    let mut source = json!({"oci": {"repository": repository, field: value, "plainHttp": reader.flag("insecure")?}});
    if reader.peek("verify.provider") != "notation" && reader.has("verify.secretRef") {
        let keys =
            json!({"name": reader.required("verify.secretRef.name")?, "namespace": namespace});
        source["verify"] = json!({"publicKeySecretRef": keys});
        reader.discard("verify");
    }
    Ok(source)
}
