//! From a GitRepository or an OCIRepository to a source.

use serde_json::{Value, json};

use super::drop_essential;
use crate::draft::{Draft, Refusal};
use crate::import::Setting;
use crate::tool::FLUX_SOURCES;

/// Keys of Flux's Secrets that are none of Freshet's.
const FOREIGN_KEYS: [&str; 6] =
    ["bearerToken", "caFile", "certFile", "keyFile", "githubAppID", "githubAppPrivateKey"];

/// Also whether the Component must begin suspended.
pub(super) fn of(
    namespace: &str,
    kustomization: &mut Draft,
    setting: &Setting<'_>,
) -> Result<(Value, bool), Refusal> {
    kustomization.discard("sourceRef.apiVersion");
    let (kind, name) =
        (kustomization.required("sourceRef.kind")?, kustomization.required("sourceRef.name")?);
    let namespace = kustomization.text("sourceRef.namespace")?.unwrap_or_else(|| namespace.into());
    if kind != "GitRepository" && kind != "OCIRepository" {
        return Err(kustomization
            .about("sourceRef.kind", "only a GitRepository or an OCIRepository can be imported"));
    }
    let object =
        setting.stock.find(FLUX_SOURCES, &kind, Some(&namespace), &name).ok_or_else(|| {
            kustomization
                .about("sourceRef", format!("{kind} {namespace}/{name} is not in the input"))
        })?;
    let mut draft = Draft::of(object, &format!("{kind} {name}: "));
    let mut source =
        if kind == "GitRepository" { git(&mut draft)? } else { oci(&mut draft, &namespace)? };
    source["interval"] = json!(draft.duration("interval")?);

    let secret = match draft.text("secretRef.name")? {
        None => draft.text("certSecretRef.name")?,
        secret => secret,
    };
    draft.drop_because(
        "certSecretRef",
        "a source has one Secret; put its keys into that of secretRef",
    );
    if let Some(secret) = secret {
        let keys = setting.stock.keys_of_secret(&namespace, &secret).unwrap_or_default();
        for key in keys.iter().filter(|key| FOREIGN_KEYS.contains(key)) {
            draft.note("secretRef", format!("the key {key} of its Secret is not used"));
        }
        source["secretRef"] = json!({"name": secret, "namespace": namespace});
    }
    if draft.peek("provider") == "generic" {
        draft.discard("provider");
    }
    draft.drop_because("provider", "a cloud's login must be kept in a Secret");
    draft.drop_because("timeout", "the fetcher has one for all sources");
    let mut suspend = false;
    for (field, advice) in [
        ("verify", "only a signature by a key of cosign can be checked"),
        ("ignore", "every manifest under the path is applied"),
        ("include", "a source is one repository"),
        ("recurseSubmodules", "submodules are left out"),
        ("layerSelector", "every layer is used"),
        ("ref.semverFilter", "every tag in the range counts"),
        ("suspend", "a source is always followed"),
    ] {
        suspend |= drop_essential(&mut draft, field, advice);
    }
    kustomization.notes.extend(draft.finish());
    Ok((source, suspend))
}

/// Of `fields`, in Flux's order of precedence, the first that is set.
fn reference(
    draft: &mut Draft,
    fields: &[&'static str],
) -> Result<Option<(&'static str, String)>, Refusal> {
    let mut found = None;
    for field in fields {
        let path = format!("ref.{field}");
        if let Some((first, _)) = found {
            draft.drop_because(&path, &format!("as in Flux, ref.{first} goes before it"));
        } else {
            found = draft.text(&path)?.map(|value| (*field, value));
        }
    }
    Ok(found)
}

fn git(draft: &mut Draft) -> Result<Value, Refusal> {
    let url = draft.required("url")?;
    let is_fit = url::Url::parse(&url).is_ok_and(|url| {
        url.password().is_none()
            && (url.scheme() == "ssh" || url.scheme() == "https" && url.username().is_empty())
    });
    if !is_fit {
        return Err(draft.about("url", "it must be https or ssh, with the credentials in a Secret"));
    }
    let (field, value) = match reference(draft, &["commit", "name", "semver", "tag", "branch"])? {
        Some(("semver", range)) => ("semver", range),
        Some((_, name)) => ("ref", name),
        None => ("ref", "master".into()),
    };
    Ok(json!({"git": {"url": url, field: value}}))
}

fn oci(draft: &mut Draft, namespace: &str) -> Result<Value, Refusal> {
    let url = draft.required("url")?;
    let repository = url
        .strip_prefix("oci://")
        .ok_or_else(|| draft.about("url", "it must begin with oci://"))?;
    let (field, value) = match reference(draft, &["digest", "semver", "tag"])? {
        Some(("semver", range)) => ("semver", range),
        Some((_, name)) => ("version", name),
        None => ("version", "latest".into()),
    };
    let mut source = json!({"oci": {"repository": repository, field: value, "plainHttp": draft.flag("insecure")?}});
    if draft.peek("verify.provider") != "notation" && draft.has("verify.secretRef") {
        let keys =
            json!({"name": draft.required("verify.secretRef.name")?, "namespace": namespace});
        source["verify"] = json!({"publicKeySecretRef": keys});
        draft.discard("verify");
    }
    Ok(source)
}
