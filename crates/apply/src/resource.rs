use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Where the objects of one kind and version are served.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

impl Resource {
    pub const CONFIG_MAPS: Self = Self::from_static("", "v1", "configmaps", true);
    pub const CRDS: Self =
        Self::from_static("apiextensions.k8s.io", "v1", "customresourcedefinitions", false);
    pub const EVENTS: Self = Self::from_static("", "v1", "events", true);
    pub const NAMESPACES: Self = Self::from_static("", "v1", "namespaces", false);
    pub const SECRETS: Self = Self::from_static("", "v1", "secrets", true);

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

    /// The path of the objects in `namespace`, or of all.
    pub fn collection(&self, namespace: Option<&str>) -> String {
        let (root, plural) = (api_root(&self.group, &self.version), escape(&self.plural));
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{root}/namespaces/{}/{plural}", escape(namespace)),
            None => format!("{root}/{plural}"),
        }
    }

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
