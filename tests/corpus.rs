//! Install files of public projects, from the folder that `FRESHET_CORPUS` names.

use crate::kubectl_parity::{kubectl, ours};
use crate::support::{Flags, World, corpus, new_plane};

/// A Component, its file, and how many objects that has. The second calico upgrades the first.
const FILES: [(&str, &str, u64); 7] = [
    ("kong", "kong-dbless.yaml", 26),
    ("calico", "calico-v3.31.5.yaml", 39),
    ("calico", "calico-v3.32.0.yaml", 38),
    ("argocd", "argocd-install.yaml", 59),
    ("ingress-nginx", "ingress-nginx.yaml", 19),
    ("grafana", "grafana-dashboards.yaml", 33),
    ("prometheus", "prometheus-operator-bundle.yaml", 15),
];

#[tokio::test]
#[ignore = "needs FRESHET_CORPUS"]
async fn real_manifests_reach_applied_and_are_then_silent() {
    let folder = corpus();
    // Their webhooks and cluster-wide names would disturb other tests.
    let plane = new_plane().await;
    let mut world = World::on(&plane, Flags::default()).await;
    for namespace in ["argocd", "monitoring"] {
        world
            .kube
            .kubectl(&["create", "namespace", namespace], "")
            .await
            .unwrap()
            .success()
            .unwrap();
    }
    for (name, file, objects) in FILES {
        let text = std::fs::read(folder.join(file)).unwrap();
        let digest = world.origin.put(&format!("/{name}"), text.clone());
        let mut spec = world.http(&format!("/{name}"), "1s");
        if name == "argocd" {
            spec["targetNamespace"] = "argocd".into();
        }
        world.declare(name, &spec).await;
        assert_eq!(world.applied(name, &digest).await["status"]["objects"], objects, "{file}");
        crate::silence::assert_silent(&mut world, name, &text).await;
    }
    let kept = world.condition("calico", "Pruned", "Kept").await;
    assert_eq!(kept.matches("CustomResourceDefinition").count(), 2, "{kept}");
    assert!(
        world
            .kube
            .exists("/apis/apps/v1/namespaces/argocd/deployments/argocd-server")
            .await
            .unwrap()
    );
}

#[tokio::test]
#[ignore = "needs FRESHET_CORPUS"]
async fn real_manifests_read_as_kubectl_reads_them() {
    let folder = corpus();
    for (_, file, _) in FILES {
        let bytes = std::fs::read(folder.join(file)).unwrap();
        assert!(ours(&bytes).unwrap() == kubectl(&bytes).await.unwrap(), "{file}");
    }
}
