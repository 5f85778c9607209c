//! `freshet diff`.

mod draw;
mod fields;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use freshet_api::{FETCHED, UP_TO_DATE, is_short_for};
use freshet_apply::{Bundle, Cluster, Hidden, Rehearsed, Verb};
use freshet_manifest::{Location, Object};
use freshet_reconciler::{Archive, COMPONENTS, Observed, Rendered, Revision, Site, policy_of};
use serde_json::{Value, json};

use self::fields::Change;
use crate::exit::{DIFF_FAILED, DIFFERENT, Exit};
use crate::input;
use crate::output::{self, FAINT, short};
use crate::render::Renderer;
use crate::session::{self, Session, words_for};

#[derive(clap::Args)]
pub struct Args {
    /// A Component: what its waiting revision would do, or with none, how the cluster has drifted
    #[arg(required_unless_present = "filename")]
    name: Option<String>,

    /// Compare with this revision, and not with the cluster: a digest, its start, or a number
    #[arg(long, value_name = "REVISION")]
    from: Option<String>,

    /// The revision to look at [default: the waiting one, else the latest]
    #[arg(long, value_name = "REVISION")]
    to: Option<String>,

    /// What applying the Components in this file would do; - for standard input
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["name", "from", "to"])]
    filename: Option<PathBuf>,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,

    #[command(flatten)]
    renderer: Renderer,
}

/// One Component's.
#[derive(Default)]
struct Comparison {
    title: String,
    changes: Vec<Change>,
    /// Of objects that could not be compared.
    errors: Vec<String>,
    advice: Option<String>,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        match self.show().await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Exit(DIFFERENT, None).into()),
            Err(error) => Err(Exit(DIFF_FAILED, Some(error)).into()),
        }
    }

    /// Whether there is no difference.
    async fn show(&self) -> Result<bool> {
        let session = self.session.open().await?;
        let all = match &self.filename {
            Some(path) => self.of_file(&session, path).await?,
            None => vec![Box::pin(self.of_component(&session)).await?],
        };
        let changes: Vec<_> = all.iter().flat_map(|it| &it.changes).collect();
        self.output.show(&json!(changes), |page| {
            for Comparison { title, changes, advice, .. } in
                all.iter().filter(|it| !it.changes.is_empty())
            {
                page.line(FAINT, format!("# {title}"));
                draw::changes(page, changes);
                if let Some(advice) = advice {
                    page.line(FAINT, format!("# {advice}"));
                }
            }
        })?;
        let errors: Vec<_> = all.iter().flat_map(|it| &it.errors).map(String::as_str).collect();
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        // As with kubectl, standard output is then empty.
        for same in all.iter().filter(|it| it.changes.is_empty()) {
            eprintln!("no difference: {}", same.title);
        }
        Ok(changes.is_empty())
    }

    async fn of_component(&self, session: &Session) -> Result<Comparison> {
        let object = session.get(self.name.as_deref().unwrap_or_default()).await?;
        let (component, limits) = (Observed::new(&object), &self.renderer.limits);
        let mut archive = session.archive(&component).await?;
        let available = component.status.available_revision.as_ref();
        let is_available =
            |it: &&Revision| available.is_none_or(|has| has.digest == it.digest.to_string());
        let pending = archive.pending().filter(is_available).cloned();
        let is_usable = component.status.rejected_revision.is_none()
            && component.status.condition(FETCHED).is_some_and(|it| it.status == "True");
        let is_unkept = is_usable && archive.latest().is_none_or(|it| !is_available(&it));
        let to = match (&self.to, pending.as_ref(), archive.latest()) {
            (Some(name), ..) => find(name, &component, &archive)?,
            // It is suspended, or waits for a dependency, and then the record has only what was applied.
            (None, None, _) if is_unkept && self.from.is_none() => {
                let object = Object::new(object, Location::default())?;
                return Box::pin(self.of_spec(session, &object, &[], true)).await;
            }
            (None, pending, latest) => {
                pending.or(latest).cloned().context("it has no revision yet")?
            }
        };
        let from = self.from.as_ref().map(|name| find(name, &component, &archive)).transpose()?;
        let cluster =
            &session.destination(to.inputs.kube_config.as_ref(), &component.namespace).await?;
        let rendered = archive.render(&to, cluster, limits).await?;
        let hooks = hooks_of(&rendered);
        let mut comparison = match &from {
            Some(from) => {
                between(archive.render(from, cluster, limits).await?, rendered, &component)
            }
            None => {
                self.against_cluster(
                    [&session.cluster, cluster],
                    rendered,
                    &component,
                    Some(&mut archive),
                )
                .await
            }
        };
        if from.as_ref().or(archive.latest()) != Some(&to) {
            comparison.changes.extend(hooks);
        }
        let base = from.map_or("the cluster".into(), |from| from.short());
        comparison.title = format!("{}, from {base} to {}", component.owner().name, to.short());
        let is_pinned =
            component.status.condition(UP_TO_DATE).is_some_and(|it| it.reason == "Pinned");
        comparison.advice = (pending.as_ref() == Some(&to) && !is_pinned).then(|| {
            format!("To apply it: freshet approve {} {}", words_for(&component), to.short())
        });
        Ok(comparison)
    }

    async fn of_file(&self, session: &Session, path: &Path) -> Result<Vec<Comparison>> {
        let (file, mut all) = (input::read(path, &session.namespace)?, Vec::new());
        for component in file.iter().filter(|object| input::is_component(object)) {
            all.push(
                Box::pin(self.of_spec(session, component, &file, false))
                    .await
                    .with_context(|| component.id().to_string())?,
            );
        }
        Ok(all)
    }

    /// `is_new` if it is known to be another revision than the latest.
    async fn of_spec(
        &self,
        session: &Session,
        object: &Object,
        file: &[Object],
        is_new: bool,
    ) -> Result<Comparison> {
        let mut component = Observed::new(object.body());
        let secret = component.spec.as_ref().ok().and_then(|spec| spec.kube_config.as_ref());
        let cluster =
            &session.destination(secret.map(|it| &it.secret_ref), &component.namespace).await?;
        let live = session
            .cluster
            .client()
            .get(&COMPONENTS.object(Some(&component.namespace), &component.name))
            .await?;
        let mut archive = None;
        if let Some(live) =
            live.map(|live| Observed::new(&live)).filter(|it| it.status.record_namespace.is_some())
        {
            archive = Some(session.archive(&live).await?);
            component.uid = live.uid;
        }
        let new = || Site { cluster: Some((cluster, cluster.client().clone())), ..Site::default() };
        let site = archive.as_ref().map_or_else(new, |archive| archive.site(cluster, None));
        let rendered =
            Box::pin(self.renderer.render(object, file, Some(session.cluster.client()), site))
                .await?;
        let hooks = hooks_of(&rendered);
        let mut comparison = Box::pin(self.against_cluster(
            [&session.cluster, cluster],
            rendered,
            &component,
            archive.as_mut(),
        ))
        .await;
        if is_new || !comparison.changes.is_empty() {
            comparison.changes.extend(hooks);
        }
        Ok(Comparison {
            title: format!(
                "{}, from the cluster to what its source has now",
                component.owner().name
            ),
            ..comparison
        })
    }

    async fn against_cluster(
        &self,
        [home, cluster]: [&Cluster; 2],
        rendered: Rendered,
        component: &Observed,
        mut archive: Option<&mut Archive>,
    ) -> Comparison {
        let (mut hidden, mut comparison) = (rendered.hidden, Comparison::default());
        if let Some(archive) = &mut archive {
            hidden.extend(&archive.hidden(cluster, &self.renderer.limits).await);
        }
        let policy = policy_of(component, hidden, &freshet_reconciler::usually_protected());
        let (mut wanted, id) = (BTreeSet::new(), cluster.id().await.ok());
        let home = if home.is(cluster) {
            None
        } else {
            home.id().await.ok().filter(|home| Some(home) != id.as_ref())
        };
        for Rehearsed { id, outcome } in cluster
            .rehearse(
                &Bundle::new(rendered.objects, &component.owner().from(home.as_deref())),
                &policy,
            )
            .await
        {
            match outcome {
                Ok(pair) => comparison.changes.extend(Change::between(&id, pair, &policy.hidden)),
                Err(failure) => comparison.errors.push(format!("{id}: {failure}")),
            }
            wanted.insert(id);
        }
        // What an earlier revision has left behind is no doing of this one.
        let is_kept = |id: &str| {
            component
                .status
                .condition(freshet_api::PRUNED)
                .is_some_and(|it| it.reason == "Kept" && it.message.contains(&format!("{id}: ")))
        };
        let known = archive
            .iter()
            .filter(|it| id.as_ref().is_none_or(|id| it.is_about(id)))
            .flat_map(|archive| archive.inventory().objects());
        for (id, _) in known.filter(|(id, _)| !wanted.contains(id) && !is_kept(&id.to_string())) {
            let note = (!policy.prune.enabled || policy.protects(id))
                .then_some("leaves the source, and is kept unless it is annotated");
            comparison.changes.push(Change {
                object: id.to_string(),
                verb: Verb::Delete,
                fields: Vec::new(),
                note,
            });
        }
        comparison
    }
}

/// Each in full, since it runs whether or not it has changed.
fn hooks_of(rendered: &Rendered) -> Vec<Change> {
    let whole = |hook: &Object| {
        Change::between(hook.id(), [Value::Null, hook.body().clone()], &rendered.hidden)
    };
    rendered
        .chart
        .hooks()
        .filter_map(whole)
        .map(|it| Change { note: Some("a hook, which runs"), ..it })
        .collect()
}

fn find(name: &str, component: &Observed, archive: &Archive) -> Result<Revision> {
    let pending = archive.pending().filter(|it| is_short_for(name, &it.digest.to_string()));
    let mut entries = component.status.history.iter().filter(|it| it.is_called(name));
    match pending.or_else(|| entries.find_map(|it| archive.past(it.revision))) {
        Some(revision) => Ok(revision.clone()),
        None => bail!(
            "{} has no revision {}; see freshet history {}",
            component.name,
            short(name),
            words_for(component)
        ),
    }
}

fn between(from: Rendered, to: Rendered, component: &Observed) -> Comparison {
    let (mut hidden, mut pairs) = (Hidden::default(), BTreeMap::<_, [Value; 2]>::new());
    for (side, rendered) in [from, to].into_iter().enumerate() {
        hidden.extend(&rendered.hidden);
        for (id, body) in Bundle::new(rendered.objects, &component.owner()).bodies() {
            pairs.entry(id.clone()).or_default()[side] = body;
        }
    }
    let changes = pairs.into_iter().filter_map(|(id, pair)| Change::between(&id, pair, &hidden));
    Comparison { changes: changes.collect(), ..Comparison::default() }
}
