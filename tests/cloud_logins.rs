//! Workload identity and the clouds' keys, with tokens of a real API server and clouds on loopback.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::cloud::{
    ACCOUNT_KEY, ACR, ARTIFACT_REGISTRY, BLOB_STORAGE, Cloud, ECR, GOOGLE_ACCOUNT, PUBLIC_ECR, ROLE,
};
use crate::support::{RsaKey, World, app, assert_has, eventually, render_with};
use crate::tenants::grant;

const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";

fn artifact(host: &str) -> Value {
    json!({"oci": {"repository": format!("{host}/app"), "version": "v1"}})
}

fn bucket(scheme: &str) -> Value {
    let endpoint = (scheme == "az").then(|| format!("https://{BLOB_STORAGE}"));
    json!({"bucket": {"url": format!("{scheme}://manifests/app"), "endpoint": endpoint}})
}

fn as_puller(mut source: Value, provider: &str) -> Value {
    source["identity"] = json!({"provider": provider, "serviceAccountName": "puller"});
    source["interval"] = "1s".into();
    json!({"source": source})
}

/// Creates the ServiceAccount `puller`, with the annotations of every cloud and with `more`.
async fn puller(world: &World, namespace: &str, more: &[(&str, &str)]) {
    let mut annotations = json!({
        ROLE_ANNOTATION: ROLE,
        "azure.workload.identity/client-id": "client",
        "azure.workload.identity/tenant-id": "tenant",
    });
    for (key, value) in more {
        annotations[key] = (*value).into();
    }
    let metadata = json!({"name": "puller", "namespace": namespace, "annotations": annotations});
    world.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})).await;
}

async fn trusting_world() -> (Cloud, World) {
    let cloud = Cloud::start().await;
    let world = World::with(cloud.flags()).await;
    cloud.state().trusted = format!("system:serviceaccount:{}:puller", world.namespace);
    (cloud, world)
}

fn token_requests(world: &World) -> Vec<Option<String>> {
    let entries = world.audit.entries().unwrap().into_iter();
    entries
        .filter(|it| it.uri.contains("/token") && it.code == 201)
        .map(|it| it.impersonated)
        .collect()
}

/// Takes each source of one cloud through a refusal, expiry, revocation and throttling.
async fn logs_in(provider: &str, sources: &[Value], annotations: &[(&str, &str)], refusal: &str) {
    let (cloud, world) = trusting_world().await;
    let trusted = std::mem::take(&mut cloud.state().trusted);
    cloud.state().lifetime = Duration::from_secs(5);
    puller(&world, &world.namespace, annotations).await;
    let names: Vec<_> = (0..sources.len()).map(|index| format!("app{index}")).collect();
    for (name, source) in names.iter().zip(sources) {
        let mut spec = as_puller(source.clone(), provider);
        spec["targetNamespace"] = world.new_namespace(name).await.into();
        world.declare(name, &spec).await;
        assert_has(world.condition(name, "Fetched", "Unauthorized").await, refusal);
    }
    cloud.state().trusted = trusted;
    let deliver = async |value: &str| {
        cloud.state().content = app(value);
        for name in &names {
            world.invalidate(name).await;
            let path = world.path("configmaps", &format!("{}/app", world.unique(name)));
            world.until(&path, |map| map["data"]["value"] == value).await;
            world.condition(name, "Ready", "Ready").await;
        }
    };
    deliver("one").await;

    let audit = world.settle(&names[0]).await;
    let before = cloud.state().issued.clone();
    let is_renewed =
        async || cloud.state().issued.iter().all(|(purpose, count)| *count > before[purpose]);
    eventually("a renewal of every token", is_renewed).await;
    assert_eq!(audit.requests().unwrap(), [""; 0], "a renewal is no change");

    cloud.state().lifetime = Duration::from_hours(1);
    cloud.state().tokens.clear();
    deliver("two").await;

    cloud.state().throttles = true;
    cloud.state().tokens.clear();
    for name in &names {
        assert_has(world.condition(name, "Fetched", "RateLimited").await, "is throttling");
    }
    assert!(!world.logs().contains("hunter2") && !world.logs().contains("eyJ"));
}

#[tokio::test]
async fn aws_gives_a_role_for_its_registries_and_its_buckets() {
    logs_in("aws", &[artifact(ECR), artifact(PUBLIC_ECR), bucket("s3")], &[], "its trust policy")
        .await;
}

#[tokio::test]
async fn google_takes_a_token_of_gke_with_no_annotation() {
    logs_in("gcp", &[artifact(ARTIFACT_REGISTRY), bucket("gs")], &[], "this cluster's issuer")
        .await;
}

#[tokio::test]
async fn google_takes_a_token_of_another_cluster_for_a_service_account() {
    let pool = "projects/1/locations/global/workloadIdentityPools/p/providers/c";
    let annotations = [
        ("freshet.dev/gcp-workload-identity-provider", pool),
        ("iam.gke.io/gcp-service-account", GOOGLE_ACCOUNT),
    ];
    logs_in("gcp", &[bucket("gs")], &annotations, "Google STS refused").await;
}

#[tokio::test]
async fn azure_gives_tokens_for_its_registries_and_its_containers() {
    logs_in("azure", &[artifact(ACR), bucket("az")], &[], "no federated credential").await;
}

#[tokio::test]
async fn a_tenant_needs_the_right_to_the_token_and_shares_no_fetch() {
    let (cloud, world) = trusting_world().await;
    let spec = as_puller(artifact(ECR), "aws");
    world.declare("app", &spec).await;
    assert_has(world.condition("app", "Fetched", "NotFound").await, "ServiceAccount");
    puller(&world, &world.namespace, &[(ROLE_ANNOTATION, "")]).await;
    assert_has(world.condition("app", "Fetched", "InvalidCredentials").await, ROLE_ANNOTATION);
    puller(&world, &world.namespace, &[]).await;
    world.delivers("app", "one").await;

    // The same spec and the same role, in a namespace that the role does not trust.
    let tenant = world.new_namespace("tenant").await;
    let name = format!("{tenant}/app");
    puller(&world, &tenant, &[]).await;
    grant(&world, &tenant, "default", &["configmaps", "serviceaccounts"]).await;
    world.declare(&name, &spec).await;
    world.status_has(&name, "serviceaccounts/token").await;
    assert_eq!(token_requests(&world), [None]);
    grant(&world, &tenant, "default", &["configmaps", "serviceaccounts", "serviceaccounts/token"])
        .await;
    assert_has(
        world.condition(&name, "Fetched", "Unauthorized").await,
        &format!("{tenant}/puller"),
    );
    assert!(!world.kube.exists(&world.path("configmaps", &name)).await.unwrap());
    assert_eq!(
        token_requests(&world),
        [None, Some(format!("system:serviceaccount:{tenant}:default"))]
    );

    // Another account of the same namespace does not get the fetch of one that may have the token.
    cloud.state().trusted = format!("system:serviceaccount:{tenant}:puller");
    world.invalidate(&name).await;
    world.delivers(&name, "one").await;
    grant(&world, &tenant, "other", &["configmaps", "serviceaccounts"]).await;
    let mut other = spec.clone();
    other["serviceAccountName"] = "other".into();
    world.declare(&format!("{tenant}/other"), &other).await;
    let refused = world.status_has(&format!("{tenant}/other"), "serviceaccounts/token").await;
    assert!(refused["status"]["availableRevision"].is_null());

    // The cloud's token for the old role is not used for a new one.
    puller(&world, &world.namespace, &[(ROLE_ANNOTATION, "arn:aws:iam::1:role/other")]).await;
    assert_has(world.condition("app", "Fetched", "Unauthorized").await, "role/other");
    assert_eq!(world.value("app").await, "one");
}

#[tokio::test]
async fn a_token_goes_to_no_host_but_its_own_clouds() {
    let (cloud, world) = trusting_world().await;
    puller(&world, &world.namespace, &[]).await;
    let elsewhere = |scheme| json!({"bucket": {"url": format!("{scheme}://manifests"), "endpoint": "https://elsewhere.test"}});
    let cases = [
        ("aws", artifact("elsewhere.test")),
        ("aws", artifact(ACR)),
        ("gcp", artifact(ECR)),
        ("azure", artifact(ARTIFACT_REGISTRY)),
        ("aws", elsewhere("s3")),
        ("gcp", elsewhere("gs")),
        ("azure", elsewhere("az")),
        ("aws", bucket("gs")),
    ];
    for (index, (provider, source)) in cases.into_iter().enumerate() {
        world.declare(&format!("app{index}"), &as_puller(source, provider)).await;
        world.condition(&format!("app{index}"), "Fetched", "InvalidSource").await;
    }
    assert_eq!(cloud.origin.take_log().len(), 0);

    cloud.state().realm = Some("https://elsewhere.test/token".into());
    world.declare("app", &as_puller(artifact(ARTIFACT_REGISTRY), "gcp")).await;
    assert_has(world.condition("app", "Fetched", "OriginError").await, "realm is on another host");
    assert!(
        cloud
            .origin
            .take_log()
            .iter()
            .all(|it| it.request.header("host") != Some("elsewhere.test"))
    );
}

#[tokio::test]
async fn an_include_and_a_command_log_in_with_an_identity_too() {
    let (cloud, world) = trusting_world().await;
    puller(&world, &world.namespace, &[]).await;
    cloud.state().content = "value: remote\n".into();
    let chart = [
        ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
        (
            "templates/app.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {value: '{{ .Values.value }}'}}",
        ),
    ];
    let mut spec = crate::support::archive_source(&world.origin, crate::support::tgz(&chart));
    let identity = json!({"provider": "aws", "serviceAccountName": "puller"});
    spec["source"]["includeCredentials"] =
        json!([{"urlPrefix": format!("oci://{ECR}"), "identity": identity}]);
    let in_bucket = as_puller(bucket("gs"), "gcp")["source"].take();
    spec["helmRelease"] = json!({"valuesFrom": [{"source": in_bucket, "path": "app.yaml"}, {"source": artifact(ECR)}]});
    world.declare("app", &spec).await;
    world.delivers("app", "remote").await;

    cloud.state().content = "value: changed\n".into();
    world.delivers("app", "changed").await;
    cloud.state().content = app("from the command");
    let mut diff = world.command("diff -f -");
    diff.envs(cloud.variables.clone());
    let component = world.component("other", &as_puller(artifact(ECR), "aws"));
    let output = freshet_testbed::run(diff, component.to_string()).await.unwrap();
    assert_has(output.stdout + &output.stderr, "from the command");
    let offline = render_with(&component["spec"], &json!({}), &[], &cloud.variables).await;
    assert_has(offline.stderr, "identity needs a token from the cluster");
}

#[tokio::test]
async fn a_bucket_takes_the_keys_that_flux_takes() {
    let cloud = Cloud::start().await;
    let (key, stranger) = (RsaKey::new(false).await, RsaKey::new(false).await);
    cloud.state().google_key = Some(key.clone());
    let account = |key: &RsaKey| {
        let key = json!({"client_email": GOOGLE_ACCOUNT, "private_key": key.pem, "token_uri": "https://elsewhere.test"});
        json!({"serviceaccount": key.to_string()})
    };
    let client =
        |secret| json!({"tenantId": "tenant", "clientId": "client", "clientSecret": secret});
    for (scheme, keys, expected) in [
        ("gs", account(&key), "\"one\""),
        ("gs", account(&stranger), "the key is deleted or disabled"),
        ("gs", json!({"serviceaccount": "hunter2"}), "not the JSON key of a service account"),
        ("gs", json!({"username": "a", "password": "hunter2"}), "needs serviceaccount"),
        ("az", json!({"accountKey": format!("{ACCOUNT_KEY}\r\n")}), "\"one\""),
        ("az", json!({"accountKey": "d3Jvbmc="}), "the key or the SAS token is wrong"),
        ("az", json!({"sasKey": "?sv=2022-11-02&sig=hunter2%2F%2B\n"}), "\"one\""),
        ("az", json!({"sasKey": "sv=2022-11-02&sig=hunter2"}), "the key or the SAS token is wrong"),
        ("az", client("hunter2"), "\"one\""),
        ("az", client("hunter2-wrong"), "clientSecret is wrong"),
    ] {
        let mut spec = json!({"source": bucket(scheme)});
        spec["source"]["secretRef"] = json!({"name": "login"});
        let output = render_with(&spec, &keys, &[], &cloud.variables).await;
        let text = output.stdout + &output.stderr;
        assert!(text.contains(expected) && !text.contains("hunter2"), "{expected}: {text}");
    }
}

#[tokio::test]
async fn a_registrys_token_is_renewed_by_its_lifetime_and_after_a_refusal_that_is_no_401() {
    let (cloud, world) = trusting_world().await;
    let mut source = artifact(PUBLIC_ECR);
    source["interval"] = "1s".into();
    cloud.state().lifetime = Duration::from_secs(5);
    cloud.state().accepts_expired = true;
    world.declare("app", &json!({"source": source})).await;
    world.delivers("app", "one").await;
    let before = {
        let mut state = cloud.state();
        state.lifetime = Duration::from_hours(1);
        state.issued.clone()
    };
    eventually("a renewal", async || cloud.state().issued != before).await;
    // The fetch that renewed the token ends before the token is revoked.
    assert_eq!(world.invalidate("app").await.error, "");
    let refusals = || cloud.origin.take_log().iter().filter(|it| it.status == 400).count();
    assert_eq!(refusals(), 0);

    cloud.state().tokens.clear();
    cloud.state().content = app("two");
    assert_eq!(world.invalidate("app").await.error, "");
    world.delivers("app", "two").await;
    assert!(refusals() > 0);
}
