//! `helm template`, twice, so that what a chart draws at random can be told and kept.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{Client, Cluster};
use freshet_manifest::{Content, Limits, Object, Tree};
use serde_json::{Value, json};

use super::drawn::{Drawn, Pair};
use super::{Rendered, Site, blocking, complaint, prepare, read};
use crate::revision::Release;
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

pub async fn render(
    tree: Arc<Tree>,
    root: &str,
    inputs: &Inputs,
    site: Site<'_>,
    args: &LimitArgs,
) -> Result<Rendered, Problem> {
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
    let (values, limits) = (
        inputs.release.as_ref().map_or_else(|| json!({}), Release::values).to_string(),
        args.limits(),
    );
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
    let mut bodies = bodies_of(read(named(first.clone()), args).await?);
    if first != second {
        let pair = Pair::new(bodies, bodies_of(read(named(second), args).await?))?;
        let mut previous = site.drawn;
        for (index, body) in pair.unknown_to(&previous) {
            if let Some((cluster, client)) = &site.cluster {
                pair.learn(
                    index,
                    &live(cluster, client, body, &inputs.target_namespace).await?,
                    &mut previous,
                );
            }
        }
        let given = inputs.release.as_ref().map(Release::values).unwrap_or_default();
        (bodies, chart.drawn) = blocking(move || Ok(pair.settle(&previous, &given))).await?;
    }
    // A chart and its subchart may bring one CRD, and Helm takes the first.
    let mut crds = BTreeSet::new();
    bodies.retain(|body| {
        body["kind"] != "CustomResourceDefinition"
            || crds.insert(body["metadata"]["name"].to_string())
    });
    for body in bodies
        .iter_mut()
        .filter(|body| body["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep")
    {
        body["metadata"]["annotations"]["freshet.dev/prune"] = "false".into();
    }
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": Value::Array(bodies)}).to_string();
    chart.unsupported.extend(calls.lookup.then(|| "lookup, which finds nothing".into()));
    let objects = chart.take_hooks(
        read(named(list.into()), args).await?,
        site.is_upgrade,
        &inputs.target_namespace,
    )?;
    Ok(Rendered { objects, chart })
}

fn bodies_of(objects: Vec<Object>) -> Vec<Value> {
    objects.into_iter().map(Object::into_body).collect()
}

/// Null if the cluster has no such object.
async fn live(
    cluster: &Cluster,
    client: &Client,
    body: &Value,
    namespace: &str,
) -> Result<Value, Problem> {
    let text = |pointer| body.pointer(pointer).and_then(Value::as_str);
    let [api_version, kind, name] =
        ["/apiVersion", "/kind", "/metadata/name"].map(|pointer| text(pointer).unwrap_or_default());
    let unread = |why: &dyn ToString| {
        Problem::new(
            "ServerError",
            format!("cannot read {kind} {name} for its random values: {}", why.to_string()),
        )
    };
    let resource = match cluster.resource_of(api_version, kind).await {
        Err(failure) if failure.reason == "UnknownKind" => return Ok(Value::Null),
        resource => resource.map_err(|failure| unread(&failure))?,
    };
    let path = resource.object(Some(text("/metadata/namespace").unwrap_or(namespace)), name);
    Ok(client.get(&path).await.map_err(|error| unread(&error))?.unwrap_or_default())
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
    /// Returns the objects that are no hooks.
    fn take_hooks(
        &mut self,
        all: Vec<Object>,
        is_upgrade: bool,
        namespace: &str,
    ) -> Result<Vec<Object>, Problem> {
        let (hooks, objects): (Vec<_>, Vec<_>) = all.into_iter().partition(|object| {
            object.body()["metadata"]["annotations"]["helm.sh/hook"].is_string()
        });
        let mut hooks: Vec<_> = hooks.into_iter().map(Hook).collect();
        hooks.sort_by_key(|hook| (hook.weight(), hook.0.id().name.clone()));
        for mut hook in hooks {
            freshet_manifest::place(std::slice::from_mut(&mut hook.0), namespace)?;
            for event in hook.words("helm.sh/hook") {
                match (event, is_upgrade) {
                    ("pre-install", false) | ("pre-upgrade", true) => {
                        self.before.push(hook.clone());
                    }
                    ("post-install", false) | ("post-upgrade", true) => {
                        self.after.push(hook.clone());
                    }
                    (
                        "pre-install" | "pre-upgrade" | "post-install" | "post-upgrade" | "test"
                        | "test-success" | "test-failure",
                        _,
                    ) => {}
                    (other, _) => {
                        self.unsupported.extend([format!("{other} hooks, which do not run")]);
                    }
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
        Ok(objects)
    }
}
