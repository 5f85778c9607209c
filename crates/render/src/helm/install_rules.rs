//! What `helm install` does to a chart's objects, and `helm template` does not.

use std::collections::BTreeSet;

use freshet_manifest::Object;
use serde_json::Value;

/// Does what `helm install` does and `helm template` does not. If a chart and its subchart have the
/// same CRD, the first counts. An object with `helm.sh/resource-policy: keep` is never pruned.
pub fn follow_helm_rules(mut objects: Vec<Object>) -> Result<Vec<Object>, freshet_manifest::Error> {
    let mut crds = BTreeSet::new();
    objects.retain(|object| !object.id().is_crd() || crds.insert(object.id().name.clone()));
    let keep = |body: &mut Value| {
        if body["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep" {
            body["metadata"]["annotations"]["freshet.dev/prune"] = "false".into();
        }
    };
    objects.into_iter().map(|object| object.edited(keep)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::object;

    #[test]
    fn the_first_of_two_crds_counts_and_keep_prevents_pruning() {
        let crd = |annotations| {
            object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a", &annotations)
        };
        let both = vec![crd(json!({"helm.sh/resource-policy": "keep"})), crd(Value::Null)];
        let objects = follow_helm_rules(both).unwrap();
        assert_eq!(objects.len(), 1);
        assert_eq!(objects[0].body()["metadata"]["annotations"]["freshet.dev/prune"], "false");
    }
}
