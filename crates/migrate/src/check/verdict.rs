//! Says what one change of a dry run means for what is running. No I/O.

use freshet_apply::{ChangeKind, Redactor};
use freshet_ops::diff::{Change, ChangeNote, FieldChange};
use itertools::Itertools;

use crate::fields::entries;
use crate::relations::MARKS;

/// How many fields of one object are named.
const MAX_FIELDS: usize = 5;
/// Marks that a chart may also write, and Freshet's own.
const MORE_MARKS: [&str; 3] =
    ["app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "freshet.dev/"];
/// The fields of a spec from which controllers and well-known operators make pods.
const POD_FIELDS: [&str; 18] = [
    "affinity",
    "args",
    "containers",
    "env",
    "image",
    "imageName",
    "initContainers",
    "nodeSelector",
    "podMetadata",
    "podTemplate",
    "podTemplateSpec",
    "resources",
    "securityContext",
    "template",
    "tolerations",
    "version",
    "volumeMounts",
    "volumes",
];
const OWNER: &str = "freshet.dev/owner";

/// What would happen to one object.
pub struct Effect {
    /// Names the object and its fields, and no value.
    pub text: String,
    /// Whether an object would be deleted, a pod restarted or stopped, a secret value replaced, or a
    /// Service cut off.
    pub is_harmful: bool,
    pub is_creation: bool,
}

impl Effect {
    /// `None` if only the marks of the tools change.
    pub fn of(change: &Change, redactor: &Redactor) -> Option<Self> {
        let object = &change.object;
        let effect = |text, is_harmful| Some(Self { text, is_harmful, is_creation: false });
        match (change.note, change.verb) {
            (Some(ChangeNote::Hook), _) => {
                return effect(format!("the hook {object} would run"), false);
            }
            (Some(ChangeNote::Replaced), _) => {
                return effect(format!("{object} would be deleted and created again"), true);
            }
            (_, ChangeKind::Create) => {
                let text = format!("{object} would be created");
                return Some(Self { text, is_harmful: false, is_creation: true });
            }
            _ => {}
        }
        if let Some(owner) = change
            .fields
            .iter()
            .find_map(|it| it.before.as_str().filter(|_| it.path.contains(OWNER)))
        {
            return effect(
                format!("{object} belongs to the Component {owner}, and cannot be applied"),
                false,
            );
        }
        let kind = object.split(' ').next().unwrap_or_default();
        let fields: Vec<_> = change.fields.iter().filter(|it| !is_mark(it)).collect();
        let (harmful, others): (Vec<&FieldChange>, Vec<_>) =
            fields.iter().partition(|it| match kind {
                "Secret" => replaces_data(it),
                "Service" if moves_traffic(it) => true,
                _ => touches_pods(kind, it),
            });
        let more = fields.len().checked_sub(MAX_FIELDS + 1).map(|it| format!("{} more", it + 1));
        let paths =
            harmful.iter().chain(&others).take(MAX_FIELDS).map(|it| redactor.redact(&it.path));
        let paths = paths.chain(more).join(", ");
        match (harmful.first(), others.first()) {
            (Some(_), _) if kind == "Secret" => {
                effect(format!("{object} would lose values: {paths}"), true)
            }
            (Some(first), _) if kind == "Service" && moves_traffic(first) => {
                effect(format!("{object} would lose its address or its pods: {paths}"), true)
            }
            (Some(_), _) => effect(format!("{object} would restart or stop pods: {paths}"), true),
            (None, Some(_)) => effect(format!("{object} would change: {paths}"), false),
            (None, None) => None,
        }
    }
}

fn is_mark(field: &FieldChange) -> bool {
    let is_mark = |text: &str| MARKS.iter().chain(&MORE_MARKS).any(|it| text.contains(it));
    let path = &field.path;
    let key = path.strip_prefix("metadata.labels").or(path.strip_prefix("metadata.annotations"));
    match key {
        Some("") => {
            entries(&field.before).chain(entries(&field.after)).all(|(key, _)| is_mark(key))
        }
        Some(key) => is_mark(key),
        None => path.starts_with("metadata.ownerReferences") && field.after.is_null(),
    }
}

fn replaces_data(field: &FieldChange) -> bool {
    !field.path.starts_with("metadata") && !field.before.is_null()
}

fn moves_traffic(field: &FieldChange) -> bool {
    let fields = ["spec.type", "spec.selector", "spec.loadBalancerIP", "spec.externalIPs"];
    fields.iter().any(|it| field.path.starts_with(it))
}

fn touches_pods(kind: &str, field: &FieldChange) -> bool {
    let keeps_pods = field.before.as_u64().zip(field.after.as_u64()).is_some_and(|(a, b)| b >= a);
    let mut steps = field.path.split(['.', '[']);
    match (steps.next(), steps.next()) {
        _ if kind == "PersistentVolumeClaim" => false,
        (Some("spec"), Some("replicas" | "instances")) => !keeps_pods,
        (Some("spec"), Some(name)) => kind == "Pod" || POD_FIELDS.contains(&name),
        _ => false,
    }
}
