//! Renders a chart with `helm template`.
//!
//! Helm reads the cluster through a read-only [proxy](proxy), so `lookup` and `.Capabilities` are as
//! in `helm install`. A chart that may be random runs more than once on the same input, to find
//! the fields that are: see [`GeneratedValues`].

mod actions;
mod adoption;
mod build_metadata;
mod calls;
mod chart_files;
mod checksums;
mod command;
mod generated;
pub mod install_rules;
mod marks;
mod output;
mod proxy;
mod randomness;
mod release;
mod rewrite;
mod secrets;
pub mod storage;

use std::sync::Arc;

use freshet_apply::Redactor;
use freshet_manifest::{Object, Tree};
use freshet_reason::{Fault, Reason};
use serde_json::json;

use self::adoption::LiveRelease;
use self::calls::TemplateCalls;
use self::command::{Helm, Output};
use self::generated::Keeper;
use self::marks::ReleaseMarks;
use self::proxy::Proxy;
use crate::cluster_reads::{ClusterReads, OwnObjects};
use crate::context::RenderContext;
use crate::generated::GeneratedValues;
use crate::inputs::{Inputs, Release};
use crate::limits::LimitArgs;
use crate::post_render::PostRenderer;
use crate::program::blocking;
use crate::release_revision::ReleaseRevision;
use crate::values::large_integers;

/// What a chart gives, before it is post-rendered.
pub struct HelmOutput {
    /// The hooks are still among them.
    pub objects: Vec<Object>,
    pub facts: HelmFacts,
}

/// What a render of a chart has found out, beside its objects.
pub struct HelmFacts {
    pub generated_values: GeneratedValues,
    pub release: ReleaseRevision,
    /// Masks what the chart has read from Secrets.
    pub redactor: Redactor,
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
    let values = inputs.release.as_ref().map_or_else(|| json!({}), Release::values);
    let (chart, folder, text) = (tree.clone(), root.to_owned(), values.to_string());
    let calls = blocking(move || {
        let mut calls = TemplateCalls::of(&chart, &folder);
        // The values are JSON, in which a line break would seem to be part of the next word.
        let text = text.replace("\\n", " ").replace("\\t", " ");
        calls.scan(&text);
        calls.randomness.scan("", &text);
        Ok(calls)
    });
    let calls = calls.await?;
    let marks = ReleaseMarks {
        owner: context.owner.clone(),
        name: inputs.release_name().into(),
        namespace: inputs.target_namespace.clone(),
        crd_names: calls.crd_names.clone(),
    };
    let proxy = match context.cluster.as_ref().filter(|_| !context.follows_first_release()) {
        Some((cluster, client)) => {
            Some(Proxy::start(cluster, client.clone(), context.earlier_reads.clone(), marks).await?)
        }
        None => None,
    };
    let job = Job {
        tree,
        root,
        inputs,
        values,
        calls,
        context: &context,
        proxy: proxy.as_ref(),
        post_renderer,
        args,
    };
    let output = job.run().await;
    if let Some(proxy) = &proxy {
        let view = proxy.view().await;
        let uid = context.owner.as_ref().map_or("", |owner| &owner.uid);
        let own_of = |objects| OwnObjects::new(uid, objects, &inputs.target_namespace);
        let own = match (&output, &context.earlier_reads) {
            (Ok(output), _) => own_of(&output.objects),
            (Err(_), Some(earlier)) => earlier.own_objects(),
            (Err(_), None) => own_of(&[]),
        };
        let named = job.calls.groups.iter().filter(|_| job.calls.api_versions);
        let groups = view.groups.iter().chain(named).cloned().collect();
        context.read_log.set(ClusterReads::new(&view.answers, groups, &view.apis, own));
    }
    output
}

/// One render of a chart.
struct Job<'a> {
    tree: Arc<Tree>,
    root: &'a str,
    inputs: &'a Inputs,
    values: serde_json::Value,
    calls: TemplateCalls,
    context: &'a RenderContext<'a>,
    proxy: Option<&'a Proxy>,
    post_renderer: &'a PostRenderer,
    args: &'a LimitArgs,
}

impl Job<'_> {
    async fn run(&self) -> Result<HelmOutput, Fault> {
        let Self { context, inputs, values, .. } = self;
        let namespace = &*inputs.target_namespace;
        let name = inputs.release_name();
        let limits = &self.args.limits();
        // An account that may not read Helm's Secrets can still adopt what Helm has not installed.
        let (live, refusal) = match release::to_adopt(context, namespace, name, limits).await {
            Err(fault) if fault.reason == Reason::Forbidden => (None, Some(fault)),
            live => (live?, None),
        };
        let release = match &live {
            Some(live) => {
                ReleaseRevision::after(live, live.is_of(&self.tree, self.root, values, limits))
            }
            None => ReleaseRevision::of(context),
        };
        let helm = self.prepare(name, release).await?;
        let chart_version = self.keep_build_metadata(&helm, live.as_ref())?;
        let first = self.first_output(&helm, release).await?;
        let redactor = match self.proxy {
            Some(proxy) => secrets::looked_up(&proxy.view().await.answers, &first.text),
            None => Redactor::default(),
        };
        let keeper = Keeper {
            context,
            post_renderer: self.post_renderer,
            chart_values: values,
            customization: &inputs.customization,
            namespace,
            has_timestamps: self.calls.now,
            needs_second_run: self.needs_second_run(&first),
            is_change: release.is_upgrade && !release.is_deployed && !context.has_begun,
        };
        let kept = keeper.keep(helm, first).await;
        let (objects, mut generated_values) =
            kept.map_err(|it| Fault::new(it.reason, redactor.redact(&it.message)))?;
        generated_values.chart_version = chart_version;
        generated_values.checksums =
            match live.as_ref().filter(|_| release.is_deployed).zip(self.proxy) {
                Some((live, proxy)) => {
                    let view = proxy.view().await;
                    let looked_up: Vec<_> = view.answers.values().flatten().collect();
                    checksums::to_keep(&objects, &live.objects(limits), &looked_up)
                }
                None => context.generated_values.checksums.clone(),
            };
        let objects =
            objects.into_iter().map(|it| checksums::restore(it, &generated_values.checksums));
        let objects = objects.collect::<Result<Vec<_>, _>>()?;
        if let Some(refusal) = refusal
            && release::may_repeat_hooks(&objects, context, namespace).await
        {
            return Err(refusal);
        }
        let unsupported = (self.calls.lookup && context.follows_first_release())
            .then(|| "Helm's lookup function, which always returns an empty result".into())
            .or_else(|| {
                release::left_behind(
                    live.as_ref().filter(|_| !release.is_deployed)?,
                    &objects,
                    limits,
                )
            });
        let facts = HelmFacts { generated_values, release, redactor, unsupported };
        Ok(HelmOutput { objects, facts })
    }

    fn needs_second_run(&self, first: &Output) -> bool {
        let TemplateCalls { randomness, lookup, api_versions, .. } = &self.calls;
        // A chart that reads the cluster is rendered again when that changes, and its tests are compared too.
        let must_keep_tests = *lookup || *api_versions;
        self.context.follows_first_release()
            || !self.context.generated_values.is_empty()
            || !(randomness.is_absent()
                || !must_keep_tests && randomness.is_only_in_tests(&first.text))
    }

    async fn prepare<'a>(
        &'a self,
        name: &'a str,
        release: ReleaseRevision,
    ) -> Result<Helm<'a>, Fault> {
        let Self { context, inputs, proxy, args, .. } = *self;
        let chart = (self.tree.clone(), self.root);
        let mut helm =
            Helm::prepare(chart, (&inputs.target_namespace, name), proxy, inputs.redactor(), args)
                .await?;
        if inputs.release.as_ref().is_some_and(|it| it.has_exact_integers) {
            for (path, number) in large_integers(&self.values) {
                helm.add_flag(&format!("--set={path}={number}"));
            }
        }
        // In an upgrade, a chart that calls `lookup` expects to find its passwords in the cluster.
        // With no cluster to look in, the chart would fail or render empty passwords.
        if release.is_upgrade && (proxy.is_some() || !self.calls.lookup) {
            helm.add_flag("--is-upgrade");
        }
        if context.follows_first_release() {
            if let Some((cluster, _)) = &context.cluster {
                helm.describe_cluster(cluster).await?;
            }
            return Ok(helm);
        }
        if release.number != 1 {
            helm.set_release_number(release.number)?;
        }
        helm.edit_files(|path, text| {
            path.starts_with("templates/").then(|| rewrite::with_sorted_keys(text))?
        })
        .await?;
        Ok(helm)
    }

    /// Gives the chart the version that Flux gave it. Returns both versions if it did.
    fn keep_build_metadata(
        &self,
        helm: &Helm<'_>,
        live: Option<&LiveRelease>,
    ) -> Result<Option<[String; 2]>, Fault> {
        let path = format!("{}/Chart.yaml", self.root);
        let file = self.tree.get(path.trim_start_matches('/'));
        let chart = file.and_then(|it| freshet_manifest::parse(it, &self.args.limits()).ok());
        let Some(mut chart) = chart else { return Ok(None) };
        let versions = build_metadata::to_keep(
            chart["version"].as_str().unwrap_or_default(),
            live.map(LiveRelease::chart_version),
            self.context.generated_values.chart_version.as_ref(),
        );
        if let Some([_, version]) = &versions {
            chart["version"] = version.as_str().into();
            helm.replace_file("Chart.yaml", &freshet_manifest::to_yaml(&chart))?;
        }
        Ok(versions)
    }

    /// `helm install` creates the CRDs of `crds/` before it renders, so the chart sees their kinds.
    async fn first_output(
        &self,
        helm: &Helm<'_>,
        release: ReleaseRevision,
    ) -> Result<Output, Fault> {
        let output = helm.template(&self.values).await;
        let TemplateCalls { has_crds, api_versions, lookup, .. } = self.calls;
        let may_differ =
            has_crds && (api_versions || lookup) && !release.is_upgrade && !self.context.skips_crds;
        let is_refused = output.as_ref().err().map(|fault| fault.reason == Reason::HelmFailed);
        let Some(proxy) = self.proxy.filter(|_| may_differ && is_refused != Some(false)) else {
            return output;
        };
        let Ok(crds) = helm.crds(output.as_ref().ok()).await else { return output };
        let mut view = proxy.view().await;
        let added = crds.iter().filter(|crd| view.apis.add(crd)).count();
        drop(view);
        if added == 0 { output } else { helm.template(&self.values).await }
    }
}
