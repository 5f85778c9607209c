use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Cause, Diagnosis, Evidence, Workload};

const IMAGE: &str = "example.com/web:2";
const NOT_FOUND: &str = r#"rpc error: code = NotFound desc = failed to pull and unpack image "example.com/web:2": failed to resolve reference "example.com/web:2": example.com/web:2: not found"#;

/// A time in the first hour of the tests' day.
fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

fn time(seconds: i64) -> Value {
    at(seconds).to_string().into()
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": IMAGE}]})
}

fn workload(kind: &str, mut spec: Value) -> Workload {
    let group = [("Job", "batch"), ("Pod", "")].iter().find(|it| it.0 == kind).map(|it| it.1);
    spec["template"] = json!({"spec": pod_spec()});
    if spec["selector"].is_null() {
        spec["selector"] = json!({"matchLabels": {"app": "web"}});
    }
    let object = json!({"metadata": {"name": "web"}, "spec": spec});
    Workload::of(group.unwrap_or("apps"), kind, "uid", &object).unwrap()
}

fn pod(name: &str, created: i64, mut container: Value) -> Value {
    container["name"] = "app".into();
    let ready = if container["ready"] == true { "True" } else { "False" };
    let labels = json!({"app": "web", "batch.kubernetes.io/controller-uid": "uid"});
    json!({
        "metadata": {"name": name, "uid": name, "creationTimestamp": time(created), "labels": labels},
        "spec": pod_spec(),
        "status": {"containerStatuses": [container], "conditions": [{"type": "Ready", "status": ready}]},
    })
}

fn of_replica_set(mut pod: Value, name: &str) -> Value {
    pod["metadata"]["labels"]["pod-template-hash"] = name.rsplit('-').next().into();
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "ReplicaSet", "name": name, "controller": true}]);
    pod
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"state": {"waiting": {"reason": reason, "message": message}}})
}

fn ended(reason: &str, code: i64) -> Value {
    let message = "password=hunter2";
    json!({"terminated": {"reason": reason, "exitCode": code, "message": message}})
}

fn crashed(code: i64) -> Value {
    json!({"state": ended("Error", code)})
}

fn event(kind: &str, name: &str, reason: &str, message: &str, seen: i64) -> Value {
    json!({
        "involvedObject": {"kind": kind, "name": name, "fieldPath": "spec.containers{app}"},
        "reason": reason,
        "message": message,
        "lastTimestamp": time(seen),
    })
}

fn evidence(kind: &str, pods: &[Value], events: &[Value]) -> Evidence {
    let mut evidence = Evidence::new(workload(kind, json!({})));
    for event in events {
        evidence.add_event(event);
    }
    for pod in pods {
        evidence.add_pod(pod);
    }
    evidence
}

fn words(diagnosis: &Diagnosis) -> String {
    diagnosis.cause.as_ref().map(|cause| cause.describe(str::to_owned)).unwrap_or_default()
}

fn cause(kind: &str, pods: &[Value], events: &[Value]) -> String {
    words(&evidence(kind, pods, events).diagnose(at(100)))
}

fn cause_of(container: Value) -> String {
    cause("Deployment", &[pod("a", 0, container)], &[])
}

#[test]
fn a_pull_error_reads_the_same_in_every_state() {
    let expected =
        "pod a cannot pull image example.com/web:2: not found (ErrImagePull, ImagePullBackOff)";
    let back_off = r#"Back-off pulling image "example.com/web:2""#;
    assert_eq!(cause_of(waiting("ErrImagePull", NOT_FOUND)), expected);
    let repeated = format!("{back_off}: ErrImagePull: {NOT_FOUND}");
    assert_eq!(cause_of(waiting("ImagePullBackOff", &repeated)), expected);

    // An older kubelet does not repeat the error. It is remembered, and after a restart an Event has it.
    let terse = [pod("a", 0, waiting("ImagePullBackOff", back_off))];
    let mut known = evidence("Deployment", &[pod("a", 0, waiting("ErrImagePull", NOT_FOUND))], &[]);
    known.add_pod(&terse[0]);
    assert_eq!(words(&known.diagnose(at(0))), expected);
    assert!(evidence("Deployment", &terse, &[]).diagnose(at(0)).needs_events);
    let said = format!(r#"Failed to pull image "{IMAGE}": {NOT_FOUND}"#);
    assert_eq!(cause("Deployment", &terse, &[event("Pod", "a", "Failed", &said, 0)]), expected);
}

#[test]
fn what_differs_between_attempts_is_left_out() {
    let pull = |tail: &str| {
        let said = format!(r#"failed to pull and unpack image "{IMAGE}": {tail}"#);
        let cause = cause_of(waiting("ErrImagePull", &said));
        cause.split_once(":2: ").unwrap().1.rsplit_once(" (").unwrap().0.to_owned()
    };
    let dns = r#"failed to do request: Head "https://example.com/v2/": dial tcp: lookup example.com on 10.0.0.10:53: read udp 10.1.0.4:41873->10.0.0.10:53: i/o timeout"#;
    assert_eq!(pull(dns), "lookup example.com on …: i/o timeout");
    let signed =
        "unexpected status from GET request to https://cdn.example.com/b?sig=1: 403 Forbidden";
    assert_eq!(
        pull(signed),
        "unexpected status from GET request to https://cdn.example.com/b: 403 Forbidden"
    );
    let reserved = format!(r#"the name is reserved for "{}""#, "9f".repeat(32));
    assert_eq!(
        cause_of(waiting("CreateContainerError", &reserved)),
        r#"pod a cannot start: the name is reserved for "…" (CreateContainerError in container app)"#
    );
}

#[test]
fn a_crash_reads_the_same_in_every_state_until_the_container_has_recovered() {
    let last = ended("Error", 3);
    let running = json!({"running": {"startedAt": time(90)}});
    let back_off = json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s"}});
    let ready = json!({"state": running, "lastState": last, "ready": true});
    for container in [
        crashed(3),
        json!({"state": back_off, "lastState": last, "restartCount": 4}),
        json!({"state": running, "lastState": last}),
        ready.clone(),
    ] {
        assert_eq!(
            cause_of(container),
            "pod a crashed with exit code 3 in container app (CrashLoopBackOff)"
        );
    }
    let evidence = evidence("Deployment", &[pod("a", 0, ready)], &[]);
    assert_eq!(evidence.diagnose(at(100)).changes_at, Some(at(120)));
    assert_eq!(evidence.diagnose(at(120)).cause, None);
}

#[test]
fn each_way_to_end_has_its_words() {
    let mut no_command = ended("StartError", 128);
    no_command["terminated"]["message"] = r#"exec: "srv": executable file not found"#.into();
    for (state, expected) in [
        (ended("OOMKilled", 137), "was OOMKilled with exit code 137"),
        (ended("Completed", 0), "ended with exit code 0"),
        (no_command, "did not find its command and ended with exit code 128"),
    ] {
        let expected = format!("pod a {expected} in container app (CrashLoopBackOff)");
        assert_eq!(cause_of(json!({"state": state})), expected);
    }
    let mut killed = [pod("a", 0, crashed(137))];
    killed[0]["spec"]["containers"][0]["livenessProbe"] = json!({});
    assert!(evidence("Deployment", &killed, &[]).diagnose(at(0)).needs_events);
    let said = [event("Pod", "a", "Unhealthy", "Liveness probe failed: hunter2", 0)];
    assert_eq!(
        cause("Deployment", &killed, &said),
        "pod a failed its liveness probe and ended with exit code 137 in container app (CrashLoopBackOff)"
    );
}

#[test]
fn an_init_container_is_the_cause_until_it_has_succeeded() {
    let with_init = |mut status: Value| {
        let mut pod = pod("a", 0, waiting("PodInitializing", ""));
        status["name"] = "migrate".into();
        pod["status"]["initContainerStatuses"] = json!([status]);
        cause("StatefulSet", &[pod], &[])
    };
    assert_eq!(
        with_init(crashed(1)),
        "pod a crashed with exit code 1 in init container migrate (CrashLoopBackOff)"
    );
    assert_eq!(
        with_init(waiting("CreateContainerConfigError", "couldn't find key url in Secret shop/db")),
        "pod a cannot start: couldn't find key url in Secret shop/db \
         (CreateContainerConfigError in init container migrate)"
    );
    let succeeded = json!({"state": ended("Completed", 0), "lastState": ended("Error", 1)});
    assert_eq!(with_init(succeeded), "");
}

#[test]
fn the_number_of_nodes_does_not_change_why_a_pod_cannot_be_scheduled() {
    for message in [
        "0/3 nodes are available: 1 node(s) were unschedulable, 2 Insufficient cpu. preemption: 0/3 nodes are available: 3 No victims.",
        "0/12 nodes are available: 10 Insufficient cpu, 2 node(s) were unschedulable.",
    ] {
        let mut pod = pod("a", 0, json!({}));
        let condition = json!({"type": "PodScheduled", "status": "False", "message": message});
        pod["status"] = json!({"conditions": [condition]});
        assert_eq!(
            cause("DaemonSet", &[pod], &[]),
            "pod a cannot be scheduled: Insufficient cpu, node(s) were unschedulable (Unschedulable)"
        );
    }
}

#[test]
fn a_probe_is_the_cause_only_after_all_of_its_attempts() {
    let mut pod = pod("a", 0, json!({"state": {"running": {"startedAt": time(10)}}}));
    pod["spec"]["containers"][0]["readinessProbe"] =
        json!({"initialDelaySeconds": 5, "httpGet": {"path": "/up?key=1", "port": 80}});
    let evidence = evidence("Deployment", &[pod], &[]);
    let early = Diagnosis { cause: None, needs_events: false, changes_at: Some(at(45)) };
    assert_eq!(evidence.diagnose(at(44)), early);
    assert_eq!(
        words(&evidence.diagnose(at(45))),
        "pod a fails its readiness probe in container app: GET /up on port 80"
    );
}

#[test]
fn events_name_the_missing_volumes_of_a_pod_that_waits_for_them() {
    let mount = |name: &str, seen| {
        let said =
            format!(r#"MountVolume.SetUp failed for volume "v" : secret "{name}" not found"#);
        event("Pod", "a", "FailedMount", &said, seen)
    };
    let timeout = event("Pod", "a", "FailedMount", "volumes=[v]: timed out waiting for it", 9);
    let mut pods = [pod("a", 0, waiting("ContainerCreating", ""))];
    assert!(evidence("Deployment", &pods, &[]).diagnose(at(0)).needs_events);
    let both = r#"pod a cannot start: secret "x" not found for volume "v", secret "y" not found for volume "v" (FailedMount)"#;
    assert_eq!(cause("Deployment", &pods, &[mount("x", 1), mount("y", 2), timeout]), both);
    assert_eq!(cause("Deployment", &pods, &[mount("y", 2), mount("x", 3)]), both);
    assert!(!cause("Deployment", &pods, &[mount("y", 2), mount("x", 900)]).contains(r#""y""#));

    let mut of_earlier_pod = mount("x", 1);
    of_earlier_pod["involvedObject"]["uid"] = "earlier".into();
    assert_eq!(cause("StatefulSet", &pods, &[of_earlier_pod]), "");
    pods[0]["status"]["conditions"] =
        json!([{"type": "PodReadyToStartContainers", "status": "True"}]);
    assert_eq!(cause("Deployment", &pods, &[mount("x", 1)]), "");
}

#[test]
fn a_refused_pod_is_the_cause_until_a_pod_is_created() {
    let quota = r#"Error creating: pods "web-1-x7k2p" is forbidden: exceeded quota: q, requested: cpu=1,pods=1, used: cpu=3,pods=3, limited: cpu=3,pods=3"#;
    let account = r#"create Pod web-0 in StatefulSet web failed error: pods "web-0" is forbidden: error looking up service account shop/db: serviceaccount "db" not found"#;
    let security = r#"(combined from similar events): Error creating: pods "web-abcde" is forbidden: violates PodSecurity "baseline:latest": hostPath volumes (volume "v")"#;
    for (kind, (controller, name), said, expected) in [
        (
            "Deployment",
            ("ReplicaSet", "web-1"),
            quota,
            "exceeded quota: q, requested: cpu=1,pods=1, limited: cpu=3,pods=3",
        ),
        (
            "StatefulSet",
            ("StatefulSet", "web"),
            account,
            r#"error looking up service account shop/db: serviceaccount "db" not found"#,
        ),
        (
            "Job",
            ("Job", "web"),
            security,
            r#"violates PodSecurity "baseline:latest": hostPath volumes (volume "v")"#,
        ),
    ] {
        let events = [event(controller, name, "FailedCreate", said, 10)];
        assert!(evidence(kind, &[], &[]).diagnose(at(0)).needs_events);
        let expected = format!("a pod cannot be created: {expected} (FailedCreate)");
        assert_eq!(cause(kind, &[], &events), expected);
        let failure = json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": said});
        let reported = Cause::in_status(&json!({"status": {"conditions": [failure]}})).unwrap();
        assert_eq!(reported.describe(str::to_owned), expected);
        assert_eq!(cause(kind, &[pod("a", 11, json!({"ready": true}))], &events), "");
        assert_eq!(cause(kind, &[], &[event(controller, "web-b-1", "FailedCreate", said, 10)]), "");
    }
}

#[test]
fn only_the_pods_of_the_workload_count_and_its_newest_template_first() {
    let named =
        |pods: &[Value]| cause("Deployment", pods, &[]).split(' ').nth(1).map(str::to_owned);
    let old = of_replica_set(pod("old", 0, crashed(1)), "web-1");
    let new = |container| of_replica_set(pod("new", 10, container), "web-2");
    assert_eq!(named(&[old.clone(), new(crashed(2))]).unwrap(), "new");
    assert_eq!(named(&[old.clone(), new(waiting("ContainerCreating", ""))]), None);
    let mut reverted = new(crashed(2));
    reverted["spec"]["containers"][0]["image"] = "example.com/web:3".into();
    assert_eq!(named(&[old, reverted]).unwrap(), "old");

    let twins = [("z", 1), ("a", 2)].map(|(name, created)| pod(name, created, crashed(1)));
    assert_eq!(named(&twins).unwrap(), "z");
    assert_eq!(named(&[of_replica_set(pod("a", 0, crashed(1)), "web-canary-1")]), None);
    assert_eq!(named(&[pod("stray", 20, crashed(1)), new(json!({"ready": true}))]), None);
    let (mut evicted, mut leaving) = (new(crashed(137)), new(crashed(143)));
    evicted["status"]["phase"] = "Failed".into();
    leaving["metadata"]["deletionTimestamp"] = time(20);
    assert_eq!((named(&[evicted]), named(&[leaving])), (None, None));
}

#[test]
fn a_job_names_its_first_failed_pod_even_after_deleting_it() {
    let attempt = |name, created, policy: &str| {
        let mut pod = pod(name, created, crashed(2));
        pod["spec"]["restartPolicy"] = policy.into();
        pod["status"]["phase"] = if policy == "Never" { "Failed" } else { "Running" }.into();
        pod
    };
    assert_eq!(
        cause("Job", &[attempt("z", 0, "Never"), attempt("a", 10, "Never")], &[]),
        "pod z failed with exit code 2 in container app"
    );
    let mut evidence = evidence("Job", &[attempt("a", 0, "OnFailure")], &[]);
    let before = evidence.diagnose(at(0)).cause.unwrap();
    evidence.retain_pods(|_| false);
    assert_eq!(evidence.diagnose(at(0)).cause, Some(before));
}

#[test]
fn the_query_selects_as_the_controller_does() {
    let query = |kind, spec| {
        let (parameter, value) = Workload::query(&[&workload(kind, spec)]);
        format!("{parameter} {value}")
    };
    let expressions = json!([
        {"key": "tier", "operator": "In", "values": ["a", "b"]},
        {"key": "canary", "operator": "DoesNotExist"},
    ]);
    let selector = json!({"matchLabels": {"app": "web"}, "matchExpressions": expressions});
    assert_eq!(
        query("ReplicaSet", json!({"selector": selector})),
        "labelSelector app=web,tier in (a,b),!canary"
    );
    assert_eq!(query("Job", json!({})), "labelSelector batch.kubernetes.io/controller-uid=uid");
    assert_eq!(query("Job", json!({"manualSelector": true})), "labelSelector app=web");
    assert_eq!(query("Pod", json!({})), "fieldSelector metadata.name=web");
    assert_eq!(Workload::of("apps", "Deployment", "uid", &json!({"spec": 7})), None);
}

#[test]
fn workloads_share_a_query_and_each_takes_its_own_pods() {
    let selecting = |app: &str, expressions: Value| {
        let labels = json!({"app": app, "team": "shop"});
        let selector = json!({"matchLabels": labels, "matchExpressions": expressions});
        workload("StatefulSet", json!({"selector": selector}))
    };
    let stable = json!([{"key": "track", "operator": "NotIn", "values": ["canary"]}]);
    let (web, db) = (selecting("web", stable), selecting("db", json!([])));
    assert_eq!(Workload::query(&[&web, &db]).1, "app in (db,web),team=shop");

    let takes = |workload: &Workload, track: &str| {
        let mut pod = pod("a", 0, crashed(1));
        pod["metadata"]["labels"] = json!({"app": "web", "team": "shop", "track": track});
        let mut evidence = Evidence::new(workload.clone());
        evidence.add_pod(&pod);
        evidence.diagnose(at(0)).cause.is_some()
    };
    assert_eq!(
        [takes(&web, "main"), takes(&web, "canary"), takes(&db, "main")],
        [true, false, false]
    );
}
