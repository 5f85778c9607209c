//! The chart's values. `cargo xtask e2e` installs it, with real pods.

use std::process::Command;

use freshet_manifest::Limits;
use freshet_testbed::{ControlPlane, Output, tools, wait_for};
use serde_json::{Value, json};

use crate::support::{assert_has, corpus, shared_plane};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/helm/freshet");

async fn template(values: &Value) -> Output {
    let mut helm = Command::new(tools::path("helm").unwrap());
    helm.args(["template", "freshet", CHART, "--namespace=default", "--values=-"]);
    freshet_testbed::run(helm, values.to_string()).await.unwrap()
}

struct Rendered(Vec<Value>);

impl Rendered {
    /// Once `plane` has taken it in a dry run, with strict validation.
    async fn on(plane: &ControlPlane, values: &Value) -> Self {
        let yaml = template(values).await.success().unwrap();
        // With no controllers, no namespace has the account that the test's pod would have.
        let objects = freshet_manifest::read(yaml.as_bytes(), &Limits::default()).unwrap();
        let objects: Vec<_> =
            objects.into_iter().map(freshet_manifest::Object::into_body).collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects.iter().filter(|o| o["kind"] != "Pod").collect::<Vec<_>>()});
        let (kube, apply) = (
            plane.admin().unwrap(),
            ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"],
        );
        wait_for("the dry run", async || kube.kubectl(&apply, &list.to_string()).await?.success())
            .await
            .unwrap();
        Self(objects)
    }

    async fn new(values: &Value) -> Self {
        Self::on(&*shared_plane().await, values).await
    }

    fn names(&self, kind: &str) -> Vec<&str> {
        let of_kind = self.0.iter().filter(|object| object["kind"] == kind);
        let mut names: Vec<_> = of_kind
            .map(|object| {
                object["metadata"]["name"].as_str().unwrap().trim_start_matches("freshet-")
            })
            .collect();
        names.sort_unstable();
        names
    }

    fn get(&self, kind: &str, part: &str) -> &Value {
        self.0
            .iter()
            .find(|object| {
                object["kind"] == kind && object["metadata"]["name"] == format!("freshet-{part}")
            })
            .unwrap()
    }

    fn pod(&self, part: &str) -> &Value {
        if part == "test" {
            self.get("Pod", part)
        } else {
            &self.get("Deployment", part)["spec"]["template"]
        }
    }

    fn variable(&self, part: &str, name: &str) -> &Value {
        let mut all = list(&self.pod(part)["spec"]["containers"][0]["env"]);
        all.find(|variable| variable["name"] == name)
            .map_or(&Value::Null, |variable| variable.get("value").unwrap_or(variable))
    }

    /// "Secret/key" of each file that a pod has.
    fn files(&self, part: &str) -> Vec<String> {
        let sources = list(&self.pod(part)["spec"]["volumes"][0]["projected"]["sources"])
            .map(|source| &source["secret"]);
        let mut files: Vec<_> = sources
            .map(|secret| {
                format!("{}/{}", secret["name"], secret["items"][0]["key"]).replace('"', "")
            })
            .collect();
        files.sort();
        files
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn selects(selector: &Value, labels: &Value) -> bool {
    selector["matchLabels"]
        .as_object()
        .is_some_and(|wanted| wanted.iter().all(|(key, value)| labels[key] == *value))
}

const PARTS: [&str; 6] = ["cache", "fetcher", "jaeger", "reconciler", "redis", "test"];

#[tokio::test]
async fn a_budget_becomes_the_variable_of_its_flag() {
    let budgets = json!({"storedSize": "1GiB", "components": 0, "fetches": 2_000_000});
    let yaml = template(&json!({"reconciler": {"budgets": budgets}})).await.success().unwrap();
    let objects = freshet_manifest::read(yaml.as_bytes(), &Limits::default()).unwrap();
    let chart = Rendered(objects.into_iter().map(freshet_manifest::Object::into_body).collect());
    let variables = ["STORED_SIZE", "COMPONENTS", "FETCHES", "INCLUDES"]
        .map(|name| chart.variable("reconciler", &format!("FRESHET_BUDGET_{name}")).as_str());
    assert_eq!(variables, [Some("1GiB"), Some("0"), Some("2000000"), None]);
}

#[tokio::test]
async fn each_pod_holds_only_the_credentials_that_it_needs() {
    let chart = Rendered::new(&json!({"tokens": {"existingSecrets": {"ci": null}}})).await;
    assert_eq!(chart.names("Secret").len(), 7);
    let own =
        |files: &[&str]| files.iter().map(|file| format!("freshet-{file}")).collect::<Vec<_>>();
    assert_eq!(
        chart.files("reconciler"),
        own(&["cache-tls/ca.crt", "fetcher-tls/ca.crt", "reconciler-token/token"])
    );
    assert_eq!(
        chart.files("fetcher"),
        own(&[
            "cache-tls/ca.crt",
            "fetcher-tls/tls.crt",
            "fetcher-tls/tls.key",
            "fetcher-token/token",
            "reconciler-token/token"
        ])
    );
    assert_eq!(
        chart.files("redis"),
        own(&["redis-password/password", "redis-tls/tls.crt", "redis-tls/tls.key"])
    );
    assert_eq!(chart.names("PodDisruptionBudget"), ["cache", "fetcher", "reconciler", "redis"]);
    assert_eq!(chart.names("PersistentVolumeClaim"), [""; 0]);
}

#[tokio::test]
async fn the_network_policies_admit_the_calls_that_are_made_and_no_other() {
    let chart = Rendered::new(&json!({"networkPolicy": {"metricsClients": []}})).await;
    let labels = |part| &chart.pod(part)["metadata"]["labels"];
    let mut admitted = Vec::new();
    for server in chart.names("NetworkPolicy") {
        let policy = &chart.get("NetworkPolicy", server)["spec"];
        assert!(selects(&policy["podSelector"], labels(server)));
        for rule in list(&policy["ingress"]) {
            assert!(list(&rule["from"]).next().is_some(), "a rule of {server} admits everybody");
            let clients = PARTS.into_iter().filter(|part| {
                list(&rule["from"]).any(|peer| selects(&peer["podSelector"], labels(part)))
            });
            admitted.push(format!(
                "{server}:{} from {}",
                rule["ports"][0]["port"],
                clients.collect::<Vec<_>>().join(" ")
            ));
        }
    }
    assert_eq!(chart.names("NetworkPolicy"), PARTS[..5]);
    let expected = [
        "cache:7420 from fetcher reconciler test",
        "fetcher:7421 from reconciler",
        "jaeger:4317 from cache fetcher reconciler",
        "redis:6379 from cache",
    ];
    assert_eq!(admitted, expected);
}

#[tokio::test]
async fn with_everything_brought_along_it_makes_no_secret_no_redis_and_no_jaeger() {
    let chart = Rendered::new(&json!({
        "tokens": {"existingSecrets": {"ci": "a", "fetcher": "b", "reconciler": "c"}},
        "tls": {"existingSecrets": {"cache": "d", "fetcher": "e"}},
        "redis": {"existingSecret": "f", "external": {"url": "rediss://me@redis.example.com:6380/2", "caSecret": "g"}},
        "tracing": {"endpoint": "https://otlp.example.com", "protocol": "http/protobuf", "headersSecret": "h"},
        "crd": {"install": false},
        "webhook": {"existingSecret": "i"},
    }))
    .await;
    assert_eq!(chart.names("Deployment"), ["cache", "fetcher", "reconciler"]);
    assert_eq!(["Secret", "CustomResourceDefinition"].map(|kind| chart.names(kind).len()), [0, 0]);
    assert_eq!(
        chart.files("cache"),
        [
            "a/token",
            "b/token",
            "c/token",
            "d/tls.crt",
            "d/tls.key",
            "f/password",
            "g/ca.crt",
            "i/token"
        ]
    );
    assert_eq!(
        chart.variable("cache", "FRESHET_REDIS_URL"),
        "rediss://me@redis.example.com:6380/2"
    );
    assert_eq!(
        chart.variable("fetcher", "OTEL_EXPORTER_OTLP_ENDPOINT"),
        "https://otlp.example.com"
    );
    assert_eq!(chart.variable("fetcher", "OTEL_EXPORTER_OTLP_PROTOCOL"), "http/protobuf");
    assert_eq!(
        chart.variable("fetcher", "OTEL_EXPORTER_OTLP_HEADERS")["valueFrom"]["secretKeyRef"]["name"],
        "h"
    );

    assert!(
        ["Service", "NetworkPolicy"]
            .iter()
            .all(|kind| chart.get(kind, "cache").to_string().contains("7422"))
    );

    let untraced = Rendered::new(&json!({"jaeger": {"enabled": false}})).await;
    assert!(untraced.variable("cache", "OTEL_EXPORTER_OTLP_ENDPOINT").is_null());
}

#[tokio::test]
async fn a_site_can_set_its_registry_its_scheduling_and_its_variables() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let chart = Rendered::new(&json!({
        "imageRegistry": "mirror.example.com:5000/all/",
        "imagePullSecrets": ["login"],
        "image": {"digest": digest},
        "pod": {"nodeSelector": {"pool": "yes"}, "securityContext": {"runAsUser": null}},
        "redis": {"pod": {"nodeSelector": {"disk": "fast"}}},
        "fetcher": {
            "allowCidrs": ["10.1.0.0/16", "fd00::/8"],
            "extraArgs": ["--fetch-timeout=5m"],
            "extraEnv": [{"name": "FRESHET_LOG_LEVEL", "value": "debug"}],
            "extraVolumes": [{"name": "more", "emptyDir": {}}],
            "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
        },
    }))
    .await;
    for spec in PARTS.map(|part| &chart.pod(part)["spec"]) {
        assert!(
            spec["containers"][0]["image"]
                .as_str()
                .unwrap()
                .starts_with("mirror.example.com:5000/all/")
        );
        assert_eq!(
            [&spec["imagePullSecrets"][0]["name"], &spec["nodeSelector"]["pool"]],
            ["login", "yes"]
        );
        assert!(
            spec["securityContext"]["runAsUser"].is_null()
                && spec["securityContext"]["runAsNonRoot"] == true
        );
    }
    assert_eq!(chart.pod("redis")["spec"]["nodeSelector"]["disk"], "fast");
    let fetcher = &chart.pod("fetcher")["spec"]["containers"][0];
    assert_eq!(fetcher["image"], format!("mirror.example.com:5000/all/freshet@{digest}"));
    assert_eq!(fetcher["args"], json!(["fetcher", "--fetch-timeout=5m"]));
    assert_eq!(
        ["FRESHET_LOG_LEVEL", "FRESHET_ALLOW_CIDR"].map(|name| chart.variable("fetcher", name)),
        ["debug", "10.1.0.0/16,fd00::/8"]
    );
}

#[tokio::test]
async fn a_wrong_value_is_named() {
    let cases = [
        (json!({"jeager": {"enabled": false}}), "jeager"),
        (json!({"logs": {"format": "xml"}}), "/logs/format"),
        (json!({"fetcher": {"allowCidrs": ["10.0.0.1"]}}), "/fetcher/allowCidrs"),
        (json!({"tracing": {"endpoint": "collector"}}), "/tracing/endpoint"),
        (
            json!({"redis": {"external": {"url": "rediss://:hunter2@redis"}}}),
            "redis.existingSecret",
        ),
        (json!({"redis": {"external": {"url": "redis://redis", "caSecret": "ca"}}}), "rediss://"),
        (json!({"redis": {"external": {"url": "rediss://redis"}}}), "redis.external.insecure"),
        (json!({"podDisruptionBudget": {"maxUnavailable": "1"}}), "/maxUnavailable"),
    ];
    for (values, cause) in cases {
        let output = template(&values).await;
        assert!(output.code == Some(1) && !output.stderr.contains("hunter2"), "{output:?}");
        assert_has(output.stderr, cause);
    }
}

#[tokio::test]
#[ignore = "needs FRESHET_CORPUS"]
async fn its_objects_fit_the_crds_of_cert_manager_and_prometheus_operator() {
    let folder = corpus();
    let plane = ControlPlane::start().await.unwrap();
    for file in ["cert-manager-crds.yaml", "prometheus-operator-bundle.yaml"] {
        let path = folder.join(file).display().to_string();
        plane
            .admin()
            .unwrap()
            .kubectl(&["apply", "--server-side", "-f", &path], "")
            .await
            .unwrap()
            .success()
            .unwrap();
    }
    let enabled = json!({"enabled": true, "labels": {"release": "prometheus"}});
    let mut values = json!({"tls": {"certManager": {"enabled": true}, "extraNames": ["a.test", "10.0.0.5"]}, "serviceMonitor": enabled, "prometheusRule": enabled});
    let chart = Rendered::on(&plane, &values).await;
    assert_eq!(chart.names("Certificate"), ["authority", "cache", "fetcher", "redis"]);
    assert_eq!(
        chart.get("Certificate", "redis")["spec"]["issuerRef"]["name"],
        chart.get("Issuer", "authority")["metadata"]["name"]
    );
    for part in ["cache", "fetcher", "redis"] {
        let secret = chart.get("Certificate", part)["spec"]["secretName"].as_str().unwrap();
        assert!(chart.files(part).contains(&format!("{secret}/tls.key")));
    }
    assert_eq!(
        chart.get("Certificate", "cache")["spec"]["ipAddresses"],
        json!(["127.0.0.1", "10.0.0.5"])
    );
    let (monitor, service) =
        (chart.get("ServiceMonitor", "metrics"), chart.get("Service", "metrics"));
    assert!(selects(&monitor["spec"]["selector"], &service["metadata"]["labels"]));
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    assert_eq!(
        chart.get("PrometheusRule", "alerts")["metadata"]["labels"]["release"],
        "prometheus"
    );
    let scraped = PARTS.into_iter().filter(|part| {
        selects(
            &json!({"matchLabels": service["spec"]["selector"]}),
            &chart.pod(part)["metadata"]["labels"],
        )
    });
    assert_eq!(scraped.collect::<Vec<_>>(), ["cache", "fetcher", "reconciler"]);

    values["tls"]["certManager"]["issuerRef"] = json!({"name": "site", "kind": "ClusterIssuer"});
    let chart = Rendered::on(&plane, &values).await;
    assert_eq!(
        (
            chart.names("Issuer").len(),
            &chart.get("Certificate", "cache")["spec"]["issuerRef"]["name"]
        ),
        (0, &json!("site"))
    );
}

#[test]
fn the_chart_and_compose_name_the_version_of_the_crates() {
    let version = env!("CARGO_PKG_VERSION");
    assert_has(
        include_str!("../deploy/helm/freshet/Chart.yaml"),
        &format!("\nversion: {version}\nappVersion: {version}\n"),
    );
    assert_has(include_str!("../docker-compose.yml"), &format!("freshet:{version}}}"));
}

#[tokio::test]
async fn the_values_for_high_availability_reach_every_replica_and_elect_in_each_shard() {
    let file = std::fs::read(format!("{CHART}/values-ha.yaml")).unwrap();
    let mut values = freshet_manifest::parse(&file, &Limits::default()).unwrap();
    values["reconciler"]["shards"] = json!(["blue"]);
    values["redis"] = json!({"existingSecret": "login", "external": {"url": "rediss+sentinel://a,b/main", "sentinelSecret": "watch"}});
    let chart = Rendered::new(&values).await;
    assert!(chart.files("cache").contains(&"watch/password".into()));
    let parts = ["cache", "fetcher", "reconciler", "reconciler-blue"];
    for part in parts {
        let spec = &chart.get("Deployment", part)["spec"];
        let selected = parts
            .iter()
            .filter(|other| selects(&spec["selector"], &chart.pod(other)["metadata"]["labels"]));
        assert_eq!((&spec["replicas"], selected.collect::<Vec<_>>()), (&json!(2), vec![&part]));
    }
    for (part, shard) in [("reconciler", Value::Null), ("reconciler-blue", "blue".into())] {
        assert_eq!(
            [chart.variable(part, "FRESHET_LEADER_ELECT"), chart.variable(part, "FRESHET_SHARD")],
            [&json!("true"), &shard]
        );
        assert_eq!(
            chart.variable(part, "FRESHET_FETCHER_URL"),
            "https://freshet-fetcher-peers.default.svc:7421"
        );
    }
    assert_eq!(chart.get("Service", "cache-peers")["spec"]["clusterIP"], "None");
}
