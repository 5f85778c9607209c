//! A record, as the command line reads it.

use std::collections::BTreeSet;

use bytes::Bytes;
use freshet_apply::{Cluster, Hidden, Inventory, Owner};
use freshet_proto::Digest;

use super::Record;
use super::vault::Vault;
use crate::revision::Revision;
use crate::{LimitArgs, Problem, Rendered, Site, render};

/// It writes nothing.
pub struct Archive {
    record: Record,
    vault: Vault,
}

impl Archive {
    /// `namespace` is Freshet's own.
    pub async fn open(cluster: &Cluster, namespace: &str, owner: Owner) -> Result<Self, Problem> {
        let mut vault =
            Vault::new(cluster.client().clone(), namespace.into(), owner, BTreeSet::new());
        Ok(Self { record: Record::load(&mut vault).await?, vault })
    }

    pub fn inventory(&self) -> &Inventory {
        &self.record.inventory
    }

    /// Whether the inventory is of the cluster with this id.
    pub fn is_about(&self, cluster: &str) -> bool {
        self.record.header.is_about(cluster)
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.record.header.latest()
    }

    pub fn pending(&self) -> Option<&Revision> {
        self.record.shelf.pending.as_ref()
    }

    /// By its number in the history.
    pub fn past(&self, number: i64) -> Option<&Revision> {
        self.record.past(number)
    }

    /// What live objects may hold from Secrets: what any revision was given, and the forms that the
    /// latest made of that.
    pub async fn hidden(&mut self, cluster: &Cluster, args: &LimitArgs) -> Hidden {
        let (mut hidden, mut has_variables) = (Hidden::default(), false);
        for Revision { inputs, .. } in self.record.revisions() {
            hidden.extend(&inputs.hidden());
            for (_, secret) in
                inputs.tailoring.variables.iter().flatten().filter(|(_, it)| it.is_secret)
            {
                hidden.add(&secret.value.as_str().into());
                has_variables = true;
            }
        }
        if let Some(latest) = self.latest().cloned().filter(|_| has_variables)
            && let Ok(rendered) = self.render(&latest, cluster, args).await
        {
            hidden.extend(&rendered.hidden);
        }
        hidden
    }

    /// For a render with the random values that the Component has.
    pub fn site<'a>(&self, cluster: &'a Cluster, revision: Option<&Revision>) -> Site<'a> {
        let header = &self.record.header;
        Site {
            cluster: Some((cluster, cluster.client().clone())),
            is_upgrade: revision
                .map_or(header.applied.is_some(), |it| header.is_upgrade(it, &header.cluster)),
            drawn: header.drawn.clone(),
            version: revision.map(|it| it.version.clone()).unwrap_or_default(),
            is_rollback: false,
        }
    }

    pub(crate) async fn content(&mut self, digest: Digest) -> Result<Option<Bytes>, Problem> {
        self.record.content(&mut self.vault, digest).await
    }

    pub async fn render(
        &mut self,
        revision: &Revision,
        cluster: &Cluster,
        args: &LimitArgs,
    ) -> Result<Rendered, Problem> {
        let blob = self.content(revision.digest).await?.ok_or_else(|| {
            Problem::new(
                "ContentUnavailable",
                format!("the cluster has no copy of the bytes of {}", revision.short()),
            )
        })?;
        render(blob, &revision.inputs, self.site(cluster, Some(revision)), args).await
    }
}
