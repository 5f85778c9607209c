//! Runs Helm again to find a chart's generated values, and gives those their earlier values back.
//!
//! The rules are in [`crate::generated`].

use std::time::Duration;

use freshet_apply::{Client, Cluster, Failure};
use freshet_manifest::Object;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use serde_json::{Value, json};

use super::command::{Helm, Output};
use super::{output, rewrite};
use crate::context::RenderContext;
use crate::generated::{GeneratedValues, RenderPair};
use crate::inputs::Customization;
use crate::post_render::PostRenderer;
use crate::program::blocking;

/// What is needed to keep the generated values of one render.
pub struct Keeper<'a> {
    pub context: &'a RenderContext<'a>,
    pub post_renderer: &'a PostRenderer,
    pub chart_values: &'a Value,
    pub customization: &'a Customization,
    pub namespace: &'a str,
    /// Whether the chart calls `now`.
    pub has_timestamps: bool,
    pub needs_second_run: bool,
    /// Whether the live objects were made from other inputs.
    pub is_change: bool,
}

impl Keeper<'_> {
    /// The objects of `first`, with their earlier values. Those come from the context or, failing
    /// that, from the live objects.
    pub async fn keep(
        &self,
        helm: Helm<'_>,
        first: Output,
    ) -> Result<(Vec<Object>, GeneratedValues), Fault> {
        if !self.needs_second_run {
            let objects = output::parse(first.text, self.post_renderer).await?;
            return Ok((objects, GeneratedValues::default()));
        } else if self.has_timestamps {
            // A timestamp is found only if it differs between the two runs.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let second = helm.template(self.chart_values).await?;
        let is_random = first != second;
        let objects = output::parse(first.text, self.post_renderer).await?;
        if !is_random {
            return Ok((objects, GeneratedValues::default()));
        }
        let bodies = objects.iter().map(|object| object.body().clone()).collect();
        let mut pair = RenderPair::new(bodies, &self.bodies_of(second).await?)?;
        let Customization { patches, images, .. } = self.customization;
        pair.later_changes = Some(Digest::of(json!([patches, images]).to_string()));
        let mut previous = self.context.generated_values.clone();
        let is_replay = self.context.follows_first_release();
        if !is_replay && !pair.is_empty() {
            self.add_probes(helm, &mut pair, &previous).await?;
        }
        if let Some((cluster, client)) = &self.context.cluster {
            for index in pair.objects_unknown_to(&previous) {
                let live = read_live(cluster, client, &objects[index], self.namespace).await?;
                pair.learn_from_live(index, &live, self.is_change, &mut previous);
            }
        }
        let chart_values = self.chart_values.clone();
        let resolve = move || {
            Ok(if is_replay {
                pair.restore(&previous)
            } else {
                pair.resolve(&previous, &chart_values)
            })
        };
        let (bodies, generated) = blocking(resolve).await?;
        let objects =
            objects.into_iter().zip(bodies).map(|(it, new)| it.edited(|body| *body = new));
        Ok((objects.collect::<Result<_, _>>()?, generated))
    }

    async fn add_probes(
        &self,
        mut helm: Helm<'_>,
        pair: &mut RenderPair,
        previous: &GeneratedValues,
    ) -> Result<(), Fault> {
        helm.add_flag("--skip-schema-validation");
        helm.edit_files(|path, text| {
            let is_fixed = path.starts_with("crds/") || path == "Chart.yaml";
            (!is_fixed).then(|| rewrite::with_stand_ins(text))?
        })
        .await?;
        let mut values = self.chart_values.clone();
        rewrite::put_stand_ins(&mut values);
        pair.add_probe(&self.probe(&helm, &values).await?);
        if pair.has_changed_probe(previous) {
            pair.confirm_probe(&self.probe(&helm, &values).await?);
        }
        Ok(())
    }

    /// The objects of one probe. There are none if the chart refuses the stand-ins.
    async fn probe(&self, helm: &Helm<'_>, values: &Value) -> Result<Vec<Value>, Fault> {
        match async { self.bodies_of(helm.template(values).await?).await }.await {
            Err(fault) if fault.reason.retry().delays().is_none() => Ok(Vec::new()),
            bodies => bodies,
        }
    }

    async fn bodies_of(&self, output: Output) -> Result<Vec<Value>, Fault> {
        let objects = output::parse(output.text, self.post_renderer).await?;
        Ok(objects.into_iter().map(Object::into_body).collect())
    }
}

/// The live state of `object`. Null if the cluster has no such object.
pub async fn read_live(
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
