//! The providers that clusterctl knows by name, or knew in an earlier release.

use freshet_api::ProviderType::{
    self, Addon, Bootstrap, ControlPlane, Core, Infrastructure, Ipam, RuntimeExtension,
};

/// Each row has the provider's types, its name, and its repository on GitHub.
const KNOWN: &[(&[ProviderType], &str, &str)] = &[
    (&[Core], "cluster-api", "kubernetes-sigs/cluster-api"),
    (&[Bootstrap], "microk8s", "canonical/cluster-api-bootstrap-provider-microk8s"),
    (&[Bootstrap], "talos", "siderolabs/cluster-api-bootstrap-provider-talos"),
    (&[Bootstrap, ControlPlane], "canonical-kubernetes", "canonical/cluster-api-k8s"),
    (&[Bootstrap, ControlPlane], "kairos-io", "kairos-io/cluster-api-provider-kairos"),
    (&[Bootstrap, ControlPlane], "kubeadm", "kubernetes-sigs/cluster-api"),
    (&[Bootstrap, ControlPlane], "kubekey-k3s", "kubesphere/kubekey"),
    (&[Bootstrap, ControlPlane], "ocne", "verrazzano/cluster-api-provider-ocne"),
    (&[Bootstrap, ControlPlane], "rke2", "rancher/cluster-api-provider-rke2"),
    (&[Bootstrap, ControlPlane, Infrastructure], "k0smotron", "k0sproject/k0smotron"),
    (&[Bootstrap, ControlPlane, Infrastructure], "k0sproject-k0smotron", "k0sproject/k0smotron"),
    (&[ControlPlane], "hosted-control-plane", "teutonet/cluster-api-provider-hosted-control-plane"),
    (&[ControlPlane], "kamaji", "clastix/cluster-api-control-plane-provider-kamaji"),
    (&[ControlPlane], "microk8s", "canonical/cluster-api-control-plane-provider-microk8s"),
    (&[ControlPlane], "nested", "kubernetes-sigs/cluster-api-provider-nested"),
    (&[ControlPlane], "talos", "siderolabs/cluster-api-control-plane-provider-talos"),
    (&[Infrastructure], "byoh", "vmware-tanzu/cluster-api-provider-bringyourownhost"),
    (
        &[Infrastructure],
        "cloudscale-ch-cloudscale",
        "cloudscale-ch/cluster-api-provider-cloudscale",
    ),
    (&[Infrastructure], "coxedge", "coxedge/cluster-api-provider-coxedge"),
    (&[Infrastructure], "docker", "kubernetes-sigs/cluster-api"),
    (&[Infrastructure], "harvester-harvester", "rancher-sandbox/cluster-api-provider-harvester"),
    (&[Infrastructure], "hetzner", "syself/cluster-api-provider-hetzner"),
    (&[Infrastructure], "hivelocity-hivelocity", "hivelocity/cluster-api-provider-hivelocity"),
    (&[Infrastructure], "huawei", "HuaweiCloudDeveloper/cluster-api-provider-huawei"),
    (&[Infrastructure], "in-memory", "kubernetes-sigs/cluster-api"),
    (&[Infrastructure], "ionoscloud-ionoscloud", "ionos-cloud/cluster-api-provider-ionoscloud"),
    (&[Infrastructure], "kairos-io-fleet", "kairos-io/cluster-api-provider-kairos-fleet"),
    (&[Infrastructure], "kubekey", "kubesphere/kubekey"),
    (&[Infrastructure], "kubeswift-io", "kubeswift-io/cluster-api-provider-kubeswift"),
    (&[Infrastructure], "linode-linode", "linode/cluster-api-provider-linode"),
    (&[Infrastructure], "maas", "spectrocloud/cluster-api-provider-maas"),
    (&[Infrastructure], "metal-stack", "metal-stack/cluster-api-provider-metal-stack"),
    (&[Infrastructure], "metal3", "metal3-io/cluster-api-provider-metal3"),
    (&[Infrastructure], "nutanix", "nutanix-cloud-native/cluster-api-provider-nutanix"),
    (&[Infrastructure], "oci", "oracle/cluster-api-provider-oci"),
    (&[Infrastructure], "opennebula", "OpenNebula/cluster-api-provider-opennebula"),
    (&[Infrastructure], "outscale", "outscale/cluster-api-provider-outscale"),
    (&[Infrastructure], "oxide", "oxidecomputer/cluster-api-provider-oxide"),
    (&[Infrastructure], "proxmox", "ionos-cloud/cluster-api-provider-proxmox"),
    (&[Infrastructure], "scaleway", "scaleway/cluster-api-provider-scaleway"),
    (&[Infrastructure], "sidero", "siderolabs/sidero"),
    (&[Infrastructure], "tinkerbell-tinkerbell", "tinkerbell/cluster-api-provider-tinkerbell"),
    (&[Infrastructure], "vcd", "vmware/cluster-api-provider-cloud-director"),
    (&[Infrastructure], "vcluster", "loft-sh/cluster-api-provider-vcluster"),
    (&[Infrastructure], "virtink", "smartxworks/cluster-api-provider-virtink"),
    (&[Infrastructure], "vultr-vultr", "vultr/cluster-api-provider-vultr"),
    (&[Ipam], "in-cluster", "kubernetes-sigs/cluster-api-ipam-provider-in-cluster"),
    (&[Ipam], "metal3", "metal3-io/ip-address-manager"),
    (&[Ipam], "nutanix", "nutanix-cloud-native/cluster-api-ipam-provider-nutanix"),
    (&[RuntimeExtension], "nutanix", "nutanix-cloud-native/cluster-api-runtime-extensions-nutanix"),
    (&[Addon], "eitco-cdk8s", "eitco/cluster-api-addon-provider-cdk8s"),
    (&[Addon], "helm", "kubernetes-sigs/cluster-api-addon-provider-helm"),
    (&[Addon], "rancher-fleet", "rancher/cluster-api-addon-provider-fleet"),
];
/// Infrastructure providers at `kubernetes-sigs/cluster-api-provider-NAME`.
const KUBERNETES_SIGS: [&str; 11] = [
    "aws",
    "azure",
    "cloudstack",
    "digitalocean",
    "gcp",
    "ibmcloud",
    "kubevirt",
    "nested",
    "openstack",
    "packet",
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
        (Infrastructure, "in-memory") => {
            "infrastructure-components-in-memory-development.yaml".into()
        }
        (RuntimeExtension, "nutanix") => "runtime-extensions-components.yaml".into(),
        _ => kind.components_file(),
    };
    Some(format!("https://github.com/{repository}/releases/latest/{file}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_name_can_have_another_repository_and_file_for_each_type() {
        let url = |kind, name| url_of(kind, name).map(|url| url.replace("/releases/latest/", " "));
        for (kind, name, repository, file) in [
            (Ipam, "nutanix", "nutanix-cloud-native/cluster-api-ipam-provider-nutanix", "ipam"),
            (
                RuntimeExtension,
                "nutanix",
                "nutanix-cloud-native/cluster-api-runtime-extensions-nutanix",
                "runtime-extensions",
            ),
            (
                ControlPlane,
                "nested",
                "kubernetes-sigs/cluster-api-provider-nested",
                "control-plane",
            ),
            (Infrastructure, "vcd", "vmware/cluster-api-provider-cloud-director", "infrastructure"),
        ] {
            let expected = format!("https://github.com/{repository} {file}-components.yaml");
            assert_eq!(url(kind, name), Some(expected));
        }
        assert_eq!(url(Bootstrap, "vcd"), None);
    }
}
