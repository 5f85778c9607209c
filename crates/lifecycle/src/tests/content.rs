//! What a simulated source holds, and how it renders.
//!
//! Content is a few words, such as `"two pre post"`. It renders to the ConfigMap `app`, and to one
//! that is named after its first word, so every new revision has something to write and to prune.
//! `spec.path` adds more words, and so stands for any input. These words have a meaning:
//!
//! | Word | Meaning |
//! |---|---|
//! | `pre`, `post` | There is a hook of that name. It is deleted once it has succeeded. |
//! | `test`, `pre-delete`, `post-delete` | The same, for that event. |
//! | `late` | There is the ConfigMap `late`, in wave 1. |
//! | `between`, `smoke` | There is a hook of that name, in wave 0 or once all objects are healthy. |
//! | `prepared` | The pre-hook comes after the ServiceAccount `account` and the Job `first`. |
//! | `broken` | The render is refused. |
//! | `invalid` | The API server refuses `app`. |
//! | `slow` | `app` is in progress until the test says otherwise. |
//! | `crashing` | `app` has failed. |
//! | `certificate` | There is a Certificate, which needs cert-manager. |
//! | `lookup` | It is a chart that reads the cluster. |
//! | `v1.2.0` | The version. |
//! | `+a` | The word is in an include, so the source's digest does not cover it. |
//! | `#a` | This word and the rest are elsewhere in the source, and are not read. |

use freshet_manifest::{Location, Object};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::{Hook, HookTiming, Rendered};
use serde_json::{Value, json};

use crate::{Head, HeadContent};

pub fn has(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

pub fn first_word(words: &str) -> &str {
    words.split(' ').next().unwrap()
}

pub fn head(content: &str) -> Head {
    let version = content.split(' ').find(|word| word.starts_with("v1.")).unwrap_or_default();
    let content_read = Some(read_set(content));
    Head { version: version.into(), content: content_read, ..Head::new(source_digest(content)) }
}

pub fn source_digest(content: &str) -> Digest {
    Digest::of(content.split(' ').filter(|it| !it.starts_with('+')).collect::<Vec<_>>().join(" "))
}

/// The words that a render reads.
pub fn read(content: &str) -> &str {
    content.split(" #").next().unwrap()
}

pub fn read_set(content: &str) -> HeadContent {
    let include = |word| json!({"key": Digest::of(""), "url": "base", "digest": Digest::of(word)});
    let includes = content.split(' ').filter(|it| it.starts_with('+')).map(include).collect();
    HeadContent::new(Digest::of(read(content)), serde_json::from_value(includes).unwrap())
}

/// The words of a revision: those of its content, and then those of its path.
pub fn words_of(content: &str, path: &str) -> String {
    format!("{content} {path}").trim().into()
}

pub fn render(words: &str, is_rollback: bool) -> Result<Rendered, Fault> {
    if has(words, "broken") {
        return Err(Fault::new(Reason::InvalidSyntax, "it is broken"));
    }
    let mut rendered = Rendered::default();
    for name in ["app", first_word(words)] {
        rendered.objects.push(object("v1", "ConfigMap", &json!({"name": name}), words));
    }
    if has(words, "late") {
        rendered.objects.push(object("v1", "ConfigMap", &json!({"name": "late"}), words));
    }
    if has(words, "certificate") {
        let metadata = json!({"name": "certificate"});
        rendered.objects.push(object("cert-manager.io/v1", "Certificate", &metadata, words));
    }
    let hook = |api_version: &str, kind: &str, name: &str| {
        let annotations = json!({"helm.sh/hook-delete-policy": "hook-succeeded"});
        let metadata = json!({"name": name, "annotations": annotations});
        Hook::new(object(api_version, kind, &metadata, words))
    };
    let hooks = |phase: &str| {
        let name = if is_rollback { format!("{phase}-rollback") } else { phase.into() };
        Vec::from_iter(has(words, phase).then(|| hook("batch/v1", "Job", &name)))
    };
    rendered.chart.pre_hooks = hooks("pre");
    let timings = [HookTiming::InWave(0), HookTiming::AtOnce, HookTiming::WhenHealthy];
    for (name, timing) in ["between", "post", "smoke"].into_iter().zip(timings) {
        for mut hook in hooks(name) {
            hook.timing = timing;
            rendered.chart.post_hooks.push(hook);
        }
    }
    rendered.chart.tests = hooks("test");
    rendered.chart.pre_delete_hooks = hooks("pre-delete");
    rendered.chart.post_delete_hooks = hooks("post-delete");
    if has(words, "prepared") {
        let earlier = [hook("v1", "ServiceAccount", "account"), hook("batch/v1", "Job", "first")];
        rendered.chart.pre_hooks.splice(..0, earlier);
    }
    Ok(rendered)
}

/// The words of the revision that an object is of.
pub fn words_in(body: &Value) -> &str {
    body["data"]["words"].as_str().unwrap()
}

fn object(api_version: &str, kind: &str, metadata: &Value, words: &str) -> Object {
    let data = json!({"words": words});
    let body = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "data": data});
    Object::new(body, Location::default()).unwrap()
}
