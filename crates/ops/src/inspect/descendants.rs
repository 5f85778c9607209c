//! A Component's objects with the workloads and pods that they own.
//!
//! Only `ownerReferences` say what an object owns. So the kinds that lead to pods are listed in each
//! namespace that has a possible owner.

use std::collections::{BTreeSet, HashMap};

use freshet_apply::{ApiError, Cluster, Redactor, Resource};
use freshet_health::Health;
use freshet_health::pod::{Evidence, Workload};
use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use super::{Inspection, MAX_OWNERS, ObjectRef};
use crate::tree::causes::CauseFinder;
use crate::tree::{ObjectHealth, Survey, SurveyedObject, TreeObject, survey};
use crate::trigger::{Trigger, owners_of, selected};

const CONCURRENT_LISTS: usize = 8;

/// An `apiVersion`, a kind and its resource.
type ChildKind = (&'static str, &'static str, Resource);

/// What the built-in workloads own.
const OF_WORKLOADS: [ChildKind; 3] = [
    ("apps/v1", "ReplicaSet", Resource::from_static("apps", "v1", "replicasets", true)),
    ("batch/v1", "Job", Resource::from_static("batch", "v1", "jobs", true)),
    ("v1", "Pod", Resource::PODS),
];
/// What the custom resource of an operator may own besides.
const OF_OPERATORS: [ChildKind; 4] = [
    ("apps/v1", "Deployment", Resource::from_static("apps", "v1", "deployments", true)),
    ("apps/v1", "StatefulSet", Resource::from_static("apps", "v1", "statefulsets", true)),
    ("apps/v1", "DaemonSet", Resource::from_static("apps", "v1", "daemonsets", true)),
    ("batch/v1", "CronJob", Resource::from_static("batch", "v1", "cronjobs", true)),
];

/// The objects of one Component.
#[derive(Debug)]
pub struct Forest {
    /// The objects that Freshet writes, sorted by kind.
    pub roots: Vec<Node>,
    /// The Jobs and Pods of its hooks, while one of those runs or has failed.
    pub hooks: Vec<Node>,
    /// Why some of what they own may be left out.
    pub gaps: BTreeSet<String>,
}

/// One object, and what it owns.
#[derive(Debug)]
pub struct Node {
    /// The object and its health.
    pub object: TreeObject,
    /// `None` if the object's name is masked.
    pub reference: Option<ObjectRef>,
    /// The workloads and pods that it owns.
    pub children: Vec<Node>,
}

impl Node {
    /// Whether this object and all that it owns are healthy.
    pub fn is_all_healthy(&self) -> bool {
        self.object.health == ObjectHealth::Healthy
            && self.children.iter().all(Self::is_all_healthy)
    }
}

impl Inspection {
    /// Every object of the Component, down to its pods.
    pub async fn forest(self, triggers: &mut Vec<Trigger>) -> Forest {
        let (hook_namespace, mut hook_redactor) =
            (self.hook_namespace().cloned(), self.hook_redactor().await);
        let Self { component, record, cluster, redactors, .. } = self;
        let inventory = record.inventory().clone();
        let mut causes = CauseFinder::new(record, &cluster, &redactors);
        let Survey { objects, collections, mut has_transient_failure } =
            survey(&component, &inventory, &cluster, &mut causes).await;
        let selector = component.owner().selector();
        let paths = collections.iter().map(|it| selected(it, "labelSelector", &selector));
        triggers.extend(paths.map(|path| Trigger::on_objects(&cluster, path)));

        let lists: Vec<_> = child_collections(&objects, hook_namespace.as_ref())
            .map(|it| list(&cluster, it))
            .collect();
        let lists: Vec<_> = stream::iter(lists).buffered(CONCURRENT_LISTS).collect().await;
        let (mut gaps, mut listed, mut candidates) = (BTreeSet::new(), Vec::new(), Vec::new());
        for (collection, answer) in lists {
            match answer {
                Ok(children) => {
                    candidates.extend(children);
                    listed.push(collection);
                }
                Err(error) => {
                    has_transient_failure |= error.typed_reason() == Reason::ServerError;
                    gaps.insert(error.to_string());
                }
            }
        }
        triggers.extend(has_transient_failure.then(Trigger::retry));

        let nothing = Redactor::default();
        let redactor = if candidates.is_empty() { &nothing } else { causes.redactor().await };
        let mut index = OwnerIndex::new(&candidates, redactor);
        let roots = objects.into_iter().map(|object| index.root(object)).collect();
        let owner = component.owner();
        let hooks =
            candidates.iter().filter(|live| hook_namespace.is_some() && owner.has_hook(live));
        hook_redactor.extend(redactor);
        index.redactor = &hook_redactor;
        let hooks = hooks.filter_map(|live| index.node(live, None, MAX_OWNERS)).collect();
        for collection in listed {
            let path = selected(&collection, "labelSelector", "");
            triggers.push(Trigger::on_children(
                &cluster,
                path,
                index.owners.clone(),
                owner.clone(),
            ));
        }
        Forest { roots, hooks, gaps }
    }
}

fn is_custom(id: &ObjectId) -> bool {
    id.group.contains('.') && !id.group.ends_with(".k8s.io") && id.group != "freshet.dev"
}

fn may_own_pods(id: &ObjectId) -> bool {
    let is_workload = Workload::is_kind(&id.group, &id.kind) && id.kind != "Pod";
    (is_workload || id.is("batch", "CronJob") || is_custom(id)) && !id.concealed.0
}

/// What a cluster-scoped object owns is looked for in the namespaces of the other possible owners.
fn child_collections(
    objects: &[SurveyedObject],
    hook_namespace: Option<&String>,
) -> impl Iterator<Item = (ChildKind, String)> + use<> {
    let owners = objects.iter().map(|object| &object.id).filter(|id| may_own_pods(id));
    let namespaces: BTreeSet<_> = owners
        .clone()
        .filter_map(|id| id.namespace.as_ref())
        .chain(hook_namespace)
        .cloned()
        .collect();
    let has_operators = owners.clone().any(is_custom);
    namespaces.into_iter().flat_map(move |namespace| {
        let kinds =
            OF_WORKLOADS.into_iter().chain(OF_OPERATORS.into_iter().filter(move |_| has_operators));
        kinds.map(move |kind| (kind, namespace.clone()))
    })
}

/// The collection's path, and its objects.
async fn list(
    cluster: &Cluster,
    ((api_version, kind, resource), namespace): (ChildKind, String),
) -> (String, Result<Vec<Value>, ApiError>) {
    let collection = resource.collection(Some(&namespace));
    let mut answer = cluster.client().list_objects(&collection, "").await;
    if let Ok(objects) = &mut answer {
        for object in objects {
            (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        }
    }
    (collection, answer)
}

/// Puts listed objects under their owners. No I/O.
struct OwnerIndex<'a> {
    by_owner: HashMap<&'a str, Vec<&'a Value>>,
    redactor: &'a Redactor,
    /// The UIDs whose children were looked for.
    owners: BTreeSet<String>,
}

impl<'a> OwnerIndex<'a> {
    fn new(owned: &'a [Value], redactor: &'a Redactor) -> Self {
        let mut by_owner = HashMap::<_, Vec<_>>::new();
        for object in owned {
            for owner in owners_of(object) {
                by_owner.entry(owner).or_default().push(object);
            }
        }
        Self { by_owner, redactor, owners: BTreeSet::new() }
    }

    fn root(&mut self, SurveyedObject { id, api_version, uid, shown }: SurveyedObject) -> Node {
        let uid = uid.filter(|_| may_own_pods(&id));
        let children =
            uid.map(|uid| self.children_of(&uid, Some(&id.name), MAX_OWNERS)).unwrap_or_default();
        let ObjectId { kind, namespace, name, concealed, .. } = id;
        let reference = (!concealed.0).then_some(ObjectRef { api_version, kind, namespace, name });
        Node { object: shown, reference, children }
    }

    /// `root` is the name of the object that Freshet writes. Each owner is visited once, so a cycle of owners ends.
    fn children_of(&mut self, uid: &str, root: Option<&str>, depth: usize) -> Vec<Node> {
        if depth == 0 || !self.owners.insert(uid.into()) {
            return Vec::new();
        }
        let children = self.by_owner.get(uid).cloned().unwrap_or_default();
        let mut nodes: Vec<_> =
            children.into_iter().filter_map(|it| self.node(it, root, depth)).collect();
        nodes.sort_by_key(Node::is_all_healthy);
        nodes
    }

    /// `None` for the empty `ReplicaSet` of an earlier rollout.
    fn node(&mut self, live: &Value, root: Option<&str>, depth: usize) -> Option<Node> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let reference = ObjectRef {
            api_version: text(&live["apiVersion"])?,
            kind: text(&live["kind"])?,
            namespace: text(&live["metadata"]["namespace"]),
            name: text(&live["metadata"]["name"])?,
        };
        let uid = live["metadata"]["uid"].as_str()?;
        let children =
            if reference.is_pod() { Vec::new() } else { self.children_of(uid, root, depth - 1) };
        if reference.kind == "ReplicaSet" && live["spec"]["replicas"] == 0 && children.is_empty() {
            return None;
        }
        let (health, message) = self.judge(&reference, uid, live);
        // The name of the root is on show, although a word of some secret may occur in it.
        let root = root.filter(|root| reference.name.starts_with(root)).unwrap_or_default();
        let name = root.to_owned() + &self.redactor.redact(&reference.name[root.len()..]);
        let object = TreeObject {
            group: reference.group().into(),
            kind: reference.kind.clone(),
            namespace: reference.namespace.clone(),
            name,
            health,
            message,
        };
        Some(Node {
            reference: Some(reference).filter(|it| it.name == object.name),
            object,
            children,
        })
    }

    fn judge(&self, reference: &ObjectRef, uid: &str, live: &Value) -> (ObjectHealth, String) {
        let (health, symptom) = match Health::of(reference.group(), &reference.kind, live) {
            Health::Current => return (ObjectHealth::Healthy, String::new()),
            Health::InProgress(why) => (ObjectHealth::Progressing, why),
            Health::Failed(why) => (ObjectHealth::Failed, why),
        };
        if self.redactor.is_incomplete() {
            return (health, String::new());
        }
        let redact = |text: &str| self.redactor.redact(text);
        let pod = Workload::of("", "Pod", uid, live).filter(|_| reference.is_pod());
        let cause = pod.and_then(|pod| {
            let mut evidence = Evidence::new(pod);
            evidence.add_pod(live);
            evidence.diagnose(Timestamp::now()).cause
        });
        (health, cause.map_or_else(|| redact(&symptom), |cause| cause.describe(redact)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn owned(kind: &str, name: &str, owner: &str) -> Value {
        json!({
            "apiVersion": if kind == "Pod" { "v1" } else { "apps/v1" },
            "kind": kind,
            "metadata": {"name": name, "uid": name, "ownerReferences": [{"uid": owner}]},
            "spec": {"replicas": 0},
        })
    }

    fn outline(nodes: &[Node]) -> String {
        let one = |node: &Node| format!("{}({})", node.object.name, outline(&node.children));
        nodes.iter().map(one).collect()
    }

    #[test]
    fn pods_stand_under_their_owners_and_empty_replica_sets_are_left_out() {
        let mut redactor = Redactor::default();
        redactor.add(&"hunter2 web".into());
        let all = [
            owned("ReplicaSet", "old", "web"),
            owned("ReplicaSet", "new", "web"),
            owned("Pod", "hunter2-0", "new"),
            owned("Pod", "web-1", "new"),
            owned("Pod", "stranger", "other"),
        ];
        let mut index = OwnerIndex::new(&all, &redactor);
        let nodes = index.children_of("web", Some("web"), MAX_OWNERS);
        assert_eq!(outline(&nodes), "new(***-0()web-1())");
        assert_eq!(nodes[0].children[0].reference, None);
        assert_eq!(Vec::from_iter(index.owners), ["new", "old", "web"]);
    }

    #[test]
    fn a_cycle_of_owners_ends() {
        let all = [owned("Deployment", "a", "b"), owned("Deployment", "b", "a")];
        let nodes = OwnerIndex::new(&all, &Redactor::default()).children_of("a", None, MAX_OWNERS);
        assert_eq!(outline(&nodes), "b(a())");
    }
}
