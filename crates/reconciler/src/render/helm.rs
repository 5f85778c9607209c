//! `helm template`, twice, so that what a chart draws at random can be told and kept.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{Client, Cluster, Failure};
use freshet_manifest::{Content, Limits, Object, Tree};
use serde_json::{Value, json};

use super::drawn::{Drawn, Pair};
use super::{Site, Tailor, blocking, complaint, prepare};
use crate::inputs::Release;
use crate::{Inputs, LimitArgs, Problem};

/// Linux takes at most 128 KiB in one argument.
const APIS_IN_A_FLAG: usize = 200;
/// Bounds on the look into subcharts.
const MAX_PACKAGED: usize = 100;
const MAX_PACKAGED_BYTES: usize = 16 << 20;

/// What a chart has beside its objects. For any other source it is empty.
#[derive(Default)]
pub struct Chart {
    /// Each list in the order in which it runs.
    pub before: Vec<Hook>,
    pub after: Vec<Hook>,
    /// Its Namespaces and CRDs. They are among the objects too, and here only if a hook comes before those.
    pub foundation: Vec<Object>,
    pub unsupported: BTreeSet<String>,
    pub drawn: Drawn,
}

impl Chart {
    pub fn hooks(&self) -> impl Iterator<Item = &Object> {
        self.before.iter().chain(&self.after).map(|hook| &hook.0)
    }
}

#[derive(Clone)]
pub struct Hook(pub Object);

impl Hook {
    fn words(&self, annotation: &str) -> impl Iterator<Item = &str> {
        self.0.body()["metadata"]["annotations"][annotation]
            .as_str()
            .into_iter()
            .flat_map(|list| list.split(','))
            .map(str::trim)
    }

    /// `policy` is `hook-succeeded` or `hook-failed`.
    pub fn is_deleted_on(&self, policy: &str) -> bool {
        self.words("helm.sh/hook-delete-policy").any(|word| word == policy)
    }

    fn weight(&self) -> i64 {
        self.words("helm.sh/hook-weight").find_map(|weight| weight.parse().ok()).unwrap_or(0)
    }
}

/// The chart's folder: `path`, or the one folder that a packaged chart has.
pub fn root_of(tree: &Tree, path: &str) -> Option<String> {
    let is_chart = |folder: &&str| {
        freshet_manifest::join(folder, "Chart.yaml").is_some_and(|file| tree.get(&file).is_some())
    };
    let first = tree.under("").next().and_then(|(name, _)| name.split('/').next());
    let only = first
        .filter(|folder| path.is_empty() && tree.under(folder).count() == tree.under("").count());
    [path].into_iter().chain(only).find(is_chart).map(Into::into)
}

/// The hooks are still among the objects.
pub async fn render(
    tree: Arc<Tree>,
    root: &str,
    inputs: &Inputs,
    site: Site<'_>,
    tailor: &Tailor,
    args: &LimitArgs,
) -> Result<(Vec<Object>, Chart), Problem> {
    let helm = prepare("helm", &tree, [root.to_owned()].into(), args).await?;
    let name =
        inputs.release.as_ref().and_then(|release| release.name.as_ref()).unwrap_or(&inputs.name);
    let mut flags = vec![
        "template".into(),
        "--include-crds".into(),
        "--values=-".into(),
        format!("--namespace={}", inputs.target_namespace),
    ];
    if let Some((cluster, _)) = &site.cluster {
        let capabilities = cluster.capabilities().await.map_err(|error| {
            Problem::new("ServerError", format!("cannot list the cluster's APIs: {error}"))
        })?;
        flags.push(format!("--kube-version={}", capabilities.version));
        flags.extend(
            capabilities
                .apis
                .chunks(APIS_IN_A_FLAG)
                .map(|apis| format!("--api-versions={}", apis.join(","))),
        );
    }
    let (mut calls, folder) = (Calls::default(), root.to_owned());
    let calls = blocking(move || {
        calls.scan(&tree, &folder, 0);
        Ok(calls)
    })
    .await?;
    // In an upgrade, such a chart trusts lookup for its passwords, and would render them empty.
    flags.extend((site.is_upgrade && !calls.lookup).then(|| "--is-upgrade".into()));
    flags.extend(["--".into(), name.clone(), format!("./source/{root}")]);
    let given = inputs.release.as_ref().map_or_else(|| json!({}), Release::values);
    let (values, limits) = (given.to_string(), args.limits());
    let template = async || {
        let output = helm.run(&flags, values.as_bytes(), limits.unpacked_bytes).await?;
        let failed = |text: &str| {
            Problem::new(
                "HelmFailed",
                format!("helm failed: {}", complaint(&inputs.hidden().scrub(text))),
            )
        };
        output.map(bytes::Bytes::from).map_err(|failure| failed(&failure.0))
    };
    let named = |bytes| vec![(Some("the output of helm".into()), bytes)];

    let first = template().await?;
    if calls.now {
        // So that the time is another.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let second = template().await?;
    let mut chart = Chart::default();
    let mut objects = tailor.read(named(first.clone())).await?;
    if first != second {
        let others = tailor.read(named(second)).await?.into_iter().map(Object::into_body);
        let pair =
            Pair::new(objects.iter().map(|it| it.body().clone()).collect(), others.collect())?;
        let mut previous = site.drawn;
        for (index, _) in pair.unknown_to(&previous) {
            if let Some((cluster, client)) = &site.cluster {
                let live = live(cluster, client, &objects[index], &inputs.target_namespace).await?;
                pair.learn(index, &live, &mut previous);
            }
        }
        let bodies;
        (bodies, chart.drawn) = blocking(move || Ok(pair.settle(&previous, &given))).await?;
        let settled =
            objects.into_iter().zip(bodies).map(|(it, new)| it.edited(|body| *body = new));
        objects = settled.collect::<Result<_, _>>()?;
    }
    // A chart and its subchart may bring one CRD, and Helm takes the first.
    let mut crds = BTreeSet::new();
    objects.retain(|object| !object.id().is_crd() || crds.insert(object.id().name.clone()));
    let keep = |body: &mut Value| {
        if body["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep" {
            body["metadata"]["annotations"]["freshet.dev/prune"] = "false".into();
        }
    };
    chart.unsupported.extend(calls.lookup.then(|| "lookup, which finds nothing".into()));
    Ok((objects.into_iter().map(|object| object.edited(keep)).collect::<Result<_, _>>()?, chart))
}

/// Null if the cluster has no such object.
async fn live(
    cluster: &Cluster,
    client: &Client,
    object: &Object,
    namespace: &str,
) -> Result<Value, Problem> {
    let id = object.id();
    let unread = |failure: Failure| {
        let why = format!("cannot read {id} for its random values: {}", failure.about(id));
        Problem::new("ServerError", why)
    };
    let resource = match cluster.resource_of(object.api_version(), &id.kind).await {
        Err(failure) if failure.reason == "UnknownKind" => return Ok(Value::Null),
        resource => resource.map_err(unread)?,
    };
    let path = resource.object(id.namespace.as_deref().or(Some(namespace)), &id.name);
    Ok(client.get(&path).await.map_err(|error| unread(error.into()))?.unwrap_or_default())
}

/// What the actions of a chart, and of those that it has packaged, call.
#[derive(Default)]
struct Calls {
    lookup: bool,
    now: bool,
    opened: usize,
}

impl Calls {
    fn scan(&mut self, tree: &Tree, root: &str, depth: usize) {
        for (path, bytes) in tree.under(root) {
            if path.contains("templates/") {
                let text = String::from_utf8_lossy(bytes);
                let actions = text
                    .split("{{")
                    .skip(1)
                    .filter_map(|rest| rest.split("}}").next())
                    .filter(|action| !action.contains("/*"));
                for word in actions.flat_map(|action| action.split([' ', '\n', '(', ')', '|', '-']))
                {
                    (self.lookup, self.now) =
                        (self.lookup || word == "lookup", self.now || word == "now");
                }
            } else if depth < 3
                && self.opened < MAX_PACKAGED
                && path.contains("charts/")
                && freshet_manifest::is_archive(bytes)
            {
                self.opened += 1;
                if let Ok(Content::Tree(inner)) = Content::from_blob(
                    bytes.clone(),
                    &Limits { unpacked_bytes: MAX_PACKAGED_BYTES, ..Limits::default() },
                ) {
                    self.scan(&inner, "", depth + 1);
                }
            }
        }
    }
}

impl Chart {
    /// Returns the objects that are no hooks. `event` is install, upgrade or rollback.
    pub fn take_hooks(&mut self, all: Vec<Object>, event: &str) -> Vec<Object> {
        let (hooks, objects): (Vec<_>, Vec<_>) = all.into_iter().partition(|object| {
            object.body()["metadata"]["annotations"]["helm.sh/hook"].is_string()
        });
        let mut hooks: Vec<_> = hooks.into_iter().map(Hook).collect();
        hooks.sort_by_key(|hook| (hook.weight(), hook.0.id().name.clone()));
        for hook in hooks {
            for word in hook.words("helm.sh/hook") {
                match word.split_once('-').unwrap_or((word, "")) {
                    ("pre", own) if own == event => self.before.push(hook.clone()),
                    ("post", own) if own == event => self.after.push(hook.clone()),
                    ("pre" | "post", "install" | "upgrade" | "rollback") | ("test", _) => {}
                    _ => self.unsupported.extend([format!("{word} hooks, which do not run")]),
                }
            }
        }
        let is_foundation =
            |object: &&Object| object.id().is_crd() || object.id().is("", "Namespace");
        self.foundation = objects
            .iter()
            .filter(|_| !self.before.is_empty())
            .filter(is_foundation)
            .cloned()
            .collect();
        objects
    }
}
