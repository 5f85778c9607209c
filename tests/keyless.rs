//! Keyless signatures that the real cosign makes, with a Sigstore on loopback.

use std::path::{Path, PathBuf};
use std::process::Command;

use freshet_proto::Digest;
use freshet_testbed::{Origin, Registry, Reply, Sigstore};
use serde_json::{Value, json};

use crate::oci::{oci, open_registry, push, push_with_copied_signature};
use crate::support::{World, app, assert_has, refusal, rendered};

const ISSUER: &str = "https://token.actions.example.com";
const WORKFLOW: &str = "https://git.example.com/acme/app/release.yaml@refs/tags/v1";

struct Signing {
    sigstore: Sigstore,
    registry: Registry,
}

#[derive(Clone, Copy, Debug)]
enum Format {
    Cosign2,
    Cosign3,
}

impl Signing {
    async fn start() -> Self {
        let (sigstore, registry) = (Sigstore::start().await.unwrap(), open_registry().await);
        registry.scratch.write("root.json", sigstore.trusted_root.to_string()).unwrap();
        Self { sigstore, registry }
    }

    /// `command` is that of cosign. Without a log, a timestamp authority dates the signature.
    async fn run(&self, command: &str, format: Format, subject: &str, has_log: bool) {
        let (url, token) = (self.sigstore.url(), Sigstore::identity_token(ISSUER, subject));
        let services = match format {
            Format::Cosign2 => {
                let dating = if has_log {
                    "--rekor-url=URL"
                } else {
                    "--tlog-upload=false --timestamp-server-url=URL/api/v1/timestamp"
                };
                format!(
                    "--use-signing-config=false --new-bundle-format=false --insecure-skip-verify --fulcio-url=URL {dating}"
                )
            }
            Format::Cosign3 => {
                let service = |path| json!([{"url": format!("{url}{path}"), "majorApiVersion": 1, "validFor": {"start": "2020-01-01T00:00:00Z"}, "operator": "test"}]);
                let mut config = json!({"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json", "caUrls": service("")});
                let (name, path) =
                    if has_log { ("rekorTlog", "") } else { ("tsa", "/api/v1/timestamp") };
                config[format!("{name}Urls")] = service(path);
                config[format!("{name}Config")] = json!({"selector": "ANY"});
                self.registry.scratch.write("signing.json", config.to_string()).unwrap();
                "--signing-config=signing.json --trusted-root=root.json".into()
            }
        };
        let words =
            format!("{command} --yes --identity-token={token} {}", services.replace("URL", &url));
        self.registry.client("cosign", &words).await.unwrap();
    }

    async fn sign(&self, format: Format, subject: &str) {
        self.run("sign --allow-http-registry HOST/team/app:v1", format, subject, true).await;
    }

    /// The keys of a Secret that has the trusted root, without the part `left_out`.
    fn root(&self, left_out: &str) -> Value {
        let mut root = self.sigstore.trusted_root.clone();
        root.as_object_mut().unwrap().remove(left_out);
        json!({"trusted_root.json": format!("\u{feff}{root}\r\n")})
    }
}

fn verified(mut spec: Value, issuer: &str, subject: &str) -> Value {
    spec["source"]["verify"]["keyless"] = json!([{"issuer": issuer, "subject": subject}]);
    spec["source"]["verify"]["trustedRootSecretRef"] = json!({"name": "login"});
    spec
}

#[tokio::test]
async fn an_artifact_needs_a_signature_of_the_named_signer_under_the_trusted_root() {
    let (signing, other) = (Signing::start().await, Sigstore::start().await.unwrap());
    let (registry, root) = (&signing.registry, signing.root(""));
    let spec = |issuer, subject| verified(oci(registry, "version", "v1"), issuer, subject);
    let acme = spec(ISSUER, "^https://git.example.com/acme/");
    for format in [Format::Cosign2, Format::Cosign3] {
        let value = format!("{format:?}");
        push(registry, "v1", &value).await;
        assert_has(
            refusal(&acme, &root, &[]).await,
            "is not signed by any signer in verify.keyless",
        );
        signing.sign(format, "mallory@example.com").await;
        assert_has(refusal(&acme, &root, &[]).await, r#"but by the subject "mallory@example.com""#);
        signing.sign(format, WORKFLOW).await;
        assert_eq!(rendered(&acme, &root).await, [format!("app={value}")]);
        assert_has(refusal(&spec("https://token.actions", WORKFLOW), &root, &[]).await, ISSUER);

        let both = format!("{}\n{}\n", other.trusted_root, signing.sigstore.trusted_root);
        assert_eq!(rendered(&acme, &json!({"trusted_root.json": both})).await.len(), 1);

        // Each part of the root counts, and the built-in root knows none of them.
        for part in ["certificateAuthorities", "ctlogs", "tlogs"] {
            let mut mixed = signing.sigstore.trusted_root.clone();
            mixed[part] = other.trusted_root[part].clone();
            assert_has(
                refusal(&acme, &json!({"trusted_root.json": mixed.to_string()}), &[]).await,
                "trusted root",
            );
        }
        let mut public = acme.clone();
        public["source"]["verify"]["trustedRootSecretRef"] = Value::Null;
        assert_has(refusal(&public, &root, &[]).await, "trusted root");

        let tag_end = if matches!(format, Format::Cosign2) { ".sig" } else { "" };
        push_with_copied_signature(registry, &format!("forged {value}"), tag_end).await;
        assert_has(refusal(&acme, &root, &[]).await, "is not signed by any signer");
    }
    push(registry, "v1", "attested").await;
    registry.scratch.write("report.json", "{}").unwrap();
    let attest = "attest --allow-http-registry --predicate=report.json HOST/team/app:v1";
    signing.run(attest, Format::Cosign3, WORKFLOW, true).await;
    assert_has(refusal(&acme, &root, &[]).await, "an attestation, which is no signature");

    assert_has(
        refusal(&acme, &json!({"trusted_root.json": "{}"}), &[]).await,
        "is not a Sigstore trusted root",
    );
    assert_has(refusal(&acme, &json!({"root": "{}"}), &[]).await, "no key trusted_root.json");
    assert_has(refusal(&spec(ISSUER, "^("), &root, &[]).await, "not a valid regular expression");
}

#[tokio::test]
async fn a_timestamp_stands_in_for_the_log_only_under_a_root_that_has_no_log() {
    let signing = Signing::start().await;
    let spec = verified(oci(&signing.registry, "version", "v1"), ISSUER, WORKFLOW);
    for format in [Format::Cosign2, Format::Cosign3] {
        push(&signing.registry, "v1", &format!("{format:?}")).await;
        signing.run("sign --allow-http-registry HOST/team/app:v1", format, WORKFLOW, false).await;
        assert_eq!(rendered(&spec, &signing.root("tlogs")).await, [format!("app={format:?}")]);
        assert_has(
            refusal(&spec, &signing.root(""), &[]).await,
            "has no entry of a transparency log",
        );
    }
}

#[tokio::test]
async fn checksums_are_held_to_a_keyless_bundle() {
    let (signing, origin) = (Signing::start().await, Origin::start().await.unwrap());
    let publish = |value| {
        let sums = format!("{}  app.yaml\n", Digest::of(app(value)).hex());
        origin.put("/app.yaml", app(value));
        origin.put("/SUMS", &*sums);
        signing.registry.scratch.write("SUMS", sums).unwrap();
    };
    let spec = json!({"source": {"http": {"url": origin.url("/app.yaml")}, "verify": {"checksums": "SUMS"}}});
    let spec = verified(spec, ISSUER, "alice@example.com");
    for (format, name) in
        [(Format::Cosign2, "SUMS.bundle"), (Format::Cosign3, "SUMS.sigstore.json")]
    {
        publish("one");
        signing
            .run(&format!("sign-blob --bundle={name} SUMS"), format, "alice@example.com", true)
            .await;
        origin.put(
            &format!("/{name}"),
            std::fs::read(signing.registry.scratch.path().join(name)).unwrap(),
        );
        assert_eq!(rendered(&spec, &signing.root("")).await, ["app=one"]);
        publish("forged");
        assert_has(refusal(&spec, &signing.root(""), &[]).await, "does not match the content");
        origin.reply(&format!("/{name}"), Reply::status(404));
    }
}

#[tokio::test]
async fn what_another_signer_has_let_through_is_not_taken_from_the_cache() {
    let (world, signing) = (World::new().await, Signing::start().await);
    push(&signing.registry, "v1", "one").await;
    signing.sign(Format::Cosign3, WORKFLOW).await;
    world.secret("login", &signing.root("")).await;
    let spec = |subject| verified(oci(&signing.registry, "version", "v1"), ISSUER, subject);
    world.declare("app", &spec(WORKFLOW)).await;
    world.delivers("app", "one").await;
    world.declare("app", &spec("alice@example.com")).await;
    assert_has(world.condition("app", "Fetched", "InvalidSignature").await, WORKFLOW);
    assert_eq!(world.value("app").await, "one");
}

/// The folder of published bundles that comes with the source of `sigstore-verify`.
async fn published_bundles() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--frozen", "--format-version=1", "--filter-platform=host-tuple"]);
    let printed = freshet_testbed::run(cargo, "").await.unwrap().success().unwrap();
    let metadata: Value = serde_json::from_str(&printed).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == "sigstore-verify").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("test_data/bundles")
}

/// The signed file is no list of checksums, so a signature that passes shows as the next error.
#[tokio::test]
async fn a_signature_of_the_public_sigstore_passes_under_the_built_in_root() {
    let (folder, origin) = (published_bundles().await, Origin::start().await.unwrap());
    let published = |name: &str| std::fs::read(folder.join(name)).unwrap();
    origin.put("/app.yaml", app("one"));
    origin.put("/SUMS", published("cosign-v3-blob.txt"));
    origin.put("/SUMS.sigstore.json", published("cosign-v3-blob.sigstore.json"));
    for (subject, cause) in [
        ("^.+@", "SUMS has no SHA-256 for app.yaml"),
        ("^https://github.com/acme/", "but by the subject"),
    ] {
        let signer = json!({"issuer": "https://github.com/login/oauth", "subject": subject});
        let source = json!({"http": {"url": origin.url("/app.yaml")}, "verify": {"checksums": "SUMS", "keyless": [signer]}});
        assert_has(refusal(&json!({"source": source}), &json!({}), &[]).await, cause);
    }
}
