//! One run of `freshet import`: read, convert, relate, check, and for a repository rewrite.

mod chart_repositories;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use freshet_api::DeliveryTool;
use freshet_apply::Cluster;
use freshet_manifest::{Object, ObjectId};
use freshet_ops::Session;
use freshet_ops::preview::{Previewer, Subject};
use freshet_ops::render::Renderer;
use futures::StreamExt;
use serde_json::Value;

use crate::check::{CONCURRENCY, Check};
use crate::conversion::Conversion;
use crate::import::{ImportContext, Names, Options, convert, is_referenced_kind, old_objects};
use crate::import_error::ImportError;
use crate::input::ImportInput;
use crate::kind::{ARGO, OldKind, is_application_set};
use crate::relations::application_set_of;
use crate::release::Storage;
use crate::repository::{self, Estate, Follower, Generator, Repository};
use crate::rewrite::SetWriter;
use crate::sets::{ImportedSet, SetImporter};
use crate::{estate, live, probe, rewrite};

/// The settings of an import. Start from the default, and set fields.
#[derive(Default)]
#[non_exhaustive]
pub struct Migration {
    /// The namespace of the Components, and the settings for Cluster API.
    pub options: Options,
    /// The only tool to import from. Helm's releases are imported only if this says so.
    pub from: Option<DeliveryTool>,
    /// The old objects to import, each as `NAME` or `NAMESPACE/NAME`. Empty for all. An
    /// ApplicationSet stands for its Applications.
    pub names: Vec<String>,
    /// Where charts are, each as `URL` or `NAME=URL`. For a folder, the URL of its Git repository.
    pub repositories: Vec<String>,
    /// Whether the Components are dry-run against the cluster.
    pub checks: bool,
    /// Whether a folder is followed without fetching anything.
    pub is_offline: bool,
    /// Whether an ApplicationSet becomes a ComponentSet where it can: see [`ClusterImport::sets`].
    pub makes_sets: bool,
}

/// The result of an import.
#[derive(Default)]
#[non_exhaustive]
pub struct Report {
    /// There is one, unless a folder has the objects of several clusters.
    pub clusters: Vec<ClusterImport>,
    /// What concerns no single old object.
    pub warnings: Vec<String>,
    /// Why the result is incomplete, beside the refusals of single old objects.
    pub errors: Vec<String>,
    /// The files that were changed, added or removed, from the root of the repository.
    pub written: Vec<String>,
}

/// The Components for one cluster.
#[non_exhaustive]
pub struct ClusterImport {
    /// In a repository, the folder where the cluster's objects begin. Else empty.
    pub folder: String,
    /// The result for each old object.
    pub conversions: Vec<Conversion>,
    /// The ApplicationSets that became ComponentSets. Each stands in for the Components of its members.
    pub sets: Vec<ImportedSet>,
}

impl Migration {
    /// Imports from all namespaces of a cluster.
    pub async fn of_cluster(
        &self,
        cluster: &Cluster,
        renderer: Renderer,
    ) -> Result<Report, ImportError> {
        let input = live::read(cluster, |kind| self.wants(kind)).await?;
        self.of_files(input, Some(cluster), renderer).await
    }

    /// Imports the old objects of `input`. `cluster` is read only for the dry run.
    pub async fn of_files(
        &self,
        mut input: ImportInput,
        cluster: Option<&Cluster>,
        renderer: Renderer,
    ) -> Result<Report, ImportError> {
        let previewer = previewer(renderer, cluster);
        let mut report = Report::default();
        let mut refused = Vec::new();
        if self.wants(OldKind::Application) && !input.is_live {
            refused = repository::add_generated(&mut input, &previewer, !self.is_offline).await;
        }
        let is_unused = |id: &&ObjectId| {
            OldKind::of(id).is_none() && !is_referenced_kind(id) && !is_application_set(id)
        };
        for id in input.objects.iter().map(Object::id).filter(is_unused) {
            report
                .warnings
                .push(format!("{id}: not imported: this kind cannot be converted to a Component"));
        }
        let selected = self.select(&input, &mut report.warnings)?;
        let cluster = cluster.filter(|_| self.checks);
        if cluster.is_some() {
            let first = self.convert(&input, &selected);
            probe_origins(&first, &mut input, &previewer).await;
        }
        let mut conversions = self.convert(&input, &selected);
        conversions.extend(refused.into_iter().filter(|it| self.selects(&it.from)));
        self.complete(&mut conversions, &input, self.names.is_empty(), cluster, &previewer).await?;
        conversions.iter_mut().for_each(Conversion::hand_over);
        let may_fetch = if input.is_live { self.checks } else { !self.is_offline };
        let importer = SetImporter {
            generator: Generator {
                previewer: &previewer,
                repository: None,
                input: &input,
                may_fetch,
            },
            input: &input,
            options: &self.options,
            is_checked: cluster.is_some(),
            is_written: false,
        };
        let all = self.application_sets(&input).collect();
        let sets =
            importer.run(all, &mut conversions, &mut |_, _| Ok(()), &mut report.warnings).await;
        report.clusters.push(ClusterImport { folder: String::new(), conversions, sets });
        Ok(report)
    }

    /// Follows the repository that `folder` is in, and imports what begins in `folder`. `more` are
    /// objects that the repository lacks, such as Secrets. With `write_to`, the repository is saved
    /// there with Components in place of the old objects. That may be `folder` itself.
    pub async fn of_folder(
        &self,
        folder: &Path,
        more: ImportInput,
        write_to: Option<&Path>,
        cluster: Option<&Cluster>,
        renderer: Renderer,
    ) -> Result<Report, ImportError> {
        let cluster = cluster.filter(|_| self.checks);
        let previewer = previewer(renderer, cluster);
        let repository =
            Repository::open(folder, self.repositories.first().map(String::as_str)).await?;
        let target = write_to.map(|it| rewrite::Target::choose(it, &repository)).transpose()?;
        let follower = Follower {
            repository: &repository,
            previewer: &previewer,
            options: &self.options,
            more: &more,
            cluster,
            may_fetch: !self.is_offline,
            adds_root: target.is_some(),
        };
        let found = Box::pin(follower.find_estates()).await;
        let mut report =
            Report { warnings: found.warnings, errors: found.errors, ..Report::default() };
        let (mut own, mut others) =
            found.estates.into_iter().partition::<Vec<_>, _>(|it| it.begins_in(&repository));
        if cluster.is_some() && own.len() > 1 {
            let folders: Vec<_> = own.iter().map(|it| &*it.folder).collect();
            return Err(ImportError::SeveralClusters(folders.join(", ")));
        }
        let shown = own.len();
        if target.is_some() {
            rewrite::add_sharing(&mut own, &mut others, &repository, &mut report.warnings);
        }
        let mut all = Vec::new();
        for (index, estate) in own.iter_mut().enumerate() {
            let cluster = cluster.filter(|_| index < shown);
            let scope = Some(&repository).filter(|_| target.is_none());
            all.push(self.of_estate(estate, scope, cluster, &previewer).await?);
        }
        let mut files = BTreeMap::new();
        if target.is_some() {
            let rewritten = Box::pin(rewrite::run(&follower, &own, &mut all)).await;
            files = rewritten.files;
            report.warnings.extend(rewritten.warnings);
            report.errors.extend(rewritten.errors);
        }
        let writer = SetWriter { repository: &repository, estates: &own, files: &mut files };
        let mut writer = target.is_some().then_some(writer);
        for (index, (estate, conversions)) in own.iter().zip(all).take(shown).enumerate() {
            let writer = writer.as_mut().map(|writer| (writer, index));
            let finished =
                self.finish(&follower, estate, conversions, writer, &mut report.warnings);
            report.clusters.push(Box::pin(finished).await);
        }
        if let Some(target) = target {
            target.save(&repository, &files)?;
            report.written = files.into_keys().collect();
        }
        Ok(report)
    }

    /// Makes the Components of one cluster ready to print, and makes its sets. `writer` has the number of
    /// the cluster.
    async fn finish(
        &self,
        follower: &Follower<'_>,
        estate: &Estate,
        mut conversions: Vec<Conversion>,
        mut writer: Option<(&mut SetWriter<'_>, usize)>,
        warnings: &mut Vec<String>,
    ) -> ClusterImport {
        for conversion in &mut conversions {
            conversion.hand_over();
            estate.guard_placeholders(conversion);
        }
        let Follower { repository, previewer, may_fetch, .. } = *follower;
        let importer = SetImporter {
            generator: Generator {
                previewer,
                repository: Some(repository),
                input: &estate.input,
                may_fetch,
            },
            input: &estate.input,
            options: &self.options,
            is_checked: follower.cluster.is_some(),
            is_written: writer.is_some(),
        };
        let all = self.application_sets(&estate.input);
        let all = all
            .filter(|set| importer.is_written || estate.is_in_scope(set.id(), repository))
            .collect();
        let mut accept = |set: &ImportedSet, replaced: &[&Value]| match &mut writer {
            Some((writer, cluster)) => writer.write(*cluster, set, replaced),
            None => Ok(()),
        };
        let sets = importer.run(all, &mut conversions, &mut accept, warnings).await;
        ClusterImport { folder: estate.folder.clone(), conversions, sets }
    }

    /// Those that are to become ComponentSets.
    fn application_sets<'a>(&self, input: &'a ImportInput) -> impl Iterator<Item = &'a Object> {
        let is_wanted = self.makes_sets && self.wants(OldKind::Application);
        input.of_kind(ARGO, "ApplicationSet").filter(move |set| is_wanted && self.selects(set.id()))
    }

    fn selects(&self, id: &ObjectId) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| has_name(id, name))
    }

    /// With `scope`, only what begins in that repository's chosen folder is imported.
    async fn of_estate(
        &self,
        estate: &mut Estate,
        scope: Option<&Repository>,
        cluster: Option<&Cluster>,
        previewer: &Previewer,
    ) -> Result<Vec<Conversion>, ImportError> {
        let is_in_scope = |id: &ObjectId| scope.is_none_or(|it| estate.is_in_scope(id, it));
        let mut selected = self.select(&estate.input, &mut Vec::new())?;
        selected.retain(is_in_scope);
        let refused =
            estate.refused.iter().filter(|it| is_in_scope(&it.from) && self.selects(&it.from));
        let refused: Vec<_> = refused.cloned().collect();
        let is_whole = selected.len() == old_objects(&estate.input).count();
        if cluster.is_some() {
            let first = self.convert(&estate.input, &selected);
            probe_origins(&first, &mut estate.input, previewer).await;
        }
        let mut conversions = self.convert(&estate.input, &selected);
        for conversion in &mut conversions {
            estate.describe(conversion);
        }
        conversions.extend(refused);
        self.complete(&mut conversions, &estate.input, is_whole, cluster, previewer).await?;
        Ok(conversions)
    }

    fn wants(&self, kind: OldKind) -> bool {
        self.from.map_or(kind != OldKind::Release, |tool| tool == kind.delivery_tool())
    }

    fn select(
        &self,
        input: &ImportInput,
        warnings: &mut Vec<String>,
    ) -> Result<BTreeSet<ObjectId>, ImportError> {
        let old: Vec<_> = old_objects(input).collect();
        let of_flux = old.iter().filter(|(_, kind)| *kind == OldKind::HelmRelease);
        let of_flux: BTreeSet<_> = of_flux.filter_map(|(it, _)| Storage::of(it)).collect();
        let mut selected = BTreeSet::new();
        for (object, kind) in old.into_iter().filter(|(_, kind)| self.wants(*kind)) {
            let id = object.id();
            let is_named = !self.names.is_empty()
                && (self.selects(id)
                    || application_set_of(object).is_some_and(|set| self.selects(&set)));
            if !is_named && !self.names.is_empty() {
                continue;
            }
            match kind {
                OldKind::Release if Storage::of(object).is_some_and(|it| of_flux.contains(&it)) => {
                    warnings
                        .push(format!("{id}: skipped: a HelmRelease manages it; use --from flux"));
                }
                OldKind::Release if !is_named && object.body()["spec"]["chart"] == "freshet" => {
                    warnings.push(format!("{id}: skipped: it is Freshet itself"));
                }
                _ => drop(selected.insert(id.clone())),
            }
        }
        let sets =
            input.of_kind(ARGO, "ApplicationSet").filter(|_| self.wants(OldKind::Application));
        let known: Vec<_> = selected.iter().chain(sets.map(Object::id)).collect();
        match self.names.iter().find(|name| !known.iter().any(|id| has_name(id, name))) {
            Some(name) => Err(ImportError::UnknownName(name.clone())),
            None => Ok(selected),
        }
    }

    fn convert(&self, input: &ImportInput, selected: &BTreeSet<ObjectId>) -> Vec<Conversion> {
        let names = &Names::assign(input, &self.options.namespace);
        let repositories = &chart_repositories::of(input, &self.repositories);
        let context = ImportContext {
            input,
            options: &self.options,
            names,
            repositories,
            has_placeholders: false,
        };
        let old = old_objects(input).filter(|(object, _)| selected.contains(object.id()));
        old.map(|(object, kind)| convert(object, kind, &context)).collect()
    }

    async fn complete(
        &self,
        conversions: &mut [Conversion],
        input: &ImportInput,
        is_whole: bool,
        cluster: Option<&Cluster>,
        previewer: &Previewer,
    ) -> Result<(), ImportError> {
        estate::relate(conversions, input, is_whole);
        if let Some(home) = cluster {
            let kinds = &live::kinds(home).await?;
            Check { previewer, home, kinds, input }.run(conversions).await;
        }
        estate::give_each_object_one_owner(conversions);
        Ok(())
    }
}

fn has_name(id: &ObjectId, name: &str) -> bool {
    name == id.name || id.namespace.as_ref().is_some_and(|it| name == format!("{it}/{}", id.name))
}

fn previewer(renderer: Renderer, cluster: Option<&Cluster>) -> Previewer {
    Previewer::new(renderer, cluster.map(|it| Session::new(it.clone(), None)))
}

/// Adds to `input` what the origins have in the folders that are not known yet.
async fn probe_origins(conversions: &[Conversion], input: &mut ImportInput, previewer: &Previewer) {
    let parts =
        conversions.iter().flat_map(|it| it.objects().into_iter().map(move |part| (it, part)));
    let unknown = parts.filter(|(it, (source, _))| input.folder(&it.from, *source).is_none());
    let each = unknown.map(async |(conversion, (source, component))| {
        let secrets = conversion.secret_objects();
        let near: Vec<_> = secrets.iter().collect();
        let subject =
            Subject { component: &component, near: &near, checkout: None, may_fetch: true };
        Some((
            (conversion.from.clone(), source),
            probe::folder(previewer, &conversion.from, subject).await?,
        ))
    });
    let found: Vec<_> = futures::stream::iter(each).buffered(CONCURRENCY).collect().await;
    input.folders.extend(found.into_iter().flatten());
}
