//! Deletes old objects without deleting what they installed.
//!
//! Deleting an old object would delete its objects in two ways: its controller acts on its
//! finalizer, and the garbage collector follows ownerReferences. So a takeover has two passes. The
//! first saves and *disarms* every old object, and releases its objects. The second deletes the old
//! objects that nothing would create again. Every step is safe to repeat.

mod backup;
mod deliverer;
mod disarm;
mod editor;
mod error;
mod helm;
mod job;
mod objects;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use freshet_api::SET_LABEL;
use freshet_apply::{ApiError, Cluster, ServedKind};
use freshet_manifest::{Object, ObjectId};
use freshet_ops::COMPONENTS;
use serde_json::Value;

use self::backup::Backup;
use self::editor::Editor;
pub use self::error::{TakeoverError, TakeoverFailure};
use self::job::Job;
use crate::fields::text;
use crate::kind::{IMPORTED_FROM, OldKind};
use crate::live::kinds;
use crate::scan::{ScannedObject, scan_cluster};

/// How a takeover runs. Start from the default, and set fields.
#[derive(Default)]
#[non_exhaustive]
pub struct TakeoverOptions {
    /// Whether a Component that is suspended or not applied is taken over too.
    pub is_forced: bool,
    /// The file that gets a copy of all that is removed. By default, a new file in the present folder.
    pub backup: Option<PathBuf>,
}

/// Takes over old objects in one cluster.
pub struct Takeover<'a> {
    cluster: &'a Cluster,
    kinds: Vec<ServedKind>,
    objects: Arc<[ScannedObject]>,
    is_dry_run: bool,
}

/// The state of one call of [`Takeover::run_all`].
struct Run<'a> {
    takeover: &'a Takeover<'a>,
    is_forced: bool,
    backup: Backup,
    say: &'a mut dyn FnMut(String),
    /// The objects of each other cluster, by its kubeconfig.
    remote_objects: BTreeMap<String, Arc<[ScannedObject]>>,
    disarmed: BTreeSet<ObjectId>,
    /// The Applications of the cluster, once they are needed.
    applications: Option<Arc<[Object]>>,
}

impl<'a> Takeover<'a> {
    /// Scans the cluster for the objects that a takeover may change. With `is_dry_run`, a takeover
    /// reports its steps and writes nothing.
    pub async fn prepare(cluster: &'a Cluster, is_dry_run: bool) -> Result<Self, ApiError> {
        let kinds = kinds(cluster).await?;
        Ok(Self {
            objects: scan_cluster(cluster, &kinds).await?.into(),
            cluster,
            kinds,
            is_dry_run,
        })
    }

    /// The names of the Components in `namespace` that were imported.
    pub async fn imported(&self, namespace: &str) -> Result<Vec<String>, ApiError> {
        if !self.kinds.iter().any(|it| it.resource.group == "freshet.dev") {
            return Ok(Vec::new());
        }
        let all = self
            .cluster
            .client()
            .list_metadata(&COMPONENTS.collection(Some(namespace)), "")
            .await?;
        let imported = all.iter().filter(|it| it["annotations"][IMPORTED_FROM].is_string());
        Ok(imported.filter_map(|it| it["name"].as_str().map(Into::into)).collect())
    }

    /// `names`, with the members in place of each ComponentSet. A name is `NAME` in `namespace`, or
    /// `NAMESPACE/NAME`. It means a set if no Component has it, or if it begins with `componentset:`.
    pub async fn with_members(
        &self,
        namespace: &str,
        names: &[String],
    ) -> Result<Vec<String>, ApiError> {
        let (client, mut all) = (self.cluster.client(), Vec::new());
        let has_sets = self.kinds.iter().any(|it| it.kind == "ComponentSet");
        for written in names {
            let (namespace, name) = written.split_once('/').unwrap_or((namespace, written));
            let set = name.strip_prefix("componentset:");
            let path = COMPONENTS.object(Some(namespace), name);
            let mut members = Vec::new();
            if has_sets && (set.is_some() || client.get::<Value>(&path).await?.is_none()) {
                let set = set.unwrap_or(name);
                members = client
                    .list_metadata(&COMPONENTS.collection(Some(namespace)), SET_LABEL)
                    .await?;
                members.retain(|it| it["labels"][SET_LABEL] == set);
            }
            all.extend(members.iter().map(|it| format!("{namespace}/{}", text(&it["name"]))));
            all.extend(members.is_empty().then(|| written.clone()));
        }
        Ok(all)
    }

    /// Takes over the old objects that these Components replace. Each is a namespace and a name.
    /// `say` gets a line for each step. Returns the failures, each with the number of its Component.
    pub async fn run_all(
        &self,
        components: &[(&str, &str)],
        options: &TakeoverOptions,
        say: &mut impl FnMut(String),
    ) -> Vec<(usize, TakeoverFailure)> {
        let backup = Backup::new(options.backup.clone(), self.is_dry_run);
        self.run_with(components, options.is_forced, backup, say).await
    }

    /// Takes over the old object that one Component replaces. `say` gets a line for each step.
    /// [`Self::run_all`] has more options, and tells more failures apart.
    pub async fn run(
        &self,
        namespace: &str,
        name: &str,
        say: &mut impl FnMut(String),
    ) -> Result<(), TakeoverError> {
        let backup = Backup::only_if_needed(self.is_dry_run);
        match self.run_with(&[(namespace, name)], false, backup, say).await.pop() {
            None => Ok(()),
            Some((_, TakeoverFailure::Step(error))) => Err(error),
            Some((_, other)) => {
                Err(TakeoverError::NotApplied(freshet_service::with_causes(&other)))
            }
        }
    }

    async fn run_with(
        &self,
        components: &[(&str, &str)],
        is_forced: bool,
        backup: Backup,
        say: &mut impl FnMut(String),
    ) -> Vec<(usize, TakeoverFailure)> {
        let (remote_objects, disarmed) = (BTreeMap::new(), BTreeSet::new());
        let mut run = Run {
            takeover: self,
            is_forced,
            backup,
            say,
            remote_objects,
            disarmed,
            applications: None,
        };
        let (mut jobs, mut failures) = (Vec::new(), Vec::new());
        let mut prepared = Vec::new();
        for (at, (namespace, name)) in components.iter().enumerate() {
            match Box::pin(run.prepare_job(namespace, name)).await {
                Ok(job) => prepared.push((at, job)),
                Err(failure) => failures.push((at, failure)),
            }
        }
        // A provider waits for the HelmRelease that delivers it.
        prepared.sort_by_key(|(_, job)| matches!(job.kind, OldKind::Provider(_)));
        for (at, job) in prepared {
            match Box::pin(run.first_pass(job)).await {
                Ok(job) => jobs.extend(job.map(|it| (at, it))),
                Err(failure) => failures.push((at, failure)),
            }
        }
        for (at, job) in jobs {
            failures
                .extend(Box::pin(run.delete_unless_delivered(&job)).await.err().map(|it| (at, it)));
        }
        failures
    }

    fn editor(&self) -> Editor<'_> {
        Editor { client: self.cluster.client(), is_dry_run: self.is_dry_run }
    }
}

impl Run<'_> {
    /// `None` if another Component of the same old object has had this pass.
    async fn first_pass(&mut self, job: Job) -> Result<Option<Job>, TakeoverFailure> {
        if self.disarmed.contains(&job.id) {
            return Ok(None);
        }
        self.require_settled_release(&job).await?;
        if let Some((path, old)) = &job.old {
            self.require_harmless_deliverer(&job, old).await?;
            self.back_up_old(job.kind.tool().is_none(), old)?;
            self.protect_namespaces(&job, old).await?;
            self.disarm_application_set(&job, old).await?;
            self.takeover.editor().edit(path, &job.id, |old| disarm::disarm(job.kind, old)).await?;
            self.say(format!(
                "{}: cleanup disabled, so deleting this object deletes nothing else",
                job.id
            ));
        }
        let secrets = self.release_secrets(&job).await?;
        self.release_objects(&job).await?;
        self.remove_release(&job, &secrets).await?;
        self.report_unmanaged(&job, &secrets);
        if job.old.is_none() && (job.kind != OldKind::Release || secrets.is_empty()) {
            self.say(format!("{}: already deleted", job.id));
        }
        self.disarmed.insert(job.id.clone());
        Ok(Some(job))
    }

    fn say(&mut self, line: String) {
        (self.say)(line);
    }

    /// A disarmed object is no use for going back, so only the first takeover saves one.
    fn back_up_old(&mut self, is_needed: bool, old: &Value) -> Result<(), TakeoverFailure> {
        if disarm::is_disarmed(old) {
            return Ok(());
        }
        self.backup.save(std::slice::from_ref(old), None, is_needed, self.say)
    }
}
