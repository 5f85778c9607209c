//! Looks at a Component that does not exist yet: its source's files, its objects, and what applying
//! them would change. This is for `freshet-migrate`, and is no stable interface.

mod dry_run;

use std::collections::BTreeMap;

use bytes::Bytes;
use freshet_api::{ComponentSpec, GitSource};
use freshet_manifest::{Content, ListingEntry, Object};
use freshet_reason::Fault;
use freshet_render::{Include, Inputs, RenderContext};

pub use self::dry_run::{Preview, destination_of};
use crate::checkout::Checkout;
use crate::diff::checkouts::stand_ins::StandIns;
use crate::render::{ContentReader, Downloads, FileThenCluster, RenderError, Renderer};
use crate::session::Session;
use crate::spec::read_spec;

/// Fetches each source at most once.
pub struct Previewer {
    renderer: Renderer,
    /// The cluster that has the Components' Secrets and ConfigMaps, if it may be read.
    session: Option<Session>,
    online: Downloads,
    offline: Downloads,
}

/// A Component, and where its parts come from.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The Component.
    pub component: &'a Object,
    /// The Secrets and ConfigMaps that come with it.
    pub near: &'a [&'a Object],
    /// What stands in for its source.
    pub checkout: Option<&'a Checkout>,
    /// Whether an origin may be asked. If not, the reason is `ContentUnavailable`.
    pub may_fetch: bool,
}

/// A render with no cluster. What a Secret or a ConfigMap would add is left out if that is absent.
pub struct Outline {
    /// The objects, in the order of the render.
    pub objects: Vec<Object>,
    /// The files that the render has read.
    pub files: Vec<String>,
    /// Whether encrypted values were replaced by stand-ins.
    pub has_stand_ins: bool,
}

impl Previewer {
    /// Origins are asked as `renderer` asks them.
    pub fn new(renderer: Renderer, session: Option<Session>) -> Self {
        let (online, offline) = (renderer.downloads(), Downloads::offline(&renderer.limits));
        Self { renderer, session, online, offline }
    }

    fn reader<'a>(&'a self, subject: Subject<'a>, spec: &'a ComponentSpec) -> ContentReader<'a> {
        let client = self.session.as_ref().map(Session::client);
        let is_own = |git: &&GitSource| Some(*git) == spec.source.git.as_ref();
        let own = spec.values_sources().filter_map(|it| it.git.as_ref()).filter(is_own);
        ContentReader {
            spec,
            references: FileThenCluster::of(subject.component, subject.near, client),
            checkout: subject.checkout,
            values_checkouts: own.filter_map(|git| Some((git, subject.checkout?))).collect(),
            tries_without_credentials: true,
            downloads: if subject.may_fetch { &self.online } else { &self.offline },
            limits: self.renderer.limits.limits(),
        }
    }

    /// The paths in the source for which `wanted` is not `None`. Those for which it is true come
    /// with their bytes.
    pub async fn files(
        &self,
        subject: Subject<'_>,
        wanted: impl Fn(&str) -> Option<bool>,
    ) -> Result<BTreeMap<String, Bytes>, RenderError> {
        let spec = read_spec(subject.component)?;
        let reader = self.reader(subject, &spec);
        let (source, _) = reader.source().await?;
        let mut files = BTreeMap::new();
        for (path, entry) in source.listing().into_iter().flat_map(|it| it.entries_under("")) {
            let bytes = match (wanted(path), entry) {
                (None, _) => continue,
                (Some(true), ListingEntry::File(bytes)) => bytes.clone(),
                (Some(true), ListingEntry::Deferred { id, .. }) => {
                    let (commit, ids) = (source.commit.clone(), vec![id.clone()]);
                    let read = reader.include(&Include::Objects { of: None, commit, ids }).await?;
                    match read.listing().and_then(|it| it.get(id)) {
                        Some(ListingEntry::File(bytes)) => bytes.clone(),
                        _ => Bytes::new(),
                    }
                }
                _ => Bytes::new(),
            };
            files.insert(path.clone(), bytes);
        }
        Ok(files)
    }

    /// Renders the Component. Nothing is decrypted.
    pub async fn outline(&self, subject: Subject<'_>) -> Result<Outline, RenderError> {
        let mut spec = read_spec(subject.component)?;
        let near = subject.near.iter().copied().filter(|object| {
            let keys = spec.decryption.as_ref().map(|it| &it.sops.secret_ref.name);
            keys != Some(&object.id().name)
        });
        let near: Vec<_> = near.collect();
        let has_stand_ins = spec.decryption.is_some();
        let references = FileThenCluster::of(subject.component, &near, None);
        let stand_ins = StandIns::take_from(&mut spec, references);
        let reader = self.reader(subject, &spec);
        let mut content = reader.read(&subject.component.id().name).await?;
        let limits = &reader.limits;
        let blob = stand_ins.fill_in(content.read_set.blob, &mut content.inputs, limits)?;
        let files = match Content::from_blob(blob.clone(), limits).map_err(Fault::from)? {
            Content::File(_) => Vec::new(),
            Content::Tree(tree) => tree.files_under("").map(|(path, _)| path.clone()).collect(),
        };
        Ok(Outline { objects: self.render(blob, &content.inputs).await?, files, has_stand_ins })
    }

    /// Renders the chart that `files` are.
    pub async fn chart(&self, files: Vec<(String, Bytes)>) -> Result<Vec<Object>, Fault> {
        let mut inputs = Inputs::default();
        inputs.name = "chart".into();
        inputs.target_namespace = "default".into();
        let content = Content::of_folder(files, &[], &self.renderer.limits.limits())?;
        self.render(content.into_blob(), &inputs).await
    }

    async fn render(&self, blob: Bytes, inputs: &Inputs) -> Result<Vec<Object>, Fault> {
        let context = RenderContext::default();
        let rendered = freshet_render::render(blob, inputs, context, &self.renderer.limits);
        Ok(Box::pin(rendered).await?.objects)
    }
}
