//! The steps of a render, in order.
//!
//! 1. Make the plan: how `path` is read, and with which files.
//! 2. Decrypt the files that SOPS has encrypted. Run Helm or kustomize if the plan says so.
//! 3. Parse the resulting text into objects, with the variables substituted.
//! 4. Post-render the objects: namespace, provider overrides, patches and images.
//! 5. Take the hooks out of the objects.

use std::sync::Arc;

use bytes::Bytes;
use freshet_apply::Redactor;
use freshet_manifest::{ForeignAnnotations, Object, Tree};
use freshet_reason::{Fault, Reason};

use crate::chart::{Annotated, Chart, HelmHooks, needs_argo_annotations, warn_as_first_release};
use crate::context::RenderContext;
use crate::files::NamedFile;
use crate::helm::install_rules::{follow_first_release_rules, follow_helm_rules, is_from_crds};
use crate::helm::{self, HelmFacts, HelmOutput};
use crate::inputs::Inputs;
use crate::kustomize::Kustomize;
use crate::limits::LimitArgs;
use crate::plan::{FileRole, Layout, Part, Plan};
use crate::post_render::PostRenderer;
use crate::program::blocking;
use crate::provider;
use crate::rendered::Rendered;
use crate::sops::{Decryptor, Usage};
use crate::values_files;

/// The objects of a source, before they are post-rendered.
enum SourceObjects {
    Plain(Vec<Object>),
    Chart(Box<HelmOutput>),
}

/// Turns a [read set](crate::read_set), or a whole source that needs no include, into objects.
///
/// The result is all or nothing: one bad document fails the render, and so does a source with no
/// objects, unless it is a chart. [`Reason::retry`] tells whether the same render may succeed later.
pub async fn render(
    blob: Bytes,
    inputs: &Inputs,
    context: RenderContext<'_>,
    args: &LimitArgs,
) -> Result<Rendered, Fault> {
    let decryptor = Decryptor::new(inputs, context.is_from_first_release, args);
    let mut looked_up = Redactor::default();
    let rendered =
        Box::pin(render_with(&decryptor, &mut looked_up, blob, inputs, context, args)).await;
    rendered.map_err(|it| decryptor.redact(Fault::new(it.reason, looked_up.redact(&it.message))))
}

/// An error may quote decrypted text, and what a chart has read from Secrets. `looked_up` gets the
/// latter.
async fn render_with(
    decryptor: &Decryptor,
    looked_up: &mut Redactor,
    blob: Bytes,
    inputs: &Inputs,
    context: RenderContext<'_>,
    args: &LimitArgs,
) -> Result<Rendered, Fault> {
    let inputs = &decryptor.decrypt_values(inputs).await?;
    let post_renderer = PostRenderer::new(inputs, decryptor.clone(), &args.limits())?;
    let (is_rollback, read_log) = (context.is_rollback, context.read_log.clone());
    let split_hooks =
        if context.is_from_first_release { Chart::split_as_first_release } else { Chart::split };
    // An error here is returned later, so that one message lists the unset variables of both the
    // source and the additional manifests.
    let additional = post_renderer.parse(provider::additional_manifests(inputs)).await;
    let mut plan = plan_of(blob, inputs, &context, args).await?;
    let skipped = std::mem::take(&mut plan.skipped);
    let jsonnet =
        plan.jsonnet.first().map(|file| format!("Jsonnet, which is not rendered ({file})"));
    let files = std::mem::take(&mut plan.values_files);
    let inputs = &values_files::read_into(inputs, files, decryptor, args.limits()).await?;
    let source = read_source(plan, inputs, context, &post_renderer, args).await?;
    let (mut objects, helm) = match source {
        SourceObjects::Plain(objects) => (objects, None),
        SourceObjects::Chart(output) => {
            let HelmOutput { objects, facts } = *output;
            looked_up.extend(&facts.redactor);
            (objects, Some(facts))
        }
    };
    // Helm has read a chart in full, so a chart with no objects, or with only hooks, is no accident.
    let is_chart = helm.is_some();
    if !is_chart {
        refuse_empty(&objects)?;
    } else if decryptor.is_for_first_release() {
        objects = follow_first_release_rules(objects)?;
    } else {
        objects = follow_helm_rules(objects, &inputs.target_namespace)?;
    }
    objects.extend(additional?);
    let objects = decryptor.finish(objects).await?;

    let mut redactor = post_renderer.redactor();
    redactor.extend(looked_up);
    let (objects, warnings) = blocking(move || post_renderer.finish(objects, is_chart)).await?;
    let mut rendered = Rendered { objects, redactor, warnings, ..Rendered::default() };
    rendered.warnings.skipped = skipped;
    rendered.warnings.unsupported.extend(jsonnet);
    if !is_chart {
        refuse_empty(&rendered.objects)?;
    }
    let annotated = if decryptor.is_for_first_release() {
        warn_as_first_release(&rendered.objects, &mut rendered.warnings.unsupported);
        Annotated::default()
    } else {
        take_annotated(&mut rendered, inputs, is_chart)?
    };
    if let Some(HelmFacts { generated_values, release, unsupported, .. }) = helm {
        let event = release.hook_event(is_rollback);
        rendered.release = release;
        rendered.reads = read_log.get();
        rendered.generated_values = generated_values;
        rendered.warnings.unsupported.extend(unsupported);
        (rendered.chart, rendered.objects) =
            split_hooks(rendered.objects, event, &mut rendered.warnings.unsupported);
    }
    // Only in a chart may a hook have the name of another object.
    let count = rendered.objects.len();
    rendered.objects.extend(annotated.named_hooks().filter(|_| !is_chart).cloned());
    freshet_manifest::assign_namespaces_checked(&mut rendered.objects, &inputs.target_namespace)?;
    rendered.objects.truncate(count);
    if !decryptor.is_for_first_release() {
        annotated.add_to(&mut rendered.chart);
        rendered.chart = rendered.chart.with_prerequisites(&rendered.objects);
    }
    if is_chart {
        let crds = rendered.objects.iter().filter(|object| is_from_crds(object));
        rendered.chart.crds = crds.map(|object| object.id().clone()).collect();
    }
    Ok(rendered)
}

fn take_annotated(
    Rendered { objects, warnings, redactor, .. }: &mut Rendered,
    inputs: &Inputs,
    is_chart: bool,
) -> Result<Annotated, Fault> {
    let mut foreign = ForeignAnnotations::All;
    if is_chart && !inputs.argo_annotations {
        foreign = ForeignAnnotations::Flux;
        warnings.ignores_argo_annotations = objects.iter().any(needs_argo_annotations);
    }
    let mut unsupported = std::collections::BTreeSet::new();
    let helm_hooks = match (is_chart, inputs.argo_annotations) {
        (true, _) => HelmHooks::OfChart,
        (false, true) => HelmHooks::AsInArgo,
        (false, false) => HelmHooks::AsInKubectl,
    };
    let annotated = Annotated::take_from(objects, foreign, helm_hooks, &mut unsupported)?;
    warnings.unsupported.extend(unsupported.iter().map(|it| redactor.redact(it)));
    Ok(annotated)
}

fn refuse_empty(objects: &[Object]) -> Result<(), freshet_manifest::Error> {
    if objects.is_empty() { Err(freshet_manifest::Problem::Empty.into()) } else { Ok(()) }
}

async fn plan_of(
    blob: Bytes,
    inputs: &Inputs,
    context: &RenderContext<'_>,
    args: &LimitArgs,
) -> Result<Plan, Fault> {
    let (inputs, version, limits) = (inputs.clone(), context.version.clone(), args.limits());
    let is_from_first_release = context.is_from_first_release;
    blocking(move || Plan::of(blob, &inputs, &version, is_from_first_release, &limits)).await
}

async fn read_source(
    plan: Plan,
    inputs: &Inputs,
    context: RenderContext<'_>,
    post_renderer: &PostRenderer,
    args: &LimitArgs,
) -> Result<SourceObjects, Fault> {
    let Plan { layout, tree, roles, kustomize_inputs, kustomize_runs_helm, .. } = plan;
    let decryptor = post_renderer.decryptor();
    let usages = roles.into_iter().map(|(path, role)| (path, usage_of(role))).collect();
    let tree = decryptor.decrypt_tree(tree, usages).await?;
    let tree = decryptor.decrypt_chart_files(tree).await?;
    let files = match layout {
        Layout::File(bytes) => {
            vec![(None, decryptor.decrypt_file("the source", bytes, Usage::Manifest).await?)]
        }
        Layout::Chart(root) => {
            let output = helm::render(tree.into(), &root, inputs, context, post_renderer, args);
            return output.await.map(|it| SourceObjects::Chart(it.into()));
        }
        Layout::Parts(parts) => {
            let learner = post_renderer.clone();
            blocking(move || {
                learner.learn_quotes(kustomize_inputs.iter().map(|bytes| &bytes[..]));
                Ok(())
            })
            .await?;
            text_of(parts, &tree.into(), kustomize_runs_helm, args).await?
        }
    };
    post_renderer.parse(files).await.map(SourceObjects::Plain)
}

fn usage_of(role: FileRole) -> Usage {
    match role {
        FileRole::Manifest => Usage::Manifest,
        FileRole::Patch => Usage::Patch,
        FileRole::GeneratorInput | FileRole::Values => Usage::Data,
    }
}

/// Each manifest, and the output of kustomize for each kustomization.
async fn text_of(
    parts: Vec<Part>,
    tree: &Arc<Tree>,
    kustomize_runs_helm: bool,
    args: &LimitArgs,
) -> Result<Vec<NamedFile>, Fault> {
    let mut files = Vec::<NamedFile>::new();
    let mut prepared = None;
    for part in parts {
        match part {
            Part::Manifest(path) => {
                let bytes = tree.get(&path).cloned().ok_or_else(crate::program::panicked)?;
                files.push((Some(path), bytes));
            }
            Part::Kustomization(folder) => {
                let size: usize = files.iter().map(|(_, bytes)| bytes.len()).sum();
                if size > args.unpack.max_unpacked_size {
                    let message = "the output of the kustomizations under spec.path \
                        is larger than --max-unpacked-size";
                    return Err(Fault::new(Reason::LimitExceeded, message));
                }
                let kustomize = match prepared.take() {
                    Some(kustomize) => kustomize,
                    None => Kustomize::prepare(tree, kustomize_runs_helm, args).await?,
                };
                files.push(prepared.insert(kustomize).build(&folder, args).await?);
            }
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use freshet_manifest::Content;

    use super::*;
    use crate::testing::{default_limits, inputs, tree};

    async fn render_files(spec: &str) -> Result<Rendered, Fault> {
        let map = |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
        let tree = tree(&[
            ("app/b.yaml", &map("b")),
            ("app/a/a.yml", &map("a")),
            ("app/.github/hidden.yaml", &map("hidden")),
            ("app/notes.txt", &map("notes")),
            ("docs/README.md", "text"),
        ]);
        let blob = Content::Tree(tree).into_blob();
        render(blob, &inputs(spec).await, RenderContext::default(), &default_limits()).await
    }

    #[tokio::test]
    async fn a_folder_gives_its_visible_manifests_and_a_file_gives_itself() {
        for (spec, names) in [("path: /app", &["a", "b"][..]), ("path: app/notes.txt", &["notes"])]
        {
            let objects = render_files(spec).await.unwrap().objects;
            assert_eq!(objects.iter().map(|it| &it.id().name).collect::<Vec<_>>(), names);
            assert_eq!(objects[0].id().namespace.as_deref(), Some("team"));
        }
    }

    #[tokio::test]
    async fn a_spec_that_does_not_fit_the_bytes_is_not_tried_again() {
        for (spec, reason) in [
            ("path: absent", Reason::NotInSource),
            ("helmRelease: {}", Reason::NotInSource),
            ("{path: app/b.yaml, kustomize: {}}", Reason::NotInSource),
            ("clusterAPI: {type: Core, name: a}", Reason::NotInSource),
            ("path: ../app", Reason::InvalidSpec),
            ("path: docs", Reason::EmptySource),
            ("patches: [{patch: '['}]", Reason::PatchFailed),
        ] {
            let fault = render_files(spec).await.err().unwrap();
            assert_eq!((fault.reason, fault.reason.retry().delays()), (reason, None), "{spec}");
        }
    }

    #[tokio::test]
    async fn a_revision_of_the_first_release_is_neither_decrypted_nor_refused() {
        let text = "{apiVersion: v1, kind: Secret, metadata: {name: a}, \
            sops: {mac: 'ENC[AES256_GCM,data:a]'}}";
        let (inputs, limits) = (inputs("{}").await, default_limits());
        let render = |is_from_first_release| {
            let context = RenderContext { is_from_first_release, ..RenderContext::default() };
            render(text.into(), &inputs, context, &limits)
        };
        assert!(render(true).await.unwrap().objects[0].body()["sops"].is_object());
        assert_eq!(render(false).await.err().unwrap().reason, Reason::DecryptionFailed);
    }

    #[tokio::test]
    async fn a_patch_that_matches_nothing_is_a_warning() {
        let spec = "patches: [{patch: 'data: {a: b}', target: {kind: Secret}}]";
        assert_eq!(render_files(spec).await.unwrap().warnings.unmatched, ["patches[0]"]);
        let spec = "patches: [{patch: 'data: {a: b}', target: {kind: Secret}, optional: true}]";
        assert_eq!(render_files(spec).await.unwrap().warnings.unmatched, [""; 0]);
    }
}
