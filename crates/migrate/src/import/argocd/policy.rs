//! Converts the sync policy of an Application, and the differences that it ignores.

use std::sync::LazyLock;

use freshet_manifest::Object;
use regex::Regex;
use serde_json::{Value, json};

use crate::fields::{annotation, given, items, text};
use crate::spec_reader::{Note, Refusal, SpecReader};

/// Sync options that ask for what Freshet does anyway, or that are Argo CD's defaults.
const NO_EFFECT: [&str; 14] = [
    "ApplyOutOfSyncOnly=",
    "ClientSideApplyMigration=",
    "CreateNamespace=false",
    "Delete=",
    "FailOnSharedResource=",
    "Force=false",
    "Prune=true",
    "PruneLast=",
    "Replace=false",
    "RespectIgnoreDifferences=",
    "ServerSideApply=",
    "SkipDryRunOnMissingResource=",
    "Validate=true",
    "PrunePropagationPolicy=background",
];

/// One step of a path in jq: `.name`, `."name"`, `["name"]` or `[0]`.
static JQ_STEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:\.(\w+)|\."([^"]+)"|\.?\["([^"]+)"\]|\.?\[(\d+)\])\??"#)
        .expect("the pattern is valid")
});

pub(super) fn of(object: &Object, reader: &mut SpecReader) -> Result<Value, Refusal> {
    let automated = reader.discard("syncPolicy.automated");
    let is_automated = automated.is_object() && automated["enabled"] != false;
    let heals = is_automated && automated["selfHeal"] == true;
    let mut spec = json!({
        "revision": {"policy": (!is_automated).then_some("Approve")},
        "prune": {"enabled": is_automated && automated["prune"] == true},
        "drift": {
            "mode": (!heals).then_some("Report"),
            "addedFields": "Keep",
            "ignore": ignored(reader),
        },
    });
    if !is_automated {
        let text = "manual sync became Approve; run freshet approve before the takeover";
        reader.note("syncPolicy", text);
    }
    let options = reader.take::<Vec<String>>("syncPolicy.syncOptions")?.unwrap_or_default();
    let is_paused = annotation(object.body(), "argocd.argoproj.io/skip-reconcile") == Some("true");
    if heals
        && !is_paused
        && ["Force=true", "Replace=true"].iter().all(|own| options.iter().any(|it| it == own))
    {
        let why = "Argo CD would create each object again once its marks are gone; pause the Application first";
        reader.hold("syncPolicy.syncOptions", why);
    }
    for option in options {
        let why = match &*option {
            "CreateNamespace=true" => {
                spec["createNamespace"] = true.into();
                continue;
            }
            "Force=true" => {
                let patch = r#"metadata: {annotations: {freshet.dev/replace: "true"}}"#;
                spec["patches"] = json!([{"target": {}, "patch": patch}]);
                "an object is created again only if an immutable field changes"
            }
            "Prune=false" | "Prune=confirm" => {
                spec["prune"]["enabled"] = false.into();
                "the Component does not prune"
            }
            "Replace=true" => "not carried over: Freshet always uses server-side apply",
            "Validate=false" => "not carried over: Freshet refuses an object with an unknown field",
            _ if NO_EFFECT.iter().any(|it| option.starts_with(it)) => continue,
            _ => "not carried over: Freshet has no equivalent",
        };
        reader.note("syncPolicy.syncOptions", format!("{option}: {why}"));
    }
    reader.drop_because("syncPolicy.retry", "Freshet retries with an automatic backoff");
    reader.drop_because(
        "syncPolicy.managedNamespaceMetadata",
        "the Namespace keeps its labels and annotations; to manage them, add it to the source",
    );
    if items(&object.body()["metadata"]["finalizers"])
        .iter()
        .any(|it| text(it).starts_with("resources-finalizer."))
    {
        reader.notes.push(Note {
            field: "metadata.finalizers".into(),
            text: "not carried over: deleting the Component leaves its objects, \
                unless you set deletionPolicy: Delete"
                .into(),
        });
    }
    Ok(spec)
}

/// `drift.ignore` for `ignoreDifferences`.
fn ignored(reader: &mut SpecReader) -> Vec<Value> {
    let mut rules = Vec::new();
    for (index, rule) in items(&reader.discard("ignoreDifferences")).iter().enumerate() {
        let at = |field: &str| format!("ignoreDifferences.{index}.{field}");
        let pointers = items(&rule["jsonPointers"]).iter().map(|it| text(it).trim_end_matches('/'));
        let mut paths: Vec<_> =
            pointers.filter(|it| it.starts_with('/')).map(str::to_owned).collect();
        let unconverted = "not carried over: drift.ignore takes only fixed paths. \
            Freshet leaves such a field alone only if the manifest does not set it";
        let expressions = items(&rule["jqPathExpressions"]).iter().map(text);
        paths.extend(expressions.clone().filter_map(pointer_of));
        let others: Vec<_> = expressions.filter(|it| pointer_of(it).is_none()).collect();
        if !others.is_empty() {
            reader.note(&at("jqPathExpressions"), format!("{}: {unconverted}", others.join(", ")));
        }
        if !items(&rule["managedFieldsManagers"]).is_empty() {
            reader.note(&at("managedFieldsManagers"), unconverted);
        }
        let exact = |key: &str| given(&rule[key]).filter(|it| *it != "*");
        let target = json!({
            "group": exact("group"),
            "kind": exact("kind"),
            "namespace": exact("namespace"),
            "name": exact("name"),
        });
        rules.extend((!paths.is_empty()).then(|| json!({"target": target, "paths": paths})));
    }
    rules
}

/// The JSON pointer for an expression of jq. `None` unless the expression is one fixed path.
fn pointer_of(expression: &str) -> Option<String> {
    let (mut rest, mut pointer) = (expression.trim(), String::new());
    while !rest.is_empty() || pointer.is_empty() {
        let step = JQ_STEP.captures(rest)?;
        let key = step.iter().skip(1).flatten().next()?.as_str();
        pointer.extend(["/", &key.replace('~', "~0").replace('/', "~1")]);
        rest = &rest[step[0].len()..];
    }
    Some(pointer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fixed_path_of_jq_is_a_pointer() {
        for (expression, pointer) in [
            (".spec.replicas", Some("/spec/replicas")),
            (r#".metadata.annotations["a.b/c"]"#, Some("/metadata/annotations/a.b~1c")),
            (r#".data."tls.crt"?"#, Some("/data/tls.crt")),
            (".webhooks[0].rules", Some("/webhooks/0/rules")),
            (".webhooks[]?.rules", None),
            (".a | select(.b)", None),
            ("", None),
        ] {
            assert_eq!(pointer_of(expression).as_deref(), pointer, "{expression}");
        }
    }
}
