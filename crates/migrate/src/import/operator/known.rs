//! The providers that clusterctl knows by name.

use freshet_api::ProviderType::{self, Addon, Bootstrap, ControlPlane, Core, Infrastructure, Ipam};

/// Each row has the provider's types, its name, and its repository on GitHub.
const KNOWN: &[(&[ProviderType], &str, &str)] = &[
    (&[Core], "cluster-api", "kubernetes-sigs/cluster-api"),
    (&[Bootstrap, ControlPlane], "kubeadm", "kubernetes-sigs/cluster-api"),
    (&[Bootstrap, ControlPlane], "rke2", "rancher/cluster-api-provider-rke2"),
    (&[Bootstrap, ControlPlane], "canonical-kubernetes", "canonical/cluster-api-k8s"),
    (&[Bootstrap, ControlPlane, Infrastructure], "k0sproject-k0smotron", "k0sproject/k0smotron"),
    (&[Bootstrap], "microk8s", "canonical/cluster-api-bootstrap-provider-microk8s"),
    (&[Bootstrap], "talos", "siderolabs/cluster-api-bootstrap-provider-talos"),
    (&[ControlPlane], "kamaji", "clastix/cluster-api-control-plane-provider-kamaji"),
    (&[ControlPlane], "microk8s", "canonical/cluster-api-control-plane-provider-microk8s"),
    (&[ControlPlane], "talos", "siderolabs/cluster-api-control-plane-provider-talos"),
    (&[Infrastructure], "docker", "kubernetes-sigs/cluster-api"),
    (&[Infrastructure], "hetzner", "syself/cluster-api-provider-hetzner"),
    (&[Infrastructure], "linode-linode", "linode/cluster-api-provider-linode"),
    (&[Infrastructure], "maas", "spectrocloud/cluster-api-provider-maas"),
    (&[Infrastructure], "metal3", "metal3-io/cluster-api-provider-metal3"),
    (&[Infrastructure], "nutanix", "nutanix-cloud-native/cluster-api-provider-nutanix"),
    (&[Infrastructure], "oci", "oracle/cluster-api-provider-oci"),
    (&[Infrastructure], "proxmox", "ionos-cloud/cluster-api-provider-proxmox"),
    (&[Infrastructure], "scaleway", "scaleway/cluster-api-provider-scaleway"),
    (&[Infrastructure], "sidero", "siderolabs/sidero"),
    (&[Infrastructure], "tinkerbell-tinkerbell", "tinkerbell/cluster-api-provider-tinkerbell"),
    (&[Infrastructure], "vcluster", "loft-sh/cluster-api-provider-vcluster"),
    (&[Ipam], "in-cluster", "kubernetes-sigs/cluster-api-ipam-provider-in-cluster"),
    (&[Ipam], "metal3", "metal3-io/ip-address-manager"),
    (&[Addon], "helm", "kubernetes-sigs/cluster-api-addon-provider-helm"),
    (&[Addon], "rancher-fleet", "rancher/cluster-api-addon-provider-fleet"),
];
/// Infrastructure providers at `kubernetes-sigs/cluster-api-provider-NAME`.
const KUBERNETES_SIGS: [&str; 9] = [
    "aws",
    "azure",
    "cloudstack",
    "digitalocean",
    "gcp",
    "ibmcloud",
    "kubevirt",
    "openstack",
    "vsphere",
];

/// The release URL of a well-known provider, in the form of `fetchConfig.url`.
pub fn url_of(kind: ProviderType, name: &str) -> Option<String> {
    let repository = if kind == Infrastructure && KUBERNETES_SIGS.contains(&name) {
        format!("kubernetes-sigs/cluster-api-provider-{name}")
    } else {
        KNOWN.iter().find(|(kinds, known, _)| kinds.contains(&kind) && *known == name)?.2.into()
    };
    let file = match (kind, name) {
        (Infrastructure, "docker") => "infrastructure-components-development.yaml".into(),
        _ => kind.components_file(),
    };
    Some(format!("https://github.com/{repository}/releases/latest/{file}"))
}
