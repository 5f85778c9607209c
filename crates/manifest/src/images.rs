//! Rewrites the container images in objects, for example to use a mirror.
//!
//! Every `image` field is looked at, in any kind, so custom resources are covered too. Secrets,
//! ConfigMaps and CRDs are left unchanged.

use serde_json::Value;

use crate::{Error, Object};

const DOCKER_HUB: &str = "docker.io/";
/// In a rule, matches an image's name up to its last slash.
const ANY_REPOSITORY: &str = "*/";

/// Gives the images that match `from` another name, tag or digest.
#[derive(Debug, Clone, Default)]
pub struct ImageRule {
    /// The prefix to match, in whole path segments, such as `registry.k8s.io/`.
    pub from: String,
    /// The replacement for that prefix.
    pub to: Option<String>,
    /// The new tag. Setting it or `digest` drops the image's own tag and digest.
    pub tag: Option<String>,
    /// The new digest.
    pub digest: Option<String>,
}

/// Rewrites each image in `object` by the matching rule with the longest `from`.
pub fn rewrite_images(object: Object, rules: &[ImageRule]) -> Result<Object, Error> {
    let id = object.id();
    if rules.is_empty() || id.is_crd() || id.is("", "ConfigMap") || id.is("", "Secret") {
        return Ok(object);
    }
    object.edited(|body| walk(body, "", rules))
}

/// `parent_key` is the key whose value is `value`.
fn walk(value: &mut Value, parent_key: &str, rules: &[ImageRule]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, parent_key, rules)),
        Value::Object(_) if matches!(parent_key, "labels" | "annotations" | "matchLabels") => {}
        Value::Object(fields) => {
            for (key, value) in fields {
                let is_in_pod_spec = matches!(
                    (parent_key, key.as_str()),
                    ("containers" | "initContainers" | "ephemeralContainers", "image")
                        | ("image", "reference")
                );
                match value {
                    Value::String(image) if is_in_pod_spec || key == "image" => {
                        if let Some(new) = rewritten(image, rules, is_in_pod_spec) {
                            *image = new;
                        }
                    }
                    value => walk(value, key, rules),
                }
            }
        }
        _ => {}
    }
}

/// The new image, if a rule matches. Outside a pod spec, an `image` may be a machine image, so it
/// matches only as written: no Docker Hub default, and no `*/`.
fn rewritten(image: &str, rules: &[ImageRule], is_in_pod_spec: bool) -> Option<String> {
    let tagged = image.split('@').next().unwrap_or(image);
    let last_part = tagged.rfind('/').map_or(0, |slash| slash + 1);
    let (name, version) = image
        .split_at(tagged[last_part..].find(':').map_or(tagged.len(), |colon| last_part + colon));
    let spellings = [Some(name.to_owned()), on_docker_hub(name).filter(|_| is_in_pod_spec)];
    let renamed = |rule: &ImageRule| {
        if let Some(wanted) = rule.from.strip_prefix(ANY_REPOSITORY) {
            let (repository, own) = name.split_at(last_part);
            let fits =
                is_in_pod_spec && !repository.is_empty() && (wanted.is_empty() || wanted == own);
            let to = rule.to.as_ref().unwrap_or(&rule.from).replacen(ANY_REPOSITORY, repository, 1);
            return fits.then(|| joined(&to, &own[wanted.len()..]));
        }
        spellings.iter().flatten().find_map(|name| {
            let rest = name.strip_prefix(&rule.from)?;
            // A tag or a digest is for one image, so such a rule must match the whole name.
            let may_match_prefix =
                rest.starts_with('/') && rule.tag.is_none() && rule.digest.is_none();
            (rest.is_empty() || rule.from.ends_with('/') || may_match_prefix)
                .then(|| joined(rule.to.as_ref().unwrap_or(&rule.from), rest))
        })
    };
    let fitting = rules.iter().filter_map(|rule| Some((rule, renamed(rule)?)));
    let (rule, mut name) = fitting.max_by_key(|(rule, _)| rule.from.len())?;
    match (&rule.tag, &rule.digest) {
        (None, None) => name += version,
        (tag, digest) => {
            name.extend(tag.iter().flat_map(|tag| [":", tag]));
            name.extend(digest.iter().flat_map(|digest| ["@", digest]));
        }
    }
    Some(name)
}

fn joined(start: &str, rest: &str) -> String {
    let parts = [start, rest].map(|part| part.trim_matches('/'));
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
}

/// The full Docker Hub name of an image that names no registry.
fn on_docker_hub(name: &str) -> Option<String> {
    match name.split_once('/') {
        None => Some(format!("{DOCKER_HUB}library/{name}")),
        Some((first, _)) if first == "localhost" || first.contains(['.', ':']) => None,
        Some(_) => Some(format!("{DOCKER_HUB}{name}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(from: &str, to: &str, tag: &str, digest: &str) -> ImageRule {
        let some = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        ImageRule { from: from.into(), to: some(to), tag: some(tag), digest: some(digest) }
    }

    #[test]
    fn a_rule_matches_whole_parts_and_the_longest_wins() {
        let rules = [
            rule("registry.k8s.io/capi/core", "", "v2", ""),
            rule("registry.k8s.io", "mirror:5000/k8s/", "", ""),
            rule("docker.io/", "mirror/hub", "", ""),
            rule("redis", "valkey", "", "sha256:b"),
            rule("docker.io/library/redis", "valkey", "", "sha256:b"),
        ];
        let cases = [
            ("registry.k8s.io/pause:3@sha256:a", Some("mirror:5000/k8s/pause:3@sha256:a")),
            ("registry.k8s.io/capi/core:v1@sha256:a", Some("registry.k8s.io/capi/core:v2")),
            ("registry.k8s.io/capi/core/sub:v1", Some("mirror:5000/k8s/capi/core/sub:v1")),
            ("registry.k8s.io.example.com/pause", None),
            ("registry.k8s.io:444/pause", None),
            ("nginx:1", Some("mirror/hub/library/nginx:1")),
            ("team/app", Some("mirror/hub/team/app")),
            ("localhost/app", None),
            ("redis:8", Some("valkey@sha256:b")),
        ];
        for (image, expected) in cases {
            assert_eq!(rewritten(image, &rules, true).as_deref(), expected, "{image}");
        }
        assert_eq!(rewritten("ubuntu-24.04", &rules, false), None);
    }

    #[test]
    fn a_star_is_any_repository() {
        let rules = [rule("*/", "mirror/all/", "", ""), rule("*/proxy", "*/other", "v9", "")];
        let rewritten = |image| rewritten(image, &rules, true);
        assert_eq!(rewritten("gcr.io/a/b/manager:v1").unwrap(), "mirror/all/manager:v1");
        assert_eq!(rewritten("gcr.io/a/proxy:v1").unwrap(), "gcr.io/a/other:v9");
        assert_eq!(rewritten("busybox"), None);
    }
}
