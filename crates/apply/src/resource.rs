//! API resources, and the request paths of their objects.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Where the objects of one kind and version are served.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    /// The API group. The core group is the empty string.
    pub group: Cow<'static, str>,
    /// The version, without the group.
    pub version: Cow<'static, str>,
    /// The resource's name, such as `deployments`.
    pub plural: Cow<'static, str>,
    /// False for a cluster-scoped resource.
    pub namespaced: bool,
}

impl Resource {
    /// ConfigMaps.
    pub const CONFIG_MAPS: Self = Self::from_static("", "v1", "configmaps", true);
    /// CustomResourceDefinitions.
    pub const CRDS: Self =
        Self::from_static("apiextensions.k8s.io", "v1", "customresourcedefinitions", false);
    /// Events of the core group.
    pub const EVENTS: Self = Self::from_static("", "v1", "events", true);
    /// Namespaces.
    pub const NAMESPACES: Self = Self::from_static("", "v1", "namespaces", false);
    /// Pods.
    pub const PODS: Self = Self::from_static("", "v1", "pods", true);
    /// Secrets.
    pub const SECRETS: Self = Self::from_static("", "v1", "secrets", true);
    /// ServiceAccounts.
    pub const SERVICE_ACCOUNTS: Self = Self::from_static("", "v1", "serviceaccounts", true);

    /// A resource that is known without discovery.
    pub const fn from_static(
        group: &'static str,
        version: &'static str,
        plural: &'static str,
        namespaced: bool,
    ) -> Self {
        Self {
            group: Cow::Borrowed(group),
            version: Cow::Borrowed(version),
            plural: Cow::Borrowed(plural),
            namespaced,
        }
    }

    /// The request path of the objects in `namespace`, or in all namespaces with `None`.
    pub fn collection(&self, namespace: Option<&str>) -> String {
        let root = api_root(&self.group, &self.version);
        let plural = escape(&self.plural);
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{root}/namespaces/{}/{plural}", escape(namespace)),
            None => format!("{root}/{plural}"),
        }
    }

    /// The request path of one object.
    pub fn object(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }
}

pub(crate) fn api_root(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escape(version)),
        _ => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}

pub(crate) fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment() {
        assert_eq!(
            Resource::SECRETS.object(Some("a b"), "x?dryRun=All#/é"),
            "/api/v1/namespaces/a%20b/secrets/x%3FdryRun%3DAll%23%2F%C3%A9"
        );
    }
}
