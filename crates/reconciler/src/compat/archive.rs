//! The first release's reader of records, and the revisions that it gives.

use std::collections::BTreeMap;

use freshet_api::RevisionStatus;
use freshet_apply::{Cluster, Inventory, Owner, Redactor};
use freshet_proto::Digest;
use freshet_record::RecordReader;
use freshet_render::{Inputs, LimitArgs, RenderContext};
use serde::{Deserialize, Serialize};

use super::{Problem, Rendered, Site};

/// The earlier form of [`freshet_render::Revision`].
#[deprecated(note = "use `freshet_render::Revision`")]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// See [`freshet_render::Revision::source_id`].
    pub source_id: String,
    /// See [`freshet_render::Revision::digest`].
    pub digest: Digest,
    /// See [`freshet_render::Revision::inputs`].
    pub inputs: Box<Inputs>,
    /// See [`freshet_render::Revision::version`].
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// See [`freshet_render::Revision::etag`].
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub etag: String,
}

impl PartialEq for Revision {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest && self.follows(other)
    }
}

impl Revision {
    /// See [`freshet_render::Revision::to_status`].
    pub fn to_status(&self) -> RevisionStatus {
        self.to_new().to_status()
    }

    /// See [`freshet_render::Revision::follows`].
    pub fn follows(&self, before: &Self) -> bool {
        (&self.source_id, &self.inputs) == (&before.source_id, &before.inputs)
    }

    /// See [`freshet_render::Revision::key`].
    pub fn key(&self) -> Digest {
        self.to_new().key()
    }

    /// See [`freshet_render::Revision::short`].
    pub fn short(&self) -> String {
        self.to_new().short()
    }

    fn of(new: &freshet_render::Revision) -> Self {
        let freshet_render::Revision { source_id, digest, inputs, version, etag, .. } = new.clone();
        Self { source_id, digest, inputs, version, etag }
    }

    fn to_new(&self) -> freshet_render::Revision {
        let Self { source_id, digest, inputs, version, etag } = self.clone();
        let mut new = freshet_render::Revision::new(source_id, digest, *inputs);
        new.version = version;
        new.etag = etag;
        new
    }
}

/// The earlier form of [`freshet_record::RecordReader`].
#[deprecated(note = "use `freshet_record::RecordReader`")]
pub struct Archive {
    reader: RecordReader,
    latest: Option<Revision>,
    pending: Option<Revision>,
    past: BTreeMap<i64, Revision>,
}

impl Archive {
    /// See [`RecordReader::open`].
    pub async fn open(cluster: &Cluster, namespace: &str, owner: Owner) -> Result<Self, Problem> {
        let reader = RecordReader::open(cluster, namespace, owner).await?;
        Ok(Self {
            latest: reader.current().map(Revision::of),
            pending: reader.pending().map(Revision::of),
            past: reader.history().map(|(number, it)| (number, Revision::of(it))).collect(),
            reader,
        })
    }

    /// See [`RecordReader::inventory`].
    pub fn inventory(&self) -> &Inventory {
        self.reader.inventory()
    }

    /// See [`RecordReader::is_about`].
    pub fn is_about(&self, cluster: &str) -> bool {
        self.reader.is_about(cluster)
    }

    /// See [`RecordReader::current`].
    pub fn latest(&self) -> Option<&Revision> {
        self.latest.as_ref()
    }

    /// See [`RecordReader::pending`].
    pub fn pending(&self) -> Option<&Revision> {
        self.pending.as_ref()
    }

    /// See [`RecordReader::past`].
    pub fn past(&self, number: i64) -> Option<&Revision> {
        self.past.get(&number)
    }

    /// See [`RecordReader::redactor`].
    pub async fn hidden(&mut self, cluster: &Cluster, args: &LimitArgs) -> Redactor {
        self.reader.redactor(cluster, args).await
    }

    /// See [`RecordReader::render_context`].
    pub fn site<'a>(&self, cluster: &'a Cluster, revision: Option<&Revision>) -> Site<'a> {
        let revision = revision.map(|it| self.in_record(it));
        let RenderContext { cluster, version, is_upgrade, is_rollback, generated_values, .. } =
            self.reader.render_context(cluster, revision.as_ref());
        Site { cluster, version, is_upgrade, is_rollback, drawn: generated_values }
    }

    /// See [`RecordReader::render_again`].
    pub async fn render(
        &mut self,
        revision: &Revision,
        cluster: &Cluster,
        args: &LimitArgs,
    ) -> Result<Rendered, Problem> {
        let revision = self.in_record(revision);
        Ok(Rendered::of(self.reader.render_again(&revision, cluster, args).await?))
    }

    /// The record's revision that `revision` stands for. Two can differ in an include alone, so a
    /// reference that this archive gave out is known by its address.
    fn in_record(&self, revision: &Revision) -> freshet_render::Revision {
        let past = self.past.iter().rev().map(|(number, it)| (Some(it), self.reader.past(*number)));
        let all: Vec<_> =
            [(self.latest(), self.reader.current()), (self.pending(), self.reader.pending())]
                .into_iter()
                .chain(past)
                .filter_map(|(old, new)| old.zip(new))
                .collect();
        let same = all.iter().find(|(old, _)| std::ptr::eq(*old, revision));
        let found = same.or_else(|| all.iter().find(|(old, _)| *old == revision));
        found.map_or_else(|| revision.to_new(), |(_, new)| (*new).clone())
    }
}
