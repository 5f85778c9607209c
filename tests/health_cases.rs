//! The health of built-in kinds, and of custom resources with a known health. The tests play the
//! controllers.

use freshet_health::{Health, is_unreported};
use serde_json::{Value, json};

use crate::support::{World, app, assert_has, condition, corpus, crd, manifest};

const TIME: &str = "2024-04-01T10:00:00Z";

fn job(name: &str, suspend: bool) -> Value {
    let mut job = crate::helm_hooks::job(name);
    job["spec"]["suspend"] = suspend.into();
    job
}

/// Waits until the Component's `Healthy` condition has `words`, and checks that it is not ready then.
async fn is_held_up_by(world: &World, name: &str, words: &str) {
    let says = |component: &Value| {
        condition(component, "Healthy")["message"].as_str().is_some_and(|text| text.contains(words))
    };
    let component = world.until(&world.component_path(name), says).await;
    assert_ne!(condition(&component, "Ready")["status"], "True");
}

#[tokio::test]
async fn a_running_job_holds_up_its_dependents_and_a_suspended_job_does_not() {
    let world = World::new().await;
    world.install("jobs", "1h", manifest(&[job("migrate", false), job("later", true)])).await;
    let path = format!("/apis/batch/v1/namespaces/{}/jobs/migrate/status", world.namespace);
    let running = json!({"status": {"startTime": TIME, "active": 1}});
    world.kube.patch(&path, "controller", &running).await.unwrap();
    let spec = json!({"source": {"inline": app("one")}, "dependsOn": [{"name": "jobs"}]});
    world.declare("app", &spec).await;
    world.condition("app", "Applied", "DependencyNotReady").await;
    world.refresh("jobs").await;
    is_held_up_by(&world, "jobs", "the Job has not completed").await;

    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|name| json!({"type": name, "status": "True"}));
    let status = json!({
        "startTime": TIME, "completionTime": TIME, "active": 0, "succeeded": 1, "conditions": conditions,
    });
    world.kube.patch(&path, "controller", &json!({"status": status})).await.unwrap();
    world.condition("app", "Ready", "Ready").await;
}

#[tokio::test]
async fn a_gateway_and_a_route_count_once_they_are_accepted() {
    let world = World::new().await;
    let group = "gateway.networking.k8s.io";
    let definition = |kind, plural| {
        let mut crd = crd(group, kind, plural, "Namespaced");
        crd["metadata"]["annotations"] =
            json!({"api-approved.kubernetes.io": "unapproved, a test"});
        crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
        crd
    };
    let object = |kind: &str, spec: Value| json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "web"}, "spec": spec});
    let objects = [
        definition("Gateway", "gateways"),
        definition("HTTPRoute", "httproutes"),
        object("Gateway", json!({"gatewayClassName": "any"})),
        object("HTTPRoute", json!({"parentRefs": [{"name": "web"}]})),
    ];
    world.install("app", "1h", manifest(&objects)).await;
    is_held_up_by(&world, "app", "its controller has not reported a status").await;

    let report = async |plural: &str, status: Value| {
        let path = format!("/apis/{group}/v1/namespaces/{}/{plural}/web/status", world.namespace);
        world.kube.patch(&path, "controller", &json!({"status": status})).await.unwrap();
    };
    let conditions = |accepted: &str, reason: &str| {
        json!([
            {"type": "Accepted", "status": accepted, "reason": reason, "observedGeneration": 1},
            {"type": "Programmed", "status": "True", "observedGeneration": 1},
        ])
    };
    let route = |conditions: Value| json!({"parents": [{"parentRef": {"name": "web"}, "conditions": conditions}]});
    report("httproutes", route(conditions("True", "Accepted"))).await;
    report("gateways", json!({"conditions": conditions("False", "ListenersNotValid")})).await;
    is_held_up_by(&world, "app", "its Accepted condition is False (ListenersNotValid)").await;
    report("gateways", json!({"conditions": conditions("True", "Accepted")})).await;
    world.condition("app", "Ready", "Ready").await;

    report("httproutes", route(conditions("False", "NotAllowedByListeners"))).await;
    assert_has(world.condition("app", "Ready", "Unhealthy").await, "NotAllowedByListeners");
}

/// How the verdicts on a set of cases compare with their labels.
#[derive(Debug, Default)]
struct Figures {
    not_healthy: usize,
    wrongly_healthy: usize,
    /// The wrongly healthy cases that have no status and no rule.
    unreported: usize,
    healthy: usize,
    wrongly_unhealthy: usize,
    progressing: usize,
    wrongly_failed: usize,
    degraded: usize,
    rightly_failed: usize,
}

impl Figures {
    fn add(&mut self, label: &str, object: &Value) {
        let (group, _) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
        let kind = object["kind"].as_str().unwrap();
        let health = Health::of(group, kind, object);
        let is_healthy = health == Health::Current;
        let has_failed = matches!(health, Health::Failed(_));
        match label {
            "Healthy" => {
                self.healthy += 1;
                self.wrongly_unhealthy += usize::from(!is_healthy);
                return;
            }
            "Progressing" => {
                self.progressing += 1;
                self.wrongly_failed += usize::from(has_failed);
            }
            "Degraded" => {
                self.degraded += 1;
                self.rightly_failed += usize::from(has_failed);
            }
            _ => panic!("unknown label {label}"),
        }
        self.not_healthy += 1;
        self.wrongly_healthy += usize::from(is_healthy);
        self.unreported += usize::from(is_unreported(group, kind, object));
    }
}

#[test]
#[ignore = "needs FRESHET_CORPUS"]
fn labelled_cases_are_judged_within_the_bounds() {
    let cases = std::fs::read_to_string(corpus().join("../health/cases.jsonl")).unwrap();
    let (mut common, mut others) = (Figures::default(), Figures::default());
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let figures = if case["common"] == true { &mut common } else { &mut others };
        figures.add(case["expect"].as_str().unwrap(), &case["object"]);
    }
    println!("common operators: {common:#?}\nother operators: {others:#?}");
    for (figures, percent) in [(common, 10), (others, 50)] {
        assert!(figures.healthy > 0 && figures.progressing > 0 && figures.degraded > 0);
        assert!(figures.wrongly_healthy * 100 <= figures.not_healthy * percent, "{figures:?}");
        assert!(figures.wrongly_unhealthy * 100 <= figures.healthy * 5, "{figures:?}");
        assert!(figures.wrongly_failed * 100 <= figures.progressing * 5, "{figures:?}");
    }
}
