//! What this crate takes from the reconciler. No other file names that crate.
//!
//! The reconciler has its own copies of the types of `freshet-render`. [`RecordReader`] converts
//! them, so the rest of this crate knows only the types of `freshet-render`.

use freshet_apply::{Cluster, Inventory, Owner, Redactor};
use freshet_reason::{Fault, Reason};
use freshet_reconciler::{Archive, Problem};
pub use freshet_reconciler::{
    COMPONENTS, Observed as ObservedComponent, discard_record, has_finalizer, policy_of,
    record_namespaces, set_finalizer, survey_records, usually_protected,
};
use freshet_render::{Hook, LimitArgs, RenderContext, Rendered, Revision};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A Component's record. Nothing is written through it.
pub struct RecordReader(Archive);

impl RecordReader {
    /// Reads the record of `owner` from Freshet's own `namespace`.
    pub async fn open(cluster: &Cluster, namespace: &str, owner: Owner) -> Result<Self, Fault> {
        Archive::open(cluster, namespace, owner).await.map(Self).map_err(to_fault)
    }

    /// Every object that the Component has written.
    pub fn inventory(&self) -> &Inventory {
        self.0.inventory()
    }

    /// Whether the inventory is of the cluster with this id.
    pub fn is_about(&self, cluster: &str) -> bool {
        self.0.is_about(cluster)
    }

    /// The revision that is being written, or else the applied revision.
    pub fn latest(&self) -> Option<Revision> {
        convert(self.0.latest()?).ok()
    }

    /// The last revision that was held back.
    pub fn pending(&self) -> Option<Revision> {
        convert(self.0.pending()?).ok()
    }

    /// The revision with this number in the history.
    pub fn past(&self, number: i64) -> Option<Revision> {
        convert(self.0.past(number)?).ok()
    }

    /// Masks every value from a Secret that the live objects may hold.
    pub async fn redactor(&mut self, cluster: &Cluster, limits: &LimitArgs) -> Redactor {
        self.0.hidden(cluster, &to_reconciler_limits(limits)).await
    }

    /// The context for rendering a new revision, with the values that the chart has generated.
    pub fn render_context<'a>(&self, cluster: &'a Cluster) -> Result<RenderContext<'a>, Fault> {
        let site = self.0.site(cluster, None);
        let mut context = RenderContext::default();
        context.cluster = site.cluster;
        context.is_upgrade = site.is_upgrade;
        context.generated_values = convert(&site.drawn)?;
        Ok(context)
    }

    /// The objects, the hooks and the redactor of a revision in the record.
    pub async fn render(
        &mut self,
        revision: &Revision,
        cluster: &Cluster,
        limits: &LimitArgs,
    ) -> Result<Rendered, Fault> {
        let revision = convert(revision)?;
        let limits = to_reconciler_limits(limits);
        let stored = self.0.render(&revision, cluster, &limits).await.map_err(to_fault)?;
        let mut rendered = Rendered::default();
        // This crate reads hooks only through `Chart::hooks`, which gives all of them in order.
        rendered.chart.pre_hooks = stored.chart.hooks().cloned().map(Hook::new).collect();
        rendered.objects = stored.objects;
        rendered.redactor = stored.hidden;
        Ok(rendered)
    }
}

/// Converts between two types that have the same stored form.
fn convert<T: DeserializeOwned>(value: &impl Serialize) -> Result<T, Fault> {
    // The parser's own message could quote a secret value.
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .map_err(|_| Fault::new(Reason::RecordUnreadable, "the record has an unknown format"))
}

fn to_fault(problem: Problem) -> Fault {
    Fault::new(Reason::parse(&problem.reason).unwrap_or(Reason::InternalError), problem.message)
}

fn to_reconciler_limits(limits: &LimitArgs) -> freshet_reconciler::LimitArgs {
    freshet_reconciler::LimitArgs {
        max_objects: limits.max_objects,
        max_depth: limits.max_depth,
        max_alias_size: limits.max_alias_size,
        max_parsed_size: limits.max_parsed_size,
        render_timeout: limits.render_timeout,
        max_render_memory: limits.max_render_memory,
        unpack: limits.unpack.clone(),
    }
}
