//! Replaces the variables of Argo CD's build environment, such as `$ARGOCD_APP_NAME`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Application;
use crate::fields::text;
use crate::spec_reader::SpecReader;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:(\$)|\{(\w+)\}|(\w+))").expect("the pattern is valid"));

impl Application<'_> {
    /// Expands `value`, which is from `field` of `source`. As in Argo CD, an unknown variable is empty.
    pub(super) fn expand(
        &self,
        value: &str,
        source: &Value,
        field: &str,
        reader: &mut SpecReader,
    ) -> String {
        let replace = |found: &Captures<'_>| {
            let name = found.iter().skip(1).flatten().next().map_or("", |it| it.as_str());
            match name {
                "$" => "$",
                "ARGOCD_APP_NAME" => &self.object.id().name,
                "ARGOCD_APP_NAMESPACE" => text(&self.spec()["destination"]["namespace"]),
                "ARGOCD_APP_PROJECT_NAME" => text(&self.spec()["project"]),
                "ARGOCD_APP_SOURCE_PATH" => text(&source["path"]),
                "ARGOCD_APP_SOURCE_REPO_URL" => text(&source["repoURL"]),
                "ARGOCD_APP_SOURCE_TARGET_REVISION" => text(&source["targetRevision"]),
                _ if name.starts_with("ARGOCD_") || name.starts_with("KUBE_") => {
                    reader.hold(field, format!("Freshet has no ${name}; write its value"));
                    &found[0]
                }
                _ if self.context.has_placeholders && found.get(2).is_some() => &found[0],
                _ => "",
            }
            .to_owned()
        };
        VARIABLE.replace_all(value, replace).into()
    }
}
