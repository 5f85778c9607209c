//! `freshet tree`.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use freshet_apply::Cluster;
use freshet_manifest::{Health, ObjectId};
use freshet_reconciler::Observed;
use serde::Serialize;
use serde_json::{Value, json};

use crate::output::{self, BAD, BOLD, FAINT, GOOD, Page, WARY};
use crate::session;

#[derive(clap::Args)]
pub struct Args {
    /// The Component
    name: String,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

#[derive(Serialize)]
struct Leaf {
    group: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    /// Healthy, Progressing, Failed, Missing or Unknown.
    health: &'static str,
    message: String,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let component = session.component(&self.name).await?;
        let archive = session.archive(&component).await?;
        let secret = archive.latest().and_then(|it| it.inputs.kube_config.as_ref());
        let cluster = session.destination(secret, &component.namespace).await?;
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for (id, version) in archive.inventory().objects() {
            let api_version = format!("{}/{version}", id.group).trim_start_matches('/').to_owned();
            kinds.entry((&id.kind, api_version)).or_default().push(id);
        }
        let mut leaves = Vec::new();
        for ((kind, api_version), ids) in kinds {
            let live = list(&cluster, &component, &api_version, kind).await;
            leaves.extend(ids.into_iter().map(|id| leaf(id, &live, &component)));
        }
        self.output.show(&json!(leaves), |page| draw(page, &component, &leaves))
    }
}

/// By namespace and name.
type Live = Result<HashMap<(Option<String>, String), Value>>;

async fn list(cluster: &Cluster, component: &Observed, api_version: &str, kind: &str) -> Live {
    let (client, selector) = (cluster.client(), component.owner().selector());
    let collection = cluster.resource_of(api_version, kind).await?.collection(None);
    let all = if api_version == "v1" && matches!(kind, "Secret" | "ConfigMap") {
        client
            .list_metadata(&collection, &selector)
            .await?
            .iter()
            .map(|it| json!({"metadata": it}))
            .collect()
    } else {
        client.list_objects(&collection, &selector).await?
    };
    let text = |object: &Value, field: &str| object["metadata"][field].as_str().map(str::to_owned);
    Ok(all
        .into_iter()
        .map(|it| ((text(&it, "namespace"), text(&it, "name").unwrap_or_default()), it))
        .collect())
}

fn leaf(id: &ObjectId, live: &Live, component: &Observed) -> Leaf {
    let (namespace, name) = id.shown();
    let failure =
        component.status.failures.iter().find(|it| {
            (&it.kind, it.namespace.as_deref(), &*it.name) == (&id.kind, namespace, name)
        });
    let found = live.as_ref().map(|all| all.get(&(id.namespace.clone(), id.name.clone())));
    let (health, mut message) =
        match (failure, found.map(|it| it.map(|it| Health::of(&id.group, &id.kind, it)))) {
            (Some(failure), _) => ("Failed", failure.message.clone()),
            (_, Err(error)) => ("Unknown", error.to_string()),
            (_, Ok(None)) => ("Missing", String::new()),
            (_, Ok(Some(Health::Current))) => ("Healthy", String::new()),
            (_, Ok(Some(Health::InProgress(why)))) => ("Progressing", why.into()),
            (_, Ok(Some(Health::Failed(why)))) => ("Failed", why.into()),
        };
    if let Some(paused) = component.status.paused.iter().find(|it| it.object == id.to_string()) {
        message =
            format!("paused until {}; {message}", paused.until.0).trim_end_matches("; ").into();
    }
    Leaf {
        group: id.group.clone(),
        kind: id.kind.clone(),
        namespace: namespace.map(Into::into),
        name: name.into(),
        health,
        message,
    }
}

fn draw(page: &mut Page, component: &Observed, leaves: &[Leaf]) {
    let healthy = leaves.iter().filter(|it| it.health == "Healthy").count();
    page.put(BOLD, component.owner().name)
        .line(FAINT, format!("  {healthy} of {} healthy", leaves.len()));
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for leaf in leaves {
        places.entry(leaf.namespace.as_deref()).or_default().push(leaf);
    }
    let width = leaves
        .iter()
        .map(|it| it.kind.len() + it.name.chars().count() + 1)
        .max()
        .unwrap_or(0)
        .min(60);
    let twigs = |is_last| if is_last { ["└── ", "    "] } else { ["├── ", "│   "] };
    for (index, (place, leaves)) in places.iter().enumerate() {
        let [twig, trunk] = twigs(index + 1 == places.len());
        page.put(FAINT, twig).line(BOLD, place.unwrap_or("(cluster)"));
        for (index, leaf) in leaves.iter().enumerate() {
            let style = match leaf.health {
                "Healthy" => GOOD,
                "Failed" | "Missing" => BAD,
                _ => WARY,
            };
            let (name, twig) =
                (format!("{}/{}", leaf.kind, leaf.name), twigs(index + 1 == leaves.len())[0]);
            page.put(FAINT, format!("{trunk}{twig}"))
                .put(output::PLAIN, format!("{name:width$}  "));
            page.line(style, format!("{}: {}", leaf.health, leaf.message).trim_end_matches(": "));
        }
    }
}
