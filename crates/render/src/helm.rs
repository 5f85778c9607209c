//! Renders a chart with `helm template`.
//!
//! Helm runs twice on the same input. A field that differs between the two outputs is random, such
//! as a generated password, and keeps its earlier value: see [`GeneratedValues`]. Helm itself never
//! talks to the cluster. It is given the cluster's version and APIs as flags.

mod calls;
pub mod install_rules;
mod output;

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{Client, Cluster, Failure};
use freshet_manifest::{Object, Tree};
use freshet_reason::{Fault, Reason};
use serde_json::{Value, json};

use self::calls::TemplateCalls;
use crate::context::RenderContext;
use crate::generated::{GeneratedValues, RenderPair};
use crate::inputs::{Inputs, Release};
use crate::limits::LimitArgs;
use crate::post_render::PostRenderer;
use crate::program::{blocking, error_line, prepare, run};

/// The APIs are spread over several flags, because Linux takes at most 128 KiB in one argument.
const APIS_PER_FLAG: usize = 200;

/// What a chart gives, before it is post-rendered.
pub struct HelmOutput {
    /// The hooks are still among them.
    pub objects: Vec<Object>,
    pub generated_values: GeneratedValues,
    /// A feature that the chart uses and Freshet does not honour.
    pub unsupported: Option<String>,
}

/// Renders the chart in the folder `root`.
pub async fn render(
    tree: Arc<Tree>,
    root: &str,
    inputs: &Inputs,
    context: RenderContext<'_>,
    post_renderer: &PostRenderer,
    args: &LimitArgs,
) -> Result<HelmOutput, Fault> {
    let helm = prepare("helm", &tree, [root.to_owned()].into(), args).await?;
    let folder = root.to_owned();
    let calls = blocking(move || Ok(TemplateCalls::of(&tree, &folder))).await?;
    let flags = flags(root, inputs, &context, &calls).await?;
    let values = inputs.release.as_ref().map_or_else(|| json!({}), Release::values);
    let values_text = crate::values::to_file(&values);
    let refused = |stderr: &str| {
        let error = error_line(&inputs.redactor().redact(stderr));
        Fault::new(Reason::HelmFailed, format!("helm failed: {error}"))
    };
    let template = || run(&helm, &flags, values_text.as_bytes(), args, refused);
    let parse = |text| output::parse(text, post_renderer);

    let first = template().await?;
    if calls.now {
        // A timestamp is found only if it differs between the two runs.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let second = template().await?;
    let objects = parse(first.clone()).await?;
    let (objects, generated_values) = if first == second {
        (objects, GeneratedValues::default())
    } else {
        let renders = [objects, parse(second).await?];
        keep_generated_values(renders, values, context, &inputs.target_namespace).await?
    };
    Ok(HelmOutput {
        objects,
        generated_values,
        unsupported: calls
            .lookup
            .then(|| "Helm's lookup function, which always returns an empty result".into()),
    })
}

/// The arguments of `helm`. The values go to its standard input, so no other process can see them.
async fn flags(
    root: &str,
    inputs: &Inputs,
    context: &RenderContext<'_>,
    calls: &TemplateCalls,
) -> Result<Vec<String>, Fault> {
    let mut flags = vec![
        "template".into(),
        "--include-crds".into(),
        "--values=-".into(),
        format!("--namespace={}", inputs.target_namespace),
    ];
    if let Some((cluster, _)) = &context.cluster {
        let capabilities = cluster.capabilities().await.map_err(|error| {
            Fault::new(Reason::ServerError, format!("cannot list the cluster's APIs: {error}"))
        })?;
        flags.push(format!("--kube-version={}", capabilities.version));
        let chunks = capabilities.apis.chunks(APIS_PER_FLAG);
        flags.extend(chunks.map(|apis| format!("--api-versions={}", apis.join(","))));
    }
    // In an upgrade, a chart that calls `lookup` expects to find its passwords in the cluster.
    // `lookup` finds nothing here, so the chart would render empty passwords.
    if context.is_upgrade && !calls.lookup {
        flags.push("--is-upgrade".into());
    }
    let name = inputs.release.as_ref().and_then(|it| it.name.as_ref()).unwrap_or(&inputs.name);
    flags.extend(["--".into(), name.clone(), format!("./source/{root}")]);
    Ok(flags)
}

/// Returns the first render, with each random field set to the value that it had before. That value
/// comes from the context or, failing that, from the live object.
async fn keep_generated_values(
    [first, second]: [Vec<Object>; 2],
    chart_values: Value,
    context: RenderContext<'_>,
    namespace: &str,
) -> Result<(Vec<Object>, GeneratedValues), Fault> {
    let pair = RenderPair::new(
        first.iter().map(|object| object.body().clone()).collect(),
        second.into_iter().map(Object::into_body).collect(),
    )?;
    let mut previous = context.generated_values;
    if let Some((cluster, client)) = &context.cluster {
        for index in pair.objects_unknown_to(&previous) {
            let live = read_live(cluster, client, &first[index], namespace).await?;
            pair.learn_from_live(index, &live, &mut previous);
        }
    }
    let (bodies, generated) = blocking(move || Ok(pair.resolve(&previous, &chart_values))).await?;
    let objects = first.into_iter().zip(bodies).map(|(it, new)| it.edited(|body| *body = new));
    Ok((objects.collect::<Result<_, _>>()?, generated))
}

/// The live state of `object`. Null if the cluster has no such object.
async fn read_live(
    cluster: &Cluster,
    client: &Client,
    object: &Object,
    namespace: &str,
) -> Result<Value, Fault> {
    let id = object.id();
    let unread = |failure: Failure| {
        let message = format!(
            "cannot read {id} to reuse the random values that the chart generated: {}",
            failure.redact_name(id)
        );
        Fault::new(Reason::ServerError, message)
    };
    let resource = match cluster.resource_of(object.api_version(), &id.kind).await {
        Err(failure) if failure.typed_reason() == Reason::UnknownKind => return Ok(Value::Null),
        resource => resource.map_err(unread)?,
    };
    let path = resource.object(id.namespace.as_deref().or(Some(namespace)), &id.name);
    Ok(client.get(&path).await.map_err(|error| unread(error.into()))?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{inputs, tree};

    #[tokio::test]
    async fn a_chart_that_calls_lookup_is_never_told_of_an_upgrade() {
        let inputs = inputs("{}").await;
        let context = RenderContext { is_upgrade: true, ..RenderContext::default() };
        for (template, is_told) in [
            (r#"{{- $a := (lookup "v1" "Secret" "" "") }}"#, false),
            ("lookup {{/* lookup */}} {{ .Values.lookup }}", true),
        ] {
            let chart = tree(&[("Chart.yaml", ""), ("templates/a.yaml", template)]);
            let flags = flags("", &inputs, &context, &TemplateCalls::of(&chart, "")).await.unwrap();
            assert_eq!(flags.contains(&"--is-upgrade".into()), is_told, "{template}");
        }
    }
}
