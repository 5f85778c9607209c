//! The steps of a render, in order.
//!
//! 1. Unpack the source, and choose how to read `path`: as a chart, a kustomization, a Cluster API
//!    provider, or plain files.
//! 2. Parse the resulting text into objects, with the variables substituted.
//! 3. Post-render the objects: namespace, provider overrides, patches and images.
//! 4. Take a chart's hooks out of the objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use freshet_manifest::{Content, Object, Tree, is_manifest};
use freshet_reason::{Fault, Reason};

use crate::chart::Chart;
use crate::context::RenderContext;
use crate::files::{NamedFile, chart_root, is_hidden, kustomization_over};
use crate::helm::{self, HelmOutput};
use crate::inputs::Inputs;
use crate::limits::LimitArgs;
use crate::post_render::PostRenderer;
use crate::program::blocking;
use crate::rendered::Rendered;
use crate::{kustomize, provider};

/// The most kustomizations under one `path`. Each is a process that may take `--render-timeout`.
const MAX_BUILDS: usize = 100;

/// The objects of a source, before they are post-rendered.
enum SourceObjects {
    Plain(Vec<Object>),
    Chart(HelmOutput),
}

/// Turns the bytes of a source into objects.
///
/// The result is all or nothing: one bad document fails the render, and so does a source with no
/// objects. [`Reason::retry`] tells whether the same render may succeed later.
pub async fn render(
    blob: Bytes,
    inputs: &Inputs,
    context: RenderContext<'_>,
    args: &LimitArgs,
) -> Result<Rendered, Fault> {
    let post_renderer = PostRenderer::new(inputs, &args.limits())?;
    let event = context.hook_event();
    // An error here is returned later, so that one message lists the unset variables of both the
    // source and the additional manifests.
    let additional = post_renderer.parse(provider::additional_manifests(inputs)).await;
    let source = read_source(blob, inputs, context, &post_renderer, args).await?;
    let (mut objects, helm) = match source {
        SourceObjects::Plain(objects) => (objects, None),
        SourceObjects::Chart(HelmOutput { objects, generated_values, unsupported }) => {
            (objects, Some((generated_values, unsupported)))
        }
    };
    refuse_empty(&objects)?;
    objects.extend(additional?);

    let redactor = post_renderer.redactor();
    let is_chart = helm.is_some();
    let (objects, warnings) = blocking(move || post_renderer.finish(objects, is_chart)).await?;
    let mut rendered = Rendered { objects, redactor, warnings, ..Rendered::default() };
    if let Some((generated_values, unsupported)) = helm {
        rendered.generated_values = generated_values;
        rendered.warnings.unsupported.extend(unsupported);
        (rendered.chart, rendered.objects) =
            Chart::split(rendered.objects, event, &mut rendered.warnings.unsupported);
    }
    refuse_empty(&rendered.objects)?;
    freshet_manifest::assign_namespaces_checked(&mut rendered.objects, &inputs.target_namespace)?;
    Ok(rendered)
}

fn refuse_empty(objects: &[Object]) -> Result<(), freshet_manifest::Error> {
    if objects.is_empty() { Err(freshet_manifest::Problem::Empty.into()) } else { Ok(()) }
}

async fn read_source(
    blob: Bytes,
    inputs: &Inputs,
    context: RenderContext<'_>,
    post_renderer: &PostRenderer,
    args: &LimitArgs,
) -> Result<SourceObjects, Fault> {
    let limits = args.limits();
    let path = freshet_manifest::join_path("", inputs.path.trim_start_matches('/'))
        .ok_or_else(|| Fault::new(Reason::InvalidSpec, "spec.path points outside the source"))?;
    let content = blocking(move || Ok(Content::from_blob(blob, &limits)?)).await?;
    let missing = |message: &str| Err(Fault::new(Reason::NotInSource, message));
    let no_chart = "helmRelease is set, but there is no Chart.yaml at the source's path";
    let overlay = inputs.customization.kustomize.as_deref();
    let files = match content {
        Content::File(_) if !path.is_empty() => {
            return missing("spec.path is set, but the source is a single file, not an archive");
        }
        Content::Tree(tree) if let Some(overlay) = overlay.filter(|_| tree.is_folder(&path)) => {
            vec![kustomize::build(&tree.into(), &path, Some(overlay), post_renderer, args).await?]
        }
        _ if overlay.is_some() => {
            return missing("spec.kustomize is set, but spec.path is not a folder in the source");
        }
        Content::File(_) if inputs.release.is_some() => return missing(no_chart),
        Content::File(bytes) => vec![(None, bytes)],
        Content::Tree(tree) => {
            let components = match &inputs.customization.provider {
                Some(wanted) => provider::components(&tree, &path, wanted, &context.version)?,
                None => None,
            };
            match (chart_root(&tree, &path), components) {
                (Some(root), _) => {
                    let output =
                        helm::render(tree.into(), &root, inputs, context, post_renderer, args);
                    return output.await.map(SourceObjects::Chart);
                }
                _ if inputs.release.is_some() => return missing(no_chart),
                (_, Some(files)) => files,
                _ => manifests_at(&tree.into(), &path, inputs, post_renderer, args).await?,
            }
        }
    };
    post_renderer.parse(files).await.map(SourceObjects::Plain)
}

/// The file at `path`, or every manifest under the folder at `path`, in the byte order of their
/// names. A folder with a kustomization gives the output of kustomize in place of its files.
async fn manifests_at(
    tree: &Arc<Tree>,
    path: &str,
    inputs: &Inputs,
    post_renderer: &PostRenderer,
    args: &LimitArgs,
) -> Result<Vec<NamedFile>, Fault> {
    if let Some(bytes) = tree.get(path) {
        return Ok(vec![(Some(path.into()), bytes.clone())]);
    } else if !tree.is_folder(path) {
        return Err(Fault::new(Reason::NotInSource, format!("the source has no path {path}")));
    }
    let mut files = Vec::<NamedFile>::new();
    let mut built = BTreeSet::new();
    for (name, bytes) in tree.files_under(path) {
        let is_named = inputs.named_files.contains(name);
        if !is_named && is_hidden(name, path) {
            continue;
        }
        match kustomization_over(tree, path, name) {
            Some(folder) if built.insert(folder) => {
                let size: usize = files.iter().map(|(_, bytes)| bytes.len()).sum();
                if built.len() > MAX_BUILDS || size > args.unpack.max_unpacked_size {
                    let message = format!(
                        "spec.path has more than {MAX_BUILDS} kustomizations, \
                         or their output is larger than --max-unpacked-size"
                    );
                    return Err(Fault::new(Reason::LimitExceeded, message));
                }
                files.push(kustomize::build(tree, folder, None, post_renderer, args).await?);
            }
            None if is_named || is_manifest(name) => {
                files.push((Some(name.clone()), bytes.clone()));
            }
            _ => {}
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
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
    async fn a_patch_that_matches_nothing_is_a_warning() {
        let spec = "patches: [{patch: 'data: {a: b}', target: {kind: Secret}}]";
        assert_eq!(render_files(spec).await.unwrap().warnings.unmatched, ["patches[0]"]);
    }
}
