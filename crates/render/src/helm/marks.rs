//! Shows a chart its own objects with the marks that Helm would have put on them. No I/O.
//!
//! Some charts render an object only if `lookup` finds none, or finds one that Helm has marked as
//! theirs. Without the marks, such a chart would drop the object at its first upgrade.

use std::collections::BTreeSet;

use freshet_apply::Owner;
use serde_json::Value;

/// Which objects a release has, and what Helm calls it.
pub struct ReleaseMarks {
    pub owner: Option<Owner>,
    pub name: String,
    pub namespace: String,
    /// The names in the chart's `crds/`. Helm marks none of those CRDs.
    pub crd_names: BTreeSet<String>,
}

impl ReleaseMarks {
    /// `object`, with Helm's marks if it has the Component's. A Component that was deleted and
    /// created again counts as the same.
    pub fn shown(&self, kind: &str, object: &Value) -> Value {
        let mut object = object.clone();
        let owners = Owner::of(&object).zip(self.owner.as_ref());
        let is_own = owners.is_some_and(|(it, own)| it.uid == own.uid || it.name == own.name);
        let is_from_crds = kind == "CustomResourceDefinition"
            && object["metadata"]["name"].as_str().is_some_and(|it| self.crd_names.contains(it));
        if is_own && !is_from_crds && object["metadata"]["annotations"].is_object() {
            let metadata = &mut object["metadata"];
            metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
            metadata["annotations"]["meta.helm.sh/release-name"] = self.name.as_str().into();
            metadata["annotations"]["meta.helm.sh/release-namespace"] =
                self.namespace.as_str().into();
        }
        object
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_helm_would_mark_is_marked() {
        let marks = ReleaseMarks {
            owner: Some(Owner { uid: "1".into(), name: "shop/app".into() }),
            name: "app".into(),
            namespace: "shop".into(),
            crd_names: ["as.test".into()].into(),
        };
        for (name, uid, owner, is_marked) in [
            ("bs.test", "1", "shop/app", true),
            ("bs.test", "2", "shop/app", true),
            ("bs.test", "2", "shop/other", false),
            ("as.test", "1", "shop/app", false),
        ] {
            let [labels, annotations] = [uid, owner].map(|it| json!({"freshet.dev/owner": it}));
            let live =
                json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}});
            let shown = marks.shown("CustomResourceDefinition", &live);
            assert_eq!(
                shown["metadata"]["annotations"]["meta.helm.sh/release-name"] == "app",
                is_marked,
                "{live}"
            );
        }
    }
}
