//! Converts the `verify` of a Flux source.

use serde_json::{Value, json};

use crate::spec_reader::{Refusal, SpecReader};

/// Takes `verify` from the reader. If Freshet cannot check the same, the result is null, and the
/// Component is suspended.
pub fn verification(
    reader: &mut SpecReader,
    kind: &str,
    namespace: &str,
) -> Result<Value, Refusal> {
    let verify = take_supported(reader, kind, namespace)?;
    reader.drop_unsupported(
        "verify",
        "Freshet verifies the signatures of Git and of cosign, and not those of Notation",
    );
    Ok(verify)
}

fn take_supported(reader: &mut SpecReader, kind: &str, namespace: &str) -> Result<Value, Refusal> {
    let secret = |field: &str| {
        let name = reader.peek(&format!("verify.{field}.name")).as_str()?;
        Some(json!({"name": name, "namespace": namespace}))
    };
    let signers = reader.peek("verify.matchOIDCIdentity").as_array().filter(|all| !all.is_empty());
    let verify = match (secret("secretRef"), signers) {
        _ if reader.peek("verify.provider") == "notation" => return Ok(Value::Null),
        (Some(keys), _) if kind == "GitRepository" => {
            let signed = match reader.peek("verify.mode").as_str() {
                None | Some("head" | "HEAD") => "Commit",
                Some("Tag") => "Tag",
                Some("TagAndHEAD") => "TagAndCommit",
                Some(_) => return Err(reader.note_for("verify.mode", "this mode is not known")),
            };
            json!({"publicKeySecretRef": keys, "signed": signed})
        }
        (Some(keys), _) => json!({"publicKeySecretRef": keys}),
        (None, Some(signers)) => {
            let signer = |it: &Value| json!({"issuer": anchored(&it["issuer"]), "subject": anchored(&it["subject"])});
            let keyless: Vec<_> = signers.iter().map(signer).collect();
            json!({"keyless": keyless, "trustedRootSecretRef": secret("trustedRootSecretRef")})
        }
        (None, None) if kind == "OCIRepository" && reader.has("verify") => {
            reader.note("verify", "as in Flux, anyone's keyless signature passes; name the signer");
            json!({"keyless": [{"issuer": "^.*", "subject": "^.*"}]})
        }
        (None, None) => return Ok(Value::Null),
    };
    reader.discard("verify");
    Ok(verify)
}

/// Flux's expressions may match anywhere. Freshet's match from the start.
fn anchored(expression: &Value) -> String {
    match expression.as_str().unwrap_or_default() {
        anchored if anchored.starts_with('^') => anchored.into(),
        other => format!("^.*(?:{other})"),
    }
}
