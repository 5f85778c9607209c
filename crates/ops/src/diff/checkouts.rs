//! What a pull request changes: every Component, rendered from two checkouts. No cluster is read.
//!
//! Each side has its own Components, because a pull request also adds, changes and removes those.
//! A Component is rendered only if its read set or its inputs differ. One that fails stops no other.

mod pairs;
pub(crate) mod stand_ins;

use std::io::ErrorKind;
use std::path::Path;

use freshet_api::{ComponentSpec, DeletionPolicy, GitSource};
use freshet_manifest::Object;
use freshet_reason::Reason;
use freshet_render::{RenderContext, Rendered, Revision, RevisionContent, refuse_lost_objects};
use futures::StreamExt;

use self::pairs::{Pair, Version, pair_up};
use self::stand_ins::StandIns;
use super::Change;
use super::compare::between_checkouts;
use crate::checkout::{Checkout, CheckoutError, Replaced, is_fixed};
use crate::component_files::ComponentFiles;
use crate::render::{
    Content, ContentReader, Downloads, FileThenCluster, RenderError, Renderer, warnings_of,
};
use crate::spec::read_spec;

/// The most Components that are compared at once. Each may run Helm or kustomize.
const CONCURRENCY: usize = 4;
const NOTHING_REPLACED: &str = "its files are not compared, because the checkout is not known as \
    the Git repository of any Component; if it is one, pass --repository with that Component's URL";

/// The two sides of a pull request, each as `[base, source]`.
pub struct PullRequest {
    checkouts: [Checkout; 2],
    files: [ComponentFiles; 2],
    /// Whether the Components come from the checkouts, and so may differ.
    has_own_components: bool,
}

/// What a pull request does to one Component, or to a file of Components that cannot be parsed.
#[derive(Debug)]
#[non_exhaustive]
pub struct ReviewedComponent {
    /// `namespace/name`. The file follows if that name is not unique.
    pub title: String,
    /// The objects that differ and the hooks that would run, or why that is not known.
    pub changes: Result<Vec<Change>, RenderError>,
    /// What a reviewer should know beside the changes.
    pub notes: Vec<String>,
}

impl PullRequest {
    /// Opens both checkouts. Either may be inside the other.
    ///
    /// If `components` is a file or a folder inside a checkout, each side's Components are read from
    /// that place in its own checkout. Otherwise both sides have the same Components.
    pub async fn open(
        [base, source]: [&Path; 2],
        components: &Path,
        namespace: &str,
    ) -> Result<Self, CheckoutError> {
        let checkouts = Self::open_checkouts([base, source]).await?;
        let roots = checkouts.each_ref().map(Checkout::root);
        let Some(place) = pairs::place_in(roots, components) else {
            let files = ComponentFiles::read(components, None, namespace)?;
            return Ok(Self {
                checkouts,
                files: [files.clone(), files],
                has_own_components: false,
            });
        };
        if !roots.iter().any(|root| root.join(&place).exists()) {
            return Err(CheckoutError::at(components)(ErrorKind::NotFound.into()));
        }
        let read = |root: &Path, other| match root.join(&place) {
            path if !path.exists() => Ok(ComponentFiles::default()),
            path => ComponentFiles::read(&path, Some(other), namespace),
        };
        let files = [read(roots[0], roots[1])?, read(roots[1], roots[0])?];
        Ok(Self { checkouts, files, has_own_components: true })
    }

    /// As [`Self::open`], with the same Components on both sides.
    pub async fn with_components(
        folders: [&Path; 2],
        files: ComponentFiles,
    ) -> Result<Self, CheckoutError> {
        let checkouts = Self::open_checkouts(folders).await?;
        Ok(Self { checkouts, files: [files.clone(), files], has_own_components: false })
    }

    async fn open_checkouts([base, source]: [&Path; 2]) -> Result<[Checkout; 2], CheckoutError> {
        Ok([Checkout::open(base, Some(source)).await?, Checkout::open(source, Some(base)).await?])
    }

    /// Compares every Component of either side. `repository` is the URL of the checkouts' Git
    /// repository, if the user has named it.
    pub async fn review(
        &self,
        renderer: &Renderer,
        repository: Option<&str>,
    ) -> Result<Vec<ReviewedComponent>, CheckoutError> {
        let components = self.files.iter().flat_map(ComponentFiles::components);
        let specs: Vec<_> = components.filter_map(|(_, it)| read_spec(it).ok()).collect();
        let checkouts = self.checkouts.each_ref();
        let replaced = Replaced::choose(&checkouts, &specs, repository, !self.has_own_components)?;
        let reviewer =
            Reviewer { request: self, renderer, replaced, downloads: renderer.downloads() };

        let unreadable = self.files[1].unreadable.iter().map(|(file, error)| ReviewedComponent {
            title: file.clone(),
            changes: Err(RenderError::Fault(error.clone().into())),
            notes: Vec::new(),
        });
        let mut all: Vec<_> = unreadable.collect();
        let reviews = pair_up(&self.files).into_iter().map(|pair| reviewer.review(pair));
        all.extend(futures::stream::iter(reviews).buffered(CONCURRENCY).collect::<Vec<_>>().await);
        Ok(all)
    }
}

struct Reviewer<'a> {
    request: &'a PullRequest,
    renderer: &'a Renderer,
    replaced: Replaced,
    downloads: Downloads,
}

/// One side of a Component, before its source is read.
struct Prepared<'a> {
    component: &'a Object,
    /// Without what it names and this side lacks.
    spec: ComponentSpec,
    stand_ins: StandIns,
    references: Vec<&'a Object>,
    checkout: &'a Checkout,
}

impl<'a> Reviewer<'a> {
    async fn review(&self, pair: Pair<'a>) -> ReviewedComponent {
        let mut notes = pair.notes();
        let changes = Box::pin(self.compare(&pair, &mut notes)).await;
        ReviewedComponent { title: pair.title, changes, notes }
    }

    async fn compare(
        &self,
        pair: &Pair<'a>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Change>, RenderError> {
        let new = pair.source.map(|version| self.prepare(version, 1)).transpose()?;
        let old = pair.base.map(|version| self.prepare(version, 0)).transpose();
        let old = or_as_new(old, new.is_some(), notes)?;

        let refs =
            [&old, &new].map(|side| side.as_ref().and_then(|it| it.spec.source.git.as_ref()));
        let changes_ref = matches!(refs, [Some(old), Some(new)] if old.r#ref != new.r#ref);
        let has_values_in_git =
            |side: &Prepared<'_>| side.spec.values_sources().any(|it| it.git.is_some());
        let uses_git =
            refs.iter().any(Option::is_some) || new.as_ref().is_some_and(has_values_in_git);
        if self.replaced.is_nothing() && uses_git {
            notes.push(NOTHING_REPLACED.into());
        }
        if let (Some(old), Some(new)) = (&old, &new) {
            notes.extend(new.stand_ins.note_on_references(&old.stand_ins));
        }
        let is_branch = |name: &str| self.request.checkouts.iter().any(|it| it.has_branch(name));
        let uses_checkout = |side: &Prepared<'_>| {
            let source = &side.spec.source;
            let is_fetched =
                changes_ref || source.git.as_ref().is_some_and(|git| is_fixed(git, is_branch));
            self.replaced.covers(source) && !(is_fetched && self.request.has_own_components)
        };
        let local_values = self.values_in_checkout([old.as_ref(), new.as_ref()], is_branch);
        if let (Some(old), Some(new)) = (&old, &new)
            && !(uses_checkout(old) || uses_checkout(new))
            && local_values.is_empty()
            && old.has_same_settings_as(new)
        {
            return Ok(Vec::new());
        }

        let read = async |side: &Option<Prepared<'_>>| match side {
            Some(side) => self.read(side, uses_checkout(side), &local_values).await.map(Some),
            None => Ok(None),
        };
        let (old_content, new_content) = tokio::join!(read(&old), read(&new));
        let new_content = new_content?;
        let old_content = or_as_new(old_content, new.is_some(), notes)?;
        if let (Some(old), Some(new)) = (&old_content, &new_content)
            && (old.read_set.digest, &old.inputs) == (new.read_set.digest, &new.inputs)
        {
            return Ok(Vec::new());
        }
        notes.extend(new.as_ref().or(old.as_ref()).and_then(|side| side.stand_ins.note()));
        let limits = self.renderer.limits.limits();
        if let (Some(side), Some(old), Some(new)) = (&new, &old_content, &new_content) {
            let blobs = [old, new].map(|content| content.read_set.blob.clone());
            notes.extend(side.stand_ins.note_on_files(blobs, &limits)?);
        }
        let earlier = old_content.as_ref().map(|it| (revision_of(it), it.read_set.blob.clone()));

        // A chart gets the same context on both sides, so that the context shows as no change.
        let mut context = RenderContext::default();
        context.is_upgrade = old_content.is_some() && new_content.is_some();
        let before = self.render(old.as_ref().zip(old_content), context).await;
        let before = or_as_new(before, new.is_some(), notes)?;
        let mut context = RenderContext::default();
        context.is_upgrade = before.is_some();
        context.generated_values =
            before.as_ref().map(|it| it.generated_values.clone()).unwrap_or_default();
        let after = self.render(new.as_ref().zip(new_content), context).await?;
        if let (Some(_), Some((revision, blob)), Some(after)) = (&before, earlier, &after)
            && !after.warnings.skipped.is_empty()
        {
            refuse_lost_objects(&after.warnings.skipped, &revision, blob, &limits)?;
        }

        let Some(last) = new.as_ref().or(old.as_ref()) else { return Ok(Vec::new()) };
        let warnings = after.iter().flat_map(|it| warnings_of(last.component, it));
        notes.extend(warnings.map(|warning| warning.text()));
        let orphans = new.is_none() && last.spec.deletion_policy != DeletionPolicy::Delete;
        let sides = [before, after].map(Option::unwrap_or_default);
        Ok(between_checkouts(sides, last.component, orphans))
    }

    fn prepare(&self, version: Version<'a>, side: usize) -> Result<Prepared<'a>, RenderError> {
        let Version { file, component } = version;
        let references = self.request.files[side].references_near(file);
        let mut spec = read_spec(component)?;
        let stand_ins =
            StandIns::take_from(&mut spec, FileThenCluster::of(component, &references, None));
        Ok(Prepared {
            component,
            spec,
            stand_ins,
            references,
            checkout: &self.request.checkouts[side],
        })
    }

    /// The sources of values that each side reads from its checkout. As for a Component's own source,
    /// a fixed ref is fetched, and so is a repository whose ref the pull request changes.
    fn values_in_checkout(
        &self,
        sides: [Option<&Prepared<'_>>; 2],
        is_branch: impl Fn(&str) -> bool,
    ) -> Vec<GitSource> {
        let [old, new] = sides.map(|side| -> Vec<_> {
            side.into_iter().flat_map(|it| self.replaced.among_values(&it.spec)).collect()
        });
        let changes_ref = |git: &GitSource| {
            [&old, &new]
                .into_iter()
                .any(|side| !side.contains(&git) && side.iter().any(|other| other.url == git.url))
        };
        let is_fetched = |git: &GitSource| {
            self.request.has_own_components && (changes_ref(git) || is_fixed(git, &is_branch))
        };
        old.iter().chain(&new).copied().filter(|git| !is_fetched(git)).cloned().collect()
    }

    async fn read(
        &self,
        side: &Prepared<'_>,
        uses_checkout: bool,
        local_values: &[GitSource],
    ) -> Result<Content, RenderError> {
        let reader = ContentReader {
            spec: &side.spec,
            references: FileThenCluster::of(side.component, &side.references, None),
            checkout: uses_checkout.then_some(side.checkout),
            values_checkouts: local_values.iter().map(|git| (git, side.checkout)).collect(),
            tries_without_credentials: true,
            downloads: &self.downloads,
            limits: self.renderer.limits.limits(),
        };
        Ok(Box::pin(reader.read(&side.component.id().name)).await?)
    }

    async fn render(
        &self,
        side: Option<(&Prepared<'_>, Content)>,
        mut context: RenderContext<'_>,
    ) -> Result<Option<Rendered>, RenderError> {
        let Some((side, Content { read_set, mut inputs, version, .. })) = side else {
            return Ok(None);
        };
        let limits = &self.renderer.limits;
        let blob = side.stand_ins.fill_in(read_set.blob, &mut inputs, &limits.limits())?;
        context.version = version;
        Ok(Some(Box::pin(freshet_render::render(blob, &inputs, context, limits)).await?))
    }
}

impl Prepared<'_> {
    /// Whether both have the same spec, and find the same Secrets and ConfigMaps for it.
    fn has_same_settings_as(&self, other: &Self) -> bool {
        self.spec == other.spec && self.stand_ins.found == other.stand_ins.found
    }
}

/// The revision that a cluster would have for `content`.
fn revision_of(Content { read_set, inputs, version, .. }: &Content) -> Revision {
    let mut revision = Revision::new(String::new(), read_set.digest, inputs.clone());
    revision.content = RevisionContent::ReadSet(read_set.digest);
    revision.version.clone_from(version);
    revision
}

/// A base that does not render must not fail the pull request that mends it. Every object then
/// counts as new. A failure that may pass, such as that of a download, stays an error.
fn or_as_new<T>(
    base: Result<Option<T>, RenderError>,
    has_new_side: bool,
    notes: &mut Vec<String>,
) -> Result<Option<T>, RenderError> {
    let may_pass = |reason: Reason| reason != Reason::NotFound && reason.retry().delays().is_some();
    match base {
        Err(RenderError::Fault(fault)) if may_pass(fault.reason) => Err(fault.into()),
        Err(error) if has_new_side => {
            let error = freshet_service::with_causes(&error);
            notes.push(format!(
                "every object is shown as new, because the base does not render: {error}"
            ));
            Ok(None)
        }
        rendered => rendered,
    }
}
